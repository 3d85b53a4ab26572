"""Publishes a camera's latest frame, raw and as JPEG, each only while it has subscribers."""

import threading
from typing import Any

import cv2

from imitation_driver.camera.capture import CameraCapture
from imitation_driver.config import CameraConfig
from robot_core import topics
from robot_core.data_types import DiagnosticStatus, Frame, Level
from robot_core.images import encode_jpeg
from robot_core.ros.node import RobotNode
from robot_core.ros.runtime import run_node

READ_TIMEOUT = 0.1  # s; bounds the time that `close` waits for the publishing thread
OPENCV_LOG_LEVEL_SILENT = 0


class CameraNode(RobotNode[CameraConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__("camera", CameraConfig, **options)
        # OpenCV would log a stream's URL, with its password, at each attempt to open it.
        opencv_logging: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4.11 has it in cv2
        opencv_logging.setLogLevel(OPENCV_LOG_LEVEL_SILENT)
        self._raw_publisher = self.create_typed_publisher(topics.IMAGE)
        self._compressed_publisher = self.create_typed_publisher(topics.IMAGE_COMPRESSED)
        self._capture = CameraCapture(self.config)
        self._frame_count = 0
        self._logged_error_message = ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run_publish_loop, daemon=True)
        self._thread.start()
        self.start_diagnostics(self._get_status)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._capture.close()

    def _run_publish_loop(self) -> None:
        period, next_publish_time = 1 / self.config.rate, self.get_steady_time()
        while not self._closed.wait(max(0.0, next_publish_time - self.get_steady_time())):
            if frame := self._capture.read_frame(READ_TIMEOUT):
                now = self.get_steady_time()
                next_publish_time = max(next_publish_time, now - period / 2) + period
                frame_age = now - frame.stamp
                self._publish_frame(Frame(self.get_stamp() - frame_age, frame.bgr))

    def _publish_frame(self, frame: Frame) -> None:
        self._frame_count += 1
        if self._raw_publisher.has_subscribers:
            self._raw_publisher.publish(frame)
        if self._compressed_publisher.has_subscribers:
            self._compressed_publisher.publish(encode_jpeg(frame, self.config.quality))

    def _get_status(self) -> DiagnosticStatus:
        values = {"source": self._capture.display_name, "frames": str(self._frame_count)}
        error_message = self._capture.error_message
        if error_message and error_message != self._logged_error_message:
            self.get_logger().warning(f"Camera: {error_message}.")
        self._logged_error_message = error_message
        if error_message:
            return DiagnosticStatus("camera", Level.WARN, error_message, values)
        return DiagnosticStatus("camera", Level.OK, "running", values)


def main() -> int:
    return run_node(CameraNode)

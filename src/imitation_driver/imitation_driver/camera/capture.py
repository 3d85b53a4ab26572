"""Reads a camera on its own thread, so that frames do not queue up and add latency."""

import re
import threading
import time
from collections.abc import Iterator
from typing import Any

import cv2

from imitation_driver.camera.diagnosis import DEFAULT_ADVICE, diagnose_source
from imitation_driver.camera.video_file import open_video, read_video_frames
from imitation_driver.config import CameraConfig
from imitation_driver.policy.preprocessing import Image, halve_image
from robot_core.data_types import Frame
from robot_core.file_io import expand_path

RECONNECT_INTERVAL = 0.5  # s between attempts to open a camera
STREAM_TIMEOUT_MS = 3000  # for opening a stream, and for reading a frame from it
ROTATE_CODES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


class CameraCapture:
    """Keeps the latest frame of `config.source`, and reopens a camera or stream that fails.

    Attributes:
        display_name: The source without the credentials and query of a URL.
        error_message: Why no frames arrive, or an empty string while they do.
    """

    def __init__(self, config: CameraConfig) -> None:
        self._config = config
        self._source = source = str(config.source)
        self.display_name = re.sub(r"(?<=://).*@|\?.*", "", source)
        self.error_message = f"opening {self.display_name}"
        self._latest_frame: Frame | None = None
        self._frame_available = threading.Condition()
        self._closed = threading.Event()
        if source.isdecimal() or source.startswith("/dev/") or "://" in source:
            images = self._read_live_images()
        else:
            images = self._play_video(open_video(expand_path(source)))
        self._thread = threading.Thread(target=self._run_capture_loop, args=[images], daemon=True)
        self._thread.start()

    def read_frame(self, timeout: float) -> Frame | None:
        """Return the latest unread frame, or None if none arrives within `timeout` seconds.

        The stamp is the exposure time on the steady clock.
        """
        with self._frame_available:
            self._frame_available.wait_for(lambda: self._latest_frame, timeout)
            frame, self._latest_frame = self._latest_frame, None
        if frame is None:
            return None
        bgr: Any = frame.bgr
        while bgr.shape[1] >= 2 * self._config.width:
            bgr = halve_image(bgr)
        if self._config.rotation:
            bgr = cv2.rotate(bgr, ROTATE_CODES[self._config.rotation])
        return Frame(frame.stamp, bgr)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * STREAM_TIMEOUT_MS / 1000)

    def _run_capture_loop(self, images: Iterator[Image]) -> None:
        for image in images:
            self.error_message = ""
            with self._frame_available:
                self._latest_frame = Frame(time.monotonic() - self._config.delay, image)
                self._frame_available.notify()

    def _play_video(self, capture: cv2.VideoCapture) -> Iterator[Image]:
        """Yield the images of a video file in real time."""
        start_time = time.monotonic()
        for frame in read_video_frames(capture):
            if self._closed.wait(max(0.0, start_time + frame.stamp - time.monotonic())):
                return
            yield frame.bgr
        self.error_message = f"{self.display_name} has ended"

    def _read_live_images(self) -> Iterator[Any]:
        while not self._closed.is_set():
            capture, has_frames = self._open_live_source(), False
            while not self._closed.is_set():
                succeeded, image = capture.read()
                if not succeeded:
                    break
                has_frames = True
                yield image
            capture.release()
            advice = DEFAULT_ADVICE if has_frames else diagnose_source(self._source)
            self.error_message = f"no frames from {self.display_name}: {advice}"
            self._closed.wait(RECONNECT_INTERVAL)

    def _open_live_source(self) -> cv2.VideoCapture:
        if "://" in self._source:
            options = [
                *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, STREAM_TIMEOUT_MS),
                *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, STREAM_TIMEOUT_MS),
                *(cv2.CAP_PROP_N_THREADS, 1),  # each extra decoder thread adds a frame of latency
            ]
            return cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, options)
        device: Any = int(self._source) if self._source.isdecimal() else self._source
        capture = cv2.VideoCapture(device)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._config.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._config.height)
        return capture

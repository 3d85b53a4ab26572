import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from imitation_driver.camera.capture import CameraCapture
from imitation_driver.config import CameraConfig
from robot_core import topics
from robot_core.data_types import Frame
from robot_core.errors import UserError
from robot_core.images import encode_jpeg
from support.drives import render_post_image, write_video
from support.waiting import DEFAULT_TIMEOUT, wait_until

GRAY_LEVELS = range(10, 250, 4)


def create_uniform_image(level):
    return np.full((120, 160, 3), level, np.uint8)


class MjpegRequestHandler(BaseHTTPRequestHandler):
    """Streams one frame for each of GRAY_LEVELS, and then closes the connection."""

    def do_GET(self):
        self.server.request_count += 1
        if not self.path.startswith("/video"):
            self._send_web_page({"/": 200, "/private": 401}.get(self.path, 404))
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        for level in GRAY_LEVELS:
            jpeg = encode_jpeg(Frame(0, create_uniform_image(level))).data
            header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(
                jpeg
            )
            self.wfile.write(header + jpeg + b"\r\n")

    def _send_web_page(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(b"<html><body><img src='/video'></body></html>")

    def log_message(self, *_):
        pass


@pytest.fixture
def mjpeg_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), MjpegRequestHandler) as server:
        server.request_count = 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def open_capture(request):
    def create_capture(**parameters):
        capture = CameraCapture(CameraConfig(**parameters))
        request.addfinalizer(capture.close)
        return capture

    return create_capture


def test_slow_reader_gets_only_the_latest_frame_once(open_capture, tmp_path):
    video = write_video(tmp_path / "video.avi", map(create_uniform_image, GRAY_LEVELS), 600)
    capture = open_capture(source=str(video))
    wait_until(lambda: "has ended" in capture.error_message)
    assert capture.read_frame(0).bgr.mean() == pytest.approx(GRAY_LEVELS[-1], abs=3)
    assert capture.read_frame(0) is None


def test_closed_stream_is_reopened_and_its_password_is_hidden(open_capture, mjpeg_server):
    port = mjpeg_server.server_port
    capture = open_capture(source=f"http://me:secret@127.0.0.1:{port}/video?key=secret")
    assert capture.read_frame(DEFAULT_TIMEOUT).bgr.shape == (120, 160, 3)
    wait_until(lambda: "no frames" in capture.error_message)
    assert "secret" not in capture.error_message + capture.display_name
    wait_until(lambda: mjpeg_server.request_count > 1)


def test_frame_is_rotated_clockwise_and_delay_is_subtracted_from_stamp(open_capture, tmp_path):
    video = write_video(tmp_path / "video.avi", [render_post_image(1)], 30)
    frame = open_capture(source=str(video), rotation=90, delay=0.9).read_frame(DEFAULT_TIMEOUT)
    assert frame.stamp <= time.monotonic() - 0.9
    assert frame.bgr.shape == (160, 120, 3)
    assert frame.bgr[20, 60].min() > 150  # the bright bar moves from the left to the top


@pytest.mark.parametrize(("width", "expected_shape"), [(81, (120, 160, 3)), (80, (60, 80, 3))])
def test_frame_of_twice_the_configured_width_is_halved(
    open_capture, tmp_path, width, expected_shape
):
    video = write_video(tmp_path / "video.avi", [render_post_image(1)], 30)
    frame = open_capture(source=str(video), width=width).read_frame(DEFAULT_TIMEOUT)
    assert frame.bgr.shape == expected_shape


def test_missing_video_file_is_rejected(open_capture, tmp_path):
    with pytest.raises(UserError, match="not a video"):
        open_capture(source=str(tmp_path / "missing.mp4"))


def test_node_publishes_raw_and_compressed_frames(runtime, mjpeg_server):
    from imitation_driver.camera_node import CameraNode
    from robot_core.ros.service_client import ClientNode

    client, raw_frames, compressed_frames = runtime.add_node(ClientNode), [], []
    client.subscribe(topics.IMAGE, raw_frames.append)
    client.subscribe(topics.IMAGE_COMPRESSED, compressed_frames.append)
    runtime.add_node(CameraNode, {"source": f"http://127.0.0.1:{mjpeg_server.server_port}/video"})
    assert runtime.spin(lambda: raw_frames and compressed_frames, DEFAULT_TIMEOUT)
    assert raw_frames[0].bgr.shape == (120, 160, 3)
    assert raw_frames[0].stamp == pytest.approx(client.get_stamp(), abs=60)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("", "a web page came, not a stream"), ("/vidoe", "replied 404"), ("/private", "PASSWORD")],
)
def test_address_that_is_not_a_stream_is_diagnosed(open_capture, mjpeg_server, path, cause):
    capture = open_capture(source=f"http://127.0.0.1:{mjpeg_server.server_port}{path}")
    wait_until(lambda: "no frames" in capture.error_message)
    assert cause in capture.error_message


def test_node_logs_one_message_for_a_web_page(domain, mjpeg_server):
    program = "from imitation_driver.camera_node import main; main()"
    source = f"source:=http://127.0.0.1:{mjpeg_server.server_port}/"
    command = [sys.executable, "-c", program, "--ros-args", "-p", source]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: mjpeg_server.request_count >= 12)
        finally:
            process.terminate()
        lines = [line for line in process.communicate()[1].splitlines() if "opening" not in line]
    assert len(lines) == 1
    assert "a web page came" in lines[0]


@pytest.mark.parametrize(
    ("device_name", "advice"),
    [("unicam-image", "camera_ros"), ("rp1-cfe-csi2_ch0", "camera_ros"), ("C270", "`source`")],
)
def test_raspberry_pi_csi_camera_is_named(open_capture, tmp_path, monkeypatch, device_name, advice):
    (tmp_path / "video977").mkdir()
    (tmp_path / "video977" / "name").write_text(f"{device_name}\n")
    monkeypatch.setattr("imitation_driver.camera.diagnosis.VIDEO_DEVICE_DIRECTORY", tmp_path)
    capture = open_capture(source="/dev/video977")
    wait_until(lambda: "no frames" in capture.error_message)
    assert advice in capture.error_message

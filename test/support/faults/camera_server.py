"""An MJPEG server on loopback that replaces a phone's camera, and can freeze or stall."""

import contextlib
import itertools
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from robot_sim.builtin.corridor_backend import CorridorBackend

FRAME_PERIOD = 1 / 15  # s
PART_HEADER = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"


class CameraServer(ThreadingHTTPServer):
    """Streams images of a corridor.

    Attributes:
        is_frozen: Repeat the last frame.
        is_stalled: Send no frames.
    """

    daemon_threads = True

    def __init__(self, robot_config):
        super().__init__(("127.0.0.1", 0), _StreamHandler)
        backend = CorridorBackend(0, robot_config)
        self.frames = [backend.capture_frame().data for _ in range(10)]
        self.is_frozen = self.is_stalled = False
        self.url = f"http://127.0.0.1:{self.server_port}/video"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _StreamHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        server, jpeg = self.server, self.server.frames[0]
        with contextlib.suppress(ConnectionError):
            for next_jpeg in itertools.cycle(server.frames):
                jpeg = jpeg if server.is_frozen else next_jpeg
                if not server.is_stalled:
                    self.wfile.write(PART_HEADER % len(jpeg) + jpeg + b"\r\n")
                time.sleep(FRAME_PERIOD)

    def log_message(self, *_):
        pass

"""`rovuno doctor --camera`."""

import cv2
import numpy as np
import pytest

from robot_bringup import camera_check
from robot_core.data_types import Frame


class DelayedCamera:
    """Films a flashing screen at 20 frames/s on a simulated clock."""

    def __init__(self, delay, contrast):
        self.time, self._delay, self._contrast = 0.0, delay, contrast
        self._changes = [(-1.0, False)]

    def show_flash(self, is_light):
        self._changes.append((self.time, is_light))

    def read_frame(self, _timeout):
        self.time += 0.05
        is_light = [state for time, state in self._changes if time <= self.time - self._delay][-1]
        return Frame(self.time, np.full((4, 4, 3), 60 + self._contrast * is_light, np.uint8))


@pytest.mark.parametrize(
    ("delay", "contrast", "expected"), [(0.04, 90, 0.05), (0.33, 30, 0.35), (0.1, 3, None)]
)
def test_delay_is_measured_only_if_the_flashes_are_visible(monkeypatch, delay, contrast, expected):
    camera = DelayedCamera(delay, contrast)
    monkeypatch.setattr(camera_check, "monotonic", lambda: camera.time)
    assert camera_check.measure_delay(camera, camera.show_flash) == pytest.approx(expected)


def test_video_gives_a_frame_rate_and_an_image_of_the_floor(rovuno, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (160, 120)
    )
    for bgr in np.random.default_rng(0).integers(0, 256, (90, 120, 160, 3), np.uint8):
        writer.write(bgr)
    writer.release()
    stdout = rovuno("doctor", "--camera", "a.avi").stdout
    assert "160 x 120 at" in stdout
    assert "horizon" in stdout
    assert cv2.imread(str(tmp_path / "camera_check.png")).shape == (240, 640, 3)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["0"], "--camera 0"),
        (["--camera", "--motors"], "leave out"),
        (["--camera", "x.avi"], "x.avi"),
    ],
)
def test_bad_camera_arguments_are_rejected(rovuno, arguments, expected_error):
    assert expected_error in rovuno("doctor", *arguments, status=2).stderr

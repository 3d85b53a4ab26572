"""Detecting inverted steering from the motion of the image."""

import cv2
import numpy as np
import pytest

from robot_core import topics
from robot_core.bags.writer import BagWriter
from robot_core.data_types import Frame, JoystickCommand
from support.drives import CAR_CONFIG


@pytest.mark.parametrize(("sign", "is_reported"), [(1, False), (-1, True), (0, False)])
def test_steering_against_the_view_is_reported(run_cli, tmp_path, sign, is_reported):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    view = cv2.blur(noise, (2, 2))
    with BagWriter(tmp_path / "bag") as bag:
        for index in range(220):
            steer, time = np.sin(index / 7), 1 + index / 20
            velocity = CAR_CONFIG.chassis.joystick_to_velocity(JoystickCommand(sign * steer, 0.5))
            bag.write(topics.IMAGE, Frame(time, view), time)
            bag.write(topics.CMD_VEL, velocity, time)
            view = np.roll(view, round(3 * steer), axis=1)  # a left turn moves the view right
    summary = run_cli("data", "inspect", "bag", "--params", "paper")
    assert ("--invert-steering" in summary) is is_reported

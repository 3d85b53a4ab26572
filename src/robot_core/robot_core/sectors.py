"""The nine joystick sectors that label the training frames."""

import math
from enum import IntEnum

from robot_core.data_types import JoystickCommand

SECTOR_BOUNDARY = 1 / 3  # of full steering and of full throttle
STOP_RADIUS = 0.05  # joystick deflection below which the sector is STOP


class Sector(IntEnum):
    BACK_LEFT = 0
    BACK = 1
    BACK_RIGHT = 2
    SLOW_FORWARD = 3
    STOP = 4
    SLOW_BACK = 5
    FORWARD_LEFT = 6
    FORWARD = 7
    FORWARD_RIGHT = 8

    @property
    def label(self) -> str:
        """The display name. Model files store it, so it must not change."""
        return self.name.lower().replace("_", " ")


def classify_sector(joystick: JoystickCommand) -> Sector:
    """Return the sector of `joystick`. Any turn is a corner sector; a turn in place is forward."""
    is_reversing = joystick.throttle < 0
    if math.hypot(joystick.steer, joystick.throttle) < STOP_RADIUS:
        return Sector.STOP
    if joystick.steer > SECTOR_BOUNDARY:
        return Sector.BACK_LEFT if is_reversing else Sector.FORWARD_LEFT
    if joystick.steer < -SECTOR_BOUNDARY:
        return Sector.BACK_RIGHT if is_reversing else Sector.FORWARD_RIGHT
    if abs(joystick.throttle) > SECTOR_BOUNDARY:
        return Sector.BACK if is_reversing else Sector.FORWARD
    return Sector.SLOW_BACK if is_reversing else Sector.SLOW_FORWARD

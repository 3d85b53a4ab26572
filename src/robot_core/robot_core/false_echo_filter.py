"""Rejects the false echo of 4-8 cm that some HC-SR04 modules report after a ping with no echo."""

import math

from robot_core.config.robot import SONAR_MAX_RANGE

MAX_FALSE_ECHO_RANGE = 0.1  # m


class FalseEchoFilter:
    """Filters the readings of one sonar. The next reading shows a real obstacle this near."""

    def __init__(self) -> None:
        self._had_echo = False  # the ping before the first reading is unknown
        self._followed_no_echo = False  # of the previous reading

    def filter_distance(self, distance: float, follows_gap: bool = False) -> float:
        """Return `distance`, in m, or inf if it is short and the previous ping had no echo.

        With `follows_gap`, a reading was lost before this one. Once in a row, it counts as no echo.
        """
        may_follow_no_echo = not self._had_echo or (follows_gap and self._followed_no_echo)
        is_false_echo = may_follow_no_echo and distance < MAX_FALSE_ECHO_RANGE
        self._followed_no_echo = not self._had_echo
        self._had_echo = not distance > SONAR_MAX_RANGE
        return math.inf if is_false_echo else distance

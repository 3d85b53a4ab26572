"""Tracks how far the robot can reverse over floor that it has just driven on."""

import math

from robot_core.data_types import Velocity
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.status.arbiter import ArbiterStatus, CommandSource, Mode

MAX_REVERSE_DISTANCE = 0.35  # m


class ReverseClearance:
    """Integrates the linear speed on `cmd_vel/safe`, since the camera cannot see behind the robot.

    Forward motion counts only while the arbiter passes the controller's commands. Any reverse
    motion is subtracted, including that of the arbiter's recovery. Disarming, an emergency stop,
    teleop and another mode reset the distance, because the robot may then be moved.

    The motors' lag is left out on purpose: the integral of the command is where the robot will
    come to rest. In every method, `now` is a steady time in seconds.
    """

    def __init__(self) -> None:
        self._distance = 0.0  # m
        self._speed = 0.0  # m/s
        self._command_expiry = -math.inf
        self._last_time = math.inf
        self._is_controller_driving = False

    def get_distance(self, now: float) -> float:
        """Return the known free distance behind the robot, 0..MAX_REVERSE_DISTANCE m."""
        self._integrate(now)
        return self._distance

    def update_command(self, velocity: Velocity, now: float) -> None:
        """Record a command that the arbiter sent to the motors."""
        self._integrate(now)
        self._speed = velocity.linear if math.isfinite(velocity.linear) else 0.0
        self._command_expiry = now + MOTOR_TIMEOUT

    def update_arbiter_status(self, status: ArbiterStatus, now: float) -> None:
        self._integrate(now)
        is_interrupted = (
            not status.armed
            or status.estop
            or status.suspended
            or status.mode is not Mode.IMITATION
            or status.driver is CommandSource.TELEOP
        )
        if is_interrupted:
            self._distance = 0.0
        self._is_controller_driving = not is_interrupted and status.driver is CommandSource.POLICY

    def _integrate(self, now: float) -> None:
        interval = min(now, self._command_expiry) - self._last_time
        self._last_time = now
        if interval > 0 and (self._is_controller_driving or self._speed < 0):
            distance = self._distance + self._speed * interval
            self._distance = max(0.0, min(MAX_REVERSE_DISTANCE, distance))

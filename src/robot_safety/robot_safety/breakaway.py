"""Starts a corridor robot whose command is too slow to overcome static friction."""

import math

from robot_core.config.robot import RobotConfig
from robot_core.data_types import Velocity
from robot_core.kinematics import LEFT_WHEEL, RIGHT_WHEEL, get_breakaway_speed
from robot_core.odometry import OpenLoopOdometry

STARTED_SPEED = 0.04  # m/s; static friction no longer holds a wheel that is this fast
MIN_COMMAND_SPEED = 0.02  # m/s; a slower command to a wheel is not raised


class BreakawayPulse:
    """Raises a wheel's command to its breakaway speed until the odometry has it turning.

    The line follower does this itself, so a robot with colour sensors gets no pulse.
    """

    def __init__(self, robot: RobotConfig, odometry: OpenLoopOdometry) -> None:
        self._chassis = chassis = robot.chassis
        self._odometry = odometry
        self._is_enabled = bool(chassis.breakaway_duty and robot.sonar.fitted) and (
            not robot.color.count
        )

    def apply(self, velocity: Velocity) -> Velocity:
        if not self._is_enabled:
            return velocity
        odometry = self._odometry
        if self._chassis.steered:
            linear = self._raise_wheel_command(0, velocity.linear, odometry.linear_speed)
            if linear == velocity.linear:
                return velocity
            return Velocity(linear, velocity.angular * linear / velocity.linear)
        half_track = self._chassis.effective_track / 2
        left, right = (
            self._raise_wheel_command(
                side,
                velocity.linear + side * velocity.angular * half_track,
                odometry.linear_speed + side * odometry.angular_speed * half_track,
            )
            for side in (LEFT_WHEEL, RIGHT_WHEEL)
        )
        return Velocity((left + right) / 2, (right - left) / 2 / half_track)

    def _raise_wheel_command(self, side: int, command: float, speed: float) -> float:
        speed_along_command = speed if command > 0 else -speed
        started_speed = min(STARTED_SPEED, abs(command) / 2)
        if abs(command) < MIN_COMMAND_SPEED or speed_along_command >= started_speed:
            return command
        return math.copysign(max(abs(command), get_breakaway_speed(self._chassis, side)), command)

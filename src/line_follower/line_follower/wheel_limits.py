"""The speed commands whose effect on one wheel the drivetrain model can predict."""

import math

from robot_core.config.chassis import ChassisConfig
from robot_core.kinematics import get_breakaway_speed, get_max_wheel_speed

REST_SPEED = 0.02  # m/s; static friction may hold a wheel that the model takes to be this slow
BREAKAWAY_THRESHOLD = 0.3  # fraction of the breakaway speed from which a command is raised to it
MAX_SLOW_COMMAND_COUNT = 8  # consecutive commands below the breakaway speed


class WheelLimits:
    """A step is the command minus the wheel's speed. All speeds and steps are in m/s.

    Args:
        chassis: The drivetrain model.
        side: LEFT_WHEEL or RIGHT_WHEEL.
    """

    def __init__(self, chassis: ChassisConfig, side: int) -> None:
        self.max_speed = get_max_wheel_speed(chassis, side)
        self._breakaway_speed = min(get_breakaway_speed(chassis, side), self.max_speed)
        self._slow_command_count = 0

    def get_step_range(
        self, speed: float, grip_step: float, coast_step: float
    ) -> tuple[float, float]:
        """Return the smallest and largest step of a wheel that runs at `speed`.

        `grip_step` is the step at which it slips, and `coast_step` is the step at which it slows as
        fast as it can with a duty other than zero.
        """
        slowdown = min(grip_step, max(coast_step, abs(speed)))
        if abs(speed) < REST_SPEED:
            slowdown = grip_step
        low, high = (slowdown, grip_step) if speed > 0 else (grip_step, slowdown)
        return max(-low, -self.max_speed - speed), min(high, self.max_speed - speed)

    def select_command(
        self, speed: float, step: float, grip_step: float, coast_step: float
    ) -> float:
        """Return the command whose effect is nearest to that of `step` on an ideal wheel."""
        if step * speed < 0 and coast_step < min(abs(step), abs(speed)):
            if abs(step) > (coast_step + min(abs(speed), grip_step)) / 2:
                return 0.0  # only zero duty brakes a coasting wheel
            step = math.copysign(coast_step, step)
        command = speed + step
        self._slow_command_count += 1
        # A wheel that has stalled unnoticed would stay at rest, so the breakaway pulse is repeated.
        is_starting = self._slow_command_count > MAX_SLOW_COMMAND_COUNT
        is_starting |= math.copysign(1, command) * speed < REST_SPEED
        if is_starting and abs(command) < self._breakaway_speed:
            is_needed = abs(command) > BREAKAWAY_THRESHOLD * self._breakaway_speed
            command = math.copysign(self._breakaway_speed, command) if is_needed else 0.0
        if abs(command) >= self._breakaway_speed:
            self._slow_command_count = 0
        return command

"""The rules for which operator commands label a frame, shared by training and the live count."""

import math

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import JoystickCommand
from robot_core.sectors import STOP_RADIUS, Sector, classify_sector
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus

IDLE_TIMEOUT = 0.5  # s after the last motion command; until then a centred joystick labels a stop
TAKEOVER_WINDOW = 1.0  # s after a policy command in which an operator command is a correction
# The arbiter executes the operator's command, or has none to execute.
UNINHIBITED_REASONS = (
    ArbiterReason.DRIVING,
    ArbiterReason.SLOWDOWN,
    ArbiterReason.SUSPENDED,
    ArbiterReason.COMMAND_TIMEOUT,
    ArbiterReason.RECOVERING,
)
# Bags of Rovuno 0.1 have no `reason_code`, so only the message identifies this state.
V1_BLOCKED_MESSAGE = "stopped for an obstacle"


def is_motion_inhibited(status: ArbiterStatus) -> bool:
    """Return whether the arbiter stops the robot regardless of the operator's command."""
    if status.estop or not status.armed:
        return True
    if status.reason_code is None:
        return status.message == V1_BLOCKED_MESSAGE
    return status.reason_code not in UNINHIBITED_REASONS


def is_takeover_release(action: JoystickCommand, *, is_takeover: bool) -> bool:
    """Return whether `action` returns control to the policy, which does not demonstrate a stop."""
    return is_takeover and classify_sector(action) is Sector.STOP


class IdleDetector:
    """Detects that no action has moved the robot for IDLE_TIMEOUT. `chassis` may be unknown."""

    def __init__(self, chassis: ChassisConfig | None) -> None:
        self._is_steered = bool(chassis and chassis.steered)
        self._last_motion_time = -math.inf

    def update(self, action: JoystickCommand, time: float) -> bool:
        """Take the next action, at `time` s, and return whether the robot is idle."""
        # Steering without throttle does not move a car.
        is_parked = self._is_steered and abs(action.throttle) < STOP_RADIUS
        if not is_parked and classify_sector(action) is not Sector.STOP:
            self._last_motion_time = time
        return time - self._last_motion_time > IDLE_TIMEOUT

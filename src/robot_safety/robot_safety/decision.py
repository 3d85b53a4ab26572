"""The result of one arbitration, and its description for users."""

from enum import StrEnum
from typing import NamedTuple

from robot_core.data_types import STOP, Velocity
from robot_core.status.arbiter import ArbiterReason, CommandSource


class RecoveryFailure(StrEnum):
    """Why recovery was aborted. The value is the text for users."""

    MAX_ATTEMPTS = "blocked repeatedly at the same position"
    MAX_ROTATION = "found no free direction in a full turn"
    MAX_MANEUVERS = "found no free direction in a multi-point turn"
    NO_CLEARANCE = "not enough clearance to turn"
    NO_TRAIL = "it has stood for too long to know that the floor behind it is free"


class BlockageCause(StrEnum):
    """A detail of ArbiterReason.BLOCKED. The value is the text for users."""

    REMEMBERED_OBSTACLE = "no echo shows that it is gone; back away, or resume if it is"


class Decision(NamedTuple):
    """A velocity for `cmd_vel/safe`, with its origin and reason.

    Attributes:
        cause: The CommandSource that timed out, the name of the sonar that timed out, the
            RecoveryFailure, the BlockageCause, the description of a latched fault, or the
            CommandSource that stalled. Empty for the other reasons.
    """

    velocity: Velocity
    driver: CommandSource
    reason: ArbiterReason
    cause: str = ""


_SOURCE_DESCRIPTIONS: dict[str, str] = {
    CommandSource.TELEOP: "the person",
    CommandSource.TUNING: "the tuner",
    CommandSource.LINE: "the line follower",
    CommandSource.POLICY: "the policy",
}
_MESSAGE_TEMPLATES = {
    ArbiterReason.DRIVING: "{source} is driving",
    ArbiterReason.SLOWDOWN: "slowing or steering for an obstacle",
    ArbiterReason.BLOCKED: "stopped for an obstacle",
    ArbiterReason.RECOVERING: "blocked; turning to find a free direction",
    ArbiterReason.RECOVERY_FAILED: "gave up: {cause}; move the robot, then resume",
    ArbiterReason.ESTOP: "emergency stop; release it with `rovuno arm --release`",
    ArbiterReason.DISARMED: "disarmed; run `rovuno arm`",
    ArbiterReason.SUSPENDED: "the person took over; resume to continue",
    ArbiterReason.WAITING_FOR_SONAR: "waiting for the sonar",
    ArbiterReason.SONAR_TIMEOUT: "the {cause} sonar is silent; check its wires",
    ArbiterReason.COMMAND_TIMEOUT: "no commands from {source}",
    ArbiterReason.STALE_COMMAND: "commands from {source} come too late",
    ArbiterReason.INVALID_COMMAND: "{source} commands an impossible speed",
    ArbiterReason.FAULT_LATCHED: "stays stopped after a fault ({cause}); resume to continue",
    ArbiterReason.STALLED: (
        "stalled: the motors ran, and no sensor showed motion; free the robot, then {remedy}"
    ),
    ArbiterReason.WAITING_FOR_NEUTRAL: (
        "a teleop command has been held since before arming; release the controls, or stop the"
        " publisher of cmd_vel"
    ),
}


def create_stop_decision(reason: ArbiterReason, cause: str = "") -> Decision:
    """Return the decision for a state in which no source drives."""
    return Decision(STOP, CommandSource.NONE, reason, cause)


def format_message(decision: Decision) -> str:
    """Return the reason of `decision` as a sentence. It is for display only."""
    _, driver, reason, cause = decision
    source = _SOURCE_DESCRIPTIONS.get(cause or driver)
    remedy = "release the controls" if cause == CommandSource.TELEOP else "resume"
    message = _MESSAGE_TEMPLATES[reason].format(source=source, cause=cause, remedy=remedy)
    return f"{message}; {cause}" if isinstance(cause, BlockageCause) else message

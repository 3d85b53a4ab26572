"""The status on `state`."""

from enum import StrEnum

from robot_core.status.base import NodeStatus


class Mode(StrEnum):
    """The behaviour that drives while there is no teleop command."""

    LINE = "line"
    IMITATION = "imitation"
    TELEOP = "teleop"


class CommandSource(StrEnum):
    """The origin of the command on `cmd_vel/safe`."""

    NONE = "nobody"
    TELEOP = "person"
    LINE = "line"
    POLICY = "policy"
    RECOVERY = "recovery"
    TUNING = "tuning"


class ArbiterReason(StrEnum):
    """Why the arbiter passes, limits or stops the command."""

    DRIVING = "driving"
    SLOWDOWN = "slowdown"  # slowed or steered because of an obstacle
    BLOCKED = "blocked"  # stopped because of an obstacle
    RECOVERING = "recovering"
    RECOVERY_FAILED = "recovery_failed"
    ESTOP = "estop"
    DISARMED = "disarmed"
    SUSPENDED = "suspended"  # teleop took over, and the behaviour waits for `resume`
    WAITING_FOR_SONAR = "waiting_for_sonar"
    SONAR_TIMEOUT = "sonar_timeout"
    COMMAND_TIMEOUT = "command_timeout"
    STALE_COMMAND = "stale_command"
    INVALID_COMMAND = "invalid_command"
    FAULT_LATCHED = "fault_latched"  # a fault lasted too long, and the behaviour waits for `resume`
    STALLED = "stalled"  # the motors were powered, and no sensor showed motion
    WAITING_FOR_NEUTRAL = "waiting_for_neutral"  # teleop has commanded motion since before arming


class ArbiterStatus(NodeStatus):
    NODE_NAME = "arbiter"

    armed: bool
    estop: bool
    suspended: bool  # the behaviour waits for `resume`, after teleop or a latched stop
    driver: CommandSource
    mode: Mode
    top_speed: float  # m/s
    reason_code: ArbiterReason | None = None  # None in bags of Rovuno 0.1
    resumable: bool = False  # `resume` ends the stop: suspended, or blocked with no echo

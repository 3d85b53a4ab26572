"""The arming state: whether the motors are enabled, and if not, why."""

from dataclasses import dataclass

from robot_core.errors import UserError
from robot_core.status.bridge import PROCEDURE_REASONS, BridgeReason

REASON_MESSAGES = {
    BridgeReason.ARMED: "Armed.",
    BridgeReason.DISARMED: "Disarmed; run `rovuno arm`, or press the robot's button.",
    BridgeReason.ESTOP: "Emergency stop; run `rovuno arm --release`, release it in the cockpit, or"
    " hold the robot's button.",
}


@dataclass(frozen=True)
class Interlock:
    """A condition that disarms the robot, and prevents arming while it lasts."""

    reason: BridgeReason
    message: str


class ArmingState:
    """The arm and emergency-stop latches, and the active interlock.

    Only `arm` enables the motors. Releasing the emergency stop or clearing an interlock does not.
    """

    def __init__(self) -> None:
        self.armed = False
        self.estop = False
        self._interlock: Interlock | None = None
        self._disarm_cause = ""

    @property
    def is_blocked(self) -> bool:
        """Whether the emergency stop or an interlock prevents arming."""
        return self.estop or self._interlock is not None

    @property
    def reason(self) -> BridgeReason:
        if self.armed:
            return BridgeReason.ARMED
        if self.estop:
            return BridgeReason.ESTOP
        return self._interlock.reason if self._interlock else BridgeReason.DISARMED

    @property
    def detail(self) -> str:
        """The interlock's message, or else the cause of the last disarming. It may be empty."""
        if self.armed or self.estop:
            return ""
        if self._interlock:
            return self._interlock.message
        return self._disarm_cause and f"Stopped earlier: {self._disarm_cause}"

    @property
    def message(self) -> str:
        """`detail`, followed by the state and its remedy unless an interlock is the reason."""
        return f"{self.detail} {REASON_MESSAGES.get(self.reason, '')}".strip()

    def set_interlock(self, interlock: Interlock | None) -> None:
        """Set the active interlock, which disarms. None clears it."""
        self._interlock = interlock
        if interlock and self.armed:
            self.disarm("" if interlock.reason in PROCEDURE_REASONS else interlock.message)

    def arm(self) -> None:
        """Enable the motors. Raise UserError with the reason if arming is blocked."""
        if self.is_blocked:
            raise UserError(self.message)
        self.armed = True

    def disarm(self, cause: str = "") -> None:
        """Disable the motors. `cause` is the fault's message, or empty for a user's request."""
        self.armed = False
        self._disarm_cause = cause

    def engage_estop(self) -> None:
        self.disarm()
        self.estop = True

    def release_estop(self) -> None:
        self.estop = False

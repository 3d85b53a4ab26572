"""Gives one client at a time control of the joystick, and rejects stale commands."""

from enum import StrEnum

from robot_core.data_types import JoystickCommand

MAX_COMMAND_AGE = 0.25  # s from sending telemetry until a command that responds to it expires
LOCK_TIMEOUT = 2.0  # s after the owner's last command until the lock is free

NEUTRAL_JOYSTICK = JoystickCommand()


class LockState(StrEnum):
    """The state of the lock, relative to one client."""

    FREE = "free"
    OWNED = "owned"
    OWNED_BY_OTHER = "owned_by_other"


class ControlLock:
    """Each event method returns the joystick command to publish, or None to publish nothing.

    A command carries `telemetry_time`, the time of the latest telemetry that its client received.
    That time and `now` are both on the server's steady clock, in seconds. So the command's age
    includes a stall in either direction or in the page, and needs no clock synchronization.
    """

    def __init__(self) -> None:
        self._owner_id: int | None = None
        self._command_time = 0.0  # the `telemetry_time` of the owner's latest command
        self._is_driving = False

    def get_state(self, client_id: int, now: float) -> LockState:
        if self._owner_id is None or now - self._command_time >= LOCK_TIMEOUT:
            return LockState.FREE
        return LockState.OWNED if client_id == self._owner_id else LockState.OWNED_BY_OTHER

    def is_available_to(self, client_id: int, now: float) -> bool:
        return self.get_state(client_id, now) is not LockState.OWNED_BY_OTHER

    def submit_command(
        self, client_id: int, joystick: JoystickCommand, telemetry_time: float, now: float
    ) -> JoystickCommand | None:
        """Acquire or renew the lock, unless another client owns it or the command has expired."""
        is_recent = 0 <= now - telemetry_time <= MAX_COMMAND_AGE
        if not (is_recent and self.is_available_to(client_id, now)):
            return None
        self._owner_id, self._command_time, self._is_driving = client_id, telemetry_time, True
        return joystick

    def release_joystick(self, client_id: int) -> JoystickCommand | None:
        """Stop if `client_id` is the owner. It keeps the lock until LOCK_TIMEOUT."""
        return self._stop_driving() if client_id == self._owner_id else None

    def remove_client(self, client_id: int) -> JoystickCommand | None:
        """Stop and free the lock if `client_id` is the owner."""
        if client_id != self._owner_id:
            return None
        self._owner_id = None
        return self._stop_driving()

    def check_command_timeout(self, now: float) -> JoystickCommand | None:
        """Stop if the latest command is older than MAX_COMMAND_AGE."""
        return self._stop_driving() if now - self._command_time > MAX_COMMAND_AGE else None

    def _stop_driving(self) -> JoystickCommand | None:
        was_driving, self._is_driving = self._is_driving, False
        return NEUTRAL_JOYSTICK if was_driving else None

"""Tracks the connected clients, authorizes their messages and builds their telemetry.

It does no I/O. In every method, `now` is a steady time in seconds.
"""

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from robot_cockpit.actions import ACTIONS
from robot_cockpit.control_lock import ControlLock
from robot_cockpit.messages import (
    Acknowledgment,
    ActionRequest,
    ClientMessage,
    DriveCommand,
    EmergencyStop,
    JoystickRelease,
)
from robot_core import sectors
from robot_core.data_types import JoystickCommand

MAX_ACTION_AGE = 1.0  # s; an older request is rejected, because it could start the robot
MAX_TELEMETRY_BACKLOG = 0.5  # s of unacknowledged telemetry, above which a client is sent no more
MAX_PENDING_RESULTS = 8  # per client

ResultCallback = Callable[[bool, str], None]  # (success, response text)


class RobotInterface(Protocol):
    """The robot, as used from the server's thread. Only `get_image` may block."""

    def set_has_clients(self, has_clients: bool) -> None:
        """Enable or disable the subscriptions that only clients need."""

    def get_telemetry(self, now: float) -> dict[str, Any]:
        """Return the JSON fields that are the same for every client."""

    def get_image(self, stream_name: str) -> bytes:
        """Return the latest JPEG or PNG, or b"". It is the same object until a new one arrives."""

    def send_joystick(self, joystick: JoystickCommand) -> None:
        """Publish one teleop command."""

    def request_emergency_stop(self, on_result: ResultCallback) -> None:
        """Stop the robot. Call `on_result` only if the stop may not have been delivered."""

    def execute_action(self, request: ActionRequest, on_result: ResultCallback) -> None:
        """Start the action. `on_result` is called once, from any thread."""


@dataclass
class Client:
    """One connected page."""

    client_id: int
    acknowledged_time: float  # of the latest telemetry that it acknowledged
    sent_time: float  # of the latest telemetry that it was sent
    round_trip_time: float = 0.0  # s
    results: deque[dict[str, Any]] = field(
        default_factory=lambda: deque(maxlen=MAX_PENDING_RESULTS)
    )

    def add_result(self, action_name: str, success: bool, text: str) -> None:
        """Queue the result of a request for the next telemetry message. It is thread-safe."""
        is_displayed = not success or ACTIONS[action_name].shows_success_message
        self.results.append(
            {"action": action_name, "success": success, "text": text, "is_displayed": is_displayed}
        )


class ClientManager:
    def __init__(self, robot: RobotInterface) -> None:
        self._robot = robot
        self._control_lock = ControlLock()
        self._client_ids = itertools.count()
        self._client_count = 0
        self._joystick = JoystickCommand()

    def add_client(self, now: float) -> Client:
        self._client_count += 1
        self._robot.set_has_clients(True)
        return Client(next(self._client_ids), acknowledged_time=now, sent_time=now)

    def remove_client(self, client: Client) -> None:
        """Remove `client`, and stop the robot if it was driving."""
        self._send_joystick(self._control_lock.remove_client(client.client_id))
        self._client_count -= 1
        self._robot.set_has_clients(self._client_count > 0)

    def check_command_timeout(self, now: float) -> None:
        """Stop the robot if the latest joystick command has expired."""
        self._send_joystick(self._control_lock.check_command_timeout(now))

    def handle_message(self, client: Client, message: ClientMessage, now: float) -> None:
        if (
            isinstance(message, Acknowledgment | DriveCommand)
            and client.acknowledged_time < message.telemetry_time <= client.sent_time
        ):
            client.acknowledged_time = message.telemetry_time
            client.round_trip_time = now - message.telemetry_time
        match message:
            case EmergencyStop():
                self._robot.request_emergency_stop(partial(client.add_result, message.type))
            case JoystickRelease():
                self._send_joystick(self._control_lock.release_joystick(client.client_id))
            case DriveCommand():
                joystick = JoystickCommand(message.steer, message.throttle)
                self._send_joystick(
                    self._control_lock.submit_command(
                        client.client_id, joystick, message.telemetry_time, now
                    )
                )
            case ActionRequest():
                on_result = partial(client.add_result, message.action)
                if error_message := self._check_request(client, message, now):
                    on_result(False, error_message)
                else:
                    self._robot.execute_action(message, on_result)

    def create_telemetry(self, client: Client, now: float) -> dict[str, Any] | None:
        """Return the next message for `client`, or None while its backlog is above the limit."""
        if client.sent_time - client.acknowledged_time > MAX_TELEMETRY_BACKLOG:
            return None
        client.sent_time = now
        return {
            "time": now,
            "round_trip_time": client.round_trip_time,
            "client_count": self._client_count,
            "control_lock": self._control_lock.get_state(client.client_id, now),
            "joystick_sector": sectors.classify_sector(self._joystick),
            "sector_geometry": {
                "boundary": sectors.SECTOR_BOUNDARY,
                "stop_radius": sectors.STOP_RADIUS,
            },
            "results": [client.results.popleft() for _ in range(len(client.results))],
            **self._robot.get_telemetry(now),
        }

    def _check_request(self, client: Client, request: ActionRequest, now: float) -> str | None:
        """Return an error message if `request` must be rejected, or else None."""
        if ACTIONS[request.action].is_always_allowed:
            return None
        if not 0 <= now - request.telemetry_time <= MAX_ACTION_AGE:
            return "The request reached the robot too late and was rejected; try again."
        if not self._control_lock.is_available_to(client.client_id, now):
            return "Someone else is driving; until they finish you can only stop or disarm."
        return None

    def _send_joystick(self, joystick: JoystickCommand | None) -> None:
        if joystick is not None:
            self._joystick = joystick
            self._robot.send_joystick(joystick)

"""A blocking client of the Uno, with no ROS and no thread, that reads sensors and pulses motors."""

import time
from collections.abc import Callable

from robot_bridge.config import BridgeConfig
from robot_bridge.protocol.connection import RESET_MESSAGE, ProtocolConnection, UnoEvent
from robot_bridge.protocol.messages import ButtonEvent, SettingsPacket
from robot_bridge.transport.base import Transport
from robot_core.data_types import MotorDuty
from robot_core.errors import UserError

RESPONSE_TIMEOUT = 6.0  # s for the Uno to acknowledge a request
NO_RESPONSE_MESSAGE = "The Uno sends data but does not respond; check the wire to its RX pin, D0."
BUTTON_STOP_MESSAGE = "The robot's button stopped the test; run it again when you are ready."


class UnoClient:
    """Drives the protocol over an open transport. Its methods raise UserError if the link fails.

    Args:
        transport: The open transport. The caller closes it.
        config: The parameters that the firmware must match.
        get_time: Returns a steady time in seconds.
    """

    def __init__(
        self,
        transport: Transport,
        config: BridgeConfig,
        get_time: Callable[[], float] = time.monotonic,
    ) -> None:
        self.port_name = transport.name
        self.config = config
        self.connection = ProtocolConnection(config, transport.write)
        self._transport = transport
        self._get_time = get_time

    def connect(self) -> None:
        """Perform a new handshake, which also discards any input that has queued up."""
        self.connection.start_handshake(self._get_time())
        self._wait_until(lambda: self.connection.uno_status is not None)

    def collect_events(self, duration: float, duty: MotorDuty | None = None) -> list[UnoEvent]:
        """Return the events of the next `duration` seconds, while sending `duty` if it is given."""
        connection, events = self.connection, []
        end_time, connection_count = self._get_time() + duration, connection.connection_count
        while (now := self._get_time()) < end_time:
            if duty:
                connection.send_duty(duty, now)
            events += self._poll_transport()
            if not connection.uno_status or connection.connection_count != connection_count:
                raise UserError(connection.error_message or RESET_MESSAGE)
            if ButtonEvent.STOP in events:
                raise UserError(BUTTON_STOP_MESSAGE)
        return events

    def pulse_motors(self, duty: MotorDuty, duration: float) -> None:
        """Arm, apply `duty` for `duration` seconds with no wiring correction, and disarm."""
        connection = self.connection
        self.connect()
        try:
            self._request_armed(True)
            self._wait_until(lambda: bool(connection.uno_status and connection.uno_status.armed))
            self.collect_events(duration, duty)
        finally:
            self._request_armed(False)

    def _request_armed(self, armed: bool) -> None:
        settings = SettingsPacket(self.config.color.steps, self.config.color.gain, armed)
        self.connection.request_settings(settings, self._get_time())

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = self._get_time() + RESPONSE_TIMEOUT
        while not condition():
            self._poll_transport()
            if self.connection.error_message:
                raise UserError(self.connection.error_message)
            if self._get_time() > deadline:
                raise UserError(NO_RESPONSE_MESSAGE)

    def _poll_transport(self) -> list[UnoEvent]:
        data = self._transport.read()
        now = self._get_time()
        events = self.connection.receive(data, now, now) if data else []
        self.connection.update(now)
        return events

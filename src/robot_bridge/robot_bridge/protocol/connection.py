"""The host side of the protocol: the handshake, settings, motor commands and stamped readings."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from robot_bridge.config import BridgeConfig
from robot_bridge.protocol import diagnostics
from robot_bridge.protocol.clock import UnoClock
from robot_bridge.protocol.framing import COUNTER_MODULUS, DecodedFrame, FrameDecoder, FrameEncoder
from robot_bridge.protocol.messages import (
    UNO_PACKET_TYPES,
    ButtonEvent,
    ColorPacket,
    DrivePacket,
    HelloPacket,
    IdentifyPacket,
    Packet,
    RangePacket,
    SettingsPacket,
    StatusPacket,
)
from robot_bridge.protocol.timing import MAX_FRAME_AGE, RateLimiter
from robot_core.config.robot import INTEGRATION_STEP
from robot_core.data_types import ColorReading, MotorDuty, RangeReading

BOOT_TIMEOUT = 3.0  # s from opening the port, which resets the Uno, to the first valid frame
RECEIVE_TIMEOUT = 2.0  # s without a frame until the connection is lost
RETRY_PERIOD = 0.25  # s between retransmissions of an unacknowledged request
MAX_UNFRAMED_BYTES = 200  # kept to diagnose a handshake timeout
ERROR_COUNTERS = ("damaged_in", "lost_in", "stale_in", "damaged_out", "lost_out", "stale_out")
RESET_MESSAGE = (
    "The Uno was reset, or received nothing for 2 s; check its power supply and the wire to D0."
)
RECEIVE_TIMEOUT_MESSAGE = "The Uno stopped sending; check its power and the link."

UnoEvent = ColorReading | RangeReading | ButtonEvent


class ProtocolConnection:
    """The protocol state of one port. It writes nothing until it has received a valid frame.

    In every method, `now` is a steady time in seconds.

    Args:
        config: The parameters that the firmware must match.
        write: Sends bytes to the Uno.

    Attributes:
        hello: The accepted HelloPacket, or None before the handshake.
        uno_status: The latest StatusPacket, or None while disconnected.
        error_message: Why the connection failed. It is empty while connected, and during a
            handshake that follows no failure.
        connection_count: Completed handshakes. It reveals a reset even after a quick reconnection.
        pending_drive: The newest motor command, while it waits for the rate limiter.
        latency: The latest frame's delay in seconds, in excess of the minimum delay.
    """

    def __init__(self, config: BridgeConfig, write: Callable[[bytes], None]) -> None:
        self._config = config
        self._sonar_names = config.sonar.fitted
        self._write = write
        self._encoder, self._decoder = FrameEncoder(), FrameDecoder(UNO_PACKET_TYPES)
        self._requested_settings = SettingsPacket(config.color.steps, config.color.gain)
        self._clock = UnoClock(0, 0.0)
        self._rate_limiter = RateLimiter(math.inf)
        self._last_uno_time_ms = 0
        self._receive_deadline = math.inf
        self._next_retry_time = -math.inf
        self._unframed_data = b""
        self._counters: Counter[str] = Counter()
        self.hello: HelloPacket | None = None
        self.uno_status: StatusPacket | None = None
        self.error_message = ""
        self.connection_count = 0
        self.pending_drive: DrivePacket | None = None
        self.latency = 0.0

    def get_counters(self) -> Counter[str]:
        """Return the totals of "color" and "range" readings, and of each of ERROR_COUNTERS."""
        decoder = self._decoder
        return self._counters + Counter(
            damaged_in=decoder.damaged_count, lost_in=decoder.lost_count
        )

    def start_handshake(self, now: float) -> None:
        """Discard the connection state, and wait for the Uno on a newly opened port."""
        self.disconnect("")
        self._receive_deadline = now + BOOT_TIMEOUT

    def disconnect(self, error_message: str) -> None:
        """Discard the connection state and any request to arm."""
        self.hello = self.uno_status = self.pending_drive = None
        self._requested_settings = replace(self._requested_settings, armed=False)
        self.error_message = error_message
        self._receive_deadline = math.inf
        self._unframed_data = b""
        self._decoder.reset_sequence()

    def request_settings(self, settings: SettingsPacket, now: float) -> None:
        """Send `settings`. `update` retransmits them until the Uno reports them in effect."""
        if settings != self._requested_settings:
            self._requested_settings, self._next_retry_time = settings, now
            if self.uno_status:
                self._send_request(settings, now)

    def send_duty(self, duty: MotorDuty, now: float) -> None:
        """Send `duty` once. On a busy link it replaces `pending_drive`, which `update` sends."""
        if self.uno_status:
            self.pending_drive = DrivePacket.from_duty(duty)
            self._flush_pending_drive(now)

    def update(self, now: float) -> None:
        """Check the receive timeout, retransmit the settings, and send `pending_drive`."""
        if now > self._receive_deadline:
            if self.hello:
                self.disconnect(RECEIVE_TIMEOUT_MESSAGE)
            else:
                self.disconnect(diagnostics.describe_handshake_timeout(self._unframed_data))
        if self.uno_status and self.uno_status.settings != self._requested_settings:
            self._send_request(self._requested_settings, now)
        self._flush_pending_drive(now)

    def receive(self, data: bytes, now: float, stamp: float) -> list[UnoEvent]:
        """Return the readings and button events in `data`. `stamp` is `now` on the stamp clock."""
        if now > self._receive_deadline:
            self.update(now)
        frames = self._decoder.feed(data)
        if frames:
            self._receive_deadline = now + RECEIVE_TIMEOUT
            self._last_uno_time_ms = frames[-1].time_ms
        elif not self.hello:
            self._unframed_data = (self._unframed_data + data)[-MAX_UNFRAMED_BYTES:]
            self._receive_deadline = min(self._receive_deadline, now + BOOT_TIMEOUT)
        events = (self._handle_frame(frame, now, stamp) for frame in frames)
        return [event for event in events if event is not None]

    def _handle_frame(self, frame: DecodedFrame, now: float, stamp: float) -> UnoEvent | None:
        packet = frame.packet
        if isinstance(packet, HelloPacket):
            self._handle_hello(packet, frame.time_ms, now)
            return None
        if not self.hello:
            self._send_request(IdentifyPacket(), now)
            return None
        self.latency = self._clock.estimate_age(frame.time_ms, now)
        if isinstance(packet, StatusPacket):
            return self._handle_status(packet)
        if self.latency > MAX_FRAME_AGE:
            self._counters["stale_in"] += 1
            return None
        return self._decode_reading(packet, stamp - self.latency)

    def _decode_reading(self, packet: Packet, send_stamp: float) -> UnoEvent | None:
        if isinstance(packet, RangePacket) and packet.name in self._sonar_names:
            self._counters["range"] += 1
            return RangeReading(send_stamp, packet.name, packet.distance)
        if isinstance(packet, ColorPacket) and self.uno_status:
            counts = np.frombuffer(packet.counts, "<u2").reshape(-1, 4)
            if len(counts) == self._config.color.count:
                self._counters["color"] += 1
                integration_time = self.uno_status.integration_steps * INTEGRATION_STEP
                return ColorReading(send_stamp - integration_time / 2, counts)
        return None

    def _handle_hello(self, hello: HelloPacket, time_ms: int, now: float) -> None:
        if self.uno_status:
            self.disconnect(RESET_MESSAGE)
            self._receive_deadline = now + RECEIVE_TIMEOUT
        if mismatch := diagnostics.describe_firmware_mismatch(hello, self._config):
            self.hello, self.error_message = None, mismatch
            return
        if not self.hello:
            self._next_retry_time = now
        self.hello = hello
        self._clock = UnoClock(time_ms, now)
        self._rate_limiter = RateLimiter(hello.link_rate or math.inf)
        self._send_request(self._requested_settings, now)

    def _handle_status(self, status: StatusPacket) -> ButtonEvent | None:
        previous, self.uno_status = self.uno_status, status
        if previous is None:
            self.connection_count += 1
            self.error_message = ""
            return None
        for name, increment in (
            ("damaged_out", status.damaged_count - previous.damaged_count),
            ("lost_out", status.lost_count - previous.lost_count),
            ("stale_out", status.stale_count - previous.stale_count),
        ):
            self._counters[name] += increment % COUNTER_MODULUS
        event = status.last_button_event
        if status.button_event_count == previous.button_event_count or event > max(ButtonEvent):
            return None
        if previous.armed and not status.armed:
            # This also covers a lost STOP status that another press has followed.
            return ButtonEvent.STOP
        # STOP is accepted at any age. The other events are dropped when stale.
        is_stale = self.latency > MAX_FRAME_AGE and event != ButtonEvent.STOP
        return None if is_stale else ButtonEvent(event)

    def _flush_pending_drive(self, now: float) -> None:
        if self.pending_drive and not self._rate_limiter.is_busy(now):
            self._send_packet(self.pending_drive, now)
            self.pending_drive = None

    def _send_request(self, packet: Packet, now: float) -> None:
        """Send `packet`, at most once per RETRY_PERIOD."""
        if now >= self._next_retry_time:
            self._next_retry_time = now + RETRY_PERIOD
            self._send_packet(packet, now)

    def _send_packet(self, packet: Packet, now: float) -> None:
        frame = self._encoder.encode(packet, self._last_uno_time_ms)
        self._rate_limiter.record_send(len(frame), now)
        self._write(frame)

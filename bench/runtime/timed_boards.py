"""Boards for a PtyServer that measure the latency from each reading to the host's response."""

import math
import time

from robot_bridge.protocol import messages
from robot_bridge.protocol.framing import FrameDecoder
from robot_sim.virtual_uno.firmware_model import VirtualUno

DUMMY_READING_PERIOD = 1 / 80  # s
DUMMY_READING = bytes(33)  # the size of a frame for three colour sensors


class LatencyRecorder:
    """Pairs readings with responses. All times are in seconds on the monotonic clock."""

    def __init__(self) -> None:
        self.latencies: list[float] = []
        self.reading_count = 0
        self.first_motion_time = math.inf
        self._pending_reading_time: float | None = None

    def record_reading(self) -> None:
        """Count a sent reading. Latency is measured from the oldest one without a response."""
        self.reading_count += 1
        self._pending_reading_time = self._pending_reading_time or time.monotonic()

    def record_response(self, now: float, *, is_moving: bool) -> None:
        """Record a motor command that arrived at `now`. `is_moving` means a nonzero duty."""
        if self._pending_reading_time is not None:
            self.latencies.append(now - self._pending_reading_time)
        self._pending_reading_time = None
        if is_moving:
            self.first_motion_time = min(self.first_motion_time, now)


class TimedUno(LatencyRecorder):
    """Wraps a virtual Uno, and measures from each ColorPacket to the next DrivePacket."""

    def __init__(self, uno: VirtualUno) -> None:
        super().__init__()
        self._uno = uno
        self._host_decoder = FrameDecoder(messages.HOST_PACKET_TYPES)
        self._uno_decoder = FrameDecoder(messages.UNO_PACKET_TYPES)

    def get_poll_timeout(self) -> float:
        return self._uno.get_poll_timeout()

    def exchange(self, data: bytes, now: float) -> bytes:
        for frame in self._host_decoder.feed(data):
            if isinstance(packet := frame.packet, messages.DrivePacket):
                self.record_response(now, is_moving=bool(packet.first or packet.second))
        output = self._uno.exchange(data, now)
        output_frames = self._uno_decoder.feed(output)
        if any(isinstance(frame.packet, messages.ColorPacket) for frame in output_frames):
            self.record_reading()
        return output


class DummyBoard(LatencyRecorder):
    """Sends DUMMY_READING periodically, and counts any received bytes as a motor command."""

    def __init__(self) -> None:
        super().__init__()
        self._last_exchange_time = self._next_reading_time = 0.0

    def get_poll_timeout(self) -> float:
        return self._next_reading_time - self._last_exchange_time

    def exchange(self, data: bytes, now: float) -> bytes:
        self._last_exchange_time = now
        if data:
            self.record_response(now, is_moving=True)
        if now < self._next_reading_time:
            return b""
        self._next_reading_time = now + DUMMY_READING_PERIOD
        self.record_reading()
        return DUMMY_READING

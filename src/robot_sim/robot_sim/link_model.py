"""A timing model of the link between the Uno and the host."""

import math
from dataclasses import dataclass

import numpy as np

from robot_bridge.protocol import timing
from robot_bridge.protocol.framing import FRAME_OVERHEAD_BYTES
from robot_bridge.protocol.messages import DrivePacket, RangePacket, StatusPacket
from robot_core.data_types import ColorReading, RangeReading

LATENCY_RANGE = (0.001, 0.005)  # s each way, in addition to the transmission time
MOTOR_FRAME_BYTES = FRAME_OVERHEAD_BYTES + len(DrivePacket().pack())
RANGE_FRAME_BYTES = FRAME_OVERHEAD_BYTES + len(RangePacket(0).pack())
STATUS_FRAME_BYTES = FRAME_OVERHEAD_BYTES + len(StatusPacket(0, 0).pack())


@dataclass(frozen=True)
class LinkProfile:
    baud: int
    packet_interval: float = 0.0  # s between radio packets; zero on a wire

    @property
    def rate(self) -> int:
        """The rate limit of each sender, in bytes per second."""
        return timing.compute_link_rate(self.baud, ble=self.packet_interval > 0)


USB = LinkProfile(timing.USB_BAUD)
BLE = LinkProfile(timing.BLE_BAUD, timing.BLE_PACKET_INTERVAL)


def get_frame_size(reading: ColorReading | RangeReading) -> int:
    """Return the size in bytes of the protocol frame that carries `reading`."""
    if isinstance(reading, ColorReading):
        return FRAME_OVERHEAD_BYTES + reading.counts.nbytes
    return RANGE_FRAME_BYTES


class LinkChannel:
    """One direction of a link. Frames arrive in the order they were sent."""

    def __init__(self, profile: LinkProfile, rng: np.random.Generator) -> None:
        self._profile = profile
        self._rng = rng
        self._byte_time = max(
            timing.BITS_PER_BYTE / profile.baud, profile.packet_interval / timing.BLE_PACKET_BYTES
        )
        self._rate_limiter = timing.RateLimiter(
            profile.rate - STATUS_FRAME_BYTES / timing.STATUS_PERIOD
        )
        self._idle_time = 0.0
        self._last_arrival_time = 0.0

    def is_busy(self, now: float) -> bool:
        """Return whether the rate limit would drop a colour reading, or delay a motor command."""
        return self._rate_limiter.is_busy(now)

    def send(self, now: float, size: int) -> float:
        """Queue `size` bytes at the time `now`, and return the arrival time of the last one."""
        self._rate_limiter.record_send(size, now)
        self._idle_time = send_end_time = max(now, self._idle_time) + size * self._byte_time
        if interval := self._profile.packet_interval:
            send_end_time = math.ceil(send_end_time / interval) * interval
        min_latency, max_latency = LATENCY_RANGE
        arrival_time = (
            send_end_time + min_latency + (max_latency - min_latency) * self._rng.random()
        )
        self._last_arrival_time = max(self._last_arrival_time, arrival_time)
        return self._last_arrival_time

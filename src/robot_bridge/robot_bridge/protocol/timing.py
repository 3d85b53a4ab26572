"""The protocol's timeouts, periods and rate limits. firmware/rovuno/timing.h has the same ones."""

from robot_core import message_age

MOTOR_TIMEOUT = message_age.MOTOR_TIMEOUT  # s without a valid Drive packet until the motors brake
HOST_TIMEOUT = 2.0  # s without a valid frame until an armed Uno disarms and restarts the handshake
MAX_FRAME_AGE = 0.25  # s; an older frame is rejected
CONGESTION_AGE = 0.2  # s; an older echoed timestamp indicates a queue, and pauses Colors packets
CONGESTION_HOLD_TIME = 0.5  # s for which one such timestamp pauses them
HELLO_PERIOD = 0.1  # s
STATUS_PERIOD = 0.5  # s
HEARTBEAT_PERIOD = 0.05  # s
MAX_IDLE_BACKLOG = 0.003  # s of unsent bytes up to which the link counts as idle

BITS_PER_BYTE = 10  # 8N1, with the start and stop bits
USB_BAUD = 115200
BLE_BAUD = 9600
BLE_PACKET_BYTES = 20
BLE_PACKET_INTERVAL = 0.03  # s
MAX_LINK_UTILIZATION = 0.9  # fraction of capacity; the remainder drains the queue after a stall


def compute_link_rate(baud: int, ble: bool) -> int:
    """Return the rate limit of each direction in bytes/s."""
    capacity = baud / BITS_PER_BYTE
    if ble:
        capacity = min(capacity, BLE_PACKET_BYTES / BLE_PACKET_INTERVAL)
    return round(capacity * MAX_LINK_UTILIZATION)


class RateLimiter:
    """A leaky bucket that drains at `rate` bytes/s, so that a sender can avoid building a queue."""

    def __init__(self, rate: float) -> None:
        self._seconds_per_byte = 1 / rate
        self._drain_time = float("-inf")

    def is_busy(self, now: float) -> bool:
        return self._drain_time - now > MAX_IDLE_BACKLOG

    def record_send(self, byte_count: int, now: float) -> None:
        self._drain_time = max(now, self._drain_time) + byte_count * self._seconds_per_byte

"""Estimates the age of a frame from the Uno's timestamp."""

from robot_bridge.protocol.framing import TIME_MODULUS
from robot_core.message_age import MessageAgeEstimator


class UnoClock:
    """Unwraps the Uno's 16-bit millisecond clock.

    Args:
        time_ms: The Uno's timestamp in the Hello frame that starts the connection.
        now: The steady time in seconds at which that frame arrived.
    """

    def __init__(self, time_ms: int, now: float) -> None:
        self._unwrapped_time_ms = time_ms + TIME_MODULUS  # never zero, which means "unstamped"
        self._age_estimator = MessageAgeEstimator()
        self.estimate_age(time_ms, now)

    def estimate_age(self, time_ms: int, now: float) -> float:
        """Return the frame's delay in seconds, in excess of the minimum delay seen so far."""
        half_range = TIME_MODULUS // 2
        elapsed_ms = (time_ms - self._unwrapped_time_ms + half_range) % TIME_MODULUS - half_range
        self._unwrapped_time_ms += elapsed_ms
        return self._age_estimator.estimate_age(self._unwrapped_time_ms / 1000, now)

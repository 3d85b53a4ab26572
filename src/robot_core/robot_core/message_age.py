"""Estimates the age of a message whose stamp comes from a clock with offset, drift or steps."""

import math
import time
from collections.abc import Callable

STALE_AGE = 0.25  # s; an older message is not acted on
MOTOR_TIMEOUT = 0.16  # s without a motor command after which the firmware brakes
MAX_DRIFT = 0.01  # s per s; an Uno's ceramic resonator can be 0.5% off
MAX_QUARTZ_DRIFT = 2e-4  # s per s, between the clocks of two computers
MIN_CLOCK_STEP = 0.05  # s; a smaller step is ignored
LOCAL_STEP_WINDOW = 1.0  # s within which a step of the local clock appears in local stamps
STEP_CONFIRMATION_TIME = 0.1  # s that a remote clock must run at the normal rate after a step
RATE_TOLERANCE = 0.25  # relative rate error allowed during that time, for jitter
QUEUE_DRAIN_TIME = 0.05  # s after a process stall in which queued messages are delivered


def get_system_clock_skew() -> float:
    """Return the system clock minus the steady clock. It changes only when the former steps."""
    return time.time() - time.monotonic()


class MessageAgeEstimator:
    """Estimates the age of the messages of one source, in their order of arrival.

    The age is the delay in excess of the minimum delay seen so far, so a constant clock offset has
    no effect. A backward clock step also looks like a delay. A step of the local clock is detected
    with `get_clock_skew`. A step of a remote clock is accepted once the stamps have jumped and then
    advanced at the normal rate; delayed messages instead continue the earlier stamps, or arrive in
    a burst.

    Args:
        stale_age: The age in seconds above which `is_fresh` is false.
        get_clock_skew: Returns the local stamp clock minus the steady clock, in seconds.
        is_continuous: The source is a computer that publishes without pauses. Stamps that continue
            forward after a gap are then delayed, and stay stale for as long as the delay lasts.
    """

    def __init__(
        self,
        stale_age: float = STALE_AGE,
        get_clock_skew: Callable[[], float] = get_system_clock_skew,
        is_continuous: bool = False,
    ) -> None:
        self.is_continuous = is_continuous
        self._stale_age = stale_age
        self._get_clock_skew, self._last_skew = get_clock_skew, get_clock_skew()
        self._local_step, self._local_step_expiry = 0.0, -math.inf
        self._min_offset = math.inf
        self._last_stamp = self._last_time = 0.0
        self._suspected_step: tuple[float, float] | None = None  # (stamp, steady time)

    def estimate_age(self, stamp: float, now: float, default_age: float = 0.0) -> float:
        """Return the age in seconds, or `default_age` for a zero stamp and the first message."""
        if not stamp:
            return default_age
        if not math.isfinite(stamp):
            return math.inf
        is_first = self._min_offset == math.inf
        offset = now - stamp
        interval = now - self._last_time
        is_interrupted = self.is_continuous and offset - self._min_offset > self._stale_age
        drift = MAX_QUARTZ_DRIFT if is_interrupted else MAX_DRIFT
        expected_offset = self._min_offset + drift * interval
        expected_offset += self._measure_local_step(offset - expected_offset, now)
        if offset - expected_offset <= MIN_CLOCK_STEP:
            self._suspected_step = None
        elif self._detect_remote_step(stamp, now, offset - expected_offset):
            expected_offset = offset
        self._min_offset = min(offset, expected_offset)
        self._last_stamp, self._last_time = stamp, now
        return default_age if is_first else offset - self._min_offset

    def is_fresh(self, stamp: float, now: float) -> bool:
        return self.estimate_age(stamp, now) <= self._stale_age

    def _measure_local_step(self, delay: float, now: float) -> float:
        """Return the part of `delay` that a backward step of the local clock explains."""
        previous_skew, self._last_skew = self._last_skew, self._get_clock_skew()
        if (step := previous_skew - self._last_skew) > MIN_CLOCK_STEP:
            self._local_step, self._local_step_expiry = step, now + LOCAL_STEP_WINDOW
        if now > self._local_step_expiry or delay < self._local_step - MIN_CLOCK_STEP:
            return 0.0
        self._local_step_expiry = -math.inf
        return self._local_step

    def _detect_remote_step(self, stamp: float, now: float, delay: float) -> bool:
        if self._suspected_step is not None:
            step_stamp, step_time = self._suspected_step
            stamp_elapsed, elapsed = stamp - step_stamp, now - step_time
            has_normal_rate = abs(stamp_elapsed - elapsed) <= RATE_TOLERANCE * elapsed
            if elapsed >= STEP_CONFIRMATION_TIME and has_normal_rate:
                self._suspected_step = None
                return True
        stamp_interval = stamp - self._last_stamp
        is_after_pause = not self.is_continuous and min(stamp_interval, delay) > self._stale_age
        if stamp_interval < 0 or is_after_pause:
            self._suspected_step = stamp, now
        return False


class ProcessStallDetector:
    """Detects that this process was suspended, which bounds the age of an unstamped message."""

    def __init__(self, min_stall_time: float = STALE_AGE) -> None:
        self._min_stall_time = min_stall_time
        self._last_time = math.inf
        self._resume_time = -math.inf
        self._stall_duration = 0.0

    def estimate_queue_delay(self, now: float) -> float:
        """Return the seconds that a message delivered at `now` may have been queued.

        Call it on every timer tick too.
        """
        if now - self._last_time > self._min_stall_time:
            self._resume_time, self._stall_duration = now, now - self._last_time
        self._last_time = now
        return self._stall_duration if now - self._resume_time < QUEUE_DRAIN_TIME else 0.0

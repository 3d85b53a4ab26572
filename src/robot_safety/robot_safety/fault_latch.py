"""Keeps the robot stopped after a long fault, since a person may be handling it by then."""

import math

from robot_core.status.arbiter import ArbiterReason
from robot_safety.decision import Decision, create_stop_decision


class FaultLatch:
    """Latches a stop once faults have followed each other without a pause for `timeout` seconds.

    Attributes:
        decision: The latched stop, or None.
        is_startup_exempt: Do not latch before the first fault-free update. A simulated robot arms
            itself while its nodes are still starting.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._start_time = self._last_update_time = -math.inf
        self._is_starting = True
        self.decision: Decision | None = None
        self.is_startup_exempt = False

    def reset(self, now: float) -> None:
        """Release the latch. A fault that persists is timed from `now`."""
        self.decision, self._start_time = None, now

    def update(self, fault_description: str, now: float) -> None:
        """Record the fault that stops the robot at `now`, or "" if there is none."""
        # The caller of a ControlStack may arm at time 0, and then continue on its own clock.
        has_clock_jumped, self._last_update_time = now - self._last_update_time > self._timeout, now
        if not fault_description:
            self._start_time, self._is_starting = now, False
        elif self._is_starting and (self.is_startup_exempt or has_clock_jumped):
            self._start_time = now
        elif self.decision is None and now - self._start_time > self._timeout:
            self.decision = create_stop_decision(ArbiterReason.FAULT_LATCHED, fault_description)

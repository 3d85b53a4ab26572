"""Detects that the floor under the colour sensors changes, which is evidence of motion."""

import math

from robot_core.data_types import ColorClasses

FILTER_TIME_CONSTANT = 0.02  # s
MIN_COVERAGE_CHANGE = 0.55  # of one sensor's spot; more than vibration and flicker cause
HOLD_TIME = 1.0  # s for which a change is reported, which limits the rate of status messages


class FloorChangeDetector:
    """Tracks the range of each sensor's floor coverage since the last change.

    Attributes:
        is_changing: Whether a sensor crossed the edge of a tape within the last HOLD_TIME.
    """

    def __init__(self, floor_color: str) -> None:
        self._floor_color = floor_color
        self._ranges: list[list[float]] = []  # per sensor: filtered coverage, minimum, maximum
        self._last_time = self._change_time = -math.inf
        self.is_changing = False

    def update(self, classes: ColorClasses, now: float) -> None:
        if self._floor_color not in classes.names:
            return
        coverages = classes.coverage[:, classes.names.index(self._floor_color)].tolist()
        if math.isnan(sum(coverages)):
            return
        if len(coverages) != len(self._ranges):
            self._ranges = [[coverage] * 3 for coverage in coverages]
        alpha, self._last_time = -math.expm1((self._last_time - now) / FILTER_TIME_CONSTANT), now
        for coverage, state in zip(coverages, self._ranges, strict=True):
            state[0] = filtered = state[0] + alpha * (coverage - state[0])
            if filtered < state[1]:
                state[1] = filtered
            elif filtered > state[2]:
                state[2] = filtered
            if state[2] - state[1] > MIN_COVERAGE_CHANGE:
                self._change_time = now
        if self._change_time == now:
            self._ranges = [[state[0]] * 3 for state in self._ranges]
        self.is_changing = now - self._change_time < HOLD_TIME

"""Collects the duty cycles and the front sonar's readings of a tuning run."""

import math
import statistics

import numpy as np

from robot_core.data_types import MotorDuty
from robot_safety.wall_tuning.range_model import Trace


class TraceRecorder:
    """Every time is a steady time in seconds, and every range is in m."""

    def __init__(self) -> None:
        self._commands: list[tuple[float, MotorDuty]] = [(-math.inf, MotorDuty())]
        self._readings: list[tuple[float, float]] = []
        self._move_start_times: list[float] = []

    def add_duty(self, time: float, duty: MotorDuty) -> None:
        if duty != self._commands[-1][1]:
            self._commands.append((time, duty))

    def add_range(self, time: float, distance: float) -> None:
        self._readings.append((time, distance))

    def start_move(self, time: float) -> None:
        """Mark the start of a move, at rest. The trace begins with the first move."""
        self._move_start_times.append(time)

    def get_ranges(self, start_time: float) -> list[float]:
        """Return the readings since `start_time`, newest first."""
        ranges = []
        for time, distance in reversed(self._readings):
            if time < start_time:
                break
            ranges.append(distance)
        return ranges

    def get_median_range(self, start_time: float, echo_count: int) -> float | None:
        """Return the median of the last `echo_count` echoes since `start_time`, if there are 3."""
        echoes = list(filter(math.isfinite, self.get_ranges(start_time)))[:echo_count]
        return statistics.median(echoes) if len(echoes) >= 3 else None

    def get_trace(self) -> Trace:
        start_time = self._move_start_times[0]
        commands = [(start_time, MotorDuty())]
        commands += [command for command in self._commands if command[0] >= start_time]
        times, ranges = np.array([row for row in self._readings if row[0] >= start_time]).T
        move_counts = np.searchsorted(self._move_start_times, times, side="right")
        return Trace(
            command_times=np.array([time for time, _ in commands]) - start_time,
            duties=np.array([(duty.first, duty.second) for _, duty in commands]),
            reading_times=times - start_time,
            ranges=ranges,
            move_indices=np.asarray(move_counts - 1),
        )

"""Freezes the pose of a simulated robot, while its sensors keep their noise."""

import math
from unittest import mock

from robot_core.data_types import STOP
from robot_evaluation.runner import SimulationRunner
from robot_sim.dynamics import Body

STEP = 0.05  # s


def measure_stall_time(runner: SimulationRunner, duration: float) -> float:
    """Freeze the pose for `duration` seconds. Return when the motors went off for good, or inf."""
    stop_time = 0.0
    with mock.patch.object(Body, "move"):
        for index in range(round(duration / STEP)):
            runner.step(STEP)
            if runner.command != STOP:
                stop_time = (index + 2) * STEP
    return stop_time if stop_time < duration else math.inf

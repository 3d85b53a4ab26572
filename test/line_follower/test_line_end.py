"""The follower reports `finished` only at a real end, and `lost` if its route makes no progress."""

import math
from dataclasses import replace

import numpy as np
import pytest

from robot_core.data_types import Pose
from robot_core.status.follower import FollowerState
from robot_sim.worlds.course import CourseSpec, TapeStrip
from support.tapes import FollowerHarness, create_course

STOPPED_STATES = (FollowerState.FINISHED, FollowerState.LOST)


def create_black_course(points):
    path = np.column_stack([points.real, points.imag])
    return CourseSpec((TapeStrip("black", path),), path, ("black",), (), Pose(0.0, 0.002, 0.0))


def create_loop():
    return create_black_course(0.25j - 0.25j * np.exp(1j * np.linspace(0, 2.02 * math.pi, 300)))


def test_a_route_that_makes_no_progress_on_a_loop_is_lost():
    harness = FollowerHarness(create_loop(), route="black,red")
    harness.run_until(lambda: harness.status.state in STOPPED_STATES, timeout=15)
    assert harness.status.state is FollowerState.LOST
    assert "red" in harness.status.message


def test_a_route_that_makes_no_progress_over_the_configured_distance_is_lost():
    harness = FollowerHarness(create_loop(), route="black,red", max_step_distance=0.5)
    harness.run_until(lambda: harness.status.state is FollowerState.LOST, timeout=2)


def test_a_complete_route_follows_a_loop_without_limit():
    harness = FollowerHarness(create_loop(), route="black", max_step_distance=0.5)
    harness.runner.step(10)
    assert harness.status.state not in STOPPED_STATES


@pytest.mark.parametrize("degrees", [150, -150, 160])
@pytest.mark.parametrize("seed", range(2))
def test_a_hairpin_corner_is_not_reported_as_the_end(degrees, seed):
    outgoing = 0.5 + np.linspace(0, 0.4, 80) * np.exp(1j * math.radians(degrees))
    points = np.concatenate([np.linspace(0, 0.5, 100, endpoint=False), outgoing])
    harness = FollowerHarness(create_black_course(points), route="", seed=seed)
    harness.run_until(lambda: harness.status.state in STOPPED_STATES)
    is_at_end = abs(harness.position - points[-1]) < 0.15
    assert harness.status.state is FollowerState.LOST or is_at_end


@pytest.mark.parametrize("brightness", [0.01, 0.05, 0.1])
def test_a_lifted_robot_is_lost(brightness, monkeypatch):
    harness = FollowerHarness(create_course([]), route="")
    harness.run_until(lambda: harness.position.real > 0.1)
    backend, advance = harness.backend, harness.backend.advance
    backend.set_calibration_target({"white": 1.0})

    def advance_lifted(until):
        return [
            replace(reading, counts=(reading.counts * brightness).astype(np.uint16) + 1)
            for reading in advance(until)
        ]

    monkeypatch.setattr(backend, "advance", advance_lifted)
    harness.run_until(lambda: harness.status.state in STOPPED_STATES, timeout=1)
    assert harness.status.state is FollowerState.LOST
    assert "lifted" in harness.status.message

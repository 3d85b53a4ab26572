"""An obstacle on the tape of a generated course, with the line trial's components."""

import math
from dataclasses import replace

import pytest

from robot_bringup.trials import load_line_trial
from robot_core import topics
from robot_core.data_types import RangeReading
from robot_evaluation.tasks.line_following import LineEvaluator

SONAR_PERIOD = 0.06  # s
OBSTACLE_DISTANCE = 0.1  # m


@pytest.mark.parametrize(("seed", "obstacle_time"), [(0, 1.0), (1, 4.0)])
def test_the_robot_waits_at_an_obstacle_and_then_finishes_its_route(seed, obstacle_time):
    trial = load_line_trial()
    trial = replace(trial, parameters=trial.parameters.with_overrides({"sonar.front": True}))
    backend = trial.create_backend(seed)
    runner = trial.create_runner(backend, seed)
    evaluator = LineEvaluator(backend.world, backend.get_ground_truth(), seed)

    def run_with_range(duration, distance):
        """Step for `duration` seconds, in which the front sonar measures `distance` metres."""
        for _ in range(round(duration / SONAR_PERIOD)):
            reading = RangeReading(backend.time, "front", distance)
            runner.graph.publish(topics.RANGE["front"], reading, backend.time)
            runner.step(SONAR_PERIOD)

    while backend.time < obstacle_time:
        run_with_range(SONAR_PERIOD, math.inf)
        evaluator.update(backend.get_ground_truth())
    run_with_range(1.0, OBSTACLE_DISTANCE)
    stop_pose = backend.pose
    run_with_range(5.0, OBSTACLE_DISTANCE)
    assert math.hypot(backend.pose.x - stop_pose.x, backend.pose.y - stop_pose.y) < 0.01
    run_with_range(0.5, 2.0)
    while (result := evaluator.update(backend.get_ground_truth())) is None:
        run_with_range(SONAR_PERIOD, math.inf)
    assert result.succeeded, result.termination_reason

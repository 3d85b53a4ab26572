"""Stalls in a closed loop: frozen poses with noisy sensors, and motion with constant readings."""

import math
from dataclasses import replace

import numpy as np
import pytest

from imitation_driver.controllers.scene_change_detector import SceneChangeDetector
from robot_bringup.trials import load_corridor_trial, load_line_trial
from robot_core.data_types import STOP, Pose, Velocity
from robot_core.status.arbiter import ArbiterReason
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course import TapeStrip
from support.arbitration import FORWARD_VELOCITY, POLICY, TELEOP, start_driving
from support.drives import render_post_image
from support.stalls import measure_stall_time


@pytest.mark.parametrize(
    ("load_trial", "max_time"),
    [
        (load_line_trial, 10.0),
        (lambda: load_corridor_trial("car"), 5.0),
        (lambda: load_corridor_trial("differential", sonar=False), 5.0),
        (lambda: load_corridor_trial("car", driver="sonar"), 5.0),
    ],
    ids=["line", "car", "camera alone", "sonar alone"],
)
def test_frozen_robot_latches_a_stop_until_resume(load_trial, max_time):
    trial = load_trial()
    runner = trial.create_runner(trial.create_backend(3), 3)
    runner.step(0.3)
    assert measure_stall_time(runner, max_time + 2) <= max_time
    status = runner.graph.components["arbiter"].get_status(runner.backend.time)
    assert (status.reason_code, status.suspended) == (ArbiterReason.STALLED, True)
    start_distance = runner.backend.get_ground_truth().distance
    runner.graph.call_service("resume", runner.backend.time)
    runner.step(1.0)
    assert runner.backend.get_ground_truth().distance > start_distance + 0.1


@pytest.mark.parametrize("speed", [0.15, 0.8])
def test_long_straight_line_is_not_a_stall(speed):
    trial = load_line_trial()
    parameters = trial.parameters.with_node_overrides("follower", {"speed": speed})
    path = np.linspace((0.0, 0.0), (16 * speed, 0.0), 200)
    course = replace(
        trial.create_backend(0).world,
        strips=(TapeStrip("black", path),),
        path=path,
        colors=("black",),
        start=Pose(0.0, 0.0, 0.0),
    )
    backend = LineBackend(0, parameters.robot.color, course)
    runner = replace(trial, parameters=parameters).create_runner(backend, 0)
    runner.step(14)
    assert runner.command.linear > speed / 2
    assert abs(backend.pose.y) < 0.03


def test_constant_side_range_is_probed_by_steering_before_it_is_a_stall():
    harness = start_driving(POLICY)
    harness.distances["left"] = 1.0
    assert {decision.velocity for decision in harness.run(2.1)} == {FORWARD_VELOCITY}
    assert harness.advance(1.0).velocity.angular > 0.1
    harness.distances["left"] = 0.9
    assert harness.advance(1.5).velocity == FORWARD_VELOCITY
    assert harness.advance(3.0).reason is ArbiterReason.STALLED


def test_intermittent_echo_at_one_range_is_not_motion():
    harness = start_driving(POLICY)
    harness.distances["left"] = 1.0
    for distance in (3.99, math.inf) * 5:
        harness.distances["front"] = distance
        decision = harness.advance(0.6)
    assert decision.reason is ArbiterReason.STALLED


def test_stalled_teleop_drives_again_after_a_zero_command():
    harness = start_driving(TELEOP, Velocity(0.2))
    harness.distances["front"] = 2.0
    assert all(decision.velocity.angular == 0 for decision in harness.run(4.8))
    assert {decision.velocity for decision in harness.run(3)} == {STOP}
    assert "release the controls" in harness.status.message
    harness.publish_command(TELEOP, STOP)
    assert harness.advance().velocity == Velocity(0.2)


@pytest.mark.parametrize(
    ("source", "distances", "options"),
    [
        (TELEOP, {"left": 1.0}, {}),
        (POLICY, {}, {}),
        (POLICY, {"front": 2.0}, {"stall_detection": False}),
    ],
    ids=["teleop along a wall", "no echo", "on blocks"],
)
def test_no_stall_without_a_sensor_that_could_show_the_motion(source, distances, options):
    harness = start_driving(source, **options)
    harness.distances |= distances
    assert {decision.velocity for decision in harness.run(10)} == {FORWARD_VELOCITY}


def test_scene_change_ignores_noise_and_exposure():
    detector, rng = SceneChangeDetector(), np.random.default_rng(0)
    detector.detect_change(render_post_image(0))
    for gain in np.linspace(0.5, 1.1, 30):
        image = render_post_image(0) * gain + rng.normal(0, 10, (120, 160, 3))
        assert not detector.detect_change(np.clip(image, 0, 255).astype(np.uint8))
    assert detector.detect_change(render_post_image(0.2))

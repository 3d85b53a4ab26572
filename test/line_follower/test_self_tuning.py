"""A line robot measures its drivetrain at its first arming, as seen through ControlStack."""

import itertools
import json
import math
from dataclasses import replace

import pytest

from robot_bringup import ControlStack
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import MotorDuty, Pose
from robot_core.errors import UserError
from robot_core.status.follower import FollowerState
from robot_evaluation.tasks.line_following import LineEvaluator
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.drivetrains import FAST_DYNAMICS, TT_L298N_DYNAMICS, get_ruler_parameters
from robot_sim.dynamics import DEFAULT_DYNAMICS
from support.tapes import create_bend, create_course

STEP = 0.004  # s
SLOW_DYNAMICS = replace(DEFAULT_DYNAMICS, wheel_max_speed=0.42, wheel_lag=0.18, dead_band=0.35)


class SimulatedRobot:
    """A ControlStack on a short course. `wire` maps its two duties to the left and right motor."""

    def __init__(self, state_directory, dynamics=TT_L298N_DYNAMICS, wire=MotorDuty, **options):
        course = create_course([create_bend(0.15, 90)])
        self.backend = LineBackend(1, ColorSensorConfig(), course, dynamics=dynamics)
        overrides = get_ruler_parameters(dynamics) | options.pop("overrides", {})
        self.stack = ControlStack(
            "line", overrides=overrides, state_directory=state_directory, **options
        )
        self._wire, self._tuning_path = wire, state_directory / "tuning.json"
        self.visited_states = set()
        self.stack.calibrate_colors(*self.backend.sample_calibration_counts())
        self.stack.arm(0.0)

    @property
    def status(self):
        return self.stack.get_status().follower

    def read_values(self, group="chassis"):
        return json.loads(self._tuning_path.read_text())["values"][group]

    def step(self):
        now = self.backend.time + STEP
        for reading in self.backend.advance(now):
            self.stack.update_colors(now, reading.stamp, reading.counts)
        self.backend.set_motors(self._wire(*self.stack.compute_duty(now)))
        self.visited_states.add(self.status.state)

    def run_to_end(self):
        evaluator = LineEvaluator(self.backend.world, self.backend.get_ground_truth(), seed=0)
        while not (result := evaluator.update(self.backend.get_ground_truth())):
            self.step()
        return result

    def run_until_stopped(self):
        while self.status.state not in (FollowerState.LOST, FollowerState.FINISHED):
            assert self.backend.time < 15, self.status
            self.step()


@pytest.mark.parametrize("dynamics", [TT_L298N_DYNAMICS, FAST_DYNAMICS, SLOW_DYNAMICS])
def test_the_first_arming_measures_the_drivetrain_and_follows_the_line(dynamics, tmp_path):
    robot = SimulatedRobot(tmp_path, dynamics)
    assert robot.run_to_end().succeeded
    assert FollowerState.TUNING in robot.visited_states
    values, body = robot.read_values(), robot.backend.body
    true_speed = (body.left_motor.max_speed + body.right_motor.max_speed) / 2
    assert values["max_speed"] == pytest.approx(true_speed, rel=0.25)
    assert values["lag"] == pytest.approx(dynamics.wheel_lag, abs=0.03)
    assert bool(values["coast_deceleration"]) == math.isfinite(dynamics.coast_deceleration)


def test_a_saved_tuning_is_used_until_the_geometry_changes(tmp_path):
    SimulatedRobot(tmp_path).run_to_end()
    second = SimulatedRobot(tmp_path)
    assert second.run_to_end().succeeded
    assert FollowerState.TUNING not in second.visited_states
    rebuilt = SimulatedRobot(tmp_path, overrides={"chassis.track": 0.14})
    assert rebuilt.status.state is FollowerState.TUNING


@pytest.mark.parametrize(
    ("wire", "expected"),
    [
        (lambda first, second: MotorDuty(-first, second), (False, True, False)),
        (lambda first, second: MotorDuty(first, -second), (False, False, True)),
        (lambda first, second: MotorDuty(-first, -second), (False, True, True)),
        (lambda first, second: MotorDuty(second, first), (True, False, False)),
        (lambda first, second: MotorDuty(-second, first), (True, True, False)),
        (lambda first, second: MotorDuty(-second, -first), (True, True, True)),
    ],
)
def test_swapped_and_reversed_motors_are_found_and_corrected(wire, expected, tmp_path):
    robot = SimulatedRobot(tmp_path, wire=wire)
    robot.backend.set_pose(Pose(0.12, 0.004, 0.05))  # reversed wiring drives backward at first
    robot.run_until_stopped()
    assert tuple(robot.read_values("bridge")["wiring"].values()) == expected
    assert robot.status.state is FollowerState.FINISHED
    assert robot.backend.pose.y > 0.2


def test_a_value_in_a_parameter_file_is_not_replaced(tmp_path):
    (tmp_path / "robot.yaml").write_text("/**:\n  ros__parameters:\n    chassis.lag: 0.125\n")
    robot = SimulatedRobot(tmp_path, params=tmp_path / "robot.yaml")
    assert robot.run_to_end().succeeded
    assert robot.read_values()["lag"] == pytest.approx(0.125, rel=0.011)
    in_effect = robot.stack._loop.motor_mapper.in_effect.values
    assert "chassis.lag" not in in_effect
    assert "chassis.max_speed" in in_effect


def test_a_disconnected_motor_is_named_and_nothing_is_saved(tmp_path):
    robot = SimulatedRobot(tmp_path, wire=lambda first, _: MotorDuty(first, 0.0))
    robot.run_until_stopped()
    assert "second (right) motor does not turn" in robot.status.message
    assert robot.stack.compute_duty(robot.backend.time) == (0.0, 0.0)
    assert not (tmp_path / "tuning.json").exists()


def test_a_robot_beside_the_tape_refuses_to_tune(tmp_path):
    robot = SimulatedRobot(tmp_path)
    robot.backend.set_pose(Pose(0.0, -0.18, -1.5))
    robot.run_until_stopped()
    assert "No sensor detects tape" in robot.status.message


def test_readings_that_a_slow_computer_skips_during_the_fit_do_not_cancel_it(tmp_path, monkeypatch):
    robot = SimulatedRobot(tmp_path)
    session = robot.stack._loop.graph.components["follower"]._session
    while not (session._tuner and session._tuner.recording):
        robot.step()
    advance, counter = robot.backend.advance, itertools.count()
    monkeypatch.setattr(
        robot.backend,
        "advance",
        lambda now: [reading for reading in advance(now) if next(counter) % 4 == 0],
    )
    while robot.status.state is FollowerState.TUNING:
        robot.step()
    assert robot.read_values("follower")["latency"] < 0.03


def test_disarming_cancels_the_tuning_and_arming_repeats_it(tmp_path):
    robot = SimulatedRobot(tmp_path)
    while robot.backend.time < 0.7:
        robot.step()
    robot.stack.disarm(robot.backend.time)
    assert robot.stack.compute_duty(robot.backend.time) == (0.0, 0.0)
    while robot.backend.time < 1.2:
        robot.step()
    robot.stack.arm(robot.backend.time)
    assert robot.run_to_end().succeeded


@pytest.mark.parametrize(
    ("text", "message"), [("", "rovuno tune"), ('{"version": 2}', "upgrade Rovuno")]
)
def test_an_unreadable_tuning_file_is_refused_with_a_remedy(text, message, tmp_path):
    (tmp_path / "tuning.json").write_text(text)
    with pytest.raises(UserError, match=message):
        ControlStack("line", state_directory=tmp_path)

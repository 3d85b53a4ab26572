"""Tuning against a wall, the speed limit before it, and the stopping distance after it."""

import math
from dataclasses import replace

import pytest

from robot_bringup import ControlStack
from robot_bringup.trials import load_chassis_preset
from robot_core import topics
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import STOP, MotorDuty, Pose, Velocity, VelocityStamped
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement, TuningStage
from robot_core.errors import UserError
from robot_core.status.arbiter import CommandSource
from robot_evaluation.tasks.wall_approach import WallTrial
from robot_safety.stopping_model import StoppingModel
from robot_safety.wall_tuning.tuner_component import WallTunerComponent
from robot_sim.drivetrains import sample_dynamics
from robot_sim.dynamics import DynamicsConfig, Motor
from robot_sim.latency_profiles import LAPTOP
from robot_sim.worlds.building import Box

CAR = WallTrial(load_chassis_preset("car"))
DIFFERENTIAL = WallTrial(load_chassis_preset("differential"))
COASTING_SEED = 5  # 1.63 m/s, a concave curve, 70 ms of lag and coasting at 1.2 m/s^2
BRAKING_SEED = 11
SLOW_STOPPING_SEED = 17  # 1.66 m/s, 200 ms of lag and coasting


def override_parameters(trial, shared=None, **arbiter_values):
    parameters = trial.parameters.with_overrides(shared or {})
    return replace(trial, parameters=parameters.with_node_overrides("arbiter", arbiter_values))


def create_true_measurement(seed):
    dynamics = sample_dynamics(seed)
    values = {
        "max_speed": dynamics.car_max_speed,
        "dead_band": dynamics.dead_band,
        "speed_exponent": dynamics.speed_exponent,
        "breakaway_duty": dynamics.static_friction + 0.02,
        "lag": dynamics.car_lag,
    }
    return DrivetrainMeasurement(
        TuningStage.TUNED, {f"chassis.{name}": value for name, value in values.items()}
    )


def tune_with_fault(inject_fault, fault_time=0.0, trial=CAR):
    """Return the failure's message, after checking that the robot is left stopped and untuned."""
    backend = trial.create_backend(BRAKING_SEED)
    runner, tuner = trial.create_tuning_runner(backend, BRAKING_SEED)
    runner.step(fault_time)
    inject_fault(backend, runner)
    while not tuner.is_finished:
        assert backend.time < 90
        runner.step(0.1)
    runner.step(1.0)
    assert (tuner.in_effect, runner.command) == (UNTUNED, STOP)
    assert backend.get_ground_truth().contact_count == 0
    return tuner.get_status(backend.time).message


@pytest.mark.parametrize(
    ("trial", "seed"),
    [(CAR, COASTING_SEED), (replace(CAR, latency_profile=LAPTOP), BRAKING_SEED), (DIFFERENTIAL, 8)],
    ids=["car", "car_with_three_steering_positions", "differential"],
)
def test_tuning_recovers_the_drivetrain_and_the_robot_stops_before_the_wall(trial, seed):
    backend = trial.create_backend(seed)
    body, dynamics = backend.body, backend.body.dynamics
    result = trial.tune_robot(seed, backend)
    assert result.measurement.stage is TuningStage.TUNED, result.message
    assert result.min_clearance > 0.4
    chassis = result.measurement.apply_to(trial.get_parameters(seed).robot).chassis
    if chassis.steered:
        speed, lag = body.drive_motor.max_speed, dynamics.car_lag
        neutral_duty = body.steering_bias / dynamics.max_steering_angle
        assert chassis.steering_bias / chassis.max_steering == pytest.approx(neutral_duty, abs=0.02)
    else:
        left, right = body.left_motor.max_speed, body.right_motor.max_speed
        speed, lag = (left + right) / 2, dynamics.wheel_lag
        assert chassis.speed_imbalance == pytest.approx((right - left) / (right + left), abs=0.01)
    assert chassis.max_speed == pytest.approx(speed, rel=0.1)
    assert chassis.dead_band == pytest.approx(dynamics.dead_band, abs=0.04)
    assert chassis.speed_exponent == pytest.approx(dynamics.speed_exponent, abs=0.1)
    assert chassis.lag == pytest.approx(lag, abs=0.04)
    coasting = chassis.coast_deceleration or math.inf
    assert coasting == pytest.approx(dynamics.coast_deceleration, rel=0.25)
    approach = override_parameters(trial, top_speed=2.0).approach_wall(seed, result.measurement)
    assert approach.peak_speed > 0.8
    assert 0.04 < approach.min_clearance < 0.2


@pytest.mark.parametrize(
    ("x", "expected"), [(-1.0, "outside 1.5-2.6 m"), (-6.0, "readings have an echo")]
)
def test_misplaced_robot_is_refused_before_it_moves(x, expected):
    backends = []

    def move_robot(backend, _):
        backend.set_pose(Pose(x, 0.0, 0.0))
        backends.append(backend)

    assert expected in tune_with_fault(move_robot)
    assert backends[0].get_ground_truth().distance == 0


@pytest.mark.parametrize(("gain", "expected"), [(-1, "is reversed"), (0, "did not change")])
def test_wiring_fault_is_refused_with_its_cause(gain, expected):
    def scale_drive_duty(backend, _):
        set_motors = backend.set_motors
        backend.set_motors = lambda duty: set_motors(MotorDuty(gain * duty.first, duty.second))

    assert expected in tune_with_fault(scale_drive_duty)


def test_speed_that_changes_during_the_run_is_refused():
    def halve_speed(backend, _):
        backend.body.drive_motor.max_speed /= 2

    assert "charge the battery" in tune_with_fault(halve_speed, fault_time=20.0)


def test_ranges_that_no_model_explains_are_refused():
    def add_moving_reflector(backend, _):
        advance = backend.advance
        backend.advance = lambda until: [
            replace(reading, distance=reading.distance + 0.08 * math.sin(5 * reading.stamp))
            for reading in advance(until)
        ]

    assert "differ from the best model" in tune_with_fault(add_moving_reflector, fault_time=15.0)


def test_obstacle_on_the_runway_is_not_touched():
    def add_box(backend, _):
        backend.add_box(Box(Pose(backend.pose.x + 0.95, backend.pose.y, 0.0)))

    assert "Tuning failed" in tune_with_fault(add_box, fault_time=17.0)


def test_teleop_command_cancels_the_tuning():
    def send_teleop_command(backend, runner):
        command = VelocityStamped(backend.time, Velocity(0.1, 0.0))
        runner.graph.publish(topics.CMD_TELEOP, command, backend.time)

    assert "a person took over" in tune_with_fault(send_teleop_command, fault_time=5.0)


def test_disarming_cancels_the_tuning():
    assert "disarmed" in tune_with_fault(lambda _, runner: runner.set_armed(False), fault_time=5.0)


def test_silent_sonar_cancels_the_tuning():
    def drop_readings(backend, _):
        advance = backend.advance
        backend.advance = lambda until: advance(until)[:0]

    assert "sonar is silent" in tune_with_fault(drop_readings, fault_time=5.0)


def test_fixed_value_that_contradicts_the_ranges_is_named():
    trial = override_parameters(
        CAR, {"chassis.max_speed": 0.9, "tuning.fixed": "chassis.max_speed"}
    )
    assert "`chassis.max_speed` to 0.9" in tune_with_fault(lambda *_: None, trial=trial)


def test_robot_without_a_front_sonar_is_refused():
    with pytest.raises(UserError, match=r"sonar\.front"):
        WallTunerComponent(CAR.parameters.with_overrides({"sonar.front": False}).robot)


def test_behavior_stays_suspended_after_the_tuner_exits():
    trial = override_parameters(CAR, mode="imitation")
    backend = trial.create_backend(0)
    backend.set_pose(Pose(-1.0, 0.0, 0.0))
    runner, tuner = trial.create_tuning_runner(backend, 0)
    for _ in range(60):
        runner.step(0.05)
        command = VelocityStamped(backend.time, Velocity(0.3, 0.0))
        runner.graph.publish(topics.CMD_POLICY, command, backend.time)
    status = runner.graph.components["arbiter"].get_status(backend.time)
    assert tuner.is_finished
    assert (status.suspended, status.driver) == (True, CommandSource.NONE)
    assert backend.get_ground_truth().distance == 0


@pytest.mark.parametrize(
    ("overrides", "expected_speed"),
    [
        ({}, 0.4),
        ({"arbiter.untuned_speed": 0.25}, 0.25),
        ({"arbiter.top_speed": 0.7}, 0.7),
        ({"chassis.max_speed": 1.0}, 1.0),
        ({"sonar.front": False, "arbiter.blind_speed": 1.0}, 1.0),
    ],
)
def test_untuned_speed_is_limited_unless_the_user_sets_a_value(overrides, expected_speed):
    stack = ControlStack("imitation", overrides={"policy.driver": "edges", **overrides})
    stack.arm(0.0)
    for index in range(1, 8):
        for name in ("front", "left", "right")[not overrides.get("sonar.front", True) :]:
            stack.update_range(now := 0.05 * index, name, math.inf)
    stack._loop.graph.publish(topics.CMD_TELEOP, VelocityStamped(now, Velocity(5.0, 0.0)), now)
    assert stack._loop.command.linear == pytest.approx(expected_speed)
    assert ("rovuno tune" in stack.get_status().arbiter.message) == (expected_speed < 0.5)


def test_untuned_car_touches_the_wall_that_it_avoids_once_tuned():
    trial = override_parameters(CAR, untuned_speed=1.0)
    assert trial.approach_wall(SLOW_STOPPING_SEED).min_clearance == 0
    measurement = trial.tune_robot(SLOW_STOPPING_SEED).measurement
    assert trial.approach_wall(SLOW_STOPPING_SEED, measurement).min_clearance > 0.07


def test_slow_command_starts_a_car_with_static_friction():
    trial, measurement = override_parameters(CAR, top_speed=0.15), create_true_measurement(6)
    assert 0.14 < trial.approach_wall(6, measurement).peak_speed < 0.3
    values = {**measurement.values, "chassis.breakaway_duty": 0.0}
    assert trial.approach_wall(6, replace(measurement, values=values)).peak_speed == 0


@pytest.mark.parametrize("speed", [0.2, 1.8])
@pytest.mark.parametrize("duty", [0.0, 0.01], ids=["braking", "coasting"])
def test_stopping_model_matches_the_simulated_motor(speed, duty):
    motor = Motor(2.0, 0.1, DynamicsConfig(max_acceleration=3.0, coast_deceleration=1.2))
    motor.speed = speed
    motor.set_duty(duty)
    distance = 0.25 * speed + sum(motor.step(0.001) * 0.001 for _ in range(3000))
    model = StoppingModel(ChassisConfig(lag=0.1, brake_deceleration=3.0, coast_deceleration=1.2))
    if duty:
        assert model.compute_approach_speed(distance, 0.25) == pytest.approx(speed, rel=0.01)
    else:
        assert model.compute_braking_distance(speed, 0.25) == pytest.approx(distance, rel=0.01)

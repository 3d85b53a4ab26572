"""Each effect of the drivetrain model, and the selection of a drivetrain."""

import math
from dataclasses import replace

import numpy as np
import pytest

from robot_core.data_types import MotorDuty, Pose
from robot_sim.backend_factory import create_backend
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import get_ruler_parameters, sample_dynamics
from robot_sim.dynamics import DifferentialBody, DynamicsConfig

EXACT = DynamicsConfig(
    dead_band=0.2, wheel_max_speed=1.0, battery_level_range=(1, 1), wheel_speed_tolerance=0
)


def create_body(**values):
    return DifferentialBody(Pose(0, 0, 0), replace(EXACT, **values), np.random.default_rng(0))


def drive_straight(body, duty, duration=2.0):
    body.set_motors(MotorDuty(duty, duty))
    body.move(duration)
    return body.velocity.linear


def test_speed_follows_the_exponent():
    assert drive_straight(create_body(speed_exponent=0.5), -0.4) == pytest.approx(-0.5)


def test_static_friction_holds_only_a_wheel_that_starts_or_reverses():
    body = create_body(static_friction=0.08)
    assert drive_straight(body, 0.26) == 0
    assert drive_straight(body, 0.3) == pytest.approx(0.125)
    assert drive_straight(body, 0.26) == pytest.approx(0.075)
    assert drive_straight(body, -0.26) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("duty", "deceleration"), [(0.1, 1.5), (-1.0, 1.5), (0.0, 4.0)])
def test_coasting_motor_brakes_only_at_zero_duty(duty, deceleration):
    body = create_body(coast_deceleration=1.5)
    drive_straight(body, 1.0)
    assert drive_straight(body, duty, 0.1) == pytest.approx(1 - deceleration * 0.1, abs=0.011)


def test_battery_sags_from_the_first_command_down_to_its_limit():
    body = create_body(battery_sag=0.1)
    drive_straight(body, 0.0, 30)
    assert drive_straight(body, 1.0, 10) == pytest.approx(0.95)
    assert drive_straight(body, 1.0, 30) == pytest.approx(0.9)


def test_effective_track_slows_the_turn():
    body = create_body(track=0.1, track_factor=1.15)
    body.set_motors(MotorDuty(-1, 1))
    body.move(2)
    assert body.velocity.angular == pytest.approx(2 / 0.115)


def test_half_of_the_sampled_drivetrains_coast():
    coasting = [math.isfinite(sample_dynamics(seed).coast_deceleration) for seed in range(400)]
    assert np.mean(coasting) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("sensor_count", [0, 3])
def test_drivetrain_parameter_reaches_the_body(sensor_count):
    config = SimulatorConfig(seed=5, drivetrain="random")
    backend = create_backend(config.with_overrides({"color.count": sensor_count}), camera=False)
    assert backend.body.dynamics == sample_dynamics(5) != sample_dynamics(6)


def test_ruler_parameters_are_valid_overrides():
    dynamics = sample_dynamics(5)
    config = SimulatorConfig().with_overrides(get_ruler_parameters(dynamics))
    assert (config.chassis.track, config.color.ahead) == (dynamics.track, dynamics.sensor_offset)

"""The simulated drivetrains: named ones, and one sampled from a seed."""

import math
from typing import Literal

import numpy as np

from robot_sim.dynamics import DEFAULT_DYNAMICS, DynamicsConfig

DrivetrainName = Literal["nominal", "random", "fast", "tt_l298n"]

FAST_DYNAMICS = DynamicsConfig(
    dead_band=0.07,
    max_acceleration=5.0,
    track=0.1,
    sensor_offset=0.06,
    wheel_max_speed=1.4,
    wheel_lag=0.06,
    car_max_speed=1.4,
    car_lag=0.06,
)
# TT gear motors on an L298N with PWM on its enable pins, so the motors coast between pulses.
TT_L298N_DYNAMICS = DynamicsConfig(
    dead_band=0.3,
    static_friction=0.06,
    speed_exponent=0.55,
    coast_deceleration=1.5,
    max_acceleration=3.5,
    battery_sag=0.1,
    track_factor=1.08,
    wheel_max_speed=0.7,
    wheel_lag=0.13,
    car_max_speed=0.7,
)


def sample_dynamics(seed: int) -> DynamicsConfig:
    """Return a drivetrain whose values are uniform over the ranges of hobby parts."""
    # The order of these samples is part of every seeded run.
    uniform = np.random.default_rng([seed, *b"drivetrain"]).uniform
    is_coasting, coast_deceleration = uniform() < 0.5, uniform(1.0, 2.0)
    return DynamicsConfig(
        dead_band=uniform(0.05, 0.4),
        static_friction=uniform(0.0, 0.08),
        speed_exponent=uniform(0.5, 1.0),
        coast_deceleration=coast_deceleration if is_coasting else math.inf,
        max_acceleration=uniform(3.0, 5.0),
        battery_level_range=(1.0, 1.0),  # the ranges of the speeds include the initial level
        battery_sag=uniform(0.0, 0.15),
        track=uniform(0.1, 0.15),
        track_factor=uniform(1.0, 1.15),
        sensor_offset=uniform(0.055, 0.09),
        spot_diameter=uniform(0.01, 0.016),
        wheel_max_speed=uniform(0.4, 1.5),
        wheel_lag=uniform(0.05, 0.2),
        car_max_speed=uniform(0.6, 2.0),
        car_lag=uniform(0.05, 0.3),
        max_steering_angle=math.radians(uniform(18, 30)),
        max_steering_bias=math.radians(4),
    )


def get_dynamics(name: DrivetrainName, seed: int) -> DynamicsConfig:
    """Return the drivetrain `name`. Only "random" depends on `seed`."""
    if name == "random":
        return sample_dynamics(seed)
    return {"nominal": DEFAULT_DYNAMICS, "fast": FAST_DYNAMICS, "tt_l298n": TT_L298N_DYNAMICS}[name]


def get_ruler_parameters(dynamics: DynamicsConfig) -> dict[str, float]:
    """Return the lengths of `dynamics` that a user can measure, as overrides of a RobotConfig."""
    parameters = {"chassis.track": dynamics.track, "chassis.wheelbase": dynamics.wheelbase}
    if dynamics.sensor_offset is not None:
        parameters["color.ahead"] = dynamics.sensor_offset
    return parameters

"""Predicts the front sonar's range to a wall from the motor duty cycles."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robot_core.config.chassis import ChassisConfig
from robot_core.kinematics import LEFT_WHEEL, RIGHT_WHEEL
from robot_core.odometry import STEERING_LAG

FloatArray = NDArray[np.float64]

BATTERY_KNOT_TIMES = (0.0, 12.0, 24.0, 48.0)  # s; the battery level is linear between them
REST_SPEED = 0.05  # m/s; a command to a slower wheel starts it, and does not coast
MAX_INCIDENCE = 1.0  # rad; bounds the predicted range while the heading is still unknown


class ModelParameters(NamedTuple):
    """The unknowns of a run. The first six have the meaning and unit of the chassis parameters.

    Attributes:
        bias: A car's steering bias in units of steering duty, or else `chassis.speed_imbalance`.
        turn_gain: The true curvature over the one that the configured geometry gives.
        reverse_gain: The speed in reverse over the forward speed at equal duty.
        latency: Seconds from a command to the motors, plus those from an echo to the host.
        initial_heading: The angle to the wall's normal at the start, in rad.
        beam_half_angle: The heading in rad up to which the range is the perpendicular distance.
        early_sag, middle_sag, late_sag: The battery's loss in each interval of BATTERY_KNOT_TIMES.
    """

    max_speed: float
    dead_band: float
    speed_exponent: float
    lag: float
    coast_deceleration: float
    brake_deceleration: float
    bias: float
    turn_gain: float
    reverse_gain: float
    latency: float
    initial_heading: float
    beam_half_angle: float
    early_sag: float
    middle_sag: float
    late_sag: float


@dataclass(frozen=True)
class Trace:
    """The commands and readings of a run. Times are in seconds from its start, at rest.

    Attributes:
        command_times: When each row of `duties` was commanded. The first is at most 0.
        duties: The two duty cycles, as (commands, 2).
        reading_times: The time of each of `ranges`.
        ranges: In m. A reading without an echo is not finite.
        move_indices: The move that each reading belongs to, counted from 0.
    """

    command_times: FloatArray
    duties: FloatArray
    reading_times: FloatArray
    ranges: FloatArray
    move_indices: NDArray[np.intp]


def predict_motion(
    parameters: ModelParameters, chassis: ChassisConfig, trace: Trace
) -> tuple[FloatArray, FloatArray]:
    """Return the axle's advance toward the wall in m, and its heading in rad, at each reading."""
    times = trace.reading_times - parameters.latency
    indices = np.maximum(np.searchsorted(trace.command_times, times) - 1, 0)
    elapsed = np.maximum(times - trace.command_times[indices], 0.0)

    def compute_steps(channel: int, gain: float) -> FloatArray:
        travel = _compute_wheel_travel(parameters, trace, channel, gain, indices, elapsed)
        return np.diff(travel, prepend=travel[0])

    if chassis.steered:
        steps = compute_steps(0, 1.0)
        steering = _compute_steering(trace, indices, elapsed)
        steering[1:] = (steering[1:] + steering[:-1]) / 2
        angles = (steering + parameters.bias) * chassis.max_steering * parameters.turn_gain
        rotations = steps * np.tan(angles) / chassis.wheelbase
    else:
        left = compute_steps(0, 1 + LEFT_WHEEL * parameters.bias)
        right = compute_steps(1, 1 + RIGHT_WHEEL * parameters.bias)
        steps = (left + right) / 2
        rotations = (right - left) * parameters.turn_gain / chassis.effective_track
    headings = parameters.initial_heading + np.cumsum(rotations)
    return np.cumsum(steps * np.cos(headings - rotations / 2)), headings


def compute_range_errors(
    parameters: ModelParameters, chassis: ChassisConfig, trace: Trace
) -> FloatArray:
    """Return measured minus predicted range in m, for each reading with an echo.

    Each move has its own distance to the wall, so timing jitter does not accumulate over moves.
    """
    advances, headings = predict_motion(parameters, chassis, trace)
    has_echo = np.isfinite(trace.ranges)
    headings, move_indices = headings[has_echo], trace.move_indices[has_echo]
    # The nearest point of the wall inside the beam gives the echo.
    cosines = np.cos(np.clip(np.abs(headings) - parameters.beam_half_angle, 0, MAX_INCIDENCE))
    offsets = trace.ranges[has_echo] * cosines + advances[has_echo]
    offsets += chassis.front * np.cos(headings)
    counts = np.maximum(np.bincount(move_indices), 1)
    return (offsets - (np.bincount(move_indices, offsets) / counts)[move_indices]) / cosines


def _compute_wheel_travel(
    parameters: ModelParameters,
    trace: Trace,
    channel: int,
    gain: float,
    indices: NDArray[np.intp],
    elapsed: FloatArray,
) -> FloatArray:
    """Return a wheel's signed travel in m, `elapsed` seconds after the commands `indices`.

    After each command the speed changes at the acceleration limit, and then with the lag.
    """
    duties, lag, dead_band = trace.duties[:, channel], parameters.lag, parameters.dead_band
    sag = np.cumsum([0, parameters.early_sag, parameters.middle_sag, parameters.late_sag])
    gains = gain * (1 - np.interp(trace.command_times, BATTERY_KNOT_TIMES, sag))
    gains[duties < 0] *= -parameters.reverse_gain
    drives = np.maximum(np.abs(duties) - dead_band, 0) / (1 - dead_band)
    targets = parameters.max_speed * gains * drives**parameters.speed_exponent
    durations = np.diff(trace.command_times, append=trace.command_times[-1])

    rows, position, speed = [], 0.0, 0.0
    for duty, target, duration in zip(
        duties.tolist(), targets.tolist(), durations.tolist(), strict=True
    ):
        error, limit = target - speed, parameters.brake_deceleration
        if duty and error * speed < 0 and abs(speed) > REST_SPEED:
            limit = min(limit, parameters.coast_deceleration)
        acceleration, max_ramp_time = math.copysign(limit, error), max(abs(error) / limit - lag, 0)
        rows.append((position, speed, acceleration, max_ramp_time))
        ramp_time = min(duration, max_ramp_time)
        position += (speed + acceleration * ramp_time / 2) * ramp_time
        speed += acceleration * ramp_time
        speed_change = (target - speed) * -math.expm1((ramp_time - duration) / lag)
        position += target * (duration - ramp_time) - speed_change * lag
        speed += speed_change

    positions, speeds, accelerations, max_ramp_times = np.array(rows)[indices].T
    ramp_times, targets = np.minimum(elapsed, max_ramp_times), targets[indices]
    positions += (speeds + accelerations * ramp_times / 2) * ramp_times
    speeds += accelerations * ramp_times
    speed_changes = (targets - speeds) * -np.expm1((ramp_times - elapsed) / lag)
    return positions + targets * (elapsed - ramp_times) - speed_changes * lag


def _compute_steering(trace: Trace, indices: NDArray[np.intp], elapsed: FloatArray) -> FloatArray:
    """Return the steering duty after the servo's lag, `elapsed` seconds after `indices`."""
    targets, initial_values = trace.duties[:, 1], [0.0]
    decays = np.exp(-np.diff(trace.command_times) / STEERING_LAG)
    for target, decay in zip(targets.tolist(), decays.tolist(), strict=False):
        initial_values.append(target + (initial_values[-1] - target) * decay)
    errors = (np.array(initial_values) - targets)[indices]
    return targets[indices] + errors * np.exp(-elapsed / STEERING_LAG)

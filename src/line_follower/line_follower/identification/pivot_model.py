"""Predicts a pivot experiment for many candidate drivetrains at once."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from line_follower.identification.edges import Array, EdgeReadings

WHEEL_SIDES = np.array([-1.0, 1.0])[:, None]  # left, right
REST_SPEED = 0.01  # m/s; static friction acts on a slower wheel
BREAKAWAY_WIDTH = 0.015  # duty over which a wheel starts, which keeps the model differentiable
MIN_DRIVE = 0.004  # the speed curve is linear below this drive, for the same reason


class Coasting(IntEnum):
    """At which duty a wheel slows by no more than the coast deceleration."""

    NEVER = auto()
    FORWARD_DUTY = auto()  # duty in the direction of its motion
    ANY_DUTY = auto()  # any duty but zero


class Unknowns[T](NamedTuple):
    """The fitted values, in SI units. Most are the parameters of the same names."""

    max_speed: T
    speed_imbalance: T
    dead_band: T
    dead_band_imbalance: T
    breakaway_duty: T
    speed_exponent: T
    lag: T
    coast_deceleration: T
    grip: T
    track_scale: T
    delay: T  # from the middle of a reading until the resulting command takes effect
    spot_size: T
    start_position: T  # of the axle, to the left of the line


@dataclass(frozen=True)
class PivotRecording:
    """One experiment.

    Attributes:
        times: Of each colour reading, in s.
        duties: The left and right duty that each reading caused, as if the wiring were normal.
        start_duty: About the duty at which a wheel started.
        edge_fraction: The width of an edge's transition over the spot size.
        track, sensor_distance: In m.
    """

    times: Array
    duties: Array
    edges: EdgeReadings
    start_duty: float
    edge_fraction: float
    track: float
    sensor_distance: float


def predict_wheel_travel(
    recording: PivotRecording, values: Unknowns[Array], coasting: NDArray[np.int64]
) -> Array:
    """Return the metres that each wheel rolls between readings, as (intervals, 2, candidates)."""
    times, duties = recording.times, recording.duties[:, :, None]
    intervals = np.diff(times)[:, None, None]
    dead_band = np.maximum(0.0, values.dead_band + WHEEL_SIDES * values.dead_band_imbalance)
    excess_duty = np.abs(duties) - dead_band
    drive = np.maximum(0.0, excess_duty) / (1 - dead_band)
    curve = drive * np.maximum(drive, MIN_DRIVE) ** (values.speed_exponent - 1)
    speeds = np.sign(duties) * curve * values.max_speed * (1 + WHEEL_SIDES * values.speed_imbalance)
    started = np.clip((excess_duty - values.breakaway_duty) / BREAKAWAY_WIDTH + 0.5, 0.0, 1.0)

    # An interval gets the mean of the commands that are in effect during it.
    command_times = np.maximum(times[:, None] - values.delay, times[0])
    indices = np.searchsorted(times, command_times, "right")[:, None] - 1
    remainders = command_times[:, None] - times[indices]
    flat_indices = (indices * 2 + np.arange(2)[:, None]) * indices.shape[2] + np.arange(
        indices.shape[2]
    )

    def average_delayed(signal: Array) -> Array:
        integral = np.zeros_like(signal)
        np.cumsum(signal[:-1] * intervals, axis=0, out=integral[1:])
        delayed = integral.take(flat_indices) + signal.take(flat_indices) * remainders
        return np.diff(delayed, axis=0) / intervals

    moving_targets, resting_targets = average_delayed(speeds), average_delayed(speeds * started)
    grip_margin = np.maximum(0.0, values.grip - values.coast_deceleration)

    def get_slowdown_limits(direction: int) -> Array:
        coasts = (duties * direction > 0) & (coasting != Coasting.NEVER)
        coasts |= (duties != 0) & (coasting == Coasting.ANY_DUTY)
        return average_delayed(values.grip - coasts * grip_margin) * intervals

    forward_limits, backward_limits = -get_slowdown_limits(1), get_slowdown_limits(-1)
    grip_limits = values.grip * intervals
    alphas = -np.expm1(-intervals / values.lag)
    rest_limits = REST_SPEED * np.abs(moving_targets)
    history = np.zeros((len(times), *speeds.shape[1:]))
    speed = history[0]
    for index, target in enumerate(moving_targets):
        target = np.where(speed * target > rest_limits[index], target, resting_targets[index])
        change = (target - speed) * alphas[index]
        # A coasting wheel that reverses has the full grip from the moment that it stops.
        lowest = np.maximum(
            np.minimum(forward_limits[index], -grip_limits[index] + 3 * speed), -grip_limits[index]
        )
        highest = np.minimum(
            np.maximum(backward_limits[index], grip_limits[index] + 3 * speed), grip_limits[index]
        )
        speed = history[index + 1] = speed + np.minimum(np.maximum(change, lowest), highest)
    return (history[1:] + history[:-1]) * (intervals / 2)

"""Quality checks and gain selection for counts (readings, sensors, RGBC) of one uniform target."""

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from robot_core.config.robot import ColorSensorConfig
from robot_core.errors import UserError

GAINS: tuple[int, ...] = get_args(ColorSensorConfig.model_fields["gain"].annotation)
# Fractions of full scale.
SATURATION_WARNING_LEVEL = 0.75  # above it, the peaks of flickering light clip
GAIN_DECREASE_LEVEL = 0.85
MAX_LEVEL_AFTER_GAIN_INCREASE = 0.6

MIN_WHITE_COUNTS = 100  # in the weakest channel
MIN_FROZEN_READINGS = 10  # identical readings that indicate a frozen sensor
MAX_COEFFICIENT_OF_VARIATION = 0.25  # of the clear channel
MAX_SENSOR_RATIO = 2.0  # to the median sensor; the sensors' gain errors are smaller


def check_counts_array(counts: NDArray[Any], argument_name: str, sensor_count: int) -> None:
    """Raise UserError unless `counts` has the shape (readings, sensor_count, 4) and is valid."""
    if counts.shape[1:] != (sensor_count, 4) or not counts.size:
        raise UserError(
            f"{argument_name} has the shape {counts.shape}; give (readings, {sensor_count}, 4)"
            " with at least one reading."
        )
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise UserError(f"{argument_name} has a negative or non-finite value; give raw counts.")


def compute_mean_counts(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Return the mean (sensors, RGBC), excluding failed (all-zero) readings."""
    valid_reading_counts = np.any(counts, axis=2, keepdims=True).sum(0)
    return np.sum(counts, axis=0, dtype=float) / np.maximum(valid_reading_counts, 1)


def select_gain(white_counts: NDArray[Any], config: ColorSensorConfig) -> int:
    """Return the next lower gain if white is near saturation, or else the highest with headroom."""
    level = compute_mean_counts(white_counts).max() / config.full_scale
    if level > GAIN_DECREASE_LEVEL:
        return GAINS[max(GAINS.index(config.gain) - 1, 0)]
    gains = [gain for gain in GAINS if level * gain / config.gain <= MAX_LEVEL_AFTER_GAIN_INCREASE]
    return max([config.gain, *gains])


def find_errors(counts: NDArray[Any]) -> list[str]:
    """Return a message for each fault that makes `counts` unusable."""
    clear = np.ma.masked_array(counts[:, :, 3], ~counts.any(2))
    is_unresponsive = clear.count(0) < len(counts) / 2
    max_deviation = MAX_COEFFICIENT_OF_VARIATION * clear.mean(0) + 1
    is_unstable = np.ma.filled(clear.std(0) > max_deviation, False)
    return [
        *_format_messages(
            is_unresponsive, "gives no readings; check its wiring with `rovuno doctor`"
        ),
        *_format_messages(
            is_unstable, "varied too much; keep the robot still, with every sensor over the card"
        ),
    ]


def find_warnings(counts: NDArray[Any], config: ColorSensorConfig, is_white: bool) -> list[str]:
    """Return a message for each sign of poor quality. `is_white` adds the low-signal check."""
    means = compute_mean_counts(counts)
    is_frozen = (counts == counts[0]).all((0, 2)) & (len(counts) >= MIN_FROZEN_READINGS)
    is_saturated = means.max(1) >= SATURATION_WARNING_LEVEL * config.full_scale
    clear, median = means[:, 3], np.median(means[:, 3])
    is_outlier = (clear > MAX_SENSOR_RATIO * median) | (MAX_SENSOR_RATIO * clear < median)
    return [
        *_format_messages(
            is_saturated, "is at or near saturation; shade it, raise it or lower color.gain"
        ),
        *_format_messages(
            is_white & (means.min(1) < MIN_WHITE_COUNTS),
            "has too few counts; check its LED, lower it or lengthen color.integration",
        ),
        *_format_messages(
            is_frozen & ~is_saturated,
            "seems frozen, as its reading never changed; switch it off and on",
        ),
        *_format_messages(
            is_outlier, "differs widely from the others; check that it is over the same colour"
        ),
    ]


def _format_messages(sensor_mask: NDArray[np.bool_], description: str) -> list[str]:
    return [f"Sensor {index} {description}." for index in np.flatnonzero(sensor_mask)]

"""Finds faults in training samples that an accuracy figure hides or misattributes."""

import itertools
from collections.abc import Mapping

import numpy as np

from color_sensing.model import GaussianModel
from color_sensing.samples import FloatArray
from robot_core.errors import UserError

MIN_FROZEN_FRACTION = 0.9  # of a colour's readings that are identical
MIN_FROZEN_READINGS = 5
MIN_SHARED_READINGS = 3  # of another colour that equal the frozen reading
MIN_NOISY_COUNT = 200  # below it, a working sensor can repeat one reading
EDGE_COVERAGES = np.linspace(0.1, 0.9, 81)[:, None]
MAX_EDGE_DEVIATION = 0.05  # of log counts, in every channel
MIN_ENDPOINT_DEVIATION = 0.15  # closer colours are a confused pair, which is reported separately


def check_not_frozen(counts_by_color: Mapping[str, FloatArray]) -> None:
    """Raise UserError if one colour is a single repeated reading that another colour has too."""
    for name, reading in _find_repeated_readings(counts_by_color).items():
        matches = {
            n: int((counts == reading).all(1).sum()) for n, counts in counts_by_color.items()
        }
        matches = {n: count for n, count in matches.items() if count >= MIN_SHARED_READINGS}
        if matches.keys() - {name}:
            raise UserError(
                f"{sum(matches.values())} readings of {' and '.join(matches)} are identical"
                f" ({', '.join(f'{count:g}' for count in reading)}), so the sensor was frozen or"
                " saturated; switch it off and on, or lower its gain, and record them again."
            )


def find_frozen_colors(counts_by_color: Mapping[str, FloatArray]) -> list[str]:
    """Return the colours whose readings repeat although they are large enough to show noise."""
    readings = _find_repeated_readings(counts_by_color)
    return [name for name, reading in readings.items() if reading.min() >= MIN_NOISY_COUNT]


def find_colors_on_edges(model: GaussianModel) -> dict[str, tuple[str, str]]:
    """Return each colour that reads like a mixture of two others, with the closest such pair."""
    means = np.array(model.class_means) + model.log_offset
    log_means = np.log(means)
    distances = np.abs(log_means[:, None] - log_means).max(2)
    best_deviations = np.full(len(means), MAX_EDGE_DEVIATION)
    pairs = {}
    for first, second in itertools.combinations(range(len(means)), 2):
        edge = np.log(EDGE_COVERAGES * means[first] + (1 - EDGE_COVERAGES) * means[second])
        deviations = np.abs(edge[:, None] - log_means).max(2).min(0)
        is_distinct = distances[[first, second]].min(0) > MIN_ENDPOINT_DEVIATION
        for index in np.flatnonzero(is_distinct & (deviations < best_deviations)):
            best_deviations[index] = deviations[index]
            pairs[model.names[index]] = (model.names[first], model.names[second])
    return pairs


def _find_repeated_readings(counts_by_color: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Return the reading of each colour that consists almost only of that reading."""
    medians = {name: np.median(counts, 0) for name, counts in counts_by_color.items()}
    return {
        name: medians[name]
        for name, counts in counts_by_color.items()
        if (counts == medians[name]).all(1).sum()
        >= max(MIN_FROZEN_FRACTION * len(counts), MIN_FROZEN_READINGS)
    }

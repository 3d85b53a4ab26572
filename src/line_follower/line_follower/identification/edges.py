"""Finds the readings in which a sensor is on an edge of the tape, and which edge it is.

Only those locate the line: a sensor that the tape covers may be anywhere across it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

EDGE_COVERAGE_RANGE = (0.28, 0.8)  # outside it, the classifier rounds toward 0 and 1
CLEAR_COVERAGE = 0.2  # a sensor with less is off the tape
MAX_SIDE_DELAY = 0.1  # s between an edge reading and the reading that shows which edge it is


@dataclass(frozen=True)
class EdgeReadings:
    """Each array has one entry per sensor and reading. Lengths are in m, positive to the left.

    Attributes:
        indices: Of the reading, in ascending order.
        sensor_positions: Across the row.
        half_widths: From the edge to the line's centre.
        spot_fractions: From the sensor to the edge, in widths of the edge's transition.
    """

    indices: NDArray[np.intp]
    sensor_positions: Array
    half_widths: Array
    spot_fractions: Array

    def get_distances(self, edge_widths: Array) -> Array:
        """Return the distances from the sensors to the line's centre, as (edges, `edge_widths`)."""
        return self.half_widths[:, None] + self.spot_fractions[:, None] * edge_widths


def find_edge_readings(
    times: Array, coverages: Array, sensor_positions: Array, tape_width: float
) -> EdgeReadings:
    """Return the edges in `coverages`, which has the shape (readings, sensors)."""
    centroids = _compute_centroids(coverages, sensor_positions)
    low, high = EDGE_COVERAGE_RANGE
    indices, sensors = np.nonzero((low < coverages) & (coverages < high))
    sides = np.zeros(len(indices))
    for row, (index, sensor) in enumerate(zip(indices, sensors, strict=True)):
        is_informative = (np.delete(coverages, sensor, 1).max(1) > CLEAR_COVERAGE) | (
            coverages[:, sensor] <= CLEAR_COVERAGE
        )
        delays = np.where(is_informative, np.abs(times - times[index]), np.inf)
        if delays.min() <= MAX_SIDE_DELAY:
            sides[row] = np.sign(np.round(centroids[delays.argmin()] - sensor_positions[sensor], 6))
    indices, sensors, sides = indices[sides != 0], sensors[sides != 0], sides[sides != 0]
    return EdgeReadings(
        indices,
        sensor_positions[sensors],
        sides * tape_width / 2,
        sides * (0.5 - coverages[indices, sensors]),
    )


def _compute_centroids(coverages: Array, sensor_positions: Array) -> Array:
    """Return the line's rough offset at each reading, also between and beyond the sensors."""
    weights = np.where(coverages > CLEAR_COVERAGE, coverages, 0.0)
    indices, is_detected = np.arange(len(weights)), weights.any(1)
    detected = weights[is_detected] @ sensor_positions / weights[is_detected].sum(1)
    centroids = np.interp(indices, indices[is_detected], detected)
    is_outside = ~is_detected & (np.abs(centroids) > 0.999 * sensor_positions[0])
    return np.where(is_outside, 2 * centroids, centroids)

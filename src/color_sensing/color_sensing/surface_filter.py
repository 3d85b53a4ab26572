"""Finds the readings of a collection that show the surface on which it started."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import ColorReading

BLOCK_DURATION = 0.25  # s of readings that are averaged, to suppress noise
NOISE_FLOOR = 20.0  # counts added before a ratio is taken
MAX_BRIGHTNESS_RATIO = 2.5  # ride height changes less; white and black differ more
MAX_HUE_RATIO = 1.2  # between the largest and the smallest change of red, green and blue


def find_initial_surface(readings: Sequence[ColorReading]) -> NDArray[np.bool_]:
    """Return a mask (readings, sensors) that is True where a sensor is over its initial surface.

    Failed (all-zero) readings are False. So are blocks next to one of another surface, since they
    may contain the transition.
    """
    counts = np.array([reading.counts for reading in readings], float)
    stamps = np.array([reading.stamp for reading in readings])
    # The last readings join the last whole block, since a few alone would be too noisy.
    last_block_index = max(np.ptp(stamps) // BLOCK_DURATION - 1, 0)
    block_indices = np.minimum((stamps - stamps.min()) // BLOCK_DURATION, last_block_index)
    mask = counts.any(2)
    for sensor_index in np.flatnonzero(mask.any(0)):
        rows = np.flatnonzero(mask[:, sensor_index])
        _, blocks = np.unique(block_indices[rows], return_inverse=True)
        sums = np.array([np.bincount(blocks, counts[rows, sensor_index, c]) for c in range(3)])
        levels = np.log(sums / np.bincount(blocks) + NOISE_FLOOR)  # (RGB, blocks)
        changes = levels - levels[:, :1]
        is_different = (np.abs(changes.mean(0)) > np.log(MAX_BRIGHTNESS_RATIO)) | (
            np.ptp(changes, axis=0) > np.log(MAX_HUE_RATIO)
        )
        is_excluded = np.convolve(is_different, np.ones(3))[1:-1] > 0
        mask[rows, sensor_index] = ~is_excluded[blocks]
    return mask

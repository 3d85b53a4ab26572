"""Enumerates the mixtures of colours that a sensor's spot can cover."""

import itertools

import numpy as np

from color_sensing.samples import FloatArray


def enumerate_edges(color_count: int, step_count: int) -> FloatArray:
    """Return coverage (mixtures, colours) for each pair of colours, in steps of 1/step_count."""
    one_hot = np.eye(color_count)
    return np.array(
        [
            (step * one_hot[first] + (step_count - step) * one_hot[second]) / step_count
            for first, second in itertools.combinations(range(color_count), 2)
            for step in range(1, step_count)
        ]
    )


def enumerate_corners(color_count: int, floor_index: int, step_count: int) -> FloatArray:
    """Return coverage (mixtures, colours) for the floor with each pair of tapes (a junction)."""
    one_hot = np.eye(color_count)
    tape_indices = [index for index in range(color_count) if index != floor_index]
    rows = [
        np.diff([0, *boundaries, step_count]) @ one_hot[[floor_index, *pair]] / step_count
        for pair in itertools.combinations(tape_indices, 2)
        for boundaries in itertools.combinations(range(1, step_count), 2)
    ]
    return np.reshape(rows, (-1, color_count))

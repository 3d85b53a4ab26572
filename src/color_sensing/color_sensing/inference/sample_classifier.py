"""Classifies independent readings: logistic regression, checked against a Gaussian mixture.

A cost is -2 log(probability), so a squared Mahalanobis distance adds to it directly.
`color_model.h.j2` implements the same decision in C++.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from color_sensing.inference.mixtures import enumerate_edges
from color_sensing.samples import FloatArray

# Standard deviations of log counts that are added to the samples' covariance: one shared by all
# channels (brightness), and one per channel.
NOMINAL_BRIGHTNESS_STD, NOMINAL_CHANNEL_STD = 0.05, 0.02  # a solid colour, lit as in training
RELIT_BRIGHTNESS_STD, RELIT_CHANNEL_STD = 0.28, 0.07  # a solid colour under other lighting
EDGE_BRIGHTNESS_STD, EDGE_CHANNEL_STD = 0.08, 0.015
EDGE_STEPS = 8
FLOOR_EDGE_COST = 4.0  # prior cost of an edge between a tape and the floor
TAPE_EDGE_COST = 12.0  # prior cost of an edge between two tapes
# To confirm a colour, a surface with it must cost this much less than each edge without it.
RELIT_MARGIN, EDGE_MARGIN = 2.0, 9.0
MAX_SQUARED_DISTANCE = 30.0  # a reading further from the best surface is unknown
NO_COLOR = -1


@dataclass(frozen=True)
class SurfaceGaussians:
    """Gaussians over log features: each colour nominally lit, each colour relit, then the edges."""

    first_edge_index: int
    coverage: FloatArray  # (surfaces, colours)
    means: FloatArray  # (surfaces, channels)
    whitening_matrices: FloatArray  # (surfaces, channels, channels), lower triangular
    costs: FloatArray  # (surfaces,) at the mean
    margins: FloatArray  # (surfaces,)


def build_surface_gaussians(
    offset_means: FloatArray, class_covariances: FloatArray, floor_index: int
) -> SurfaceGaussians:
    """Derive every surface's Gaussian from those of the solid colours.

    Args:
        offset_means: Mean counts plus the log offset (colours, channels).
        class_covariances: Covariances of the log features (colours, channels, channels).
        floor_index: The index of the floor's colour.
    """
    color_count, channel_count = offset_means.shape
    edges = enumerate_edges(color_count, EDGE_STEPS)
    coverage = np.vstack([np.eye(color_count), np.eye(color_count), edges])
    counts = coverage @ offset_means
    # The fraction of each channel's counts that each colour contributes.
    fractions = coverage[:, :, None] * offset_means / counts[:, None]
    covariances = np.einsum("sca,cab,scb->sab", fractions, class_covariances, fractions)
    group_sizes = (color_count, color_count, len(edges))
    brightness_std = np.repeat(
        [NOMINAL_BRIGHTNESS_STD, RELIT_BRIGHTNESS_STD, EDGE_BRIGHTNESS_STD], group_sizes
    )[:, None, None]
    channel_std = np.repeat(
        [NOMINAL_CHANNEL_STD, RELIT_CHANNEL_STD, EDGE_CHANNEL_STD], group_sizes
    )[:, None, None]
    covariances += brightness_std**2 + channel_std**2 * np.eye(channel_count)
    costs = np.linalg.slogdet(covariances)[1]
    costs[2 * color_count :] += np.where(edges[:, floor_index], FLOOR_EDGE_COST, TAPE_EDGE_COST)
    return SurfaceGaussians(
        first_edge_index=2 * color_count,
        coverage=coverage,
        means=np.log(counts),
        whitening_matrices=np.linalg.inv(np.linalg.cholesky(covariances)),
        costs=costs,
        margins=np.repeat([0, RELIT_MARGIN, EDGE_MARGIN], group_sizes),
    )


def select_colors(
    surfaces: SurfaceGaussians, features: FloatArray, logits: FloatArray
) -> NDArray[np.intp]:
    """Return a colour index or NO_COLOR for each row of `features` and `logits`.

    The first candidate is the largest logit, and the second the best surface's dominant colour.
    A candidate is rejected if an edge of other colours fits as well, or if no surface fits.
    """
    squared_distances = np.zeros((len(features), len(surfaces.costs)))
    for axes in surfaces.whitening_matrices.transpose(1, 0, 2):
        squared_distances += (features @ axes.T - (axes * surfaces.means).sum(1)) ** 2
    costs = squared_distances + surfaces.costs
    best_surfaces = costs.argmin(1)
    membership = (surfaces.coverage > 0).T

    def is_confirmed(colors: NDArray[np.intp], rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        has_color, row_costs = membership[colors[rows]], costs[rows]
        cost_with = np.where(has_color, row_costs + surfaces.margins, np.inf).min(1)
        cost_without = np.where(has_color, np.inf, row_costs)[:, surfaces.first_edge_index :].min(1)
        return cost_without > np.minimum(cost_with, costs[rows, best_surfaces[rows]] + EDGE_MARGIN)

    selected = np.full(len(features), NO_COLOR)
    best_distances = squared_distances[np.arange(len(features)), best_surfaces]
    pending_rows = np.flatnonzero(best_distances < MAX_SQUARED_DISTANCE)
    for candidates in (logits.argmax(1), surfaces.coverage.argmax(1)[best_surfaces]):
        confirmed = is_confirmed(candidates, pending_rows)
        selected[pending_rows[confirmed]] = candidates[pending_rows[confirmed]]
        pending_rows = pending_rows[~confirmed]
    return selected

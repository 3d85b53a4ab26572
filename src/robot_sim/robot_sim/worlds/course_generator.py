"""Generates a course from a seed: a layout with coloured tape, one gap and changes of colour."""

import cmath
import math
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from robot_core.data_types import Pose
from robot_sim.worlds.course import DEFAULT_TAPE_WIDTH, TAPE_COLORS, CourseSpec, TapeStrip
from robot_sim.worlds.course_layout import (
    ComplexPoints,
    CourseFeature,
    CourseLayout,
    generate_layout,
)

GAP_LENGTH_RANGE = (0.02, 0.05)  # m
JUNCTION_COLOR_CHANGE_PROBABILITY = 2 / 3
STRIP_OVERLAP = 0.001  # m by which a strip starts early, so that it fills a corner at its start
MAX_START_OFFSET = 0.01  # m to either side
MAX_START_HEADING_ERROR = math.radians(15)


def generate_course(seed: int, tape_width: float = DEFAULT_TAPE_WIDTH) -> CourseSpec:
    """Return the course of `seed`. `tape_width` is in m and does not change the layout."""
    rng = np.random.default_rng([seed, *b"course"])
    layout = generate_layout(rng)
    gentle_features = [placed for placed in layout.placed_features if placed.feature.is_gentle]
    with_gap, with_color_change = (
        gentle_features[index] for index in rng.permutation(len(gentle_features))[:2]
    )
    gap_length = rng.uniform(*GAP_LENGTH_RANGE)
    gap_start = with_gap.start_distance + rng.uniform(0, with_gap.feature.length - gap_length)

    junctions = [placed for placed in layout.placed_features if placed.branches]
    change_distances = [
        junction.start_distance
        for junction in junctions
        if rng.random() < JUNCTION_COLOR_CHANGE_PROBABILITY
    ]
    change_offset = rng.uniform(0, with_color_change.feature.length)
    change_distances = sorted([*change_distances, with_color_change.start_distance + change_offset])
    route_colors = _sample_colors([], 1, rng)
    for _ in change_distances:
        route_colors += _sample_colors(route_colors[-1:], 1, rng)

    strips: list[TapeStrip] = []
    for junction in junctions:
        entry_index = int(np.searchsorted(change_distances, junction.start_distance))
        excluded_colors = route_colors[entry_index : entry_index + 2]
        branch_colors = _sample_colors(excluded_colors, len(junction.branches), rng)
        strips += map(TapeStrip, branch_colors, map(_to_xy, junction.branches))
    color_intervals = pairwise([0, *change_distances, layout.arc_lengths[-1]])
    for color, (start, end) in zip(route_colors, color_intervals, strict=True):
        gap_bounds = [gap_start, gap_start + gap_length] if start <= gap_start < end else []
        bounds = [max(0, start - STRIP_OVERLAP), *gap_bounds, end]
        strips += [
            TapeStrip(color, get_route_points(layout, *bounds[index : index + 2]))
            for index in range(0, len(bounds), 2)
        ]

    return CourseSpec(
        strips=tuple(strips),
        path=_to_xy(layout.points),
        colors=tuple(route_colors),
        turns=tuple(_get_turn_name(junction.feature) for junction in junctions),
        start=_sample_start_pose(layout, rng),
        tape_width=tape_width,
    )


def get_route_points(layout: CourseLayout, start: float, end: float) -> NDArray[np.float64]:
    """Return the centerline as (points, xy) between the distances `start` and `end`, in m."""
    arc_lengths = layout.arc_lengths
    interior = arc_lengths[(arc_lengths > start) & (arc_lengths < end)]
    return _to_xy(np.interp([start, *interior, end], arc_lengths, layout.points))


def _to_xy(points: ComplexPoints) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag])


def _sample_colors(excluded: list[str], count: int, rng: Generator) -> list[str]:
    candidates = [color for color in TAPE_COLORS if color not in excluded]
    return rng.permutation(candidates)[:count].tolist()


def _get_turn_name(junction: CourseFeature) -> str:
    return "left" if junction.turn > 0 else "right" if junction.turn < 0 else "straight"


def _sample_start_pose(layout: CourseLayout, rng: Generator) -> Pose:
    heading = cmath.phase(layout.points[1])
    position = cmath.rect(rng.uniform(-MAX_START_OFFSET, MAX_START_OFFSET), heading + math.pi / 2)
    heading_error = rng.uniform(-MAX_START_HEADING_ERROR, MAX_START_HEADING_ERROR)
    return Pose(position.real, position.imag, heading + heading_error)

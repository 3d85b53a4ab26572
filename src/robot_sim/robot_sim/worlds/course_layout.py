"""Generates the geometry of a course: random features, ordered so that the route never overlaps."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

ROUTE_LENGTH_RANGE = (6.0, 10.0)  # m
BEND_COUNT_RANGE = (5, 9)
BEND_ANGLE_RANGE = (math.radians(45), math.radians(135))
BEND_RADIUS_RANGE = (0.15, 0.5)  # m; one bend always has the minimum
CORNER_COUNT_RANGE = (2, 4)
STRAIGHT_COUNT_RANGE = (1, 3)
STRAIGHT_LENGTH_RANGE = (0.2, 0.7)  # m
Y_BRANCH_ANGLE_RANGE = (math.radians(30), math.radians(45))
RIGHT_ANGLE = math.pi / 2
LEAD_IN_LENGTH = 0.3  # m of straight at the start
LEAD_OUT_LENGTH = 0.2  # m of straight at the end
FEATURE_SPACING = 0.15  # m of straight between features
WRONG_BRANCH_LENGTH = 0.35  # m
MIN_CLEARANCE = 0.25  # m between separate sections of tape
MIN_SEPARATE_ARC_LENGTH = 2 * MIN_CLEARANCE  # m along the tape between separate sections
MIN_GENTLE_RADIUS = 0.3  # m; a gap or a change of colour is never on a tighter bend
POINT_SPACING = 0.01  # m
CLEARANCE_CHECK_POINTS = slice(None, None, -2)  # every second point, from the last
MAX_PLACEMENT_ATTEMPTS = 4  # per feature, before the whole layout is rejected

ComplexPoints = NDArray[np.complex128]  # x + iy, in m


@dataclass(frozen=True)
class CourseFeature:
    """A sharp turn followed by an arc of constant curvature. Angles are positive to the left."""

    turn: float = 0.0  # rad
    length: float = 0.0  # m
    curvature: float = 0.0  # 1/m
    wrong_turns: tuple[float, ...] = ()  # rad; the exits of a junction that are not on the route

    @property
    def is_gentle(self) -> bool:
        """Whether it is a straight, or a bend with at least MIN_GENTLE_RADIUS."""
        return self.length > 0 and abs(self.curvature) * MIN_GENTLE_RADIUS <= 1

    def get_mirror_image(self) -> "CourseFeature":
        wrong_turns = tuple(-turn for turn in self.wrong_turns)
        return replace(self, turn=-self.turn, curvature=-self.curvature, wrong_turns=wrong_turns)


@dataclass(frozen=True)
class PlacedFeature:
    feature: CourseFeature
    start_distance: float  # m along the route
    branches: tuple[ComplexPoints, ...]  # one centerline per wrong turn


@dataclass(frozen=True)
class CourseLayout:
    """The centerline of a complete or partial route."""

    points: ComplexPoints
    arc_lengths: NDArray[np.float64]  # m along the route, per point
    heading: float  # rad, at the last point
    placed_features: tuple[PlacedFeature, ...] = ()

    def with_feature(self, feature: CourseFeature, straight_length: float) -> "CourseLayout":
        """Return this layout followed by `feature` and `straight_length` metres of straight."""
        branches = tuple(self._create_branch(self.heading + turn) for turn in feature.wrong_turns)
        placed_feature = PlacedFeature(feature, float(self.arc_lengths[-1]), branches)
        turned = replace(
            self,
            heading=self.heading + feature.turn,
            placed_features=(*self.placed_features, placed_feature),
        )
        return turned.with_arc(feature.length, feature.curvature).with_arc(straight_length, 0.0)

    def with_arc(self, length: float, curvature: float) -> "CourseLayout":
        """Return this layout followed by an arc of `length` in m and `curvature` in 1/m."""
        distances = _sample_arc_lengths(length)
        arc = np.expm1(1j * curvature * distances) / (1j * curvature) if curvature else distances
        return replace(
            self,
            points=np.append(self.points, self.points[-1] + arc * cmath.rect(1, self.heading)),
            arc_lengths=np.append(self.arc_lengths, self.arc_lengths[-1] + distances),
            heading=self.heading + curvature * length,
        )

    def has_clearance(self, from_distance: float) -> bool:
        """Return whether the tape from `from_distance` metres on keeps MIN_CLEARANCE."""
        # Per line: its points, their distances along the route, and those along their branch.
        lines = [(self.points, self.arc_lengths, np.zeros(len(self.points)))] + [
            (branch, np.full(len(branch), placed.start_distance), abs(branch - branch[0]))
            for placed in self.placed_features
            for branch in placed.branches
        ]
        points, route_distances, branch_distances = (
            np.concatenate([line[column][CLEARANCE_CHECK_POINTS] for line in lines])
            for column in range(3)
        )
        point_counts = [len(line[0][CLEARANCE_CHECK_POINTS]) for line in lines]
        line_indices = np.repeat(np.arange(len(lines)), point_counts)
        is_new = route_distances >= from_distance
        # The path between two points of one branch does not pass through the junction.
        signs = np.where(line_indices[is_new, None] == line_indices, -1, 1)
        distances_along_tape = abs(route_distances[is_new, None] - route_distances) + abs(
            branch_distances[is_new, None] + signs * branch_distances
        )
        is_close = abs(points[is_new, None] - points) < MIN_CLEARANCE
        return not ((distances_along_tape > MIN_SEPARATE_ARC_LENGTH) & is_close).any()

    def _create_branch(self, heading: float) -> ComplexPoints:
        distances = np.append(0, _sample_arc_lengths(WRONG_BRANCH_LENGTH))
        return self.points[-1] + distances * cmath.rect(1, heading)


def create_layout(features: list[CourseFeature]) -> CourseLayout:
    """Return the layout of `features` in the given order, starting along the x axis."""
    layout = _create_lead_in(0.0)
    for count, feature in enumerate(features, 1):
        is_last = count == len(features)
        layout = layout.with_feature(feature, LEAD_OUT_LENGTH if is_last else FEATURE_SPACING)
    return layout


def generate_layout(rng: Generator) -> CourseLayout:
    """Return a random layout with at least two gentle features, by rejection sampling."""
    min_length, max_length = ROUTE_LENGTH_RANGE
    while True:
        features = _sample_features(rng)
        features_length = sum(feature.length + FEATURE_SPACING for feature in features)
        length = LEAD_IN_LENGTH + LEAD_OUT_LENGTH - FEATURE_SPACING + features_length
        gentle_count = sum(feature.is_gentle for feature in features)
        is_valid = min_length <= length <= max_length and gentle_count >= 2
        if is_valid and (layout := _place_features(features, rng)):
            return layout


def _sample_arc_lengths(length: float) -> NDArray[np.float64]:
    """Return evenly spaced distances in (0, `length`], at most POINT_SPACING apart."""
    count = math.ceil(length / POINT_SPACING)
    return np.arange(1, count + 1, dtype=np.float64) * (length / max(count, 1))


def _create_lead_in(heading: float) -> CourseLayout:
    return CourseLayout(np.zeros(1, complex), np.zeros(1), heading).with_arc(LEAD_IN_LENGTH, 0.0)


def _sample_features(rng: Generator) -> list[CourseFeature]:
    """Return bends, corners, straights, a Y junction, a T junction and a crossing."""

    def sample_count(count_range: tuple[int, int]) -> int:
        return int(rng.integers(*count_range, endpoint=True))

    def sample_junction(*exit_angles: float) -> CourseFeature:
        route_turn, *wrong_turns = rng.permutation(exit_angles).tolist()
        return CourseFeature(route_turn, wrong_turns=tuple(wrong_turns))

    random_radii = rng.uniform(*BEND_RADIUS_RANGE, sample_count(BEND_COUNT_RANGE) - 1).tolist()
    t_exits = [(RIGHT_ANGLE, -RIGHT_ANGLE), (0.0, RIGHT_ANGLE), (0.0, -RIGHT_ANGLE)][
        rng.integers(3)
    ]
    return [
        *(
            CourseFeature(0.0, radius * rng.uniform(*BEND_ANGLE_RANGE), 1 / radius)
            for radius in (BEND_RADIUS_RANGE[0], *random_radii)
        ),
        *(CourseFeature(RIGHT_ANGLE) for _ in range(sample_count(CORNER_COUNT_RANGE))),
        *(
            CourseFeature(0.0, rng.uniform(*STRAIGHT_LENGTH_RANGE))
            for _ in range(sample_count(STRAIGHT_COUNT_RANGE))
        ),
        sample_junction(rng.uniform(*Y_BRANCH_ANGLE_RANGE), -rng.uniform(*Y_BRANCH_ANGLE_RANGE)),
        sample_junction(*t_exits),
        sample_junction(RIGHT_ANGLE, 0.0, -RIGHT_ANGLE),
    ]


def _place_features(features: list[CourseFeature], rng: Generator) -> CourseLayout | None:
    """Append `features` in random order, randomly mirrored. Return None if one does not fit."""
    layout, remaining = _create_lead_in(rng.uniform(-math.pi, math.pi)), list(features)
    while remaining:
        straight_length = LEAD_OUT_LENGTH if len(remaining) == 1 else FEATURE_SPACING
        for _ in range(MAX_PLACEMENT_ATTEMPTS):
            index = rng.integers(len(remaining))
            feature = remaining[index]
            if rng.random() < 0.5:
                feature = feature.get_mirror_image()
            candidate = layout.with_feature(feature, straight_length)
            if candidate.has_clearance(layout.arc_lengths[-1]):
                layout = candidate
                del remaining[index]
                break
        else:
            return None
    return layout

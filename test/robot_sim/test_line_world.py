"""The line backend meets the specification in docs/simulator.md."""

import math
from itertools import groupby

import numpy as np
import pytest

from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import MotorDuty, Pose
from robot_sim.builtin.course_raster import CourseRaster
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.sensors.color_sensor import REFERENCE_COUNTS
from robot_sim.worlds.course import SURFACE_COLORS, CourseSpec, TapeStrip
from robot_sim.worlds.course_generator import generate_course
from robot_sim.worlds.course_layout import RIGHT_ANGLE, generate_layout

SENSOR_CONFIG = ColorSensorConfig()
STRAIGHT_PATH = np.array([[0.0, 0.0], [3.0, 0.0]])
RED_LINE = CourseSpec(
    (TapeStrip("red", STRAIGHT_PATH),), STRAIGHT_PATH, ("red",), (), Pose(0.0, 0.0, 0.0)
)


def get_color_sequence(colors):
    """Collapse runs of one colour, ignoring the short runs where tapes overlap."""
    long_runs = [color for color, run in groupby(colors) if len(list(run)) > 3]
    return tuple(color for color, _ in groupby(long_runs))


def sample_counts(backend, color, duration=1.0):
    return np.array(
        [reading.counts for reading in backend.sample_target({color: 1.0}, duration)], float
    )


@pytest.mark.parametrize("seed", range(8))
def test_layout_has_every_feature_separated_by_straights(seed):
    layout = generate_layout(np.random.default_rng(seed))
    features = [placed.feature for placed in layout.placed_features]
    radii = [1 / abs(feature.curvature) for feature in features if feature.curvature]
    corners = [feature for feature in features if feature.turn and not feature.wrong_turns]
    exits = [(feature.turn, *feature.wrong_turns) for feature in features if feature.wrong_turns]
    assert 6 <= layout.arc_lengths[-1] <= 10
    assert 5 <= len(radii) <= 9
    assert min(radii) == pytest.approx(0.15)
    assert 2 <= len(corners) <= 4
    assert sorted((len(angles), max(map(abs, angles)) == RIGHT_ANGLE) for angles in exits) == [
        (2, False), (2, True), (3, True),
    ]  # fmt: skip
    start_distances = np.array([placed.start_distance for placed in layout.placed_features])
    lengths = [feature.length for feature in features[:-1]]
    assert np.diff(start_distances) - lengths == pytest.approx(0.15)
    points, arc_lengths = layout.points[::3], layout.arc_lengths[::3]
    assert (
        abs(points[:, None] - points)[abs(arc_lengths[:, None] - arc_lengths) > 0.55].min() > 0.235
    )


@pytest.mark.parametrize("seed", range(8))
def test_course_has_a_gap_the_route_colors_and_four_wrong_branches(seed):
    course = generate_course(seed)
    raster, path = CourseRaster(course), course.path @ (1, 1j)
    dense_path = np.interp(np.arange(2, len(path) - 2, 0.2), np.arange(len(path)), path)
    column, row = (
        ((np.column_stack([dense_path.real, dense_path.imag]) - raster.origin) * 1000).astype(int).T
    )
    surface_colors = [SURFACE_COLORS[label] for label in raster.labels[row, column]]
    tape_colors = [color for color in surface_colors if color != "white"]
    assert 0.017 < (len(surface_colors) - len(tape_colors)) * 0.002 < 0.055
    assert get_color_sequence(tape_colors) == course.colors
    for branch in course.strips[:4]:
        start, end = branch.points[[0, -1]] @ (1, 1j)
        assert abs(end - start) == pytest.approx(0.35)
        preceding_colors = [
            color
            for color in surface_colors[: abs(dense_path - start).argmin() - 20]
            if color != "white"
        ]
        route_index = len(get_color_sequence(preceding_colors)) - 1
        assert branch.color not in course.colors[route_index : route_index + 2]


def test_seed_determines_the_course_and_the_readings():
    first, repeated, other = (LineBackend(seed, SENSOR_CONFIG) for seed in (3, 3, 4))
    assert np.array_equal(first.world.path, repeated.world.path)
    assert np.array_equal(first.advance(0.1)[-1].counts, repeated.advance(0.1)[-1].counts)
    assert first.world.start != other.world.start


@pytest.mark.parametrize(
    ("lateral_offset", "expected_coverage"), [(0, 1), (0.0035, 1), (0.0095, 0.5), (0.016, 0)]
)
def test_spot_on_the_tape_edge_has_partial_coverage(lateral_offset, expected_coverage):
    sweep = np.array([[[1.0, 1.0]], [[lateral_offset, lateral_offset]]])
    (coverage,) = CourseRaster(RED_LINE).compute_coverage(sweep)
    assert coverage[SURFACE_COLORS.index("red")] == pytest.approx(expected_coverage, abs=0.06)


def test_sensors_have_gain_errors_and_noise_around_the_reference_counts():
    white = np.array(
        [sample_counts(LineBackend(seed, SENSOR_CONFIG, RED_LINE), "white") for seed in range(20)]
    )
    gains = white.mean(1)[..., 3] / (REFERENCE_COUNTS["white"][3] * 0.0096 / 0.103)
    assert 0.72 < gains.min() < 0.9 < 1.2 < gains.max() < 1.6
    assert 0.06 < (white.std(1) / white.mean(1)).mean() < 0.1


def test_counts_saturate():
    backend = LineBackend(0, ColorSensorConfig(gain=60), RED_LINE)
    assert sample_counts(backend, "white", 0.1).max() == SENSOR_CONFIG.full_scale


def test_randomized_lighting_changes_the_counts():
    shifts = []
    for seed in range(6):
        backend = LineBackend(seed, SENSOR_CONFIG, RED_LINE)
        initial_counts = sample_counts(backend, "black").mean((0, 1))
        backend.randomize_lighting()
        shifts.append(abs(sample_counts(backend, "black").mean((0, 1)) / initial_counts - 1).max())
    assert np.median(shifts) > 0.15


def test_motors_have_a_dead_band_an_acceleration_limit_and_speed_errors():
    linear_speeds, angular_speeds = [], []
    for seed in range(20):
        backend = LineBackend(seed, SENSOR_CONFIG, RED_LINE)
        backend.set_motors(MotorDuty(0.11, 0.11))
        backend.body.move(0.1)
        assert backend.pose == RED_LINE.start
        backend.set_motors(MotorDuty(1, 1))
        backend.body.move(0.05)
        assert backend.body.velocity.linear <= 4 * 0.05
        backend.body.move(1)
        linear_speeds.append(backend.body.velocity.linear)
        angular_speeds.append(backend.body.velocity.angular)
    assert 0.8 * 0.85 * 0.92 < min(linear_speeds) < 0.72 < 0.76 < max(linear_speeds) < 0.8 * 1.08
    assert 0.3 < max(map(math.fabs, angular_speeds)) < 0.8 * 0.16 / 0.13

"""The follower on short simulated courses, one course feature per test."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from robot_core.data_types import Level, Pose
from robot_core.status.follower import FollowerState
from robot_sim.worlds.course import TapeStrip
from robot_sim.worlds.course_layout import RIGHT_ANGLE, CourseFeature
from support.tapes import (
    FollowerHarness,
    compute_follower_command,
    create_bend,
    create_course,
    create_junction_course,
)

FORK_ANGLE = math.radians(37)
STRAIGHT = CourseFeature(length=0.3)
# The angle of the route's exit, the colour of each other exit by angle, and the expected direction.
JUNCTIONS = {
    "left of a Y": (FORK_ANGLE, {-FORK_ANGLE: "blue"}, "left"),
    "right of a Y": (-FORK_ANGLE, {FORK_ANGLE: "green"}, "right"),
    "left from a T's stem": (RIGHT_ANGLE, {-RIGHT_ANGLE: "green"}, "left"),
    "into a T's stem": (-RIGHT_ANGLE, {0.0: "blue"}, "right"),
    "past a T's stem": (0.0, {RIGHT_ANGLE: "blue"}, "straight"),
    "right at a crossing": (-RIGHT_ANGLE, {0.0: "green", RIGHT_ANGLE: "blue"}, "right"),
    "over a crossing": (0.0, {-RIGHT_ANGLE: "green", RIGHT_ANGLE: "blue"}, "straight"),
}


def create_straight_course(start_pose):
    return replace(create_course([STRAIGHT]), start=start_pose)


def create_mixed_course(tape_width=0.019):
    """Return a course with a gap, a bend, a corner and a crossing."""
    features = [
        create_bend(0.15, 90),
        CourseFeature(-RIGHT_ANGLE),
        CourseFeature(RIGHT_ANGLE, wrong_turns=(0.0, -RIGHT_ANGLE)),
    ]
    crossing_distance = 0.3 + 0.15 * RIGHT_ANGLE + 0.3
    colors = {0: "black", crossing_distance: "red"}
    return create_course(features, colors, (0.15, 0.18), ("green", "blue"), tape_width)


@pytest.mark.parametrize(
    "feature",
    [
        create_bend(0.15, 135),
        create_bend(0.15, -135),
        CourseFeature(RIGHT_ANGLE),
        CourseFeature(-RIGHT_ANGLE),
    ],
    ids=["left bend", "right bend", "left corner", "right corner"],
)
def test_follows_tight_bends_and_corners_and_stops_at_the_end(feature):
    harness = FollowerHarness(create_course([feature]))
    assert harness.run_to_end().succeeded
    assert (harness.status.state, harness.status.junctions) == (FollowerState.FINISHED, 0)


@pytest.mark.parametrize("gap_length", [0.02, 0.05])
@pytest.mark.parametrize("feature", [STRAIGHT, create_bend(0.3, 90)], ids=["straight", "bend"])
def test_crosses_a_gap(feature, gap_length):
    course = create_course([feature], gap=(0.5, 0.5 + gap_length))
    assert FollowerHarness(course).run_to_end().succeeded


@pytest.mark.parametrize("route_type", ["sequence", "preference", "turns"])
@pytest.mark.parametrize("junction_name", JUNCTIONS)
def test_each_route_type_takes_the_correct_exit_and_reports_it(junction_name, route_type):
    turn, other_exits, direction = JUNCTIONS[junction_name]
    routes = {"sequence": "black,red", "preference": "prefer red,green,blue", "turns": direction}
    harness = FollowerHarness(create_junction_course(turn, other_exits), routes[route_type])
    assert harness.run_to_end().succeeded
    status = harness.status
    assert status.decision.startswith(f"Junction 1: {direction}, of ")
    assert f"{direction} red" in status.decision
    assert status.state is FollowerState.FINISHED
    assert status.step == (None if route_type == "preference" else 1)


def test_an_exit_in_the_next_color_is_preferred_to_one_in_the_current_color():
    course = create_junction_course(RIGHT_ANGLE, {0.0: "black"})
    assert FollowerHarness(course).run_to_end().succeeded


def test_a_preference_falls_back_to_its_later_colors():
    course = create_junction_course(RIGHT_ANGLE, {0.0: "green", -RIGHT_ANGLE: "black"}, "blue")
    assert FollowerHarness(course, "prefer red,blue,black").run_to_end().succeeded


def test_an_empty_route_goes_straight():
    course = create_junction_course(0.0, {RIGHT_ANGLE: "blue", -RIGHT_ANGLE: "black"})
    assert FollowerHarness(course, "").run_to_end().succeeded


def test_a_turn_route_ignores_colors_and_corners():
    crossing = CourseFeature(-RIGHT_ANGLE, wrong_turns=(0.0, RIGHT_ANGLE))
    features = [CourseFeature(RIGHT_ANGLE), STRAIGHT, crossing]
    course = create_course(features, branch_colors=["black"] * 2)
    assert FollowerHarness(course, "right").run_to_end().succeeded


def test_a_line_that_ends_early_is_searched_on_both_sides_and_reported_lost():
    harness, headings = FollowerHarness(create_course([STRAIGHT]), "black,red"), []

    def record_heading_and_check_lost():
        headings.append(harness.backend.pose.heading)
        return harness.status.state is FollowerState.LOST

    harness.run_until(record_heading_and_check_lost)
    assert min(headings) < -RIGHT_ANGLE < RIGHT_ANGLE < max(headings) < 0.9 * math.pi
    assert harness.run_to_end().termination_reason.startswith("stopped")
    assert harness.status.level is Level.ERROR
    assert harness.status.message.startswith("Lost the line.")


@pytest.mark.parametrize("colors", [{0: "black", 0.4: "red"}, {0: "red"}], ids=["later", "first"])
def test_stops_at_a_color_that_is_not_in_the_route(colors):
    harness = FollowerHarness(create_course([CourseFeature(length=0.8)], colors), "black,blue")
    assert not harness.run_to_end().succeeded
    assert harness.status.state is FollowerState.LOST
    assert "no tape here is black or blue" in harness.status.message
    assert harness.position.real < max(colors) + 0.15


def test_a_first_tape_that_is_misclassified_as_a_similar_color_is_followed_with_a_warning():
    def misclassify_black_as_green(follower, classes, now):
        black_index, green_index = classes.names.index("black"), classes.names.index("green")
        coverage = classes.coverage.copy()
        coverage[:, green_index] += 0.9 * coverage[:, black_index]
        coverage[:, black_index] *= 0.1
        return compute_follower_command(follower, replace(classes, coverage=coverage), now)

    course = create_course([STRAIGHT], {0: "black", 0.5: "red"})
    harness = FollowerHarness(course, interceptor=misclassify_black_as_green)
    assert harness.run_to_end().succeeded
    assert harness.status.level is Level.WARN
    assert "black tape reads as green" in harness.status.message


def test_on_bare_floor_it_turns_in_place_and_reports_lost():
    harness = FollowerHarness(create_straight_course(Pose(0.3, 0.15, 0.0)), "")
    harness.run_until(lambda: harness.status.state is FollowerState.LOST)
    assert abs(harness.position - (0.3 + 0.15j)) < 0.04


def test_finds_a_line_that_is_beside_the_sensors_at_the_start():
    harness = FollowerHarness(create_straight_course(Pose(0.0, 0.0, -1.0)))
    assert harness.run_to_end().succeeded
    assert FollowerState.SEARCHING in harness.visited_states


def test_stops_on_a_solid_area_of_tape():
    course = create_course([STRAIGHT])
    solid_area = [
        TapeStrip("black", np.array([[0.75, y], [2.0, y]])) for y in np.arange(-0.18, 0.18, 0.015)
    ]
    harness = FollowerHarness(replace(course, strips=(*course.strips, *solid_area)))
    assert harness.run_to_end().succeeded
    assert harness.status.state is FollowerState.FINISHED
    assert FollowerState.SEARCHING not in harness.visited_states


def test_returns_to_a_missed_branch():
    def drop_readings_over_branch(follower, classes, now):
        is_first_pass = FollowerState.SEARCHING not in harness.visited_states
        if is_first_pass and 0.215 < harness.position.real < 0.275:
            return None
        return compute_follower_command(follower, classes, now)

    course = create_junction_course(RIGHT_ANGLE, {0.0: "blue"})
    harness = FollowerHarness(course, interceptor=drop_readings_over_branch, speed=0.5)
    assert harness.run_to_end().succeeded
    assert FollowerState.SEARCHING in harness.visited_states


@pytest.mark.parametrize("seed", range(4))
def test_tolerates_delayed_and_dropped_readings(seed):
    rng, stall_end_time = random.Random(seed), 0.0

    def simulate_cpu_load(follower, classes, now):
        nonlocal stall_end_time
        if rng.random() < 0.03:
            stall_end_time = now + rng.uniform(0.01, 0.07)
        if now < stall_end_time:
            return None
        return compute_follower_command(follower, classes, now + rng.random() / 50)

    harness = FollowerHarness(create_mixed_course(), seed=seed, interceptor=simulate_cpu_load)
    assert harness.run_to_end().succeeded


@pytest.mark.parametrize(
    "overrides",
    [{"chassis.max_speed": 0.74}, {"chassis.max_speed": 0.9}, {"chassis.lag": 0.1}],
    ids=str,
)
def test_tolerates_inaccurate_chassis_parameters(overrides):
    assert FollowerHarness(create_mixed_course(), robot_overrides=overrides).run_to_end().succeeded


@pytest.mark.parametrize(
    ("sensor_count", "spacing", "sensor_distance", "tape_width"),
    [
        (2, 0.02, 0.07, 0.019),
        (4, 0.02, 0.07, 0.019),
        (5, 0.015, 0.05, 0.019),
        (8, 0.012, 0.1, 0.019),
        (3, 0.014, 0.07, 0.012),
        (3, 0.025, 0.07, 0.025),
        (5, 0.025, 0.09, 0.048),
    ],
)
def test_other_sensor_layouts_and_tape_widths_need_only_parameters(
    sensor_count, spacing, sensor_distance, tape_width
):
    layout = {"color.count": sensor_count, "color.spacing": spacing, "color.ahead": sensor_distance}
    harness = FollowerHarness(create_mixed_course(tape_width), robot_overrides=layout)
    assert harness.run_to_end().succeeded


def test_the_line_offset_is_continuous_and_positive_to_the_left():
    true_offsets, measured_offsets = np.array([-0.013, -0.01, -0.007, 0.0, 0.007, 0.01, 0.013]), []
    for true_offset in true_offsets:
        harness = FollowerHarness(create_straight_course(Pose(0.0, -true_offset, 0.0)), speed=0.01)
        harness.runner.step(0.06)
        measured_offsets.append(harness.follower.get_line_offset())
    assert np.diff(measured_offsets).min() > 0.001
    assert np.mean(abs(measured_offsets - true_offsets)) < 0.0025

"""How the follower responds to the arbiter, to parameter changes and to faults."""

import math
from dataclasses import replace

import numpy as np
import pytest

from line_follower.config import FollowerConfig
from line_follower.follower_component import FollowerComponent
from robot_core import topics
from robot_core.component_graph import ComponentGraph
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, ColorClasses, Level, Velocity, VelocityStamped
from robot_core.errors import UserError
from robot_core.status.arbiter import ArbiterStatus, CommandSource, Mode
from robot_core.status.bridge import create_bridge_status
from robot_core.status.follower import FollowerState
from robot_sim.worlds.course_layout import RIGHT_ANGLE, CourseFeature
from support.tapes import (
    FollowerHarness,
    compute_follower_command,
    create_course,
    create_junction_course,
)

TWO_COLOR_COURSE = create_course([CourseFeature(length=0.6)], {0: "black", 0.25: "red"})
BRANCH_COURSE = create_junction_course(RIGHT_ANGLE, {0.0: "blue"})
ARMED_STATUS = ArbiterStatus(
    level=Level.OK,
    message="",
    armed=True,
    estop=False,
    suspended=False,
    driver=CommandSource.LINE,
    mode=Mode.LINE,
    top_speed=math.inf,
)


def assert_holds_still(harness):
    harness.runner.step(0.8)
    assert harness.command == harness.runner.command == STOP
    assert abs(harness.backend.get_ground_truth().velocity.linear) < 0.001


def create_centered_line_reading(config, stamp):
    """Return a reading with black tape under the middle one of three sensors."""
    coverage = np.array([[1, 0], [0, 1], [1, 0]], np.float32)
    rgb = np.zeros((3, 3), np.uint8)
    return ColorClasses(stamp, ("white", "black"), coverage, config.color.get_positions(), rgb)


def test_holds_until_the_arbiter_reports_armed():
    follower = FollowerComponent(config := FollowerConfig())
    reading = create_centered_line_reading(config, 1.0)
    assert compute_follower_command(follower, reading, 1.0).velocity == STOP
    assert follower.get_status(1.0).state is FollowerState.READY
    follower.handle_arbiter_status(ARMED_STATUS, 1.0)
    reading = create_centered_line_reading(config, 1.012)
    assert compute_follower_command(follower, reading, 1.012).velocity.linear > 0


def test_the_delay_follows_the_integration_time_in_robot_info():
    follower = FollowerComponent(config := FollowerConfig())
    graph, now = ComponentGraph([follower]), 1.0
    for integration, period in ((0.05, 0.0528), (0.0096, 0.012)):
        robot = config.robot.with_overrides({"color.integration": integration})
        graph.publish(topics.ROBOT_INFO, RobotInfo(simulated=True, robot=robot), now)
        graph.set_parameters("follower", {"speed": 0.5}, now)  # must not restore the old value
        for _ in range(20):
            now += period
            graph.publish(topics.COLOR_CLASSES, create_centered_line_reading(config, now), now)
            assert follower.timing.delay == pytest.approx(period + config.latency)


@pytest.mark.parametrize("estop", [False, True], ids=["disarmed", "estop"])
def test_disarming_stops_the_robot_and_restarts_the_route(estop):
    harness = FollowerHarness(TWO_COLOR_COURSE)
    harness.run_until(lambda: harness.status.step == 1)
    bridge_status = create_bridge_status(armed=estop).model_copy(update={"estop": estop})
    harness.publish(topics.BRIDGE_STATE, bridge_status)
    assert_holds_still(harness)
    harness.set_pose(1j)  # on bare floor
    assert_holds_still(harness)
    assert (harness.status.state, harness.status.step) == (FollowerState.READY, 0)
    harness.set_pose(0j)
    harness.runner.set_armed(True)
    assert harness.run_to_end().succeeded


@pytest.mark.parametrize("cause", ["teleop command", "mode change"])
def test_a_pause_keeps_route_progress_and_discards_the_line_estimate(cause):
    harness = FollowerHarness(TWO_COLOR_COURSE)
    harness.run_until(lambda: harness.status.step == 1)
    if cause == "teleop command":
        harness.publish(topics.CMD_VEL, Velocity(0.1))
    else:
        harness.set_parameters("arbiter", mode="teleop")
    harness.runner.step(0.3)  # the teleop command times out
    assert_holds_still(harness)
    assert (harness.status.state, harness.status.step) == (FollowerState.PAUSED, 1)
    harness.set_pose(0.45 + 0.01j, 0.2)
    harness.set_parameters("arbiter", mode="line")
    harness.runner.graph.call_service(topics.RESUME, harness.backend.time)
    assert harness.run_to_end().succeeded


def test_a_finished_run_restarts_only_after_disarming_and_arming():
    harness = FollowerHarness(TWO_COLOR_COURSE)
    assert harness.run_to_end().succeeded
    harness.set_pose(0j)
    harness.set_parameters("follower", route="black")
    harness.publish(topics.ARBITER_STATE, ARMED_STATUS)
    assert_holds_still(harness)
    harness.runner.set_armed(False)
    harness.runner.set_armed(True)
    harness.run_until(lambda: harness.position.real > 0.1)


@pytest.mark.parametrize(
    "blocked_state",
    [
        FollowerState.FOLLOWING,
        FollowerState.CROSSING_GAP,
        FollowerState.CLASSIFYING_JUNCTION,
        FollowerState.TURNING,
    ],
)
def test_waits_while_its_commands_are_blocked_and_then_continues(blocked_state):
    unblock_time = None

    def block_linear_motion(follower, classes, now):
        nonlocal unblock_time
        command = compute_follower_command(follower, classes, now)
        is_in_state = harness.status.state is blocked_state and harness.position.real > 0.05
        if unblock_time is None and is_in_state:
            unblock_time = now + 1.5
        if unblock_time is not None and now < unblock_time and command.velocity.linear:
            return VelocityStamped(command.stamp, STOP)
        return command

    features = [CourseFeature(length=0.2), CourseFeature(RIGHT_ANGLE)]
    course = create_course(features, gap=(0.2, 0.25))
    harness = FollowerHarness(course, interceptor=block_linear_motion, speed=0.4)
    assert harness.run_to_end().succeeded
    assert FollowerState.WAITING in harness.visited_states
    assert FollowerState.SEARCHING not in harness.visited_states


def test_obeys_a_top_speed_that_changes_during_a_run():
    harness, speeds = FollowerHarness(BRANCH_COURSE), []
    harness.run_until(lambda: harness.position.real > 0.05)
    harness.set_parameters("arbiter", top_speed=0.2)
    harness.runner.graph.subscribe(
        topics.CMD_LINE, lambda command, _: speeds.append(abs(command.velocity.linear))
    )
    assert harness.run_to_end().succeeded
    assert harness.status.state is FollowerState.FINISHED
    assert 0.15 < max(speeds) <= 0.2


@pytest.mark.parametrize("route", ["black,red", "red", "prefer red", "left"])
def test_a_new_route_takes_effect_during_a_run(route):
    harness = FollowerHarness(BRANCH_COURSE, "black,blue")
    harness.run_until(lambda: harness.position.real > 0.1)
    harness.set_parameters("follower", route=route)
    assert harness.status.route == route
    assert harness.run_to_end().succeeded
    assert harness.status.state is FollowerState.FINISHED


def test_a_new_route_with_an_unknown_color_is_rejected_and_changes_nothing():
    harness = FollowerHarness(TWO_COLOR_COURSE)
    harness.runner.step(0.1)
    with pytest.raises(UserError, match=r"'gren'.*did you mean 'green'"):
        harness.set_parameters("follower", route="black,gren")
    assert harness.status.route == "black,red"
    assert harness.run_to_end().succeeded


@pytest.mark.parametrize(
    ("overrides", "hint"),
    [({"route": "black,rad"}, "did you mean 'red'"), ({"floor": "wood"}, "set `floor`")],
)
def test_a_color_that_the_model_lacks_is_a_fault(overrides, hint):
    harness = FollowerHarness(TWO_COLOR_COURSE, **overrides)
    assert_holds_still(harness)
    assert harness.position.real == 0
    assert (harness.status.level, harness.status.state) == (Level.ERROR, FollowerState.FAULT)
    assert hint in harness.status.message


@pytest.mark.parametrize("sensor_index", range(3))
def test_a_failed_sensor_stops_the_robot_immediately_until_it_recovers(sensor_index):
    def inject_sensor_failure(follower, classes, now):
        if not 0.2 < now < 1.0:
            return compute_follower_command(follower, classes, now)
        coverage = classes.coverage.copy()
        coverage[sensor_index] = np.nan
        command = compute_follower_command(follower, replace(classes, coverage=coverage), now)
        assert command.velocity == STOP
        assert f"sensor {sensor_index} has failed" in follower.get_status(now).message
        return command

    harness = FollowerHarness(TWO_COLOR_COURSE, interceptor=inject_sensor_failure)
    assert harness.run_to_end().succeeded
    assert FollowerState.FAULT in harness.visited_states


def test_commands_do_not_depend_on_the_arrival_times_of_the_readings():
    recording = []

    def record_command(follower, classes, now):
        recording.append((classes, command := compute_follower_command(follower, classes, now)))
        return command

    harness = FollowerHarness(BRANCH_COURSE, interceptor=record_command)
    assert harness.run_to_end().succeeded
    replay_follower = FollowerComponent(harness.follower.config)
    replay_follower.handle_arbiter_status(ARMED_STATUS, 500)
    arrival_times = 500 + np.cumsum(np.random.default_rng(0).uniform(0, 0.1, len(recording)))
    for (classes, expected), arrival_time in zip(recording, arrival_times, strict=True):
        assert compute_follower_command(replay_follower, classes, arrival_time) == expected


@pytest.mark.parametrize(
    "get_stamp",
    [lambda now: 0.0, lambda now: now + 3600 * (now > 0.3), lambda now: now + 3600 * (now < 0.3)],
    ids=["no stamps", "forward step", "backward step"],
)
def test_tolerates_missing_stamps_and_clock_steps(get_stamp):
    def replace_stamp(follower, classes, now):
        command = compute_follower_command(follower, replace(classes, stamp=get_stamp(now)), now)
        return replace(command, stamp=now)

    assert FollowerHarness(BRANCH_COURSE, interceptor=replace_stamp).run_to_end().succeeded


@pytest.mark.parametrize(
    "overrides", [{"color.count": 1}, {"color.ahead": 0}, {"chassis.kind": "steered"}], ids=str
)
def test_a_robot_that_cannot_follow_a_line_is_rejected(overrides):
    with pytest.raises(UserError, match="Line mode needs"):
        FollowerComponent(FollowerConfig.from_flat_dict(overrides))

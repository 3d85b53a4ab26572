"""HC-SR04 modules that hold their echo pin, or report a false echo, after a ping with no echo."""

import itertools
import math

import pytest

from robot_bringup import ControlStack
from robot_core.config.robot import SONAR_NAMES
from robot_core.data_types import STOP
from robot_core.status.arbiter import ArbiterReason
from support.arbitration import FORWARD_VELOCITY, LINE, POLICY, THREE_SONARS, start_driving

FALSE_ECHO_PATTERN = (math.inf, 0.04, math.inf, 0.08, math.inf, 0.06)


@pytest.mark.parametrize(("sonars", "side_period"), [(THREE_SONARS, 0.33), (SONAR_NAMES, 0.42)])
def test_sonars_that_report_less_often_without_an_echo_are_not_silent(sonars, side_period):
    harness = start_driving(POLICY, sonars=sonars)
    harness.distances.clear()
    for step in range(200):
        for name in sonars:
            if step % round((0.33 if name == "front" else side_period) / 0.03) == 0:
                harness.publish_range(name, math.inf)
        assert harness.advance(0.03).velocity == FORWARD_VELOCITY


@pytest.mark.parametrize(("last_distance", "fault_distance"), [(2.0, None), (math.inf, math.nan)])
def test_echo_or_fault_report_keeps_the_short_timeout(last_distance, fault_distance):
    harness = start_driving(LINE, sonars=("front",))
    harness.distances = {"front": fault_distance} if fault_distance else {}
    harness.publish_range("front", last_distance)
    assert harness.advance(0.27).reason is ArbiterReason.SONAR_TIMEOUT


def test_false_echoes_do_not_block_and_a_real_obstacle_at_that_range_does():
    harness = start_driving(LINE, sonars=("front",))
    harness.distances.clear()
    for distance in FALSE_ECHO_PATTERN * 10:
        harness.publish_range("front", distance)
        assert harness.advance(0.06).velocity == FORWARD_VELOCITY
    assert harness.publish_range("front", 0.06).velocity == STOP


def test_false_echoes_do_not_block_when_the_link_loses_the_reading_between_two():
    harness = start_driving(LINE, sonars=("front",))
    harness.distances.clear()
    for distance in (math.inf, 0.04, None, 0.08, *FALSE_ECHO_PATTERN):
        if distance:
            harness.publish_range("front", distance)
        assert harness.advance(0.06).velocity == FORWARD_VELOCITY


def test_a_near_obstacle_blocks_even_if_the_sonar_reports_slowly():
    harness = start_driving(LINE, sonars=("front",))
    harness.distances.clear()
    for _ in range(3):
        harness.publish_range("front", 0.06)
        decision = harness.advance(0.12)
    assert decision.reason is ArbiterReason.BLOCKED


def test_false_echoes_do_not_reach_the_driver():
    stack = ControlStack("imitation", overrides={"policy.driver": "sonar"})
    stack.arm(0.0)
    duties = []
    for step, distance in zip(range(60), itertools.cycle(FALSE_ECHO_PATTERN)):
        for name in THREE_SONARS:
            stack.update_range(step * 0.12, name, distance)
        duties.append(stack.compute_duty(step * 0.12))
    assert all(drive > 0.3 and steering == 0 for drive, steering in duties[3:])

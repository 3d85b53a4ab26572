"""Stops that last until a person acts: long faults, delayed commands and held teleop commands."""

import math

import numpy as np
import pytest

from robot_bringup import ControlStack
from robot_bringup.trials import load_corridor_trial, load_line_trial
from robot_core import topics
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Velocity
from robot_core.status.arbiter import ArbiterReason
from support.arbitration import (
    FORWARD_VELOCITY,
    LINE,
    PING_PERIOD,
    POLICY,
    TELEOP,
    THREE_SONARS,
    ArbiterHarness,
    start_driving,
)

for_each_autonomous_source = pytest.mark.parametrize("source", [LINE, POLICY])
NO_SONARS = {f"sonar.{name}": False for name in THREE_SONARS}


def get_velocities(decisions):
    return {decision.velocity for decision in decisions}


def run_outage(harness, source, fault, duration):
    """Apply `fault` for `duration` seconds, and then restore every input."""
    if fault == "no commands":
        harness.commands.clear()
    elif fault == "invalid commands":
        harness.commands[source] = Velocity(math.nan)
    elif fault == "silent sonar":
        del harness.distances["left"]
    else:
        harness.distances["left"] = math.nan
    harness.advance(duration)
    harness.commands[source], harness.distances["left"] = FORWARD_VELOCITY, math.inf


@for_each_autonomous_source
@pytest.mark.parametrize("fault", ["no commands", "invalid commands", "silent sonar", "NaN range"])
def test_outage_of_two_seconds_needs_resume_and_a_shorter_one_does_not(source, fault):
    harness = start_driving(source)
    run_outage(harness, source, fault, 1.5)
    assert harness.advance(0.6).velocity == FORWARD_VELOCITY
    run_outage(harness, source, fault, 2.1)
    assert get_velocities(harness.run(3)) == {STOP}
    status = harness.status
    assert (status.reason_code, status.suspended) == (ArbiterReason.FAULT_LATCHED, True)
    assert ("left sonar" in status.message) == (fault in ("silent sonar", "NaN range"))
    assert harness.resume().velocity == FORWARD_VELOCITY


def test_resume_during_a_fault_latches_again():
    harness = start_driving(POLICY)
    harness.commands.clear()
    harness.advance(3)
    harness.resume()
    run_outage(harness, POLICY, "no commands", 3)
    assert get_velocities(harness.run(1)) == {STOP}


def test_teleop_drives_while_a_fault_is_latched():
    harness = start_driving(POLICY)
    run_outage(harness, POLICY, "no commands", 3)
    assert harness.publish_command(TELEOP, Velocity(0.2)).velocity == Velocity(0.2)


@pytest.mark.parametrize("is_simulated", [False, True])
def test_only_a_simulated_robot_waits_for_its_first_command_without_latching(is_simulated):
    harness = ArbiterHarness()
    harness.publish(topics.ROBOT_INFO, RobotInfo(is_simulated, harness.config.robot))
    run_outage(harness, POLICY, "no commands", 5)
    assert harness.advance().velocity == (FORWARD_VELOCITY if is_simulated else STOP)
    run_outage(harness, POLICY, "no commands", 5)
    assert harness.advance().velocity == STOP


@pytest.mark.parametrize("mode", ["line", "imitation"])
def test_sensor_fault_for_which_the_driver_stops_itself_is_latched(mode):
    """A colour sensor fails, or the camera is covered, from second 1 to second 4."""
    if mode == "line":
        backend, stack = load_line_trial().create_backend(0), ControlStack(mode)
        stack.calibrate_colors(*backend.sample_calibration_counts())
    else:
        backend = load_corridor_trial().create_backend(0)
        stack = ControlStack(mode, overrides=NO_SONARS)

    def run_until(end_time, has_fault=False):
        """Return whether the motors were powered."""
        is_powered = False
        while backend.time < end_time:
            for reading in backend.advance(backend.time + 0.01):
                now, stamp = backend.time, reading.stamp
                if mode == "line":
                    stack.update_colors(now, stamp, reading.counts * np.uint16(not has_fault))
                elif hasattr(reading, "bgr"):
                    stack.update_image(now, stamp, reading.bgr * np.uint8(not has_fault))
            is_powered |= any(stack.compute_duty(backend.time))
        return is_powered

    stack.arm(0.0)
    assert run_until(1)
    run_until(4, has_fault=True)
    assert not run_until(5)
    stack.arm(backend.time)
    assert run_until(6)


@pytest.mark.parametrize("source", [TELEOP, LINE, POLICY])
@pytest.mark.parametrize(("gap", "delay"), [(3.5, 3.0), (1.0, 0.6), (400.0, 3.0)])
def test_commands_that_stay_delayed_after_a_gap_are_never_obeyed(source, gap, delay):
    harness = start_driving(source, sonars=())
    harness.commands.clear()
    harness.advance(gap)
    for _ in range(600):
        harness.now += 0.1
        harness.resume()
        assert harness.publish_command(source, FORWARD_VELOCITY, age=delay).velocity == STOP
    assert harness.status.reason_code is ArbiterReason.STALE_COMMAND
    harness.resume()
    assert harness.publish_command(source, Velocity(0.3)).velocity == Velocity(0.3)


def test_clock_of_an_idle_teleop_publisher_may_step():
    harness = start_driving(TELEOP, STOP)
    harness.commands.clear()
    harness.advance(3.5)
    for _ in range(6):
        harness.advance(PING_PERIOD)
        decision = harness.publish_command(TELEOP, FORWARD_VELOCITY, age=3.0)
    assert decision.velocity == FORWARD_VELOCITY


def publish_periodically(harness, topic, velocity, period, count):
    """Return the velocities of all decisions while `topic` carries `velocity`."""
    decisions = []
    for _ in range(count):
        decisions += harness.run(period)
        if topic is topics.CMD_VEL:
            decisions.append(harness.publish(topic, velocity))
        else:
            decisions.append(harness.publish_command(TELEOP, velocity))
    return get_velocities(decisions)


@pytest.mark.parametrize("topic", [topics.CMD_VEL, topics.CMD_TELEOP], ids=lambda topic: topic.name)
@pytest.mark.parametrize("period", [0.06, 0.99])
@pytest.mark.parametrize("release", ["zero", "silence"])
def test_teleop_command_held_through_arming_is_ignored_until_it_is_neutral(topic, period, release):
    harness = ArbiterHarness("teleop")
    harness.publish_bridge_status(armed=False, estop=True)
    publish_periodically(harness, topic, FORWARD_VELOCITY, period, 3)
    assert harness.publish_bridge_status(armed=True).velocity == STOP
    harness.resume()
    assert publish_periodically(harness, topic, FORWARD_VELOCITY, period, 10) == {STOP}
    assert harness.status.reason_code is ArbiterReason.WAITING_FOR_NEUTRAL
    if release == "zero":
        publish_periodically(harness, topic, STOP, period, 1)
    else:
        harness.advance(0.3 + 2 * period)
    assert FORWARD_VELOCITY in publish_periodically(harness, topic, FORWARD_VELOCITY, period, 1)


def test_zero_on_one_teleop_topic_does_not_release_the_other():
    harness = ArbiterHarness("teleop")
    harness.publish_bridge_status(armed=False)
    harness.publish(topics.CMD_VEL, FORWARD_VELOCITY)
    harness.publish_bridge_status(armed=True)
    for velocity in (STOP, Velocity(0.2)):
        harness.commands[TELEOP] = velocity
        assert publish_periodically(harness, topics.CMD_VEL, FORWARD_VELOCITY, 0.06, 9) == {
            velocity
        }


@pytest.mark.parametrize("cause", ["zero while disarmed", "takeover", "latched fault"])
def test_arming_alone_starts_a_run(cause):
    """The robot's button only arms; it does not call `resume`."""
    harness = start_driving(LINE)
    if cause == "takeover":
        harness.publish_command(TELEOP, Velocity(0.2))
    elif cause == "latched fault":
        run_outage(harness, LINE, "no commands", 3)
    harness.publish_bridge_status(armed=False)
    if cause == "zero while disarmed":
        harness.publish(topics.CMD_VEL, STOP)
    harness.advance()
    assert harness.publish_bridge_status(armed=True).velocity == FORWARD_VELOCITY

"""Command validation, speed limits, obstacle avoidance and recovery in the arbiter."""

import math

import pytest

from robot_core import topics
from robot_core.component import ComponentContext, Publication
from robot_core.data_types import STOP, Velocity, VelocityStamped
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.status.arbiter import ArbiterReason, CommandSource
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_safety.decision import Decision, RecoveryFailure, format_message
from support.arbitration import (
    CAR_OVERRIDES,
    FORWARD_VELOCITY,
    LINE,
    PING_PERIOD,
    POLICY,
    REVERSE_VELOCITY,
    SOURCES,
    TELEOP,
    THREE_SONARS,
    ArbiterHarness,
    start_driving,
)

for_each_source = pytest.mark.parametrize("source", SOURCES)


def get_speeds(decisions):
    return [decision.velocity.linear for decision in decisions]


def is_maneuvering(decision):
    return decision.driver is CommandSource.RECOVERY and decision.velocity != STOP


@for_each_source
@pytest.mark.parametrize("sonars", [(), THREE_SONARS])
def test_valid_command_passes_unchanged_with_or_without_sonars(source, sonars):
    decision = start_driving(source, Velocity(0.4, 0.4), sonars=sonars).advance()
    assert (decision.velocity, decision.driver) == (Velocity(0.4, 0.4), source)


@for_each_source
def test_command_expires_after_250_ms(source):
    harness = start_driving(source)
    harness.commands.clear()
    assert get_speeds(harness.run(0.3)) == [0.5] * 8 + [0.0] * 2
    assert harness.advance().reason is ArbiterReason.COMMAND_TIMEOUT


@for_each_source
@pytest.mark.parametrize("invalid_speed", [math.nan, math.inf, -math.inf, 1e9])
def test_invalid_command_stops_the_robot_immediately(source, invalid_speed):
    for velocity in Velocity(invalid_speed, 0.0), Velocity(0.5, invalid_speed):
        decision = start_driving(source).publish_command(source, velocity)
        assert (decision.velocity, decision.reason) == (STOP, ArbiterReason.INVALID_COMMAND)


@for_each_source
def test_stale_command_is_rejected(source):
    harness = start_driving(source, STOP)
    harness.commands.clear()
    assert harness.publish_command(source, FORWARD_VELOCITY, age=0.3).velocity == STOP
    assert harness.advance().reason is ArbiterReason.STALE_COMMAND


def test_denormal_speed_does_not_cause_an_infinite_curvature():
    harness = start_driving(POLICY)
    harness.distances["right"] = 0.3
    harness.advance()
    assert harness.publish_command(POLICY, Velocity(5e-324, -1.0)).velocity == Velocity(0.0, -1.0)


def test_command_age_is_subtracted_from_its_timeout():
    harness = start_driving(TELEOP, STOP)
    harness.commands.clear()
    harness.publish_command(TELEOP, FORWARD_VELOCITY, age=0.2)
    assert get_speeds(harness.run(0.06)) == [0.5, 0.0]


def test_unstamped_command_queued_during_a_process_stall_is_rejected():
    harness = ArbiterHarness("teleop", ())
    harness.now += 2
    assert harness.publish(topics.CMD_VEL, FORWARD_VELOCITY).velocity == STOP
    harness.now += 0.1
    assert harness.publish(topics.CMD_VEL, FORWARD_VELOCITY).velocity == FORWARD_VELOCITY


def test_speed_limits_preserve_the_curvature():
    harness = start_driving(TELEOP, Velocity(8.0, 4.0), sonars=())
    assert harness.advance().velocity.linear == pytest.approx(0.775, abs=0.001)
    assert harness.set_parameters(top_speed=0.2).velocity.angular == pytest.approx(0.1)


@for_each_source
def test_speed_decreases_with_the_distance_to_an_obstacle(source):
    def measure_speed(distance):
        harness = start_driving(source, STOP)
        harness.distances["front"] = distance
        harness.advance()
        return harness.publish_command(source, Velocity(0.8)).velocity.linear

    speeds = [measure_speed(distance) for distance in (0.1, 0.4, 2.0)]
    assert 0 == speeds[0] < speeds[1] < speeds[2] == 0.8


@pytest.mark.parametrize("distance", [0.03, -math.inf])
def test_teleop_can_reverse_and_spin_at_any_obstacle_distance(distance):
    harness = start_driving(TELEOP)
    harness.distances = dict.fromkeys(THREE_SONARS, distance)
    assert harness.advance().reason == ArbiterReason.BLOCKED
    assert harness.publish_command(TELEOP, REVERSE_VELOCITY).velocity == Velocity(
        -harness.config.blind_speed
    )
    assert harness.publish_command(TELEOP, Velocity(0.5, 1.0)).velocity == Velocity(0.0, 1.0)


def test_rear_sonar_removes_the_reverse_speed_limit_and_blocks_only_reversing():
    harness = start_driving(TELEOP, REVERSE_VELOCITY, sonars=("front", "rear"))
    assert harness.advance().velocity == REVERSE_VELOCITY
    harness.distances["rear"] = 0.05
    assert harness.advance().velocity == STOP
    assert harness.publish_command(TELEOP, FORWARD_VELOCITY).velocity == FORWARD_VELOCITY


def test_without_sonars_the_reverse_speed_is_limited():
    assert start_driving(TELEOP, REVERSE_VELOCITY, sonars=()).advance().velocity == Velocity(-0.3)


@pytest.mark.parametrize("name", THREE_SONARS)
@pytest.mark.parametrize("true_distance", [2.0, math.inf])
def test_single_range_outlier_has_no_effect(name, true_distance):
    harness = start_driving(POLICY)
    harness.distances = dict.fromkeys(THREE_SONARS, true_distance)
    harness.advance()
    assert {
        decision.velocity for decision in [harness.publish_range(name, 0.03), *harness.run(0.6)]
    } == {FORWARD_VELOCITY}


def test_two_near_echoes_stop_the_robot_despite_a_dropout_between_them():
    harness = start_driving(LINE)
    decisions = [harness.publish_range("front", distance) for distance in (0.1, math.inf, 0.1)]
    assert get_speeds(decisions) == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("name", "velocity"), [("front", FORWARD_VELOCITY), ("rear", REVERSE_VELOCITY)]
)
@pytest.mark.parametrize("release", ["farther echo", "resume", "moving away"])
def test_near_obstacle_without_an_echo_blocks_until_it_is_released(name, velocity, release):
    harness = start_driving(TELEOP, STOP, sonars=(name,))
    harness.distances[name] = 0.1
    harness.advance()
    harness.distances[name], harness.commands[TELEOP] = math.inf, velocity
    assert not any(get_speeds(harness.run(10)))
    assert harness.status.resumable
    assert "resume" in harness.status.message
    if release == "farther echo":
        harness.distances[name] = 2.0
    elif release == "resume":
        harness.resume()
    else:
        harness.commands[TELEOP] = Velocity(-velocity.linear)
        harness.advance(2.4)
        harness.commands[TELEOP] = velocity
    assert harness.advance(0.3).velocity == velocity


def test_slow_approach_does_not_expire_an_obstacle_without_an_echo():
    harness = start_driving(LINE, STOP)
    harness.distances["front"] = 0.4
    harness.advance()
    harness.distances["front"], harness.commands[LINE] = math.inf, Velocity(0.08)
    assert sum(get_speeds(harness.run(10))) * PING_PERIOD < 0.4 - harness.config.stop_gap + 0.02


@pytest.mark.parametrize("sonars", [(), ("front",), ("front", "left")])
@for_each_source
def test_only_the_policy_is_limited_without_side_sonars(source, sonars):
    harness = start_driving(source, Velocity(0.8), sonars=sonars)
    assert harness.advance().velocity.linear == pytest.approx(0.45 if source is POLICY else 0.8)


def test_reversing_from_an_obstacle_without_echo_does_not_clear_it():
    harness = start_driving(TELEOP, STOP)
    harness.distances["front"] = 0.1
    harness.advance()
    harness.distances["front"], harness.commands[TELEOP] = math.inf, REVERSE_VELOCITY
    harness.advance(0.6)
    assert harness.publish_command(TELEOP, Velocity(0.8)).velocity.linear < 0.5


def test_stale_ranges_do_not_clear_an_obstacle():
    harness = start_driving(LINE)
    harness.distances["front"] = 0.1
    harness.advance()
    assert get_speeds(harness.publish_range("front", 3.0, age=1.0) for _ in range(3)) == [0, 0, 0]
    assert harness.arbiter.local_map.get_range("front") < 0.2


def test_policy_reverses_only_over_known_free_space():
    harness = ArbiterHarness()
    harness.commands[POLICY] = REVERSE_VELOCITY
    reverse_distance = (
        sum(decision.velocity.linear for decision in harness.run(4) if decision.driver is POLICY)
        * -PING_PERIOD
    )
    assert 0.2 < reverse_distance < 0.7


@pytest.mark.parametrize("source", [LINE, POLICY])
@pytest.mark.parametrize("name", THREE_SONARS)
@pytest.mark.parametrize("fault", ["no readings", "NaN", "frozen stamp"])
def test_failed_sonar_stops_an_autonomous_source_until_it_recovers(source, name, fault):
    harness = start_driving(source)
    del harness.distances[name]
    for step in range(1, 19):
        if fault != "no readings":
            harness.publish_range(name, *((math.nan,) if fault == "NaN" else (2.0, 0.03 * step)))
        decision = harness.advance(0.03)
    assert decision == Decision(STOP, CommandSource.NONE, ArbiterReason.SONAR_TIMEOUT, name)
    harness.distances[name] = 2.0
    assert harness.advance().velocity == FORWARD_VELOCITY


def test_sonar_timeout_is_not_reported_during_the_startup_time():
    harness = start_driving(LINE)
    harness.distances.clear()
    harness.publish_bridge_status(armed=False)
    harness.advance()
    assert harness.publish_bridge_status(armed=True).reason is ArbiterReason.WAITING_FOR_SONAR
    assert harness.advance(0.6).reason is ArbiterReason.SONAR_TIMEOUT


def test_teleop_is_limited_to_blind_speed_after_a_sonar_timeout():
    harness = start_driving(TELEOP)
    harness.distances.clear()
    assert harness.advance().velocity == Velocity(harness.config.blind_speed)


def test_line_follower_waits_until_the_obstacle_is_removed():
    harness = start_driving(LINE)
    harness.distances["front"] = 0.1
    harness.advance()
    assert {(decision.velocity, decision.reason) for decision in harness.run(30)} == {
        (STOP, ArbiterReason.BLOCKED)
    }
    harness.distances["front"] = 2.0
    assert harness.advance(0.3).velocity == FORWARD_VELOCITY


def test_only_the_policy_is_steered_away_from_a_wall():
    for source in SOURCES:
        harness = start_driving(source)
        harness.distances["right"] = 0.3
        assert (harness.advance().velocity.angular > 0) == (source is POLICY)


@pytest.mark.parametrize(
    ("overrides", "failure"),
    [({}, RecoveryFailure.MAX_ROTATION), (CAR_OVERRIDES, RecoveryFailure.MAX_MANEUVERS)],
)
def test_recovery_fails_when_enclosed_and_restarts_on_resume(overrides, failure):
    harness = start_driving(POLICY, stall_detection=False, **overrides)
    harness.distances = dict.fromkeys(THREE_SONARS, 0.1)
    decisions = harness.run(45)
    assert any(map(is_maneuvering, decisions))
    assert set(decisions[-100:]) == {
        Decision(STOP, CommandSource.NONE, ArbiterReason.RECOVERY_FAILED, failure)
    }
    assert harness.status.suspended
    harness.resume()
    assert harness.advance(0.6).driver == CommandSource.RECOVERY


def test_repeated_recovery_keeps_the_turn_sign_and_turns_farther_until_it_fails():
    harness, rotations = start_driving(POLICY), []
    for obstructed_side in ("left", *["right"] * 5):
        harness.distances[obstructed_side] = 0.45
        harness.advance(0.24)
        harness.distances["front"] = 0.1
        while not is_maneuvering(harness.advance(0.03)):
            assert harness.now < 20
        harness.distances = dict.fromkeys(THREE_SONARS, 3.0)
        rotations.append(0.0)
        while (decision := harness.advance(0.03)).driver == CommandSource.RECOVERY:
            rotations[-1] += decision.velocity.angular
    assert 0 > max(rotations) >= rotations[0] > rotations[-1]
    harness.distances["front"] = 0.1
    assert harness.advance(1).cause is RecoveryFailure.MAX_ATTEMPTS


@pytest.mark.parametrize("overrides", [{}, CAR_OVERRIDES])
def test_recovery_waits_two_seconds_and_ends_if_the_obstacle_leaves(overrides):
    harness = start_driving(POLICY, **overrides)
    harness.distances["front"] = 0.1
    harness.advance(0.15)
    assert {decision.velocity for decision in harness.run(1.8)} == {STOP}
    harness.distances["front"] = 3.0
    decisions = harness.run(1.0)
    assert not any(map(is_maneuvering, decisions))
    assert decisions[-1].velocity == FORWARD_VELOCITY


@pytest.mark.parametrize(
    ("sonars", "expected_speed"), [(THREE_SONARS, -0.12), ((*THREE_SONARS, "rear"), -0.35)]
)
def test_recovery_reverses_slowly_without_a_rear_sonar(sonars, expected_speed):
    harness = start_driving(POLICY, sonars=sonars, **CAR_OVERRIDES)
    harness.distances["front"] = 0.1
    assert min(get_speeds(harness.run(3.5))) == pytest.approx(expected_speed)


@pytest.mark.parametrize("sonars", [(), THREE_SONARS])
def test_policy_reverses_slowly_without_a_rear_sonar(sonars):
    assert start_driving(POLICY, REVERSE_VELOCITY, sonars=sonars).advance().velocity.linear == -0.12


@pytest.mark.parametrize("velocity", [FORWARD_VELOCITY, REVERSE_VELOCITY], ids=["recovery", "own"])
def test_car_does_not_reverse_over_an_old_trail(velocity):
    harness = start_driving(POLICY, **CAR_OVERRIDES)
    harness.commands[POLICY] = STOP
    harness.advance(25)
    harness.distances["front"] = 0.1
    harness.advance()
    harness.commands[POLICY] = velocity
    assert min(get_speeds(harness.run(10))) == 0
    assert harness.status.reason_code is ArbiterReason.RECOVERY_FAILED


def test_oscillating_policy_triggers_recovery():
    harness, decisions = start_driving(POLICY), []
    for velocity in (REVERSE_VELOCITY, FORWARD_VELOCITY) * 2:
        harness.commands[POLICY] = velocity
        decisions += harness.run(0.3)
    assert CommandSource.RECOVERY in {decision.driver for decision in decisions}


def test_arbiter_starts_disarmed():
    arbiter = ArbiterComponent(ArbiterConfig())
    [publication] = arbiter.subscriptions[topics.CMD_VEL](FORWARD_VELOCITY, 0.0)
    assert publication.message.velocity == STOP
    assert arbiter.get_status(0.0).reason_code is ArbiterReason.DISARMED


def test_close_publishes_a_stop_with_the_context_stamp():
    context = ComponentContext(get_stamp=lambda now: now + 100)
    [publication] = ArbiterComponent(ArbiterConfig(), context).close(1.0)
    assert publication == Publication(topics.CMD_SAFE, VelocityStamped(101.0, STOP))


def test_teleop_override_is_published_although_the_reason_is_unchanged():
    harness = start_driving(LINE)
    harness.distances["front"] = 0.1
    harness.advance()
    harness.publish_command(TELEOP, FORWARD_VELOCITY)
    before, after = harness.statuses[-2:]
    assert before.reason_code is after.reason_code is ArbiterReason.BLOCKED
    assert (before.driver, before.suspended) == (LINE, False)
    assert (after.driver, after.suspended) == (TELEOP, True)


def test_status_is_rebuilt_only_when_a_field_changes():
    harness = start_driving(LINE)
    status = harness.status
    harness.publish_command(LINE, Velocity(0.3))
    assert harness.status is status
    harness.set_parameters(top_speed=0.9)
    assert harness.statuses[-1] == status.model_copy(update={"top_speed": 0.9})


def test_odometry_stops_at_the_firmware_timeout_during_a_process_stall():
    harness = start_driving(TELEOP)
    odometry = harness.arbiter.local_map.odometry
    harness.advance(1.0)
    start_position = odometry.position
    harness.arbiter.on_timer(harness.now + 2.0)
    expected = FORWARD_VELOCITY.linear * (MOTOR_TIMEOUT + harness.config.chassis.lag)
    assert abs(odometry.position - start_position) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("reason", ArbiterReason)
def test_every_reason_has_a_complete_message(reason):
    message = format_message(Decision(STOP, POLICY, reason))
    assert message and "None" not in message


@pytest.mark.parametrize(
    ("reason", "cause", "expected"),
    [
        (ArbiterReason.SONAR_TIMEOUT, "left", "the left sonar is silent"),
        (ArbiterReason.COMMAND_TIMEOUT, LINE, "no commands from the line follower"),
        (ArbiterReason.STALE_COMMAND, TELEOP, "commands from the person come too late"),
        (ArbiterReason.RECOVERY_FAILED, RecoveryFailure.NO_CLEARANCE, "gave up: not enough"),
    ],
)
def test_documented_messages_name_their_cause(reason, cause, expected):
    assert expected in format_message(Decision(STOP, CommandSource.NONE, reason, cause))

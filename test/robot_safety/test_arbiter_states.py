"""The arbiter's transition table, and its invariants under random event sequences."""

import math

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from robot_core.config.robot import SONAR_NAMES
from robot_core.data_types import STOP, Velocity
from robot_core.kinematics import get_max_curvature
from robot_core.status.arbiter import ArbiterReason, CommandSource
from support.arbitration import (
    CAR_OVERRIDES,
    FORWARD_VELOCITY,
    LINE,
    POLICY,
    REVERSE_VELOCITY,
    SOURCES,
    TELEOP,
    THREE_SONARS,
    ArbiterHarness,
    start_driving,
)

AUTONOMOUS_SOURCES = {"line": LINE, "imitation": POLICY, "teleop": None}
TOLERANCE = 1e-9

DRIVING_STATES = {TELEOP: "teleop", POLICY: "policy", LINE: "line"}
STATES_BY_REASON = {
    ArbiterReason.ESTOP: "estop",
    ArbiterReason.DISARMED: "disarmed",
    ArbiterReason.SUSPENDED: "suspended",
    ArbiterReason.SONAR_TIMEOUT: "sonar_timeout",
    ArbiterReason.COMMAND_TIMEOUT: "idle",
    ArbiterReason.BLOCKED: "blocked",
    ArbiterReason.RECOVERING: "recovering",
    ArbiterReason.RECOVERY_FAILED: "recovery_failed",
}


def get_state(decision):
    if decision.reason is ArbiterReason.DRIVING:
        return DRIVING_STATES[decision.driver]
    return STATES_BY_REASON[decision.reason]


def create_harness_in_state(state):
    """In every state but "idle", both autonomous sources keep commanding a forward velocity."""
    harness = start_driving(LINE if state in ("line", "blocked") else POLICY, stall_detection=False)
    harness.commands = {} if state == "idle" else {LINE: FORWARD_VELOCITY, POLICY: FORWARD_VELOCITY}
    if state in ("estop", "disarmed"):
        harness.publish_bridge_status(armed=False, estop=state == "estop")
    if state in ("teleop", "suspended"):
        harness.publish_command(TELEOP, Velocity(0.2))
    if state == "sonar_timeout":
        harness.distances.clear()
    if state in ("blocked", "recovering", "recovery_failed"):
        harness.distances["front"] = 0.1
    durations = {"teleop": 0.03, "recovering": 2.7, "recovery_failed": 8}
    assert get_state(harness.advance(durations.get(state, 0.6))) == state
    return harness


def _stop_publishing(harness, inputs):
    inputs.clear()
    return harness.advance(0.48)


def _add_obstacle(harness):
    harness.publish_range("front", 0.05)
    return harness.publish_range("front", 0.05)


EVENTS = {
    "timer": lambda harness: harness.advance(0.03),
    "estop": lambda harness: harness.publish_bridge_status(armed=False, estop=True),
    "disarm or release": lambda harness: harness.publish_bridge_status(armed=False),
    "arm": lambda harness: harness.publish_bridge_status(armed=True),
    "resume": lambda harness: harness.resume(),
    "teleop reverses": lambda harness: harness.publish_command(TELEOP, REVERSE_VELOCITY),
    "policy drives": lambda harness: harness.publish_command(POLICY, FORWARD_VELOCITY),
    "policy stops": lambda harness: harness.publish_command(POLICY, STOP),
    "line drives": lambda harness: harness.publish_command(LINE, FORWARD_VELOCITY),
    "obstacle": _add_obstacle,
    "commands time out": lambda harness: _stop_publishing(harness, harness.commands),
    "sonars time out": lambda harness: _stop_publishing(harness, harness.distances),
    "to line": lambda harness: harness.set_parameters(mode="line"),
    "to imitation": lambda harness: harness.set_parameters(mode="imitation"),
    "to teleop": lambda harness: harness.set_parameters(mode="teleop"),
}
# Each table maps an event to the next state. An unlisted event leaves the state unchanged.
BRIDGE_EVENTS = {"estop": "estop", "disarm or release": "disarmed"}
ARMED_EVENTS = BRIDGE_EVENTS | {"teleop reverses": "teleop", "to teleop": "idle"}
INPUT_EVENTS = ARMED_EVENTS | {"commands time out": "idle", "sonars time out": "sonar_timeout"}
TRANSITIONS = {
    "estop": BRIDGE_EVENTS | {"arm": "policy"},  # the bridge arms only after a release
    "disarmed": BRIDGE_EVENTS | {"arm": "policy"},
    "teleop": BRIDGE_EVENTS
    | {"obstacle": "blocked"}
    | {"commands time out": "suspended", "sonars time out": "suspended"},
    "suspended": ARMED_EVENTS | {"resume": "policy"},
    "sonar_timeout": ARMED_EVENTS,
    "idle": ARMED_EVENTS
    | {"policy drives": "policy", "policy stops": "policy", "sonars time out": "sonar_timeout"},
    "policy": INPUT_EVENTS | {"obstacle": "blocked", "to line": "line"},
    "line": INPUT_EVENTS | {"obstacle": "blocked", "to imitation": "policy"},
    "blocked": INPUT_EVENTS,
    "recovering": INPUT_EVENTS | {"policy stops": "policy", "to line": "blocked"},
    "recovery_failed": INPUT_EVENTS | {"resume": "blocked", "to line": "blocked"},
}


@pytest.mark.parametrize("state", TRANSITIONS)
def test_every_event_causes_the_listed_transition(state):
    for name, event in EVENTS.items():
        decision = event(create_harness_in_state(state))
        next_state = get_state(decision)
        assert next_state == TRANSITIONS[state].get(name, state), name
        is_moving = (
            next_state in ("teleop", "line", "policy", "recovering") and name != "policy stops"
        )
        assert (decision.velocity != STOP) == (is_moving or next_state in ("teleop", "line")), name


any_floats = st.floats() | st.floats(-1.5, 1.5) | st.sampled_from([0.0, 0.5, 5e-324])
message_ages = st.sampled_from([0.0, 0.0, 0.1, 2.0])


class ArbiterModel(RuleBasedStateMachine):
    """A reference model of which source may drive. Each decision is checked against it."""

    @initialize(
        mode=st.sampled_from([*AUTONOMOUS_SOURCES]),
        sonars=st.sampled_from([(), ("front",), THREE_SONARS, SONAR_NAMES]),
        chassis=st.sampled_from([{}, CAR_OVERRIDES]),
    )
    def create_harness(self, mode, sonars, chassis):
        self.harness = ArbiterHarness(mode, sonars, **chassis)
        self.is_armed, self.is_enabled, self.is_suspended = True, True, False
        self.last_commands = dict.fromkeys(SOURCES, (-math.inf, STOP))
        self.decisions = []
        if autonomous_source := AUTONOMOUS_SOURCES[mode]:
            self.stream_commands(autonomous_source, FORWARD_VELOCITY, 0.3)

    @rule(source=st.sampled_from(SOURCES), velocity=st.builds(Velocity, any_floats, any_floats))
    def publish_command(self, source, velocity):
        self._record_command(source, velocity)
        self.decisions = [self.harness.publish_command(source, velocity)]

    @rule(
        source=st.sampled_from(SOURCES),
        velocity=st.sampled_from([FORWARD_VELOCITY, REVERSE_VELOCITY, Velocity(0.4, 1)]),
        duration=st.sampled_from([0.3, 1.5]),
    )
    def stream_commands(self, source, velocity, duration):
        for _ in range(round(duration / 0.06)):
            self.publish_command(source, velocity)
            self.check_decisions()
            self.advance_time(0.06)
            self.check_decisions()

    @rule(duration=st.sampled_from([0.03, 0.3]))
    def advance_time(self, duration):
        self.decisions = self.harness.run(duration)[-1:]

    @rule(
        name=st.sampled_from(SONAR_NAMES),
        distance=any_floats,
        age=message_ages,
        is_persistent=st.booleans(),
    )
    def publish_range(self, name, distance, age, is_persistent):
        self.decisions = [self.harness.publish_range(name, distance, age)]
        if is_persistent:
            self.harness.distances[name] = distance

    @rule(armed=st.booleans(), estop=st.sampled_from([False, False, True]))
    def publish_bridge_status(self, armed, estop):
        self.is_suspended &= self.is_armed or not armed
        self.is_armed, self.is_enabled = armed, armed and not estop
        self.decisions = [self.harness.publish_bridge_status(armed=armed, estop=estop)]

    @rule()
    def resume(self):
        self.is_suspended = False
        self.decisions = [self.harness.resume()]

    @rule(mode=st.sampled_from([*AUTONOMOUS_SOURCES]), top_speed=st.sampled_from([0.0, 0.2, 1.0]))
    def set_parameters(self, mode, top_speed):
        self.decisions = [self.harness.set_parameters(mode=mode, top_speed=top_speed)]

    @invariant()
    def check_decisions(self):
        for decision in self.decisions:
            status = self.harness.status
            assert (status.reason_code, status.driver) == (decision.reason, decision.driver)
            assert status.message
            self._check_limits(decision.velocity)
            if decision.velocity != STOP:
                self._check_driver(decision)

    def _record_command(self, source, velocity):
        self.last_commands[source] = self.harness.now, velocity
        self.is_suspended |= source is TELEOP and self.harness.config.mode != "teleop"

    def _check_limits(self, velocity):
        chassis, top_speed = self.harness.config.chassis, self.harness.config.top_speed
        speed, turn_rate = abs(velocity.linear), abs(velocity.angular)
        assert speed <= min(top_speed, chassis.max_speed) + TOLERANCE
        if chassis.steered:
            assert (
                turn_rate <= get_max_curvature(chassis) * (speed or chassis.max_speed) + TOLERANCE
            )
        else:
            assert speed + turn_rate * chassis.track / 2 <= chassis.max_speed + TOLERANCE
            assert turn_rate * chassis.track / 2 <= top_speed + TOLERANCE

    def _check_driver(self, decision):
        harness = self.harness
        active_sources = {
            source for source, (time, _) in self.last_commands.items() if harness.now - time < 0.25
        }
        expected_source = (
            TELEOP if TELEOP in active_sources else AUTONOMOUS_SOURCES[harness.config.mode]
        )
        assert self.is_enabled and expected_source in active_sources
        assert expected_source is TELEOP or not self.is_suspended
        requested = self.last_commands[expected_source][1]
        assert (
            requested != STOP
            and math.isfinite(requested.linear)
            and math.isfinite(requested.angular)
        )
        if decision.driver == CommandSource.RECOVERY:
            assert expected_source is POLICY
        else:
            assert decision.driver is expected_source
            assert (
                0 <= decision.velocity.linear * requested.linear <= requested.linear**2 + TOLERANCE
            )


TestArbiterModel = ArbiterModel.TestCase
TestArbiterModel.settings = settings(
    max_examples=60, stateful_step_count=30, deadline=None, derandomize=True
)

"""An arbiter on a simulated clock, with sonar ranges and commands that a test sets."""

import itertools
import math

from robot_core import topics
from robot_core.component_graph import ComponentGraph
from robot_core.data_types import RangeReading, Velocity, VelocityStamped
from robot_core.status.arbiter import CommandSource
from robot_core.status.bridge import create_bridge_status
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig

PING_PERIOD = 0.03  # s; every second ping is the front sonar's
STAMP_OFFSET = 1000.0  # s by which the publishers' clock is ahead
THREE_SONARS = ("front", "left", "right")
CAR_OVERRIDES = {"chassis.kind": "steered", "chassis.max_speed": 1.0, "chassis.lag": 0.2}
FORWARD_VELOCITY, REVERSE_VELOCITY = Velocity(0.5), Velocity(-0.5)
TELEOP, LINE, POLICY = CommandSource.TELEOP, CommandSource.LINE, CommandSource.POLICY
COMMAND_TOPICS = {TELEOP: topics.CMD_TELEOP, LINE: topics.CMD_LINE, POLICY: topics.CMD_POLICY}
SOURCES = tuple(COMMAND_TOPICS)


class ArbiterHarness:
    """An armed arbiter. Each method that sends an event returns the resulting decision.

    Attributes:
        distances: The range in m that `run` publishes for each sonar. Remove one to time it out.
        commands: The velocity that `run` publishes for each source.
        statuses: Every status that the arbiter has published.
    """

    def __init__(self, mode="imitation", sonars=THREE_SONARS, **overrides):
        sonar_flags = {f"sonar.{name}": True for name in sonars}
        config = ArbiterConfig.from_flat_dict({"mode": mode} | sonar_flags | overrides)
        self.arbiter = ArbiterComponent(config)
        self.now = 0.0
        self.distances = dict.fromkeys(sonars, math.inf)
        self.commands = {}
        self.statuses = []
        other_sonars = [name for name in sonars if name != "front"] or [None]
        self._ping_order = itertools.cycle(
            [name for other_sonar in other_sonars for name in ("front", other_sonar)]
        )
        self._graph = ComponentGraph([self.arbiter])
        self._graph.subscribe(topics.ARBITER_STATE, lambda status, _: self.statuses.append(status))
        self._graph.start(self.now)
        self.publish_bridge_status(armed=True)
        self.run(0.6)

    @property
    def config(self):
        return self.arbiter.config

    @property
    def status(self):
        return self.arbiter.get_status(self.now)

    def run(self, duration):
        """Run for `duration` seconds, and return the decision at the end of each ping period."""
        decisions = []
        for _ in range(round(duration / PING_PERIOD)):
            self.now += PING_PERIOD
            if (name := next(self._ping_order)) in self.distances:
                self.publish_range(name, self.distances[name])
            for source, velocity in self.commands.items():
                self.publish_command(source, velocity)
            self.arbiter.on_timer(self.now)
            decisions.append(self.arbiter.decision)
        return decisions

    def advance(self, duration=0.45):
        """Run for `duration` seconds, and return the last decision."""
        return self.run(duration)[-1]

    def publish(self, topic, message):
        self._graph.publish(topic, message, self.now)
        return self.arbiter.decision

    def publish_range(self, name, distance, age=0.0):
        reading = RangeReading(STAMP_OFFSET + self.now - age, name, distance)
        return self.publish(topics.RANGE[name], reading)

    def publish_command(self, source, velocity, age=0.0):
        command = VelocityStamped(STAMP_OFFSET + self.now - age, velocity)
        return self.publish(COMMAND_TOPICS[source], command)

    def publish_bridge_status(self, armed, estop=False):
        status = create_bridge_status(armed).model_copy(update={"estop": estop})
        return self.publish(topics.BRIDGE_STATE, status)

    def resume(self):
        self._graph.call_service(topics.RESUME, self.now)
        return self.arbiter.decision

    def set_parameters(self, **values):
        self._graph.set_parameters(self.arbiter.name, values, self.now)
        return self.arbiter.decision


def start_driving(source, velocity=FORWARD_VELOCITY, **options):
    """Return a harness in the mode for `source`, which has been commanding `velocity`."""
    mode = {TELEOP: "teleop", LINE: "line", POLICY: "imitation"}[source]
    harness = ArbiterHarness(mode, **options)
    harness.commands[source] = velocity
    harness.advance()
    return harness

"""Components that replace the arbiter for comparison: no safety layer, and the paper's override."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from robot_core import topics
from robot_core.component import DEFAULT_CONTEXT, Component, ComponentContext, Output, Publication
from robot_core.data_types import (
    STOP,
    JoystickCommand,
    Level,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus, CommandSource, Mode
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig


class PassThroughComponent(Component[ArbiterConfig]):
    """Publishes the policy's latest command unchanged, on the same events as the arbiter."""

    name = ArbiterComponent.name
    status_topic = ArbiterComponent.status_topic
    timer_period = ArbiterComponent.timer_period
    heartbeat_topic = ArbiterComponent.heartbeat_topic

    def __init__(self, config: ArbiterConfig, context: ComponentContext = DEFAULT_CONTEXT) -> None:
        super().__init__(config, context)
        self._requested_velocity = STOP
        self._status = ArbiterStatus(
            level=Level.OK,
            message="a baseline replaces the arbiter",
            armed=True,
            estop=False,
            suspended=False,
            driver=CommandSource.POLICY,
            mode=Mode.IMITATION,
            top_speed=config.top_speed,
            reason_code=ArbiterReason.DRIVING,
        )
        self.publications = (topics.CMD_SAFE,)
        self.subscriptions = {
            topics.CMD_POLICY: self._handle_command,
            **{topics.RANGE[name]: self._handle_range for name in config.sonar.fitted},
        }

    def get_status(self, now: float) -> ArbiterStatus:
        return self._status

    def on_timer(self, now: float) -> Sequence[Output]:
        command = VelocityStamped(self.context.get_stamp(now), self._select_velocity(now))
        return (Publication(topics.CMD_SAFE, command),)

    def _select_velocity(self, now: float) -> Velocity:
        return self._requested_velocity

    def _handle_command(self, command: VelocityStamped, now: float) -> Sequence[Output]:
        self._requested_velocity = command.velocity
        return self.on_timer(now)

    def _handle_range(self, reading: RangeReading, now: float) -> Sequence[Output]:
        return self.on_timer(now)


@dataclass(frozen=True)
class OverrideTuning:
    """The first three defaults are those of the paper's authors."""

    threshold: float = 0.5  # m; a shorter front range triggers the override
    duration: float = 1.5  # s
    throttle: float = 0.24  # fraction of full speed
    side_wall_range: float = 0.7  # m; a shorter right range indicates a wall


class SonarOverrideComponent(PassThroughComponent):
    """Reverses at full steering for a fixed time after any short front range.

    The robot rotates left if the right sonar detects a wall, and right otherwise.
    """

    def __init__(self, config: ArbiterConfig, tuning: OverrideTuning) -> None:
        super().__init__(config)
        self._tuning = tuning
        self._reverse_velocity = STOP
        self._reverse_end_time = -math.inf
        self._has_right_wall = False

    def _select_velocity(self, now: float) -> Velocity:
        return self._reverse_velocity if now < self._reverse_end_time else self._requested_velocity

    def _handle_range(self, reading: RangeReading, now: float) -> Sequence[Output]:
        tuning, chassis = self._tuning, self.config.chassis
        if reading.name == "right":
            self._has_right_wall = reading.distance < tuning.side_wall_range
        is_triggered = reading.name == "front" and reading.distance < tuning.threshold
        if is_triggered and now >= self._reverse_end_time:
            turn_sign = 1.0 if self._has_right_wall else -1.0
            # A differential chassis also reverses along an arc, and does not spin.
            steer = -turn_sign if chassis.steered else turn_sign * tuning.throttle
            joystick = JoystickCommand(steer, -tuning.throttle)
            self._reverse_velocity = chassis.joystick_to_velocity(joystick)
            self._reverse_end_time = now + tuning.duration
        return self.on_timer(now)

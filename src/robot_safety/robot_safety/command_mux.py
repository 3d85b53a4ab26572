"""Buffers the latest command of each source, and selects the source that has priority."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from robot_core import topics
from robot_core.data_types import STOP, Velocity, VelocityStamped
from robot_core.message_age import MessageAgeEstimator, ProcessStallDetector
from robot_core.status.arbiter import ArbiterReason, CommandSource, Mode
from robot_core.topics import Topic
from robot_safety.config import ArbiterConfig
from robot_safety.source_policy import SOURCE_POLICIES

AUTONOMOUS_TOPICS = {Mode.LINE: topics.CMD_LINE, Mode.IMITATION: topics.CMD_POLICY}
TELEOP_TOPICS: tuple[Topic[Any], ...] = (topics.CMD_VEL, topics.CMD_TELEOP)


@dataclass(frozen=True, slots=True)
class CommandMuxTuning:
    """The range of valid commands, and when a teleop publisher counts as silent.

    Attributes:
        max_linear_speed: In m/s. A command above a maximum indicates a faulty publisher.
        max_angular_speed: In rad/s.
        min_linear_speed: In m/s. A lower speed is set to zero, which keeps curvatures finite.
        silence_periods: The number of its own periods after which a periodic publisher is silent,
            if that is longer than the command timeout.
        max_publisher_period: In s. `ros2 topic pub` has a period of 1 s by default.
    """

    max_linear_speed: float = 20.0
    max_angular_speed: float = 200.0
    min_linear_speed: float = 1e-4
    silence_periods: float = 2.5
    max_publisher_period: float = 2.5


class CommandBuffer:
    """The latest command on one topic.

    Attributes:
        velocity: The command, or STOP if it was invalid.
        expiry_time: The steady time at which `velocity` expires.
        reason: The reason to report before `expiry_time`.
        timeout_reason: The reason to report from `expiry_time` on.
    """

    def __init__(
        self,
        source: CommandSource,
        timeout: float,
        get_clock_skew: Callable[[], float],
        tuning: CommandMuxTuning,
    ) -> None:
        self._timeout = timeout
        self._tuning = tuning
        self._age_estimator = MessageAgeEstimator(timeout, get_clock_skew, is_continuous=True)
        self.source = source
        self.source_policy = SOURCE_POLICIES[source]
        self.velocity = STOP
        self.expiry_time = -math.inf
        self.reason = ArbiterReason.DRIVING
        self.timeout_reason = ArbiterReason.COMMAND_TIMEOUT

    def update(self, command: VelocityStamped, now: float, queue_delay: float) -> None:
        """Store `command` unless it is stale. `queue_delay` is its age in s if it has no stamp."""
        age = self._age_estimator.estimate_age(command.stamp, now, queue_delay)
        if age > self._timeout:
            self.timeout_reason = ArbiterReason.STALE_COMMAND
            return
        velocity, tuning = command.velocity, self._tuning
        speed = abs(velocity.linear)
        if speed <= tuning.max_linear_speed and abs(velocity.angular) <= tuning.max_angular_speed:
            if 0 < speed < tuning.min_linear_speed:
                velocity = Velocity(0.0, velocity.angular)
            self.velocity, self.reason = velocity, ArbiterReason.DRIVING
        else:  # includes NaN
            self.velocity, self.reason = STOP, ArbiterReason.INVALID_COMMAND
        self.expiry_time = now - age + self._timeout
        self.timeout_reason = ArbiterReason.COMMAND_TIMEOUT


class TeleopBuffer(CommandBuffer):
    """A buffer that can be inhibited until its publisher is neutral: zero, or silent.

    Attributes:
        inhibit_reason: Why the commands are not obeyed, or None if they are.
    """

    def __init__(
        self, timeout: float, get_clock_skew: Callable[[], float], tuning: CommandMuxTuning
    ) -> None:
        super().__init__(CommandSource.TELEOP, timeout, get_clock_skew, tuning)
        self._last_time = self._neutral_time = -math.inf
        self.inhibit_reason: ArbiterReason | None = None

    def inhibit(self, reason: ArbiterReason, now: float) -> None:
        """Stop obeying the publisher, unless it is neutral already."""
        self.inhibit_reason = reason if now < self._neutral_time else None

    def update(self, command: VelocityStamped, now: float, queue_delay: float) -> None:
        super().update(command, now, queue_delay)
        tuning, is_zero = self._tuning, command.velocity == STOP
        if is_zero or now >= self._neutral_time:
            self.inhibit_reason = None
        # A gap after a zero command is idle time, in which the publisher's clock may step.
        self._age_estimator.is_continuous = not is_zero
        period, self._last_time = now - self._last_time, now
        silence = tuning.silence_periods * period if period <= tuning.max_publisher_period else 0.0
        self._neutral_time = now if is_zero else now + max(silence, self._timeout)


class CommandMux:
    """The priority is: teleop, the wall tuner, the autonomous source of the current mode.

    Attributes:
        is_suspended: Teleop or the tuner has overridden the autonomous source. The owner clears it.
    """

    def __init__(
        self, config: ArbiterConfig, get_clock_skew: Callable[[], float], tuning: CommandMuxTuning
    ) -> None:
        arguments = config.timeout, get_clock_skew, tuning
        self._teleop_buffers = {topic: TeleopBuffer(*arguments) for topic in TELEOP_TOPICS}
        self._autonomous_buffers = {
            topics.CMD_LINE: CommandBuffer(CommandSource.LINE, *arguments),
            topics.CMD_POLICY: CommandBuffer(CommandSource.POLICY, *arguments),
        }
        self._teleop_buffer = self._teleop_buffers[topics.CMD_TELEOP]
        self._tuning_buffer = CommandBuffer(CommandSource.TUNING, *arguments)
        self._process_stall_detector = ProcessStallDetector(config.timeout)
        self.is_suspended = False
        self.set_mode(Mode(config.mode))

    def set_mode(self, mode: Mode) -> None:
        topic = AUTONOMOUS_TOPICS.get(mode)
        self._autonomous_buffer = self._autonomous_buffers[topic] if topic else None

    def inhibit_teleop(self, reason: ArbiterReason, now: float) -> None:
        """Obey no teleop topic until its publisher has been neutral."""
        for buffer in self._teleop_buffers.values():
            buffer.inhibit(reason, now)

    def add_command(self, topic: Topic[Any], command: VelocityStamped, now: float) -> None:
        queue_delay = self._process_stall_detector.estimate_queue_delay(now)
        if topic is topics.CMD_TUNING:
            self._tuning_buffer.update(command, now, queue_delay)
            self.is_suspended |= self._autonomous_buffer is not None
            return
        if (buffer := self._teleop_buffers.get(topic)) is None:
            self._autonomous_buffers[topic].update(command, now, queue_delay)
            return
        buffer.update(command, now, queue_delay)
        is_obeyed = now < buffer.expiry_time and not buffer.inhibit_reason
        if is_obeyed or now >= self._teleop_buffer.expiry_time:
            self._teleop_buffer = buffer
        if self._autonomous_buffer:
            self.is_suspended = True

    def select_command(self, now: float) -> CommandBuffer | None:
        """Return the buffer that has priority, which may have expired, or None while suspended.

        Call it on every event, because a gap between calls is taken as a stall of this process.
        """
        self._process_stall_detector.estimate_queue_delay(now)
        if self._teleop_buffer.expiry_time <= now < self._tuning_buffer.expiry_time:
            return self._tuning_buffer
        if now < self._teleop_buffer.expiry_time or self._autonomous_buffer is None:
            return self._teleop_buffer
        return None if self.is_suspended else self._autonomous_buffer

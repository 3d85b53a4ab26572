"""Detects that the motors are powered while no sensor shows motion.

Constant readings are ambiguous: a robot that follows a straight line or a parallel wall has them
too. So the detector first probes, by steering until a reading changes.
"""

import math
from collections import deque
from dataclasses import dataclass
from statistics import median

from robot_core.config.robot import SONAR_MAX_RANGE, SONAR_MIN_RANGE
from robot_core.data_types import Velocity
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.status.arbiter import CommandSource
from robot_safety.config import ArbiterConfig

AXIAL_SONARS = ("front", "rear")


@dataclass(frozen=True, slots=True)
class StallLimits:
    """The limits for one command source. Times count from the last evidence of motion.

    Attributes:
        timeout: Seconds of driving after which the robot is stalled.
        probe_delay: Seconds of driving after which the probe starts.
        probe_curvature_rate: The rate at which the probe's curvature grows, in 1/m per s.
    """

    timeout: float
    probe_delay: float = math.inf
    probe_curvature_rate: float = 0.0


@dataclass(frozen=True, slots=True)
class StallDetectorTuning:
    """The limits for each source, and the test for a change of a sonar's range.

    Attributes:
        min_wheel_travel: The commanded travel of the outer wheel, in m, below which the sensors
            may not resolve the motion. The probe starts after half of it.
        range_window_size: The number of echoes whose median is compared.
        min_range_change: The change of that median, in m, that is evidence of motion.
        min_relative_range_change: The fraction of the range that is added to `min_range_change`.
        recent_change_time: Seconds within which half of `min_range_change` must have occurred.
            A range that has settled just short of the threshold crosses it later, by noise.
        echo_loss_count: The number of consecutive readings without an echo that are not dropouts.
    """

    teleop: StallLimits = StallLimits(timeout=4.0)
    policy: StallLimits = StallLimits(timeout=3.8, probe_delay=1.8, probe_curvature_rate=1.0)
    line: StallLimits = StallLimits(timeout=7.0, probe_delay=4.0, probe_curvature_rate=2.0)
    min_wheel_travel: float = 0.2
    range_window_size: int = 5
    min_range_change: float = 0.05
    min_relative_range_change: float = 0.01
    recent_change_time: float = 0.7
    echo_loss_count: int = 8


class RangeChangeDetector:
    """Detects a change of one sonar's range, without motion compensation."""

    def __init__(self, tuning: StallDetectorTuning) -> None:
        self._tuning = tuning
        self._echoes: deque[float] = deque(maxlen=tuning.range_window_size)
        self._reference_range = math.inf
        self._recent_ranges: deque[tuple[float, float]] = deque()  # (time, median)
        self._no_echo_count = 0
        self._was_echo_lost = False  # since the last change of the range
        self.has_echo = False

    def update(self, distance: float, now: float) -> bool:
        """Record a reading in m. Return whether the range changed, or the echo ended.

        A weak echo that keeps ending and returning at one range counts only once.
        """
        tuning, echoes = self._tuning, self._echoes
        if distance > SONAR_MAX_RANGE:
            self._no_echo_count += 1
            if self._no_echo_count != tuning.echo_loss_count:
                return False
            is_first_loss = self.has_echo and not self._was_echo_lost
            self.has_echo, self._was_echo_lost = False, True
            echoes.clear()
            return is_first_loss
        self._no_echo_count = 0
        echoes.append(max(distance, SONAR_MIN_RANGE))
        if len(echoes) < tuning.range_window_size:
            return False
        current_range, self.has_echo = median(echoes), True
        min_change = tuning.min_range_change + tuning.min_relative_range_change * current_range
        recent_ranges = self._recent_ranges
        recent_ranges.append((now, current_range))
        while len(recent_ranges) > 2 and recent_ranges[0][0] < now - tuning.recent_change_time:
            recent_ranges.popleft()
        if abs(current_range - self._reference_range) <= min_change:
            return False
        recent_change = abs(current_range - recent_ranges[0][1])
        if len(recent_ranges) > 1 and recent_change <= tuning.min_range_change / 2:
            return False
        self._reference_range, self._was_echo_lost = current_range, False
        return True


class StallDetector:
    """Evidence of motion from any sensor restarts the timeout.

    The timeout runs only while a sensor could show the motion. A side sonar shows none along a
    parallel wall, so its echo counts only while the robot can be probed, or recovery turns it.
    """

    def __init__(self, config: ArbiterConfig, tuning: StallDetectorTuning) -> None:
        self._half_track = config.chassis.track / 2
        self._is_steered = config.chassis.steered
        self._tuning = tuning
        self._limits = {
            CommandSource.TELEOP: tuning.teleop,
            CommandSource.TUNING: StallLimits(math.inf),  # its duty ramp has its own limit
            CommandSource.POLICY: tuning.policy,
            CommandSource.LINE: tuning.line,
        }
        self._range_detectors = {name: RangeChangeDetector(tuning) for name in config.sonar.fitted}
        self._source_evidence: dict[CommandSource, bool | None] = {}
        self._source = CommandSource.NONE
        self._last_time = math.inf
        self.reset()

    def reset(self) -> None:
        self._driving_time = 0.0  # s since the last evidence of motion
        self._wheel_travel = 0.0  # m since then
        self._displacement = self._max_displacement = self._min_displacement = 0.0  # m, signed
        self._probe_start: tuple[float, float] | None = None  # (driving time, curvature)

    def update_range(self, sonar_name: str, distance: float, now: float) -> None:
        if self._range_detectors[sonar_name].update(distance, now):
            self.reset()

    def update_source_evidence(self, source: CommandSource, is_changing: bool | None) -> None:
        """Record whether the camera or colour readings of `source` change. None is unknown."""
        self._source_evidence[source] = is_changing

    def update(
        self, source: CommandSource, velocity: Velocity, is_recovering: bool, now: float
    ) -> bool:
        """Record that `velocity` was applied for `source` up to `now`. Return whether it stalled.

        While `is_recovering`, the timeout runs during pauses too.
        """
        interval, self._last_time = max(0.0, min(now - self._last_time, MOTOR_TIMEOUT)), now
        is_changing = self._source_evidence.get(source)
        if is_changing or source is not self._source:
            self._source = source
            self.reset()
            return False
        wheel_speed = abs(velocity.linear)
        if not self._is_steered:
            wheel_speed += abs(velocity.angular) * self._half_track
        if not (wheel_speed or is_recovering):
            return False
        is_turned_or_probed = (
            bool(velocity.angular or self._probe_start)
            if is_recovering
            else source is not CommandSource.TELEOP
        )
        if is_changing is None and not self._has_echo(include_sides=is_turned_or_probed):
            return False
        self._driving_time += interval
        self._wheel_travel += wheel_speed * interval
        self._displacement += math.copysign(
            wheel_speed * interval, velocity.linear or velocity.angular
        )
        self._max_displacement = max(self._max_displacement, self._displacement)
        self._min_displacement = min(self._min_displacement, self._displacement)
        # Oscillation starts recovery, and adds up travel without moving the robot.
        extent = self._max_displacement - self._min_displacement
        return (
            self._driving_time >= self._limits[source].timeout
            and (extent if is_recovering else self._wheel_travel) >= self._tuning.min_wheel_travel
        )

    def apply_probe(self, source: CommandSource, velocity: Velocity) -> Velocity:
        """Return `velocity`, or during a probe its forward speed on a tightening arc."""
        limits = self._limits[source]
        if (
            self._driving_time < limits.probe_delay
            or self._wheel_travel < self._tuning.min_wheel_travel / 2
            or velocity.linear <= 0
        ):
            return velocity
        if self._probe_start is None:
            self._probe_start = self._driving_time, velocity.angular / velocity.linear
        start_time, curvature = self._probe_start
        increase = limits.probe_curvature_rate * (self._driving_time - start_time)
        curvature += math.copysign(increase, curvature)
        return Velocity(velocity.linear, velocity.linear * curvature)

    def _has_echo(self, include_sides: bool) -> bool:
        return any(
            detector.has_echo and (include_sides or name in AXIAL_SONARS)
            for name, detector in self._range_detectors.items()
        )

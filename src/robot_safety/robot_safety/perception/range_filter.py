"""A motion-compensated median filter over the readings of one sonar."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from robot_core.config.robot import SONAR_FIELD_OF_VIEW, SONAR_MAX_RANGE, SONAR_MIN_RANGE
from robot_core.data_types import Pose, RangeReading
from robot_core.false_echo_filter import MAX_FALSE_ECHO_RANGE, FalseEchoFilter
from robot_core.message_age import STALE_AGE, MessageAgeEstimator
from robot_core.odometry import OpenLoopOdometry

MIN_GAP_PERIODS = 1.5  # ping periods between two readings, from which one may have been lost
BEAM_SLOPE = math.tan(SONAR_FIELD_OF_VIEW / 2)  # half the beam's width, in m per m of range


@dataclass(frozen=True, slots=True)
class RangeFilterTuning:
    """The timeout and the window of a sonar.

    Attributes:
        timeout: Seconds without a valid reading after which the sonar has timed out. With four
            sonars, the slowest has a period of 0.18 s.
        no_echo_timeout: The same after a reading without an echo, not counting the sonar's ping
            period. Such a module holds its echo pin for up to 0.2 s, and skips its pings meanwhile.
        window_size: The number of recent readings that must contain two echoes, so that a
            dropout adds little delay.
        warm_up_count: The number of readings after a timeout before the sonar is active again.
        inlier_threshold: The maximum difference in m between two echoes of one obstacle.
    """

    timeout: float = 0.26
    no_echo_timeout: float = 0.33
    window_size: int = 4
    warm_up_count: int = 3
    inlier_threshold: float = 0.06


@dataclass(frozen=True, slots=True)
class Echo:
    """An obstacle, modelled as a line through (x, y) perpendicular to the beam.

    Coordinates are in m, in the odometry frame.
    """

    x: float
    y: float
    beam_x: float  # the beam's direction, as a unit vector
    beam_y: float
    distance: float  # m, as measured
    is_suspect: bool  # it may be the false echo that follows a ping with no echo

    def get_distance_from(self, x: float, y: float) -> float:
        return (self.x - x) * self.beam_x + (self.y - y) * self.beam_y


class RangeFilter:
    """Takes the median of the last three echoes, so that a single outlier has no effect.

    Args:
        ping_period: The seconds between two pings of this sonar.

    Attributes:
        mount_pose: The sonar's pose relative to the driven axle.
        echo: The filtered echo, or None if the window holds fewer than two.
        expiry_time: The steady time at which the sonar times out.
        raw_distance: The last valid reading in m, or inf if it was a false echo.
    """

    def __init__(
        self,
        mount_pose: Pose,
        ping_period: float,
        odometry: OpenLoopOdometry,
        get_clock_skew: Callable[[], float],
        tuning: RangeFilterTuning,
    ) -> None:
        self.mount_pose = mount_pose
        self.echo: Echo | None = None
        self.expiry_time = self._last_valid_time = self._window_expiry_time = -math.inf
        self.raw_distance = math.inf
        self._no_echo_timeout = tuning.no_echo_timeout + ping_period
        self._false_echo_filter = FalseEchoFilter()
        self._last_stamp, self._min_gap = -math.inf, MIN_GAP_PERIODS * ping_period
        self._mount_cos, self._mount_sin = (
            math.cos(mount_pose.heading),
            math.sin(mount_pose.heading),
        )
        self._odometry = odometry
        self._robot_position, self._robot_heading = 0j, math.nan  # the cache key of `_position`
        self._tuning = tuning
        self._age_estimator = MessageAgeEstimator(get_clock_skew=get_clock_skew, is_continuous=True)
        self._window: deque[Echo | None] = deque(maxlen=tuning.window_size)

    def update(self, reading: RangeReading, now: float) -> bool:
        """Update `echo`. Return False, and ignore `reading`, if it is stale or reports a fault."""
        age = self._age_estimator.estimate_age(reading.stamp, now)
        if math.isnan(reading.distance):  # the module is not merely holding its pin
            self.expiry_time = min(self.expiry_time, self._last_valid_time + self._tuning.timeout)
            return False
        if age > STALE_AGE:
            return False
        if now >= self._window_expiry_time:
            self._window.clear()
        follows_gap = reading.stamp - self._last_stamp > self._min_gap
        self._last_stamp = reading.stamp
        distance = self._false_echo_filter.filter_distance(reading.distance, follows_gap)
        self.raw_distance = distance
        timeout = self._no_echo_timeout if distance > SONAR_MAX_RANGE else self._tuning.timeout
        self._window_expiry_time = now + timeout
        x, y = self.get_position()
        self._window.append(self._create_echo(x, y, reading.distance, distance != reading.distance))
        self.echo = self._select_echo(x, y)
        if len(self._window) >= self._tuning.warm_up_count:
            self.expiry_time, self._last_valid_time = now - age + timeout, now
        return True

    def get_range(self) -> float:
        """Return the distance in m from the sonar's current position to `echo`, or inf."""
        if self.echo is None:
            return math.inf
        x, y = self.get_position()
        return self.echo.get_distance_from(x, y)

    def get_position(self) -> tuple[float, float]:
        """Return the sonar's position in the odometry frame, in m. It is cached for each pose."""
        position, heading = self._odometry.position, self._odometry.heading
        if position is not self._robot_position or heading != self._robot_heading:
            self._robot_position, self._robot_heading = position, heading
            mount, cos, sin = self.mount_pose, math.cos(heading), math.sin(heading)
            self._position = (
                position.real + mount.x * cos - mount.y * sin,
                position.imag + mount.x * sin + mount.y * cos,
            )
        return self._position

    def get_closing_rate(self, curvature: float) -> float:
        """Return the decrease of the range, in m per m driven forward with `curvature` in 1/m."""
        mount = self.mount_pose
        return (1 - curvature * mount.y) * self._mount_cos + curvature * mount.x * self._mount_sin

    def get_beam_direction(self) -> tuple[float, float]:
        """Return the beam's axis in the odometry frame, as a unit vector."""
        bearing = self._odometry.heading + self.mount_pose.heading
        return math.cos(bearing), math.sin(bearing)

    def _create_echo(self, x: float, y: float, distance: float, is_suspect: bool) -> Echo | None:
        if distance > SONAR_MAX_RANGE:
            return None
        distance = max(distance, SONAR_MIN_RANGE)
        beam_x, beam_y = self.get_beam_direction()
        return Echo(
            x + distance * beam_x, y + distance * beam_y, beam_x, beam_y, distance, is_suspect
        )

    def _select_echo(self, x: float, y: float) -> Echo | None:
        """Return the newest echo if it is an inlier, or else the upper median by distance."""
        echoes = [echo for echo in self._window if echo and not echo.is_suspect]
        if any(echo.distance < MAX_FALSE_ECHO_RANGE for echo in echoes):  # confirms suspect echoes
            echoes = [echo for echo in self._window if echo]
        echoes = echoes[-3:]
        if len(echoes) < 2:
            return None
        distances = [echo.get_distance_from(x, y) for echo in echoes]
        median_distance = sorted(distances)[1]
        if abs(distances[-1] - median_distance) < self._tuning.inlier_threshold:
            return echoes[-1]
        return sorted(echoes, key=lambda echo: echo.get_distance_from(x, y))[1]

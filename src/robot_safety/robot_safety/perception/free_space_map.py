"""The floor that is known to be free, which limits how a robot without a rear sonar reverses."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

from robot_core.config.robot import RobotConfig
from robot_core.odometry import OpenLoopOdometry
from robot_safety.perception.range_filter import BEAM_SLOPE, RangeFilter


@dataclass(frozen=True, slots=True)
class FreeSpaceMapTuning:
    """The trail is the sequence of the robot's past positions.

    Attributes:
        initial_trail_length: The distance in m behind the start pose that is assumed to be free.
        resolution: The spacing in m of the trail's points, and of the poses checked on a path.
        max_trail_points: The trail's capacity. Odometry drift makes older points useless.
        max_age: Seconds after which a trail point or a beam is dropped, since the floor may have
            been occupied meanwhile. It does not apply with a rear sonar.
        max_beams: The number of sonar readings that are kept.
        beam_interval: Seconds between the kept beams of a sonar while the robot moves slowly, so
            that waiting does not displace the earlier ones.
        beam_spacing: The distance in m driven after which a beam is kept in any case.
        trail_margin: The distance in m beside the trail that counts as on it, for discretization.
        unknown_space_tolerance: The default distance in m beside the trail that the rear corners
            may enter unobserved space. Corridors are wider than this.
        no_echo_free_range: The length in m of a beam without an echo that is assumed to be free.
        echo_margin: The distance in m around an echo that is occupied.
    """

    initial_trail_length: float = 0.45
    resolution: float = 0.05
    max_trail_points: int = 50
    max_age: float = 20.0
    max_beams: int = 200
    beam_interval: float = 0.3
    beam_spacing: float = 0.02
    trail_margin: float = 0.015
    unknown_space_tolerance: float = 0.12
    no_echo_free_range: float = 0.6
    echo_margin: float = 0.1


class FreeSpaceMap:
    """The area that the robot has driven over, or that its sonar beams have passed through."""

    def __init__(
        self, robot: RobotConfig, odometry: OpenLoopOdometry, tuning: FreeSpaceMapTuning
    ) -> None:
        chassis = robot.chassis
        self._max_age = math.inf if robot.sonar.rear else tuning.max_age
        self._rear_offset, self._half_width = chassis.rear, chassis.width / 2
        self._odometry = odometry
        self._tuning = tuning
        self._trail: deque[tuple[float, float]] = deque(maxlen=tuning.max_trail_points)
        # (x, y, direction x, direction y, range). Plain tuples, because a search reads thousands.
        self._beams: deque[tuple[float, float, float, float, float]] = deque(
            maxlen=tuning.max_beams
        )
        self._trail_times: deque[float] = deque(maxlen=tuning.max_trail_points)
        self._beam_times: deque[float] = deque(maxlen=tuning.max_beams)
        self._last_beams: dict[RangeFilter, tuple[float, float]] = {}  # (time, total distance)

    @property
    def has_trail(self) -> bool:
        """Whether a recent trail leads to the robot."""
        return len(self._trail) > 1

    def reset(self, now: float) -> None:
        """Discard all observations, and assume a straight trail behind the current pose."""
        for observations in (self._beams, self._beam_times, self._trail, self._trail_times):
            observations.clear()
        resolution = self._tuning.resolution
        step_count = round((self._tuning.initial_trail_length + self._rear_offset) / resolution)
        for index in range(step_count, -1, -1):
            self._trail.append(self._get_position_behind(index * resolution))
            self._trail_times.append(now)

    def update(self, range_filter: RangeFilter, now: float) -> None:
        """Extend the trail to the current position, and add the sonar's beam."""
        odometry, tuning = self._odometry, self._tuning
        position = odometry.position.real, odometry.position.imag
        _remove_older(self._trail, self._trail_times, now - self._max_age)
        _remove_older(self._beams, self._beam_times, now - self._max_age)
        # Reversing adds no points, or else the tolerated unknown space would move with the robot.
        is_forward = odometry.linear_speed > 0
        if not self._trail or (
            is_forward and math.dist(position, self._trail[-1]) >= tuning.resolution
        ):
            self._trail.append(position)
            self._trail_times.append(now)
        last_time, last_distance = self._last_beams.get(range_filter, (-math.inf, 0.0))
        if (
            now - last_time < tuning.beam_interval
            and odometry.total_distance - last_distance < tuning.beam_spacing
        ):
            return
        self._last_beams[range_filter] = now, odometry.total_distance
        self._beam_times.append(now)
        (x, y), (beam_x, beam_y) = range_filter.get_position(), range_filter.get_beam_direction()
        self._beams.append((x, y, beam_x, beam_y, range_filter.get_range()))

    def get_free_reverse_length(
        self,
        curvature: float,
        max_length: float,
        straight_length: float = 0.0,
        unknown_space_tolerance: float | None = None,
    ) -> float:
        """Return the length in m of a reverse arc for which both rear corners stay in free space.

        It is 0 unless `has_trail`.

        Args:
            curvature: The curvature of the arc, in 1/m.
            max_length: The length in m up to which the arc is checked.
            straight_length: The distance in m that the robot reverses straight before the arc.
            unknown_space_tolerance: Overrides the value of the tuning, in m.
        """
        if not self.has_trail:
            return 0.0
        if unknown_space_tolerance is None:
            unknown_space_tolerance = self._tuning.unknown_space_tolerance
        resolution, rear_offset = self._tuning.resolution, self._rear_offset
        (x, y), heading = self._get_position_behind(straight_length), self._odometry.heading
        for index in range(round(max_length / resolution)):
            mean_heading = heading - curvature * resolution / 2
            x, y = x - resolution * math.cos(mean_heading), y - resolution * math.sin(mean_heading)
            heading -= curvature * resolution
            cos, sin = math.cos(heading), math.sin(heading)
            for left_offset in (-self._half_width, self._half_width):
                corner_x = x - rear_offset * cos - left_offset * sin
                corner_y = y - rear_offset * sin + left_offset * cos
                if not self._is_free(corner_x, corner_y, unknown_space_tolerance):
                    return index * resolution
        return max_length

    def _get_position_behind(self, distance: float) -> tuple[float, float]:
        position, heading = self._odometry.position, self._odometry.heading
        return (
            position.real - distance * math.cos(heading),
            position.imag - distance * math.sin(heading),
        )

    def _is_free(self, x: float, y: float, unknown_space_tolerance: float) -> bool:
        tuning = self._tuning
        trail_distance = min(math.dist((x, y), point) for point in self._trail) - self._half_width
        if trail_distance <= tuning.trail_margin:
            return True
        is_free = trail_distance <= unknown_space_tolerance
        for sonar_x, sonar_y, beam_x, beam_y, beam_range in self._beams:
            longitudinal = (x - sonar_x) * beam_x + (y - sonar_y) * beam_y
            lateral = (y - sonar_y) * beam_x - (x - sonar_x) * beam_y
            if longitudinal > 0 and abs(lateral) <= longitudinal * BEAM_SLOPE + tuning.resolution:
                if abs(longitudinal - beam_range) < tuning.echo_margin:
                    return False
                free_range = beam_range if beam_range < math.inf else tuning.no_echo_free_range
                is_free = is_free or longitudinal < free_range
        return is_free


def _remove_older(observations: deque[Any], times: deque[float], min_time: float) -> None:
    while times and times[0] < min_time:
        times.popleft()
        observations.popleft()

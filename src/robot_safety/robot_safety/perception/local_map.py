"""Combines the sonars and the odometry into clearances and speed limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from robot_core.data_types import RangeReading
from robot_core.odometry import OpenLoopOdometry
from robot_safety.config import ArbiterConfig
from robot_safety.perception.free_space_map import FreeSpaceMap, FreeSpaceMapTuning
from robot_safety.perception.obstacle_map import ObstacleMap, ObstacleMapTuning
from robot_safety.perception.range_filter import RangeFilter, RangeFilterTuning
from robot_safety.stopping_model import StoppingModel

FORWARD, REVERSE = 1, -1  # directions of travel: the sign of the linear speed
LEFT, RIGHT = 1, -1  # turn signs: the sign of the angular speed
MOTOR_STALL_SPEED = 0.05  # m/s; a lower speed is equivalent to a stop
FRONT_PING_PERIOD = 0.06  # s; the other sonars take turns between the front sonar's pings


@dataclass(frozen=True, slots=True)
class LocalMapTuning:
    """The margins of the clearance queries, and the tuning of the map's layers.

    Attributes:
        side_stop_gap: The distance in m that is kept between a corner and its sonar's echo.
        collision_margin: The width in m added to each side of the body for the position error of
            an obstacle point.
        path_margin: The width in m added to each side of the body when a path is chosen.
        max_compared_clearance: In m. Larger clearances count as equal when a side is chosen.
        reverse_lookahead: The length in m of a reverse path that is checked for free space.
        reaction_time: Seconds from an obstacle entering the beam to the motor command, with margin.
        start_hysteresis: The additional clearance in m needed to start from rest, so that noise
            does not make the robot alternate between starting and stopping.
    """

    side_stop_gap: float = 0.05
    collision_margin: float = 0.03
    path_margin: float = 0.06
    max_compared_clearance: float = 1.5
    reverse_lookahead: float = 0.3
    reaction_time: float = 0.25
    start_hysteresis: float = 0.03
    range_filter: RangeFilterTuning = field(default_factory=RangeFilterTuning)
    obstacle_map: ObstacleMapTuning = field(default_factory=ObstacleMapTuning)
    free_space_map: FreeSpaceMapTuning = field(default_factory=FreeSpaceMapTuning)


class LocalMap:
    """A `direction` is FORWARD or REVERSE, a `curvature` is in 1/m, and a clearance is in m.

    Attributes:
        range_filters: The filter of each installed sonar, by name.
        is_recovering: Keeps obstacles for as long as the robot does not move. The arbiter sets it.
    """

    def __init__(
        self, config: ArbiterConfig, get_clock_skew: Callable[[], float], tuning: LocalMapTuning
    ) -> None:
        self._stop_gap, self._stopping_model = config.stop_gap, StoppingModel(config.chassis)
        self.tuning = tuning
        self.odometry = odometry = OpenLoopOdometry(config.chassis)
        odometry.max_acceleration = config.chassis.brake_deceleration or math.inf
        self._obstacle_maps = {
            direction: ObstacleMap(config.chassis, odometry, direction, tuning.obstacle_map)
            for direction in (FORWARD, REVERSE)
        }
        self.free_space_map = FreeSpaceMap(config, odometry, tuning.free_space_map)
        self.is_recovering = False
        shared_period = FRONT_PING_PERIOD * (len(config.sonar.fitted) - config.sonar.front)
        self.range_filters = {
            name: RangeFilter(
                config.get_sonar_pose(name),
                FRONT_PING_PERIOD if name == "front" else shared_period,
                odometry,
                get_clock_skew,
                tuning.range_filter,
            )
            for name in config.sonar.fitted
        }
        # The side sonars point forward, so their echoes must never prevent reversing.
        self._filters_by_direction: dict[int, list[RangeFilter]] = {FORWARD: [], REVERSE: []}
        for name, range_filter in self.range_filters.items():
            self._filters_by_direction[_get_sonar_direction(name)].append(range_filter)

    def update_range(self, sonar_name: str, reading: RangeReading, now: float) -> bool:
        """Add `reading` to the map. Return False if it is stale or reports a fault."""
        range_filter = self.range_filters[sonar_name]
        self.odometry.update(now)
        if not range_filter.update(reading, now):
            return False
        obstacle_map = self._obstacle_maps[_get_sonar_direction(sonar_name)]
        obstacle_map.update(range_filter, self.is_recovering, now)
        self.free_space_map.update(range_filter, now)
        return True

    def clear(self, now: float) -> None:
        """Discard the stored obstacles and free space. The filters keep their echoes."""
        for obstacle_map in self._obstacle_maps.values():
            obstacle_map.clear()
        self.free_space_map.reset(now)

    def find_timed_out_sonar(self, now: float) -> str | None:
        """Return the name of the first sonar that has timed out, if any."""
        for name, range_filter in self.range_filters.items():
            if now >= range_filter.expiry_time:
                return name
        return None

    def has_active_sonar(self, direction: int, now: float) -> bool:
        """Return whether a sonar that has not timed out points straight in `direction`."""
        range_filter = self.range_filters.get("front" if direction == FORWARD else "rear")
        return range_filter is not None and now < range_filter.expiry_time

    def has_echo(self, direction: int) -> bool:
        """Return whether the sonar that points straight in `direction` has an echo."""
        return self.get_range("front" if direction == FORWARD else "rear") < math.inf

    def get_range(self, sonar_name: str) -> float:
        """Return a sonar's filtered range in m, or inf if it has no echo or is not installed."""
        range_filter = self.range_filters.get(sonar_name)
        return range_filter.get_range() if range_filter else math.inf

    def get_clearance(self, direction: int, curvature: float, now: float) -> float:
        """Return the distance along an arc within which the robot must have stopped."""
        tuning, clearance = self.tuning, math.inf
        for range_filter in self._filters_by_direction[direction]:
            if range_filter.echo is None or now >= range_filter.expiry_time:
                continue
            closing_rate = direction * range_filter.get_closing_rate(curvature)
            if closing_rate > 0:
                stop_gap = tuning.side_stop_gap if range_filter.mount_pose.y else self._stop_gap
                clearance = min(clearance, (range_filter.get_range() - stop_gap) / closing_rate)
        obstacle_map = self._obstacle_maps[direction]
        map_clearance = obstacle_map.get_clearance(curvature, tuning.collision_margin)
        return min(clearance, map_clearance - self._stop_gap)

    def get_path_clearance(self, curvature: float) -> float:
        """Return the distance along a forward arc to a stored obstacle within `path_margin`."""
        return self._obstacle_maps[FORWARD].get_clearance(curvature, self.tuning.path_margin)

    def get_known_reverse_clearance(self, curvature: float, now: float) -> float:
        """Return the reverse clearance. Without an active rear sonar, only free space counts."""
        if self.has_active_sonar(REVERSE, now):
            return self.get_clearance(REVERSE, curvature, now)
        return self.free_space_map.get_free_reverse_length(curvature, self.tuning.reverse_lookahead)

    def get_safe_speed(self, direction: int, clearance: float) -> float:
        """Return the speed in m/s that allows a stop within `clearance`, or 0 to brake at once."""
        odometry, model, reaction_time = (
            self.odometry,
            self._stopping_model,
            self.tuning.reaction_time,
        )
        if odometry.command.linear * direction <= 0:
            clearance -= self.tuning.start_hysteresis
        speed = model.compute_approach_speed(clearance, reaction_time)
        stopping_distance = model.compute_braking_distance(
            odometry.linear_speed * direction, reaction_time / 2
        )
        return speed if speed >= MOTOR_STALL_SPEED and stopping_distance < clearance else 0.0


def _get_sonar_direction(sonar_name: str) -> int:
    return REVERSE if sonar_name == "rear" else FORWARD

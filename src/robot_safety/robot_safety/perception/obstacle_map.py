"""An obstacle buffer with ray clearing. It keeps obstacles that have left the sonars' beams."""

import math
from dataclasses import dataclass

from robot_core.config.chassis import ChassisConfig
from robot_core.odometry import OpenLoopOdometry
from robot_safety.perception.range_filter import BEAM_SLOPE, Echo, RangeFilter


@dataclass(frozen=True, slots=True)
class ObstacleMapTuning:
    """When obstacle points are added, cleared and expired.

    Attributes:
        max_age: Seconds for which a point is kept after its last echo.
        full_aging_speed: In m/s. While the centered sonar has no echo, points age only with the
            robot's motion, and at the full rate from this speed on.
        rotation_radius: In m. It converts a turn rate to such a speed.
        removal_distance: The increase in m of the range of a stationary robot that shows that an
            obstacle was removed.
        max_stationary_speed: In m/s. A slower robot is stationary.
        max_travel: The distance in m after which odometry drift invalidates a point.
        max_marking_range: In m. A more distant echo is too imprecise to add a point.
        min_clearing_range: In m. A reading without an echo does not clear a nearer point, because
            a covered sonar gives no echo either.
        clearing_margin: The distance in m by which an echo must lie beyond a point to clear it.
        clearing_beam_fraction: The central fraction of the beam's width that clears points. An
            obstacle at the edge of the beam may give no echo.
        cell_size: In m. Each grid cell holds one point.
        min_curvature: In 1/m. A straighter path is approximated by this curvature.
    """

    max_age: float = 2.0
    full_aging_speed: float = 0.25
    rotation_radius: float = 0.15
    removal_distance: float = 0.25
    max_stationary_speed: float = 0.03
    max_travel: float = 1.2
    max_marking_range: float = 1.1
    min_clearing_range: float = 0.45
    clearing_margin: float = 0.12
    clearing_beam_fraction: float = 0.7
    cell_size: float = 0.05
    min_curvature: float = 0.01


class ObstacleMap:
    """The obstacle points for driving forward (`direction` 1) or in reverse (-1)."""

    def __init__(
        self,
        chassis: ChassisConfig,
        odometry: OpenLoopOdometry,
        direction: int,
        tuning: ObstacleMapTuning,
    ) -> None:
        self._direction = direction
        self._bumper_offset = chassis.front if direction > 0 else chassis.rear
        self._half_width = chassis.width / 2
        self._odometry = odometry
        self._tuning = tuning
        # Maps a cell to (x, y, aging time, total distance driven), oldest first. The values are
        # plain tuples because every decision iterates over them.
        self._points: dict[tuple[int, int], tuple[float, float, float, float]] = {}
        self._aging_time = 0.0  # s; a clock that runs while the points age
        self._last_update_time = math.inf
        self._has_centered_echo = False
        self._stationary_range = math.inf  # m; the last centered echo since the robot stopped

    def clear(self) -> None:
        self._points.clear()

    def update(self, range_filter: RangeFilter, is_recovering: bool, now: float) -> None:
        """Clear the points inside the sonar's beam, and add points for its echo.

        While `is_recovering`, the points age only with the robot's motion.
        """
        echo, is_centered = range_filter.echo, not range_filter.mount_pose.y
        odometry, tuning = self._odometry, self._tuning
        speed = abs(odometry.linear_speed) + tuning.rotation_radius * abs(odometry.angular_speed)
        interval, self._last_update_time = max(0.0, now - self._last_update_time), now
        if is_recovering or not self._has_centered_echo:
            interval *= min(1.0, speed / tuning.full_aging_speed)
        self._aging_time += interval
        self._remove_expired_points()
        if is_centered:
            self._has_centered_echo = echo is not None
            self._detect_removal(echo, speed)
            self._clear_beam(range_filter)
        if echo is None or echo.distance > self._tuning.max_marking_range:
            return
        # An obstacle anywhere across a centered beam is in the robot's path, so mark its width.
        for slope in (-BEAM_SLOPE, 0.0, BEAM_SLOPE) if is_centered else (0.0,):
            self._add_point(echo, slope * echo.distance)

    def get_clearance(self, curvature: float, margin: float) -> float:
        """Return the arc length in m to the first point, or inf if there is none on the path.

        Args:
            curvature: The curvature of the path, in 1/m.
            margin: The width in m that is added to each side of the body.
        """
        if not self._points:
            return math.inf
        odometry, bumper_offset = self._odometry, self._bumper_offset
        robot_x, robot_y = odometry.position.real, odometry.position.imag
        cos, sin = math.cos(odometry.heading), math.sin(odometry.heading)
        travel_x, travel_y = cos * self._direction, sin * self._direction
        inward_x, inward_y = (-sin, cos) if curvature >= 0 else (sin, -cos)
        # The body sweeps an annulus around the center of the turn.
        radius = 1 / max(abs(curvature), self._tuning.min_curvature)
        half_width = self._half_width + margin
        inner_radius = radius - half_width
        outer_radius = math.hypot(radius + half_width, bumper_offset)
        clearance = math.inf
        for x, y, _, _ in self._points.values():
            x, y = x - robot_x, y - robot_y
            longitudinal = x * travel_x + y * travel_y
            if longitudinal <= 0:
                continue
            radial = radius - x * inward_x - y * inward_y
            point_radius = math.hypot(longitudinal, radial)
            if inner_radius < point_radius < outer_radius:
                bumper_angle = math.asin(min(1.0, bumper_offset / point_radius))
                arc_length = (math.atan2(longitudinal, radial) - bumper_angle) * radius
                if -margin < arc_length < clearance:  # below -margin, it is beside the body
                    clearance = arc_length
        return max(0.0, clearance)

    def _detect_removal(self, echo: Echo | None, speed: float) -> None:
        """Clear every point, including those beside the beam, when an obstacle was taken away."""
        if speed > self._tuning.max_stationary_speed:
            self._stationary_range = math.inf
        elif echo:
            if echo.distance > self._stationary_range + self._tuning.removal_distance:
                self._points.clear()
            self._stationary_range = echo.distance

    def _remove_expired_points(self) -> None:
        points, tuning = self._points, self._tuning
        while points:
            _, _, time, total_distance = points[oldest_cell := next(iter(points))]
            if (
                time >= self._aging_time - tuning.max_age
                and total_distance >= self._odometry.total_distance - tuning.max_travel
            ):
                return
            del points[oldest_cell]

    def _add_point(self, echo: Echo, left_offset: float) -> None:
        x, y = echo.x - left_offset * echo.beam_y, echo.y + left_offset * echo.beam_x
        cell = round(x / self._tuning.cell_size), round(y / self._tuning.cell_size)
        self._points.pop(cell, None)  # keeps the dictionary ordered by time
        self._points[cell] = x, y, self._aging_time, self._odometry.total_distance

    def _clear_beam(self, range_filter: RangeFilter) -> None:
        if not self._points:
            return
        tuning = self._tuning
        sonar_x, sonar_y = range_filter.get_position()
        beam_x, beam_y = range_filter.get_beam_direction()
        min_range = 0.0 if range_filter.echo else tuning.min_clearing_range
        max_range = range_filter.get_range() - tuning.clearing_margin
        clearing_slope = tuning.clearing_beam_fraction * BEAM_SLOPE
        for cell, (x, y, _, _) in list(self._points.items()):
            longitudinal = (x - sonar_x) * beam_x + (y - sonar_y) * beam_y
            if min_range < longitudinal < max_range:
                lateral = (y - sonar_y) * beam_x - (x - sonar_x) * beam_y
                if abs(lateral) <= longitudinal * clearing_slope:
                    del self._points[cell]

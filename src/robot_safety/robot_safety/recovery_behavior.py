"""Turns a blocked robot toward free space: in place, or with a multi-point turn if it is a car."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from robot_core.data_types import STOP, Velocity
from robot_core.kinematics import get_max_curvature
from robot_safety.config import ArbiterConfig
from robot_safety.decision import RecoveryFailure
from robot_safety.perception.local_map import FORWARD, LEFT, REVERSE, RIGHT, LocalMap


@dataclass(frozen=True, slots=True)
class RecoveryTuning:
    """An attempt is a sequence of maneuvers that ends when the robot faces free space.

    Attributes:
        wait_time: Seconds for which the robot stands before an attempt, so that a person can pass.
        wait_validity: Seconds after an attempt within which a repeat starts without waiting.
        linear_speed: In m/s.
        spin_rate: In rad/s.
        spin_margin: The clearance in m needed beyond the circle that the corners sweep.
        stop_gap_reduction: The distance in m that a car may go closer to an obstacle than in
            normal driving.
        free_front_range: The clearance ahead, in m, that counts as free space.
        relaxed_free_front_range: The same, once the robot has turned by `relaxation_angle` in rad.
        free_side_range: The range of both side sonars, in m, that counts as free space.
        free_confirmation_time: Seconds for which the space must stay free. A side sonar needs two
            readings.
        actuation_delay: Seconds by which a maneuver ends early, for the wheels and the steering.
        blocked_timeout: Seconds from the start of a maneuver after which being blocked ends it.
        min_rotation_per_attempt: In rad. Attempt n turns by at least n times this angle.
        max_rotation: The rotation in rad in one attempt at which recovery fails.
        same_position_radius: The distance in m from the end of the last attempt within which a new
            attempt counts as a repeat.
        max_attempts: The number of attempts at one position after which recovery fails.
        max_maneuvers: The maximum number of maneuvers per attempt, excluding reverse arcs.
        reverse_straight_lengths: The candidate lengths in m, in ascending order, of the straight
            segment before a reverse arc.
        reverse_arc_angle: The maximum rotation in rad of one reverse arc.
        sufficient_reverse_length: The reverse distance in m after which a forward arc fits.
        min_reverse_length: The reverse distance in m below which the other turn sign is tried.
        side_check_length: The straight reverse distance in m after which the side sonars are used
            to choose the turn sign again.
        tolerance_increment: The increase in m of the unknown space tolerance for each pair of
            reverse and forward maneuvers, up to `max_tolerance_increments` times.
        rear_wall_margin: The distance in m between the rear of a car and a side wall, which is
            assumed to continue alongside the car.
    """

    wait_time: float = 2.0
    wait_validity: float = 3.0
    linear_speed: float = 0.35
    spin_rate: float = 2.0
    spin_margin: float = 0.03
    stop_gap_reduction: float = 0.04
    free_front_range: float = 0.9
    relaxed_free_front_range: float = 0.55
    relaxation_angle: float = math.radians(225)
    free_side_range: float = 0.25
    free_confirmation_time: float = 0.15
    actuation_delay: float = 0.06
    blocked_timeout: float = 0.5
    min_rotation_per_attempt: float = math.radians(25)
    max_rotation: float = math.radians(450)
    same_position_radius: float = 0.8
    max_attempts: int = 6
    max_maneuvers: int = 16
    reverse_straight_lengths: tuple[float, ...] = (0.0, 0.1, 0.2, 0.3, 0.4)
    reverse_arc_angle: float = math.radians(65)
    sufficient_reverse_length: float = 0.55
    min_reverse_length: float = 0.15
    side_check_length: float = 0.2
    tolerance_increment: float = 0.04
    max_tolerance_increments: int = 3
    rear_wall_margin: float = 0.1


class Maneuver(Enum):
    WAIT = auto()
    REVERSE_STRAIGHT = auto()
    REVERSE_ARC = auto()  # with opposite steering, so the rotation has the turn sign
    FORWARD_ARC = auto()
    SPIN = auto()


class _ReversePath(NamedTuple):
    straight_length: float  # m
    arc_length: float  # m

    @property
    def length(self) -> float:
        return self.straight_length + self.arc_length


class RecoveryBehavior:
    """Keeps one turn direction for all attempts at the same position.

    If recovery only reversed, without turning, the policy would drive into the obstacle again.

    Attributes:
        maneuver: The maneuver in progress, or None if recovery is inactive.
        turn_sign: LEFT or RIGHT.
        failure: Why recovery was aborted, until `reset`.
    """

    def __init__(self, config: ArbiterConfig, local_map: LocalMap, tuning: RecoveryTuning) -> None:
        self._chassis = config.chassis
        self._max_curvature = get_max_curvature(config.chassis)
        self._blind_reverse_speed = min(config.blind_speed, config.blind_reverse_speed)
        self._lateral_range_factor = math.sin(config.sonar.side_angle)
        self._local_map = local_map
        self._odometry = local_map.odometry
        self._tuning = tuning
        self.maneuver: Maneuver | None = None
        self.turn_sign = LEFT
        self.failure: RecoveryFailure | None = None
        self._attempt_count = self._maneuver_count = 0
        self._last_end_position: complex | None = None
        self._last_end_time = -math.inf
        self._start_heading = 0.0
        self._maneuver_end_distance = 0.0  # m; compared with `odometry.total_distance`
        self._maneuver_start_time = self._last_obstructed_time = 0.0
        self._is_turn_sign_provisional = self._was_obstructed_while_waiting = False

    def reset(self) -> None:
        self.maneuver = self.failure = self._last_end_position = None
        self._last_end_time = -math.inf

    def start(self, turn_sign: int, now: float) -> None:
        """Start an attempt. A repeat at the same position ignores `turn_sign`."""
        if (
            self._last_end_position is None
            or abs(self._odometry.position - self._last_end_position)
            > self._tuning.same_position_radius
        ):
            self.turn_sign, self._attempt_count = turn_sign, 0
        if self._attempt_count >= self._tuning.max_attempts:
            self._abort(RecoveryFailure.MAX_ATTEMPTS)
        elif self._attempt_count and now - self._last_end_time < self._tuning.wait_validity:
            self._start_attempt(now)
        else:
            self.maneuver, self._was_obstructed_while_waiting = Maneuver.WAIT, False
            self._maneuver_start_time = now

    def compute_velocity(self, now: float) -> Velocity:
        """Advance the attempt. At its end `maneuver` is None, and `failure` is set if it failed."""
        tuning = self._tuning
        if self.maneuver is Maneuver.WAIT:
            self._wait_for_free_space(now)
            return STOP
        rotation = (self._odometry.heading - self._start_heading) * self.turn_sign
        if not self._is_facing_free_space(rotation):
            self._last_obstructed_time = now
        is_free = now - self._last_obstructed_time >= tuning.free_confirmation_time
        if self.maneuver in (Maneuver.REVERSE_STRAIGHT, Maneuver.REVERSE_ARC):
            return self._drive_reverse(is_free, now)
        if is_free and rotation >= tuning.min_rotation_per_attempt * self._attempt_count:
            self.maneuver, self._last_end_position = None, self._odometry.position
            self._last_end_time = now
            return STOP
        if rotation > tuning.max_rotation:
            self._abort(RecoveryFailure.MAX_ROTATION)
            return STOP
        if self.maneuver is Maneuver.FORWARD_ARC:
            return self._drive_forward(now)
        return Velocity(0.0, self.turn_sign * tuning.spin_rate)

    def _wait_for_free_space(self, now: float) -> None:
        """End the recovery if the obstacle leaves, or start the attempt after the wait time."""
        if not self._is_facing_free_space(0.0):
            self._was_obstructed_while_waiting, self._last_obstructed_time = True, now
        is_free = now - self._last_obstructed_time >= self._tuning.free_confirmation_time
        if is_free and self._was_obstructed_while_waiting:
            self.maneuver = None
        elif now - self._maneuver_start_time >= self._tuning.wait_time:
            self._start_attempt(now)

    def _start_attempt(self, now: float) -> None:
        self._attempt_count += 1
        self._maneuver_count, self._start_heading = 0, self._odometry.heading
        if not self._chassis.steered and self._can_spin():
            self._start_maneuver(Maneuver.SPIN, now)
        elif not self._local_map.free_space_map.has_trail:
            self._abort(RecoveryFailure.NO_TRAIL)
        elif self._chassis.steered:
            self._start_car_reverse_path(now)
        else:
            self._start_maneuver(Maneuver.REVERSE_STRAIGHT, now, self._get_free_straight_length())

    def _drive_forward(self, now: float) -> Velocity:
        local_map, tuning = self._local_map, self._tuning
        curvature = self.turn_sign * self._max_curvature
        clearance = local_map.get_clearance(FORWARD, curvature, now) + tuning.stop_gap_reduction
        speed = min(tuning.linear_speed, local_map.get_safe_speed(FORWARD, clearance))
        if self._is_maneuver_blocked(speed, now):
            self._start_car_reverse_path(now)
        return Velocity(speed, speed * curvature)

    def _drive_reverse(self, is_free: bool, now: float) -> Velocity:
        local_map, odometry = self._local_map, self._odometry
        is_arc = self.maneuver is Maneuver.REVERSE_ARC
        curvature = -self.turn_sign * self._max_curvature if is_arc else 0.0
        clearance = local_map.get_clearance(REVERSE, curvature, now)
        speed = min(self._tuning.linear_speed, local_map.get_safe_speed(REVERSE, clearance))
        if not local_map.has_active_sonar(REVERSE, now):
            speed = min(speed, self._blind_reverse_speed)
        distance = odometry.total_distance - odometry.linear_speed * self._tuning.actuation_delay
        is_done = distance >= self._maneuver_end_distance or self._is_maneuver_blocked(speed, now)
        if not self._chassis.steered:
            if self._can_spin():
                self._start_maneuver(Maneuver.SPIN, now)
            elif is_done:
                self._abort(RecoveryFailure.NO_CLEARANCE)
                return STOP
        elif not is_arc and is_done:
            self._start_reverse_arc(now)
        elif is_arc and (is_done or is_free):
            self._start_maneuver(Maneuver.FORWARD_ARC, now)
        return Velocity(-speed, -speed * curvature)

    def _is_maneuver_blocked(self, speed: float, now: float) -> bool:
        return not speed and now - self._maneuver_start_time > self._tuning.blocked_timeout

    def _start_car_reverse_path(self, now: float) -> None:
        """Plan and start a reverse path. Invert `turn_sign` if only the opposite path is free."""
        tuning, max_straight_length = self._tuning, self._get_free_straight_length()
        path = self._plan_reverse_path(self.turn_sign, max_straight_length)
        if path.length < tuning.min_reverse_length:
            opposite_path = self._plan_reverse_path(-self.turn_sign, max_straight_length)
            if opposite_path.length >= tuning.min_reverse_length:
                self.turn_sign, path = -self.turn_sign, opposite_path
        is_first_maneuver = self._attempt_count == 1 and not self._maneuver_count
        self._is_turn_sign_provisional = (
            is_first_maneuver and path.straight_length >= tuning.side_check_length
        )
        self._start_maneuver(Maneuver.REVERSE_STRAIGHT, now, path.straight_length)

    def _plan_reverse_path(self, turn_sign: int, max_straight_length: float) -> _ReversePath:
        """Return the path with the best sum of arc length and capped total length.

        Of equal paths, the one with the shortest straight segment is chosen.
        """
        tolerance = self._get_unknown_space_tolerance()
        paths = [
            _ReversePath(length, self._get_free_arc_length(turn_sign, length, tolerance))
            for length in self._tuning.reverse_straight_lengths
            if length <= max_straight_length
        ]
        length_cap = self._tuning.sufficient_reverse_length
        return max(paths, key=lambda path: round(min(path.length, length_cap) + path.arc_length, 3))

    def _start_reverse_arc(self, now: float) -> None:
        local_map, tolerance = self._local_map, self._get_unknown_space_tolerance()
        if self._is_turn_sign_provisional:
            left_range, right_range = (
                min(local_map.tuning.max_compared_clearance, local_map.get_range(sonar_name))
                for sonar_name in ("left", "right")
            )
            if left_range != right_range:
                self.turn_sign = LEFT if left_range > right_range else RIGHT
            wall_distance = min(left_range, right_range) * self._lateral_range_factor
            tolerance = min(tolerance, wall_distance - self._tuning.rear_wall_margin)
        arc_length = self._get_free_arc_length(self.turn_sign, 0.0, tolerance)
        self._start_maneuver(Maneuver.REVERSE_ARC, now, arc_length)

    def _get_unknown_space_tolerance(self) -> float:
        """Return the tolerance in m. It grows with `_maneuver_count`, to allow longer maneuvers."""
        tuning = self._tuning
        base_tolerance = self._local_map.tuning.free_space_map.unknown_space_tolerance
        increment_count = min(self._maneuver_count // 2, tuning.max_tolerance_increments)
        return base_tolerance + tuning.tolerance_increment * increment_count

    def _get_free_straight_length(self) -> float:
        max_length = self._tuning.reverse_straight_lengths[-1]
        return self._local_map.free_space_map.get_free_reverse_length(0.0, max_length)

    def _get_free_arc_length(
        self, turn_sign: int, straight_length: float, tolerance: float
    ) -> float:
        return self._local_map.free_space_map.get_free_reverse_length(
            curvature=-turn_sign * self._max_curvature,
            max_length=self._tuning.reverse_arc_angle / self._max_curvature,
            straight_length=straight_length,
            unknown_space_tolerance=tolerance,
        )

    def _can_spin(self) -> bool:
        chassis = self._chassis
        corner_overhang = math.hypot(chassis.front, chassis.width / 2) - chassis.front
        min_range = min(self._local_map.get_range(name) for name in ("front", "left", "right"))
        return min_range >= corner_overhang + self._tuning.spin_margin

    def _is_facing_free_space(self, rotation: float) -> bool:
        local_map, tuning = self._local_map, self._tuning
        if min(local_map.get_range("left"), local_map.get_range("right")) < tuning.free_side_range:
            return False
        clearance = min(local_map.get_range("front"), local_map.get_path_clearance(0.0))
        if rotation < tuning.relaxation_angle:
            return clearance >= tuning.free_front_range
        return clearance >= tuning.relaxed_free_front_range

    def _start_maneuver(self, maneuver: Maneuver, now: float, length: float = 0.0) -> None:
        self.maneuver = maneuver
        self._maneuver_end_distance = self._odometry.total_distance + length
        self._maneuver_start_time = self._last_obstructed_time = now
        self._maneuver_count += maneuver is not Maneuver.REVERSE_ARC
        if self._maneuver_count > self._tuning.max_maneuvers:
            self._abort(RecoveryFailure.MAX_MANEUVERS)

    def _abort(self, failure: RecoveryFailure) -> None:
        self.maneuver, self.failure = None, failure

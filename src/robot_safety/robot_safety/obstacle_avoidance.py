"""Steers a forward command away from walls and obstacles, so that the robot rarely has to stop."""

import math
from dataclasses import dataclass

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import Velocity
from robot_core.geometry import clamp
from robot_core.kinematics import get_max_curvature
from robot_safety.perception.local_map import FORWARD, LEFT, RIGHT, LocalMap


@dataclass(frozen=True, slots=True)
class ObstacleAvoidanceTuning:
    """Both steering corrections rise linearly from zero to the maximum curvature.

    Attributes:
        wall_distance: The side sonar range in m below which a wall repels the robot.
        wall_ramp: The further decrease in m at which it does so with the maximum curvature.
        avoidance_clearance: The clearance in m on the requested arc below which the robot turns.
        avoidance_ramp: The further decrease in m at which it turns with the maximum curvature.
        turn_hold_time: Seconds for which a chosen turn direction is kept.
        straight_curvature_fraction: The fraction of the maximum curvature above which an obstacle
            straight ahead is not on the path.
        requested_turn_weight: The clearance in m that a request for the maximum curvature is
            equivalent to when the turn direction is chosen.
    """

    wall_distance: float = 0.42
    wall_ramp: float = 0.25
    avoidance_clearance: float = 0.77
    avoidance_ramp: float = 0.25
    turn_hold_time: float = 0.8
    straight_curvature_fraction: float = 0.25
    requested_turn_weight: float = 0.8


class ObstacleAvoidance:
    """Curvatures are in 1/m, positive left. A turn sign is LEFT or RIGHT."""

    def __init__(
        self, chassis: ChassisConfig, local_map: LocalMap, tuning: ObstacleAvoidanceTuning
    ) -> None:
        self._max_curvature = get_max_curvature(chassis)
        self._local_map = local_map
        self._tuning = tuning
        self._turn_sign = LEFT
        self._hold_end_time = -math.inf

    def choose_turn_sign(self, requested_curvature: float, now: float) -> int:
        """Return the held turn sign, or else the one with more clearance, and hold it."""
        turn_sign = self._turn_sign
        if now >= self._hold_end_time:
            left_score = self._score_turn("left", LEFT, now)
            right_score = self._score_turn("right", RIGHT, now)
            steering = clamp(requested_curvature / self._max_curvature)
            left_bias = self._tuning.requested_turn_weight * steering
            turn_sign = LEFT if left_score + left_bias >= right_score else RIGHT
        self.hold_turn_sign(turn_sign, now)
        return turn_sign

    def hold_turn_sign(self, turn_sign: int, now: float) -> None:
        self._turn_sign, self._hold_end_time = turn_sign, now + self._tuning.turn_hold_time

    def adjust_steering(self, requested: Velocity, now: float) -> Velocity:
        """Steer the forward velocity `requested`. Return the same object if nothing is near."""
        local_map, tuning, max_curvature = self._local_map, self._tuning, self._max_curvature
        requested_curvature = requested.angular / requested.linear
        repulsion = (
            max(0.0, tuning.wall_distance - local_map.get_range("right"))
            - max(0.0, tuning.wall_distance - local_map.get_range("left"))
        ) / tuning.wall_ramp
        curvature = requested_curvature
        if repulsion:
            target_curvature = math.copysign(max_curvature, repulsion)
            curvature = _blend_curvature(curvature, target_curvature, abs(repulsion))
        clearance = local_map.get_path_clearance(curvature)
        if abs(curvature) < tuning.straight_curvature_fraction * max_curvature:
            clearance = min(clearance, local_map.get_range("front"))
        if clearance < tuning.avoidance_clearance:
            weight = (tuning.avoidance_clearance - clearance) / tuning.avoidance_ramp
            target_curvature = self.choose_turn_sign(curvature, now) * max_curvature
            curvature = _blend_curvature(curvature, target_curvature, weight)
        if curvature == requested_curvature:
            return requested
        return Velocity(requested.linear, curvature * requested.linear)

    def _score_turn(self, sonar_name: str, turn_sign: int, now: float) -> float:
        """Return the side sonar's range plus the clearance at half the maximum curvature, in m."""
        local_map, limit = self._local_map, self._local_map.tuning.max_compared_clearance
        clearance = local_map.get_clearance(FORWARD, turn_sign * self._max_curvature / 2, now)
        return min(limit, local_map.get_range(sonar_name)) + min(limit, clearance)


def _blend_curvature(curvature: float, target_curvature: float, weight: float) -> float:
    """Interpolate toward `target_curvature`, unless `curvature` already exceeds it."""
    if curvature / target_curvature >= 1:
        return curvature
    return curvature + (target_curvature - curvature) * min(1.0, weight)

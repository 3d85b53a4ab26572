"""Detects that the robot makes no progress: it is blocked, or it oscillates at one position."""

import math
from dataclasses import dataclass

from robot_core.odometry import OpenLoopOdometry
from robot_safety.perception.local_map import MOTOR_STALL_SPEED


@dataclass(frozen=True, slots=True)
class ProgressCheckerTuning:
    """The motion cost is the distance driven plus the costs of rotation and of reversals, in m.

    Attributes:
        blocked_timeout: Seconds after which a blocked robot is stuck.
        required_movement_radius: The displacement in m that counts as progress.
        max_motion_cost: The cost without progress above which the robot is stuck. A tight U-turn
            costs 2 m.
        rotation_cost: In m per rad.
        reversal_cost: In m per change of the direction of travel.
    """

    blocked_timeout: float = 0.3
    required_movement_radius: float = 0.6
    max_motion_cost: float = 3.0
    rotation_cost: float = 0.15
    reversal_cost: float = 1.0


class ProgressChecker:
    def __init__(self, odometry: OpenLoopOdometry, tuning: ProgressCheckerTuning) -> None:
        self._odometry = odometry
        self._tuning = tuning
        self._last_moving_speed = 0.0
        self._reversal_count = 0
        self.reset()

    def reset(self) -> None:
        """Measure progress from the current position."""
        self._blocked_start_time = math.inf
        self._baseline_position = self._odometry.position
        self._baseline_cost = self._get_motion_cost()

    def count_reversals(self) -> None:
        """Count a change of the direction of travel. Call it after each odometry update."""
        speed = self._odometry.linear_speed
        if abs(speed) > MOTOR_STALL_SPEED:
            self._reversal_count += speed * self._last_moving_speed < 0
            self._last_moving_speed = speed

    def is_stuck(self, is_blocked: bool, now: float) -> bool:
        """Record one decision of the collision monitor, and return whether to start recovery."""
        tuning = self._tuning
        if abs(self._odometry.position - self._baseline_position) > tuning.required_movement_radius:
            self.reset()
        self._blocked_start_time = min(self._blocked_start_time, now) if is_blocked else math.inf
        is_oscillating = self._get_motion_cost() - self._baseline_cost > tuning.max_motion_cost
        return is_oscillating or now - self._blocked_start_time >= tuning.blocked_timeout

    def _get_motion_cost(self) -> float:
        odometry, tuning = self._odometry, self._tuning
        return (
            odometry.total_distance
            + tuning.rotation_cost * odometry.total_rotation
            + tuning.reversal_cost * self._reversal_count
        )

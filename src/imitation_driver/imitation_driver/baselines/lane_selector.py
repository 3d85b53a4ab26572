"""Selects the straight lane with the longest free distance among obstacle points."""

import cmath
import math

import numpy as np

from imitation_driver.baselines.ground_projection import Points
from imitation_driver.baselines.local_planner import FreeSpaceEstimate
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import Velocity

LANE_BEARINGS = np.linspace(-0.7, 0.7, 15)  # rad, positive left
CENTER_LANE = len(LANE_BEARINGS) // 2
LANE_MARGINS = np.array([0.08, 0.2, 0.38])  # m beside the body; each lane is scored at each width
MAX_LANE_DEPTH = 2.5  # m; a longer free distance scores no higher
BEARING_COST = 0.5  # m of depth per rad from straight ahead
BEARING_CHANGE_COST = 0.25  # m of depth per rad from the previous selection
LOOKAHEAD_DISTANCE = 0.4  # m within which the robot turns to the selected bearing
MAX_OBSTACLE_AGE = 2.0  # s for which an obstacle outside the field of view is kept
MAX_OBSTACLE_DISTANCE = 1.0  # m within which it is kept


class LaneSelector:
    """Scores a fan of lanes. `field_of_view` is the camera's horizontal one, in rad."""

    def __init__(self, chassis: ChassisConfig, field_of_view: float) -> None:
        self._half_widths = (chassis.width / 2 + LANE_MARGINS)[:, None, None]
        self._lane_rotations = np.exp(-1j * LANE_BEARINGS)[:, None]
        self.field_of_view = field_of_view
        self._visible_obstacles: Points = np.empty(0, complex)
        self._hidden_obstacles: Points = np.empty(0, complex)
        self._hidden_ages = np.empty(0)  # s
        self._bearing = 0.0

    def apply_motion(self, velocity: Velocity, interval: float) -> None:
        """Shift the obstacles for `interval` seconds at `velocity`, and keep those out of view."""
        rotation = cmath.exp(-1j * velocity.angular * interval)
        points = np.concatenate([self._hidden_obstacles, self._visible_obstacles])
        points = (points - velocity.linear * interval) * rotation
        ages = np.concatenate([self._hidden_ages, np.zeros(len(self._visible_obstacles))])
        ages += interval
        is_kept = (
            (np.abs(np.angle(points)) > self.field_of_view / 2)
            & (np.abs(points) < MAX_OBSTACLE_DISTANCE)
            & (ages < MAX_OBSTACLE_AGE)
        )
        self._hidden_obstacles, self._hidden_ages = points[is_kept], ages[is_kept]
        self._visible_obstacles = points[:0]

    def estimate_free_space(self, obstacles: Points) -> FreeSpaceEstimate:
        """Select a lane, given the `obstacles` of the current frame."""
        self._visible_obstacles = obstacles
        lane_points = np.concatenate([obstacles, self._hidden_obstacles]) * self._lane_rotations
        is_in_lane = (np.abs(lane_points.imag) < self._half_widths) & (lane_points.real > 0)
        distances = np.where(is_in_lane, lane_points.real, math.inf)
        depths = distances.min(axis=2, initial=MAX_LANE_DEPTH)  # (margins, lanes)
        mean_depths = depths.mean(axis=0)
        scores = (
            mean_depths
            - BEARING_COST * np.abs(LANE_BEARINGS)
            - BEARING_CHANGE_COST * np.abs(LANE_BEARINGS - self._bearing)
        )
        best_lane = int(scores.argmax())
        self._bearing = float(LANE_BEARINGS[best_lane])
        left_depth = mean_depths[CENTER_LANE + 1 :].mean()
        right_depth = mean_depths[:CENTER_LANE].mean()
        return FreeSpaceEstimate(
            curvature=self._bearing / LOOKAHEAD_DISTANCE,
            path_clearance=float(depths[0, best_lane]),
            front_clearance=float(depths[0, CENTER_LANE]),
            left_bias=float(left_depth - right_depth),
        )

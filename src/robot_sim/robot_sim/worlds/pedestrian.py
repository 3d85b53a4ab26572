"""A person who wanders through a building and walks around the robot."""

import math

import numpy as np
import shapely

from robot_core.data_types import Pose
from robot_sim.worlds.building import Box, BuildingSpec

SPEED_RANGE = (0.4, 1.0)  # m/s
LENGTH, WIDTH, HEIGHT = 0.26, 0.32, 1.7  # m; the length and the width enclose both feet
CLEARANCE = 0.35  # m from the person's center to any obstacle and to the robot
LOOKAHEAD_DISTANCE = 0.3  # m
MIN_START_DISTANCE = 3.0  # m from the robot
HEADING_CHANGES = (0.0, 0.4, -0.4, 0.8, -0.8, 1.3, -1.3, 2.0, -2.0, math.pi)  # rad, by preference


class Pedestrian:
    """Walks straight on, and turns by the least angle that keeps CLEARANCE."""

    def __init__(self, building: BuildingSpec, robot_pose: Pose, rng: np.random.Generator) -> None:
        self._obstacles = building.obstacles
        self.speed = rng.uniform(*SPEED_RANGE)
        self.pose = robot_pose
        while (
            math.hypot(self.pose.x - robot_pose.x, self.pose.y - robot_pose.y) < MIN_START_DISTANCE
        ):
            self.pose = building.sample_start_pose(rng)

    @property
    def box(self) -> Box:
        return Box(self.pose, LENGTH, WIDTH, HEIGHT)

    def walk(self, duration: float, robot_outline: shapely.Polygon) -> None:
        """Walk for `duration` seconds, or stand if no direction is free."""
        x, y, step = self.pose.x, self.pose.y, self.speed * duration
        for heading in (self.pose.heading + change for change in HEADING_CHANGES):
            cos, sin = math.cos(heading), math.sin(heading)
            target = shapely.Point(x + LOOKAHEAD_DISTANCE * cos, y + LOOKAHEAD_DISTANCE * sin)
            if min(target.distance(robot_outline), target.distance(self._obstacles)) > CLEARANCE:
                self.pose = Pose(x + step * cos, y + step * sin, heading)
                return

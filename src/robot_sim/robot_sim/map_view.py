"""The path of a simulated robot, for display on its map."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import Pose

MIN_POINT_SPACING = 0.01  # m
MAX_POINT_COUNT = 5000  # older points are dropped


class Trail:
    """The most recent positions of a robot that starts at `pose`."""

    def __init__(self, pose: Pose) -> None:
        self._points = deque([(pose.x, pose.y)], maxlen=MAX_POINT_COUNT)

    def add(self, pose: Pose) -> None:
        if math.dist(self._points[-1], (pose.x, pose.y)) >= MIN_POINT_SPACING:
            self._points.append((pose.x, pose.y))

    def get_points(self) -> NDArray[np.float64]:
        """Return the positions as (points, xy) in m, oldest first."""
        return np.array(self._points)

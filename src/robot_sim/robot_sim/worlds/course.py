"""The specification of a tape course: its tape, its route and its start pose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import Pose

FLOOR_COLOR = "white"
TAPE_COLORS = ("black", "red", "green", "blue")
SURFACE_COLORS = (FLOOR_COLOR, *TAPE_COLORS)
DEFAULT_TAPE_WIDTH = 0.019  # m


@dataclass(frozen=True)
class TapeStrip:
    color: str
    points: NDArray[np.float64]  # (points, xy) of its centerline, in m


@dataclass(frozen=True)
class CourseSpec:
    strips: tuple[TapeStrip, ...]  # later strips cover earlier ones
    path: NDArray[np.float64]  # (points, xy) of the route's centerline in m, gaps included
    colors: tuple[str, ...]  # the route as its sequence of tape colours
    turns: tuple[str, ...]  # the route as left, right or straight per junction
    start: Pose
    tape_width: float = DEFAULT_TAPE_WIDTH  # m

    @property
    def length(self) -> float:
        """The length of the route, in m."""
        return float(np.hypot(*np.diff(self.path, axis=0).T).sum())

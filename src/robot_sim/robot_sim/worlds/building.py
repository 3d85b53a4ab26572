"""The specification of a building: its floor plan and the boxes on its floor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from robot_core.data_types import Pose
from robot_sim.builtin.ray_casting import WallSegments
from robot_sim.worlds.floor_plan import FloorPlan

START_CLEARANCE = 0.4  # m of free floor beside and behind a start pose
START_FORWARD_CLEARANCE = 1.5  # m of free floor ahead of it
MAX_START_HEADING_ERROR = math.radians(15)  # relative to the corridor


def create_rectangle(pose: Pose, rear: float, front: float, width: float) -> shapely.Polygon:
    """Return a clockwise rectangle from `rear` metres behind `pose` to `front` metres ahead."""
    cos, sin, half_width = math.cos(pose.heading), math.sin(pose.heading), width / 2
    corners = (front, half_width), (front, -half_width), (-rear, -half_width), (-rear, half_width)
    return shapely.polygons(
        [(pose.x + x * cos - y * sin, pose.y + x * sin + y * cos) for x, y in corners]
    )


@dataclass(frozen=True)
class Box:
    center: Pose
    length: float = 0.3  # m, along the heading
    width: float = 0.3  # m
    height: float = 0.3  # m

    @cached_property
    def outline(self) -> shapely.Polygon:
        return create_rectangle(self.center, self.length / 2, self.length / 2, self.width)

    @cached_property
    def radius(self) -> float:
        """The distance from the center to a corner, in m."""
        return math.hypot(self.length, self.width) / 2

    @cached_property
    def segments(self) -> WallSegments:
        return WallSegments([self.outline.exterior])


@dataclass(frozen=True)
class BuildingSpec:
    floor_plan: FloorPlan
    boxes: tuple[Box, ...] = ()

    @cached_property
    def walls(self) -> WallSegments:
        return WallSegments(self._wall_rings)

    @cached_property
    def segments(self) -> WallSegments:
        """The walls and the sides of the boxes, for ray casting."""
        return WallSegments(self._wall_rings + [box.outline.exterior for box in self.boxes])

    @cached_property
    def obstacles(self) -> shapely.Geometry:
        """The walls and the boxes, for collision checks."""
        outlines = [box.outline for box in self.boxes]
        return shapely.GeometryCollection([self.floor_plan.floor.boundary, *outlines])

    @property
    def _wall_rings(self) -> list[shapely.LinearRing]:
        floor = orient(self.floor_plan.floor)
        return [floor.exterior, *floor.interiors]

    def with_box(self, box: Box) -> "BuildingSpec":
        return replace(self, boxes=(*self.boxes, box))

    def sample_start_pose(self, rng: np.random.Generator) -> Pose:
        """Return a random pose that points roughly along a corridor, with free floor around it."""
        while True:
            corridor, distance = self.floor_plan.sample_corridor_position(rng)
            x, y = corridor.get_point(distance, rng.uniform(-0.5, 0.5) * corridor.width)
            heading = corridor.heading + math.pi * int(rng.integers(2))
            heading_error = rng.uniform(-MAX_START_HEADING_ERROR, MAX_START_HEADING_ERROR)
            pose = Pose(x, y, heading + heading_error)
            required_area = create_rectangle(
                pose, START_CLEARANCE, START_FORWARD_CLEARANCE, 2 * START_CLEARANCE
            )
            if not required_area.intersects(self.obstacles):
                return pose

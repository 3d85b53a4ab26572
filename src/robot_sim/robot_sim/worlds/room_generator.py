"""Furnishes a generated building with bins, chairs, tables and small objects."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from robot_core.data_types import Pose
from robot_sim.worlds.building import Box, BuildingSpec
from robot_sim.worlds.building_generator import MIN_BOX_SPACING, generate_building, is_passable

METERS_PER_OBSTACLE = 4.0  # of corridor, besides the building's boxes
MAX_ATTEMPT_COUNT = 500
LEG_WIDTH = 0.03  # m
# The lower and upper limits of length, width and height, in m.
BIN_SIZE_RANGE = ((0.2, 0.2, 0.25), (0.35, 0.35, 0.6))
TABLE_SIZE_RANGE = ((0.38, 0.38, 0.42), (1.0, 0.6, 0.75))  # a small table is a chair's seat
SMALL_OBJECT_SIZE_RANGE = ((0.06, 0.06, 0.05), (0.28, 0.15, 0.15))


class Bin(Box):
    """A cylinder whose diameter is `length`."""

    @cached_property
    def outline(self) -> shapely.Polygon:
        return shapely.Point(self.center.x, self.center.y).buffer(self.length / 2, 3)


@dataclass(frozen=True)
class RoomSpec:
    building: BuildingSpec  # its boxes are all that a robot can touch, table legs included
    tables: tuple[Box, ...]  # their tops are above the robot


def generate_room(seed: int, dead_ends: bool = True) -> RoomSpec:
    """Return the building of `seed` with more obstacles, none of which blocks a corridor."""
    building = generate_building(seed, dead_ends)
    rng, plan = np.random.default_rng([seed, *b"room"]), building.floor_plan
    outlines = [box.outline for box in building.boxes]
    target_count = len(outlines) + math.ceil(plan.length / METERS_PER_OBSTACLE)
    boxes, tables = list(building.boxes), []
    for _ in range(MAX_ATTEMPT_COUNT):
        corridor, distance = plan.sample_corridor_position(rng)
        point = corridor.get_point(distance, rng.uniform(-0.5, 0.5) * corridor.width)
        size_range = (BIN_SIZE_RANGE, TABLE_SIZE_RANGE, SMALL_OBJECT_SIZE_RANGE)[len(outlines) % 3]
        box_class = Bin if size_range is BIN_SIZE_RANGE else Box
        box = box_class(Pose(*point, rng.uniform(0, math.pi)), *rng.uniform(*size_range).tolist())
        is_spaced = shapely.distance(box.outline, outlines).min() >= MIN_BOX_SPACING
        if not (is_spaced and plan.floor.contains(box.outline) and is_passable(box, plan)):
            continue
        outlines.append(box.outline)
        if size_range is TABLE_SIZE_RANGE:
            tables.append(box)
            boxes += _create_legs(box)
        else:
            boxes.append(box)
        if len(outlines) == target_count:
            break
    return RoomSpec(replace(building, boxes=tuple(boxes)), tuple(tables))


def _create_legs(table: Box) -> list[Box]:
    inset = replace(table, length=table.length - LEG_WIDTH, width=table.width - LEG_WIDTH)
    return [
        Box(Pose(x, y, table.center.heading), LEG_WIDTH, LEG_WIDTH, table.height)
        for x, y in inset.outline.exterior.coords[:-1]
    ]

"""Generates a building from a seed: a floor plan with boxes that never block a corridor."""

import math

import numpy as np
import shapely

from robot_core.data_types import Pose
from robot_sim.worlds.building import Box, BuildingSpec
from robot_sim.worlds.floor_plan import FloorPlan, generate_floor_plan

DEAD_END_COUNT = 2
DEFAULT_METERS_PER_BOX = 10.0
BOX_SIDE_RANGE = (0.25, 0.5)  # m
BOX_HEIGHT_RANGE = (0.2, 0.6)  # m; higher than the camera, so that a top face is never visible
MIN_BOX_SPACING = 1.5  # m
MIN_PASSAGE_WIDTH = 0.6  # m of free floor on at least one side of a box


def generate_building(
    seed: int, dead_ends: bool = True, meters_per_box: float = DEFAULT_METERS_PER_BOX
) -> BuildingSpec:
    """Return the building of `seed`, with one box per `meters_per_box` of corridor.

    With `dead_ends` false the same seed gives a different floor plan, which has no dead end.
    """
    rng = np.random.default_rng([seed, *b"building"])
    floor_plan = generate_floor_plan(rng, DEAD_END_COUNT if dead_ends else 0)
    boxes: list[Box] = []
    box_count = math.ceil(floor_plan.length / meters_per_box)
    while len(boxes) < box_count:
        corridor, distance = floor_plan.sample_corridor_position(rng)
        left_offset = rng.uniform(-0.5, 0.5) * corridor.width
        center = Pose(*corridor.get_point(distance, left_offset), rng.uniform(0, math.pi))
        length, width = rng.uniform(*BOX_SIDE_RANGE, 2).tolist()
        box = Box(center, length, width, rng.uniform(*BOX_HEIGHT_RANGE))
        is_spaced = all(box.outline.distance(other.outline) >= MIN_BOX_SPACING for other in boxes)
        if is_spaced and floor_plan.floor.contains(box.outline) and is_passable(box, floor_plan):
            boxes.append(box)
    return BuildingSpec(floor_plan, tuple(boxes))


def is_passable(box: Box, floor_plan: FloorPlan) -> bool:
    """Return whether the walls within MIN_PASSAGE_WIDTH of `box` form at most one line."""
    nearby_walls = floor_plan.floor.boundary.intersection(box.outline.buffer(MIN_PASSAGE_WIDTH))
    return shapely.get_num_geometries(shapely.line_merge(nearby_walls)) <= 1

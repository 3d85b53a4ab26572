"""Adds walls, doors, lamps, rugs and tape to a scene."""

import itertools
import math

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from robot_core.data_types import Pose
from robot_sim.rooms.scene_builder import FLOOR_HALF_SIZE, SceneBuilder, Surface

CEILING_HEIGHT_RANGE = (2.3, 3.3)  # m
WALL_THICKNESS = 0.02  # m
DOOR_HEIGHT = 2.05  # m
MAX_LAMP_COUNT = 24
TAPE_LAYER = 5


def offset_pose(pose: Pose, forward: float, left: float = 0.0, turn: float = 0.0) -> Pose:
    cos, sin = math.cos(pose.heading), math.sin(pose.heading)
    x, y = pose.x + forward * cos - left * sin, pose.y + forward * sin + left * cos
    return Pose(x, y, pose.heading + turn)


def sample_pose(area: shapely.Geometry, rng: np.random.Generator) -> Pose:
    """Return a uniformly distributed pose in `area`, which must not be empty."""
    bounds = area.bounds
    while True:
        x, y = rng.uniform(bounds[:2], bounds[2:]).tolist()
        if shapely.contains_xy(area, x, y):
            return Pose(x, y, rng.uniform(0, math.tau))


def get_walls(floor: shapely.Polygon) -> list[tuple[Pose, float]]:
    """Return the start and the length of each wall. The floor is on the left of the start pose."""
    floor = orient(floor)
    return [
        (
            Pose(start[0], start[1], math.atan2(end[1] - start[1], end[0] - start[0])),
            math.dist(start, end),
        )
        for ring in (floor.exterior, *floor.interiors)
        for start, end in itertools.pairwise(ring.coords)
    ]


def add_architecture(builder: SceneBuilder) -> None:
    """Add the ceiling with its lamps, and the walls with their fittings."""
    rng, floor = builder.rng, builder.floor
    height, center = rng.uniform(*CEILING_HEIGHT_RANGE), Pose(floor.centroid.x, floor.centroid.y, 0)
    size = 2 * FLOOR_HALF_SIZE
    builder.add_ceiling(center, height, size, size, builder.sample_material(Surface.WALL))
    lamp_size = rng.uniform(0.15, (1.3, 0.6))
    for _ in range(min(MAX_LAMP_COUNT, int(floor.area * rng.uniform(0, 0.3)))):
        lamp = sample_pose(floor, rng)
        builder.add_ceiling(
            Pose(lamp.x, lamp.y, 0), height - 0.02, lamp_size[0], lamp_size[1], "LAMP0"
        )
    wall_material = builder.sample_material(Surface.WALL)
    # Skirting boards and wainscots, as (thickness, height, material).
    bands = [
        (thickness, rng.uniform(*heights), builder.sample_material(Surface.PAINT, Surface.WALL))
        for probability, thickness, heights in ((0.7, 0.024, (0.04, 0.16)), (0.2, 0.01, (0.4, 1.3)))
        if rng.random() < probability
    ]
    for start, length in get_walls(floor):
        material = wall_material if rng.random() < 0.75 else builder.sample_material(Surface.WALL)
        middle = offset_pose(start, length / 2)
        wall_pose = offset_pose(middle, 0, -WALL_THICKNESS / 2)
        builder.add_panel(wall_pose, 0, (length, WALL_THICKNESS, height), material)
        for thickness, band_height, band_material in bands:
            builder.add_panel(middle, 0, (length, thickness, band_height), band_material)
        position = rng.uniform(0.1, 1.5)
        while (width := rng.uniform(0.6, 1.3)) + position + 0.1 < length:
            _add_wall_fitting(builder, offset_pose(start, position + width / 2), width)
            position += width + rng.uniform(0.2, 2.5)


def _add_wall_fitting(builder: SceneBuilder, pose: Pose, width: float) -> None:
    """Add a door, a window or a poster."""
    rng = builder.rng
    kind = rng.random()
    if kind < 0.5:
        frame = builder.sample_material(Surface.PAINT)
        builder.add_panel(pose, 0, (width + 0.14, 0.03, DOOR_HEIGHT + 0.07), frame)
        leaf = "LAMP0" if kind < 0.06 else builder.sample_material(Surface.WALL, Surface.PAINT)
        builder.add_panel(pose, rng.uniform(0, 0.015), (width, 0.036, DOOR_HEIGHT), leaf)
    else:
        material = "LAMP0" if kind < 0.68 else builder.sample_material(Surface.PICTURE)
        size = (width * rng.uniform(0.3, 1), 0.03, rng.uniform(0.2, 1.1))
        builder.add_panel(pose, rng.uniform(0.15, 1.3), size, material)


def add_floor_markings(builder: SceneBuilder, rug_count: int, tape_count: int) -> None:
    """Add rugs, and strips of tape that may curve or be dashed."""
    rng = builder.rng
    for index in range(rug_count):
        length, width = rng.uniform(0.5, 3.0, 2)
        material = builder.sample_material(Surface.FLOOR)
        pose = sample_pose(builder.floor, rng)
        builder.add_decal(pose, length, width, material, 1 + index % (TAPE_LAYER - 1))
    for _ in range(tape_count):
        pose, material = sample_pose(builder.floor, rng), builder.sample_material(Surface.PAINT)
        is_dashed, width = rng.random() < 0.35, rng.uniform(0.012, 0.06)
        step = rng.uniform(0.06, 0.2) if is_dashed else rng.uniform(0.15, 0.6)
        turn = rng.normal(0, 0.15) * rng.integers(2)
        for _ in range(rng.integers(4, 24)):
            length = step * (0.55 if is_dashed else 1.03)
            builder.add_decal(offset_pose(pose, step / 2), length, width, material, TAPE_LAYER)
            pose = offset_pose(pose, step, 0, turn if rng.random() < 0.93 else rng.normal(0, 1))

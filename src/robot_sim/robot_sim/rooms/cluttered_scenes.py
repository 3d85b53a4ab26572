"""Generates densely furnished rooms and corridors, and views of them, as training data."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from robot_core.data_types import Pose
from robot_sim.rooms.furniture_library import FurnitureLibrary
from robot_sim.rooms.interior import (
    add_architecture,
    add_floor_markings,
    get_walls,
    offset_pose,
    sample_pose,
)
from robot_sim.rooms.lens import Lens, Viewpoint
from robot_sim.rooms.scene_builder import Scene, SceneBuilder, Surface
from robot_sim.rooms.texture_library import Image
from robot_sim.worlds.building import create_rectangle

CORRIDOR_PROBABILITY = 0.35
MAX_OBJECT_COUNT = 60
MAX_COVERED_FRACTION = 0.4  # of the floor, by footprints
CAMERA_CLEARANCE = 0.05  # m
ASPECT_RATIOS = (4 / 3, 4 / 3, 4 / 3, 16 / 9, 1.0, 3 / 4)


def generate_cluttered_scene(
    photographs: Sequence[Image], furniture: FurnitureLibrary, rng: np.random.Generator
) -> Scene:
    is_corridor = rng.random() < CORRIDOR_PROBABILITY
    floor = _sample_floor(rng, is_corridor)
    builder = SceneBuilder(floor, photographs, furniture.pictures, rng)
    add_architecture(builder)
    has_rugs, has_tape = rng.random(2) < 0.4
    add_floor_markings(builder, has_rugs * rng.integers(1, 4), has_tape * rng.integers(2, 12))
    density = rng.uniform(0, 0.35) if is_corridor else rng.uniform(0.4, 2.2)  # objects per m^2
    walls = get_walls(floor)
    lengths = np.array([length for _, length in walls])
    for _ in range(min(MAX_OBJECT_COUNT, int(density * floor.area))):
        if sum(shapely.area(builder.footprints)) > MAX_COVERED_FRACTION * floor.area:
            break
        pose, is_by_wall = sample_pose(floor, rng), rng.random() < (0.8 if is_corridor else 0.4)
        if is_by_wall:
            start, length = walls[rng.choice(len(walls), p=lengths / lengths.sum())]
            pose = offset_pose(start, rng.uniform(0, length), rng.uniform(0.05, 0.35), math.pi)
        if furniture.models and rng.random() < 0.5:
            _add_furniture(builder, furniture, pose, 2.6 if is_by_wall else 1.0)
        else:
            adders = (_add_cabinet, _add_table) if is_by_wall else _FREE_STANDING_ADDERS
            adders[rng.integers(len(adders))](builder, pose)
    return builder.compile_scene()


def get_open_floor(scene: Scene) -> shapely.Geometry:
    """Return the area in which a camera is outside every wall and object."""
    area = scene.floor.difference(shapely.union_all(scene.footprints)).buffer(-CAMERA_CLEARANCE, 1)
    shapely.prepare(area)
    return area


def sample_view(
    scene: Scene, open_floor: shapely.Geometry, size: tuple[int, int], rng: np.random.Generator
) -> tuple[Viewpoint, Lens]:
    """Return the view of a small robot or, less often, of a standing person."""
    is_low = rng.random() < 0.72
    height = _sample_log_uniform(rng, 0.05, 0.35) if is_low else rng.uniform(0.35, 1.7)
    aspect_ratio = ASPECT_RATIOS[rng.integers(len(ASPECT_RATIOS))]
    degrees = rng.uniform(50, 130 if is_low else 95) * min(1, aspect_ratio)
    distortion = rng.uniform(0, 1) * max(0.1, (degrees - 50) / 80) ** 1.5 * 1.6
    lens = Lens(size, math.radians(degrees), distortion, aspect_ratio)
    half_angle = math.atan(0.5 / aspect_ratio / lens.focal_length)
    pitch = half_angle * (
        rng.uniform(-1.2, -0.5) if rng.random() < 0.2 else rng.normal(-0.15, 0.25)
    )
    pose, kind = sample_pose(open_floor, rng), rng.random()
    if is_low and kind < 0.35 and scene.footprints:
        target = scene.footprints[rng.integers(len(scene.footprints))].exterior
        point = target.interpolate(rng.random(), normalized=True)
        distance = height * _sample_log_uniform(rng, 1, 8)
        nearby = offset_pose(Pose(point.x, point.y, pose.heading), -distance, 0, rng.normal(0, 0.2))
        pose = nearby if shapely.contains_xy(open_floor, nearby.x, nearby.y) else pose
    elif kind > (0.7 if is_low else 0.25):
        # The longest side of a scene is along x.
        heading = math.pi * (pose.x > scene.floor.centroid.x) + rng.normal(0, 0.2)
        pose = Pose(pose.x, pose.y, heading)
    return Viewpoint(pose, height, pitch, rng.normal(0, 0.035)), lens


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _sample_floor(rng: np.random.Generator, is_corridor: bool) -> shapely.Polygon:
    """Return a rectangle with alcoves and side passages."""
    width, length = rng.uniform((1, 7), (3.5, 30)) if is_corridor else np.sort(rng.uniform(2, 8, 2))
    rectangles = [shapely.box(0, 0, length, width)]
    for _ in range(rng.integers(5)):
        x, opening, depth = rng.uniform(0, length - 0.5), rng.uniform(0.7, 2.2), rng.uniform(0.1, 3)
        y_range = (-depth, width / 2) if rng.random() < 0.5 else (width / 2, width + depth)
        rectangles.append(shapely.box(x, y_range[0], x + opening, y_range[1]))
    return shapely.union_all(rectangles).simplify(0.001)


def _add_footprint(builder: SceneBuilder, pose: Pose, length: float, width: float) -> None:
    builder.footprints.append(create_rectangle(pose, length / 2, length / 2, width))


def _add_furniture(
    builder: SceneBuilder, furniture: FurnitureLibrary, pose: Pose, max_width: float
) -> None:
    rng = builder.rng
    parts = furniture.models[rng.integers(len(furniture.models))]
    vertices = np.concatenate([part.vertices for part in parts])
    length, width, _ = np.ptp(vertices, axis=0).tolist()
    scale = min(rng.uniform(0.7, 1.3), max_width / max(length, width))
    if rng.random() < 0.25:  # as a toy
        scale = min(scale, rng.uniform(0.1, 0.4) / float(np.abs(vertices).max()))
    for part in parts:
        material = builder.sample_material(Surface.OBJECT, Surface.OBJECT, Surface.PAINT)
        builder.add_mesh(part, pose, 0, scale, material)
    points = (vertices[:, 0] + 1j * vertices[:, 1]) * scale * np.exp(1j * pose.heading)
    outline = shapely.linestrings(points.real + pose.x, points.imag + pose.y)
    builder.footprints.append(outline.convex_hull.buffer(0.001, 1))


def _add_cabinet(builder: SceneBuilder, pose: Pose) -> None:
    """Add a cabinet or a sofa, on a plinth or on feet, with drawers."""
    rng = builder.rng
    length, depth, height = rng.uniform((0.4, 0.3, 0.3), (2.0, 0.7, 1.9))
    gap = rng.uniform(0, 0.14) * rng.integers(2)
    material = builder.sample_material(Surface.WALL, Surface.OBJECT)
    builder.add_panel(pose, gap, (length, depth, height), material)
    trim = builder.sample_material(Surface.PAINT)
    if rng.random() < 0.5:
        builder.add_solid("BOX", pose, 0, (length - 0.04, depth - 0.08, gap + 0.01), trim)
    else:
        _add_legs(builder, pose, (length, depth, gap + 0.01), trim)
    drawer_height = rng.uniform(0.15, 0.6)
    for index in range(int(height / drawer_height) * rng.integers(2)):
        bottom = gap + 0.02 + index * drawer_height
        builder.add_panel(
            pose, bottom, (length - 0.05, depth + 0.03, drawer_height - 0.02), material
        )
        builder.add_panel(pose, bottom + drawer_height / 2, (0.1, depth + 0.07, 0.015), trim)
    _add_footprint(builder, pose, length, depth)


def _add_legs(builder: SceneBuilder, pose: Pose, size: Sequence[float], material: str) -> None:
    length, width, height = size
    diameter = builder.rng.uniform(0.015, 0.07)
    shape = "BOX" if builder.rng.random() < 0.5 else "CYLINDER"
    for forward, left in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        leg = offset_pose(pose, forward * (length - diameter) / 2, left * (width - diameter) / 2)
        builder.add_solid(shape, leg, 0, (diameter, diameter, height), material)
        _add_footprint(builder, leg, diameter, diameter)


def _add_table(builder: SceneBuilder, pose: Pose) -> None:
    length, width, height = builder.rng.uniform((0.35, 0.35, 0.35), (1.3, 0.7, 0.8))
    material = builder.sample_material(Surface.OBJECT, Surface.PAINT)
    _add_legs(builder, pose, (length, width, height), material)
    builder.add_solid("BOX", pose, height, (length, width, 0.04), material)


def _add_swivel_chair(builder: SceneBuilder, pose: Pose) -> None:
    material, radius = builder.sample_material(Surface.PAINT), builder.rng.uniform(0.22, 0.34)
    for index in range(5):
        wheel = offset_pose(offset_pose(pose, 0, 0, index * math.tau / 5), radius)
        builder.add_rod((pose.x, pose.y, 0.13), (wheel.x, wheel.y, 0.075), 0.035, material)
        builder.add_solid("ELLIPSOID", wheel, 0, (0.06, 0.045, 0.06), material)
        _add_footprint(builder, wheel, 0.06, 0.06)
    builder.add_solid("CYLINDER", pose, 0.08, (0.05, 0.05, 0.4), material)
    seat_material = builder.sample_material(Surface.OBJECT)
    builder.add_solid("ELLIPSOID", pose, 0.42, (0.5, 0.5, 0.12), seat_material)


def _add_container(builder: SceneBuilder, pose: Pose) -> None:
    """Add a box, a can, a bin, a board or a ball."""
    rng = builder.rng
    scale = _sample_log_uniform(rng, 0.05, 0.45)
    size = scale * rng.uniform((0.5, 0.1, 0.5), (1.3, 1.3, 2.2))
    shape = ("BOX", "BOX", "CYLINDER", "CYLINDER", "ELLIPSOID")[rng.integers(5)]
    if shape != "BOX":
        size[1] = size[0]
    builder.add_solid(shape, pose, 0, size, builder.sample_material(Surface.OBJECT))
    if rng.random() < 0.3:
        top_size = size * rng.uniform(0.3, 1.4, 3)
        builder.add_solid(shape, pose, size[2], top_size, builder.sample_material(Surface.OBJECT))
    inset = 1 if shape == "BOX" else 0.75
    _add_footprint(builder, pose, size[0] * inset, size[1] * inset)


def _add_soft_object(builder: SceneBuilder, pose: Pose) -> None:
    """Add overlapping ellipsoids, in the form of a pet, a bag, a shoe or a heap of clothes."""
    rng = builder.rng
    scale = _sample_log_uniform(rng, 0.07, 0.4)
    materials = [builder.sample_material(Surface.OBJECT, Surface.FLOOR) for _ in range(2)]
    for _ in range(rng.integers(3, 10)):
        part = offset_pose(pose, *rng.normal(0, (0.35 * scale, 0.2 * scale, 1)))
        size = scale * rng.uniform(0.25, (1.2, 0.8, 0.9))
        bottom = size[2] * rng.uniform(-0.4, 0.3)
        builder.add_solid("ELLIPSOID", part, bottom, size, materials[int(rng.random() < 0.2)])
    _add_footprint(builder, pose, 1.3 * scale, 0.8 * scale)


def _add_person(builder: SceneBuilder, pose: Pose) -> None:
    shoe, cloth = builder.sample_material(Surface.OBJECT), builder.sample_material(Surface.OBJECT)
    for left in (-0.11, 0.11):
        foot = offset_pose(pose, builder.rng.normal(0, 0.12), left)
        builder.add_solid("ELLIPSOID", offset_pose(foot, 0.06), -0.03, (0.29, 0.11, 0.12), shoe)
        builder.add_rod((foot.x, foot.y, 0.1), (pose.x, pose.y, 0.95), 0.12, cloth)
        _add_footprint(builder, foot, 0.28, 0.11)
    builder.add_solid("ELLIPSOID", pose, 0.75, (0.28, 0.48, 0.85), shoe)


_FREE_STANDING_ADDERS = (
    *[_add_container] * 4,
    *[_add_soft_object] * 2,
    _add_table,
    _add_swivel_chair,
    _add_person,
)

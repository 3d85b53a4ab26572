"""Samples the start poses of rollouts. Most are close to a box, a wall or a corridor's end."""

import math
from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator

from robot_core.data_types import Pose
from robot_sim.builtin.ray_casting import compute_ray_directions
from robot_sim.worlds.building import BuildingSpec

HEADING_SIGMA = 0.6  # rad, relative to the corridor
BOX_DISTANCE_RANGE = (0.6, 1.9)  # m
BOX_BEARING_SIGMA = 0.25  # rad
WALL_DISTANCE_RANGE = (0.4, 1.6)  # m
CORRIDOR_END_DISTANCE_RANGE = (1.0, 2.4)  # m
CORRIDOR_END_HEADING_SIGMA = 0.15  # rad
MIN_CLEARANCE = 0.24  # m between a start position and any obstacle


def sample_rollout_start(building: BuildingSpec, rng: Generator) -> Pose:
    """Return a pose on free floor, from a random one of START_SAMPLERS."""
    sample_pose = START_SAMPLERS[rng.integers(len(START_SAMPLERS))]
    while True:
        pose = sample_pose(building, rng)
        position = shapely.Point(pose.x, pose.y)
        is_on_floor = building.floor_plan.floor.contains(position)
        if is_on_floor and building.obstacles.distance(position) > MIN_CLEARANCE:
            return pose


def _sample_pose_in_corridor(
    building: BuildingSpec, rng: Generator, heading_sigma: float = HEADING_SIGMA
) -> Pose:
    pose = building.sample_start_pose(rng)
    return replace(pose, heading=pose.heading + rng.normal(0, heading_sigma))


def _sample_facing_box(building: BuildingSpec, rng: Generator) -> Pose:
    box_center = building.boxes[rng.integers(len(building.boxes))].center
    approach_heading = int(rng.integers(4)) * math.pi / 2 + rng.normal(0, HEADING_SIGMA / 2)
    pose = _translate_forward(
        replace(box_center, heading=approach_heading), -rng.uniform(*BOX_DISTANCE_RANGE)
    )
    return replace(pose, heading=pose.heading + rng.normal(0, BOX_BEARING_SIGMA))


def _sample_facing_wall(building: BuildingSpec, rng: Generator) -> Pose:
    pose = _sample_pose_in_corridor(building, rng)
    return _translate_to_obstacle(building, pose, rng.uniform(*WALL_DISTANCE_RANGE))


def _sample_facing_corridor_end(building: BuildingSpec, rng: Generator) -> Pose:
    """Return a pose in front of a corner, a T junction or a dead end."""
    pose = _sample_pose_in_corridor(building, rng, CORRIDOR_END_HEADING_SIGMA)
    return _translate_to_obstacle(building, pose, rng.uniform(*CORRIDOR_END_DISTANCE_RANGE))


def _sample_in_hall(building: BuildingSpec, rng: Generator) -> Pose:
    left, bottom, right, top = building.floor_plan.hall.bounds
    return Pose(*rng.uniform((left, bottom, 0), (right, top, math.tau)).tolist())


def _translate_to_obstacle(building: BuildingSpec, pose: Pose, distance: float) -> Pose:
    """Move `pose` along its heading to `distance` metres from the first obstacle ahead."""
    direction = compute_ray_directions(pose.heading, np.zeros(1, np.float32))
    hits = building.segments.cast_rays(pose.x, pose.y, direction)
    return _translate_forward(pose, hits.distance.item() - distance)


def _translate_forward(pose: Pose, distance: float) -> Pose:
    cos, sin = math.cos(pose.heading), math.sin(pose.heading)
    return Pose(pose.x + distance * cos, pose.y + distance * sin, pose.heading)


# The number of entries of a sampler is its weight.
START_SAMPLERS = (
    *[_sample_facing_box] * 3,
    *[_sample_facing_corridor_end] * 2,
    _sample_facing_wall,
    _sample_pose_in_corridor,
    _sample_in_hall,
)

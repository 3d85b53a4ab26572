"""Generates simulated images with exact floor masks, and trains the bundled floor model on them."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely

from imitation_driver.baselines.segmentation.dataset import LabeledImage, create_dataset
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import Pose
from robot_core.images import decode_image
from robot_core.progress import track_progress
from robot_sim.builtin.corridor_backend import FIRST_TEST_SEED
from robot_sim.builtin.materials import SceneMaterials
from robot_sim.builtin.textures import TEST_PATTERNS, TRAINING_PATTERNS
from robot_sim.sensors.camera import Camera
from robot_sim.worlds.building import BuildingSpec
from robot_sim.worlds.building_generator import generate_building

IMAGES_PER_BUILDING = 16
MIN_CLEARANCE = 0.25  # m from a pose to any obstacle
BOX_VIEW_FRACTION = 0.3  # of the poses, which face a nearby box
BOX_DISTANCE_RANGE = (0.5, 2.0)  # m
BOX_BEARING_STD = 0.4  # rad
TURN_RATE_STD = 0.7  # rad/s; adds motion blur
BUNDLED_MODEL_SEEDS = range(500)
BUNDLED_MODEL_STEP_COUNT = 6000


def generate_labeled_images(
    seeds: Sequence[int], images_per_building: int = IMAGES_PER_BUILDING
) -> Iterator[LabeledImage]:
    """Yield images from random poses in the building of each seed."""
    for seed in track_progress(seeds, "Rendering buildings", len(seeds)):
        yield from (image for image, _ in generate_building_views(seed, images_per_building))


def generate_building_views(seed: int, image_count: int) -> Iterator[tuple[LabeledImage, float]]:
    """Yield images of one building, each with its horizon's row as a fraction of the height."""
    rng = np.random.default_rng([seed, *b"floor"])
    building = generate_building(seed)
    patterns = TEST_PATTERNS if seed >= FIRST_TEST_SEED else TRAINING_PATTERNS
    camera = Camera(building, SceneMaterials(building, patterns, rng), ChassisConfig(), rng)
    for _ in range(image_count):
        pose = _sample_pose(building, rng)
        frame = decode_image(camera.capture_frame(0.0, pose, rng.normal(0, TURN_RATE_STD)))
        yield LabeledImage(frame.bgr, camera.render_floor_mask(pose), True), camera.horizon


def train_bundled_floor_model(output_path: Path) -> None:
    from imitation_driver.baselines.segmentation.training import train_floor_model

    dataset = create_dataset(generate_labeled_images(BUNDLED_MODEL_SEEDS))
    train_floor_model([dataset], BUNDLED_MODEL_STEP_COUNT).save(output_path)


def _sample_pose(building: BuildingSpec, rng: np.random.Generator) -> Pose:
    """Return a collision-free pose, by rejection sampling."""
    faces_box, floor = rng.random() < BOX_VIEW_FRACTION, building.floor_plan.floor
    while True:
        heading = rng.uniform(0, math.tau)
        x, y = rng.uniform(floor.bounds[:2], floor.bounds[2:]).tolist()
        if faces_box:
            box = building.boxes[rng.integers(len(building.boxes))].center
            distance = rng.uniform(*BOX_DISTANCE_RANGE)
            bearing = heading + rng.normal(0, BOX_BEARING_STD)
            x, y = box.x - distance * math.cos(bearing), box.y - distance * math.sin(bearing)
        position = shapely.Point(x, y)
        if floor.contains(position) and building.obstacles.distance(position) > MIN_CLEARANCE:
            return Pose(x, y, heading)

"""Renders the training images of the bundled floor model, with exact masks and camera geometry."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from joblib import Parallel, delayed

from imitation_driver.baselines.ground_projection import CameraGeometry
from imitation_driver.baselines.segmentation.dataset import RenderedDataset
from imitation_driver.baselines.segmentation.model_file import MOBILENET_PREPROCESSING
from robot_core.progress import track_progress
from robot_evaluation.data_generation.segmentation_data import generate_building_views
from robot_sim.builtin.corridor_backend import FIRST_TEST_SEED
from robot_sim.rooms.cluttered_scenes import generate_cluttered_scene, get_open_floor, sample_view
from robot_sim.rooms.furniture_library import FurnitureLibrary
from robot_sim.rooms.scene_renderer import SceneRenderer
from robot_sim.rooms.texture_library import Image, TextureLibrary
from robot_sim.sensors import camera as building_camera

RENDER_SIZE = (384, 288)  # px, before the lens
SENSOR_SIZE = (192, 144)  # px, after it
IMAGES_PER_SCENE = 48
IMAGES_PER_STYLE = 4  # share their materials and lighting
BUILDING_PERIOD = 16  # one scene in this many is a building of the built-in simulator
SCENES_PER_TASK = 48  # a task receives its own copy of the libraries

View = tuple[Any, Any, CameraGeometry]  # a frame, its floor coverage in 0..255, and its camera


def render_dataset(
    textures: TextureLibrary, furniture: FurnitureLibrary, scene_count: int, jobs: int
) -> RenderedDataset:
    """Render IMAGES_PER_SCENE images of each scene, in `jobs` processes (0 is one per core)."""
    starts = range(0, scene_count, SCENES_PER_TASK)
    tasks = (
        delayed(_render_scenes)(
            range(start, min(scene_count, start + SCENES_PER_TASK)), textures.training, furniture
        )
        for start in starts
    )
    dataset = RenderedDataset.allocate(scene_count * IMAGES_PER_SCENE)
    results = Parallel(n_jobs=jobs or -1, return_as="generator", max_nbytes=None)(tasks)
    for start, part in zip(starts, track_progress(results, "Rendering", len(starts)), strict=True):
        rows = slice(start * IMAGES_PER_SCENE, start * IMAGES_PER_SCENE + len(part.images))
        dataset.images[rows], dataset.masks[rows] = part.images, part.masks
        dataset.geometry[rows] = part.geometry
    return dataset


def _render_scenes(
    seeds: range, photographs: tuple[Image, ...], furniture: FurnitureLibrary
) -> RenderedDataset:
    cv2.setNumThreads(1)
    dataset = RenderedDataset.allocate(len(seeds) * IMAGES_PER_SCENE)
    mask_size = dataset.masks.shape[:0:-1]
    views = (view for seed in seeds for view in _render_scene(seed, photographs, furniture))
    for index, (bgr, coverage, geometry) in enumerate(views):
        dataset.images[index] = MOBILENET_PREPROCESSING.preprocess_frame(bgr)
        dataset.masks[index] = cv2.resize(coverage, mask_size, interpolation=cv2.INTER_AREA)
        dataset.geometry[index] = geometry.encode()
    return dataset


def _render_scene(
    seed: int, photographs: tuple[Image, ...], furniture: FurnitureLibrary
) -> Iterator[View]:
    if seed % BUILDING_PERIOD == BUILDING_PERIOD - 1:
        building_seed = seed // BUILDING_PERIOD % FIRST_TEST_SEED
        focal_length = building_camera.FOCAL_LENGTH / building_camera.IMAGE_WIDTH
        for image, horizon in generate_building_views(building_seed, IMAGES_PER_SCENE):
            geometry = CameraGeometry(horizon, focal_length)
            yield image.bgr, image.mask.astype(np.uint8) * 255, geometry
        return
    rng = np.random.default_rng([seed, *b"cluttered"])
    while True:
        scene = generate_cluttered_scene(photographs, furniture, rng)
        if not (open_floor := get_open_floor(scene)).is_empty:
            break
    renderer = SceneRenderer(scene, RENDER_SIZE, rng)
    for index in range(IMAGES_PER_SCENE):
        if index % IMAGES_PER_STYLE == 0:
            renderer.shuffle_materials()
            renderer.sample_lighting()
        viewpoint, lens = sample_view(scene, open_floor, SENSOR_SIZE, rng)
        view = renderer.render_view(viewpoint, lens, annotate=True)
        bgr = _simulate_sensor(view.levels, rng)
        horizon = lens.get_horizon(viewpoint.pitch)
        yield bgr, view.floor_coverage, CameraGeometry(horizon, lens.focal_length)
    renderer.close()


def _simulate_sensor(levels: Any, rng: np.random.Generator) -> Any:
    """Apply automatic exposure, blur or sharpening, and JPEG compression."""
    gain = min(4.0, rng.uniform(65, 145) / (np.mean(cv2.mean(levels)[:3]) + 1))
    bgr = cv2.convertScaleAbs(cv2.max(levels, 0.0), alpha=gain)
    kind = rng.random()
    if kind < 0.4:
        bgr = cv2.GaussianBlur(bgr, (0, 0), rng.uniform(0.4, 2.0), sigmaY=rng.uniform(0.4, 1.2))
    elif kind < 0.6:
        amount = rng.uniform(0.3, 1.2)
        bgr = cv2.addWeighted(bgr, 1 + amount, cv2.GaussianBlur(bgr, (0, 0), 1.5), -amount, 0)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 98))])
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)

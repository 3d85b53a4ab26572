"""Renders the figures of docs/methods.md from the first test seeds, with no selection."""

from pathlib import Path

import cv2
import numpy as np

from bench.corridor.runs import TEST_SEEDS
from bench.methods.drivers import (
    STRAIGHT,
    load_controller,
    load_trial,
    record_sensor_data,
    replay_sensor_data,
)
from bench.report import BenchmarkReport
from imitation_driver.baselines.visualization import draw_caption
from imitation_driver.policy.preprocessing import Image
from robot_evaluation.tasks.corridor_driving import CorridorEvaluator

BASELINE_NAMES = ("edges", "floor", "sonar")
DEBUG_IMAGE_SEEDS = TEST_SEEDS[:4]
DEBUG_IMAGE_TIME = 5.0  # s into a run
MAP_WIDTH = 320  # px
MAP_TOP_MARGIN = 24  # px, for the caption


def save_figures(report: BenchmarkReport, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    views_path = output_directory / "methods-views.jpg"
    trails_path = output_directory / "methods-trails.png"
    if not views_path.exists():
        image = np.hstack([_render_debug_images(seed) for seed in DEBUG_IMAGE_SEEDS])
        cv2.imwrite(str(views_path), image, [cv2.IMWRITE_JPEG_QUALITY, 80])
    if not trails_path.exists():
        image = np.hstack([_render_trail(name) for name in (*BASELINE_NAMES, STRAIGHT)])
        cv2.imwrite(str(trails_path), image)
    report.add_heading(f"Wrote {views_path} and {trails_path}")


def _render_debug_images(seed: int) -> Image:
    """Return a column with each baseline's debug image, for a run that `edges` drives."""
    sensor_log = record_sensor_data("edges", seed, DEBUG_IMAGE_TIME)
    images = []
    for name in BASELINE_NAMES:
        controller = load_controller(name)
        replay_sensor_data(controller, sensor_log)
        images.append(draw_caption(controller.render_debug_image(), name))
    return np.vstack(images)


def _render_trail(name: str) -> Image:
    trial, seed = load_trial(name), TEST_SEEDS[0]
    backend = trial.create_backend(seed)
    runner = trial.create_runner(backend, seed)
    evaluator, trail = CorridorEvaluator(backend.world, backend.get_ground_truth(), seed), []
    while (result := evaluator.update(backend.get_ground_truth())) is None:
        runner.step(evaluator.update_period)
        trail.append((backend.pose.x, backend.pose.y))
    image = backend.render_map(np.array(trail)).bgr
    scale = MAP_WIDTH / image.shape[1]
    resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    padded = np.pad(resized, ((MAP_TOP_MARGIN, 0), (0, 0), (0, 0)))
    return draw_caption(padded, f"{name}: {result.termination_reason}")

"""The floor IoU of the bundled model, of models trained on forty images, and of two baselines."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from bench.corridor.runs import TEST_SEEDS
from bench.intervals import report_mean
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache
from imitation_driver.baselines.edge_detector import EdgeBoundaryDetector
from imitation_driver.baselines.ground_projection import convert_boundary_to_mask
from imitation_driver.baselines.pipelines import MIN_STEP_COUNT
from imitation_driver.baselines.segmentation.dataset import LabeledImage, create_dataset
from imitation_driver.baselines.segmentation.inference import FloorSegmenter, compute_iou
from imitation_driver.baselines.segmentation.model_file import FloorModel, load_floor_model
from imitation_driver.baselines.segmentation.training import train_floor_model
from imitation_driver.config import CameraViewConfig
from robot_bringup import resources
from robot_evaluation.data_generation.segmentation_data import generate_labeled_images

MaskPredictor = Callable[[LabeledImage], NDArray[np.bool_]]

IMAGES_PER_TEST_BUILDING = 10
SMALL_DATASET_SIZE = 40  # images, as in the paper
SINGLE_BUILDING_SEED = 0
BUNDLED_MODEL = "bundled floor model"
IOU_TARGETS = {BUNDLED_MODEL: {"at_least": 0.95}}


def run_benchmark(report: BenchmarkReport, result_cache: ResultCache) -> None:
    report.add_heading(
        f"Floor IoU of {IMAGES_PER_TEST_BUILDING} simulated images in each of {len(TEST_SEEDS)}"
        " buildings"
    )
    predictor_factories: dict[str, Callable[[], MaskPredictor]] = {
        BUNDLED_MODEL: lambda: _create_model_predictor(load_floor_model(resources.FLOOR_MODEL)),
        "forty images of forty buildings": lambda: _train_predictor(
            list(generate_labeled_images(range(SMALL_DATASET_SIZE), 1))
        ),
        "edges on single frames": lambda: _predict_from_edges,
        "the same mask for every image": _create_constant_predictor,
    }
    for name, factory in predictor_factories.items():
        scores = result_cache.get_or_compute(
            f"iou/{name}", lambda create: _score_test_buildings(create()), factory
        )
        report_mean(report, name, scores, **IOU_TARGETS.get(name, {}))
    scores_by_test_set = result_cache.get_or_compute(
        f"iou/building-{SINGLE_BUILDING_SEED}", _score_single_building_model, SINGLE_BUILDING_SEED
    )
    for test_set, score in scores_by_test_set.items():
        report.add_metric(f"forty images of one building, {test_set}", score)


@cache
def _get_test_images() -> list[LabeledImage]:
    return list(generate_labeled_images(TEST_SEEDS, IMAGES_PER_TEST_BUILDING))


def _score_test_buildings(predict: MaskPredictor) -> list[float]:
    """Return the mean IoU in each test building."""
    buildings = batched(_get_test_images(), IMAGES_PER_TEST_BUILDING)
    return [_compute_mean_iou(predict, images) for images in buildings]


def _score_single_building_model(seed: int) -> dict[str, float]:
    images = list(generate_labeled_images([seed], 5 * SMALL_DATASET_SIZE))
    predict = _train_predictor(images[:SMALL_DATASET_SIZE])
    return {
        "in that building": _compute_mean_iou(predict, images[SMALL_DATASET_SIZE:]),
        "in the test buildings": fmean(_score_test_buildings(predict)),
    }


def _compute_mean_iou(predict: MaskPredictor, images: Sequence[LabeledImage]) -> float:
    """Average over images, so that an image with little floor has the same weight as any other."""
    return fmean(compute_iou(predict(image), image.mask) for image in images)


def _train_predictor(images: Sequence[LabeledImage]) -> MaskPredictor:
    return _create_model_predictor(train_floor_model([create_dataset(images)], MIN_STEP_COUNT))


def _create_model_predictor(model: FloorModel) -> MaskPredictor:
    segmenter = FloorSegmenter(model)
    return lambda image: segmenter.predict_mask(image.bgr, image.mask.shape[::-1])


def _predict_from_edges(image: LabeledImage) -> NDArray[np.bool_]:
    boundary = EdgeBoundaryDetector(CameraViewConfig()).detect_boundary(image.bgr)
    return convert_boundary_to_mask(boundary, image.mask.shape[::-1])


def _create_constant_predictor() -> MaskPredictor:
    """Return a predictor that ignores the image, and marks the pixels that are usually floor."""
    majority_mask = np.mean([image.mask for image in _get_test_images()], axis=0) > 0.5
    return lambda _: majority_mask

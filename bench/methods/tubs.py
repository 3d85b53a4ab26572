"""The recipe's options, and the two validation splits, on real Donkeycar recordings."""

import tempfile
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np

from bench.intervals import report_mean
from bench.methods.options import (
    DEFAULT_OPTION,
    OPTIONS,
    SONAR_OPTION,
    get_cache_key,
    load_cached_dataset,
)
from bench.policy.training import predict_steering
from bench.policy.tubs import TUB_ARCHIVES, TubSplit, split_tub
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache
from imitation_driver import Policy
from imitation_driver.evaluation.metrics import compute_steering_score, evaluate_policy
from imitation_driver.importers.archive import extract_if_archive
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training.recipes import DEFAULT_RECIPE, PAPER_RECIPE
from imitation_driver.training.train import train_policy

TRAINING_SEEDS = range(3)
# Every option gets the same number of steps, however many frames duplication adds.
TRAINING_SCHEDULE = {"epochs": 6, "epoch_frames": 2500}


def run_benchmark(report: BenchmarkReport, cache: ResultCache, data_directory: Path | None) -> None:
    file_names = TUB_ARCHIVES.values()
    if data_directory is None or not all(
        (data_directory / "driving" / file_name).exists() for file_name in file_names
    ):
        report.add_unmeasured("real tubs", f"DATA must hold driving/{' and '.join(file_names)}")
        return
    for name, file_name in TUB_ARCHIVES.items():
        with ExitStack() as stack:
            work_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            archive_path = data_directory / "driving" / file_name
            tub_directory = stack.enter_context(extract_if_archive(archive_path))
            tub = split_tub(name, tub_directory, work_directory / name)
            _compare_options(report, cache, tub, work_directory / "model.tflite")
            _compare_splits(report, cache, tub)


def _compare_options(
    report: BenchmarkReport, cache: ResultCache, tub: TubSplit, model_path: Path
) -> None:
    report.add_heading(
        f"{tub.name}: the last fifth; each option's change from the default, paired by seed"
    )
    scores = {}  # by option; each of shape (seeds, brightness levels, error and accuracy)
    for name, overrides in OPTIONS.items():
        if name == SONAR_OPTION:  # a tub has no ranges
            continue
        config = DEFAULT_RECIPE.with_overrides(TRAINING_SCHEDULE | overrides)
        key = f"tubs/{tub.name}/{get_cache_key(name, config)}"
        predictions = [
            cache.get_or_compute(f"{key}-{seed}", _train_and_predict, tub, config, seed, model_path)
            for seed in TRAINING_SEEDS
        ]
        scores[name] = np.apply_along_axis(
            lambda steers: astuple(compute_steering_score(steers, tub.test_targets)),
            2,
            np.array(predictions),
        )
        change = scores[name] - (0 if name == DEFAULT_OPTION else scores[DEFAULT_OPTION])
        report_mean(report, f"{name}: error", change[:, 0, 0].tolist())
        report_mean(report, f"{name}: error, dimmed", change[:, 1, 0].tolist())
        report_mean(
            report, f"{name}: balanced accuracy", (100 * change[:, 0, 1]).tolist(), "points"
        )


def _train_and_predict(
    tub: TubSplit, config: TrainingConfig, seed: int, model_path: Path
) -> list[list[float]]:
    """Return the steering predicted for the test frames, at each brightness level."""
    train_policy(load_cached_dataset(tub.training_bag, config.input), config, seed).model.save(
        model_path
    )
    return predict_steering(tub, model_path)


def _compare_splits(report: BenchmarkReport, cache: ResultCache, tub: TubSplit) -> None:
    report.add_heading(f"{tub.name}: the paper's network, with a third held out in two ways")
    for split in ("paper", "blocks"):
        config = PAPER_RECIPE.with_overrides(TRAINING_SCHEDULE | {"split": split, "patience": 0})
        key = f"tubs/{tub.name}/{get_cache_key('split', config)}"
        for label, fraction in cache.get_or_compute(key, _score_split, tub, config).items():
            report.add_metric(f"split={split}: {label}", 100 * fraction, "%")


def _score_split(tub: TubSplit, config: TrainingConfig) -> dict[str, float]:
    dataset = load_cached_dataset(tub.training_bag, config.input)
    result = train_policy(dataset, config)
    policy, split = Policy(result.model), result.split
    validation = evaluate_policy(policy, dataset, split.validation)
    policy.reset()
    test_steers = np.array(
        [policy.decide(cv2.imread(str(path))).steer for path in tub.test_image_paths]
    )
    test_score = compute_steering_score(test_steers, tub.test_targets)
    return {
        "held-out frames also trained on": np.isin(split.validation, split.training).mean(),
        "sector accuracy on the held-out frames": validation.sector_accuracy,
        "balanced accuracy on the held-out frames": validation.steering_score.balanced_accuracy,
        "balanced accuracy on the last fifth": test_score.balanced_accuracy,
    }

"""Compares the default recipe with Donkeycar 5.4 and the paper's recipe, on real recordings.

POLICY_CACHE is the directory of cached results. PEER_SEEDS is the number of seeds per baseline.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from bench.policy import donkeycar_baseline, long_recording
from bench.policy.cached_runs import (
    MODEL_FILE_NAME,
    get_donkeycar_directory,
    get_recipe_directory,
    get_versioned_directory,
    run_donkeycar,
    run_recipe,
)
from bench.policy.training import TrainingRun, use_one_thread
from bench.policy.tubs import BRIGHTNESS_LEVELS, TUB_ARCHIVES, TubSplit, split_tub
from bench.report import BenchmarkReport
from imitation_driver import Policy
from imitation_driver.evaluation.metrics import compute_constant_baseline, compute_steering_score
from imitation_driver.importers.archive import extract_if_archive
from imitation_driver.training.recipes import DEFAULT_RECIPE, PAPER_RECIPE

SEED_COUNT = 3
DEFAULT_METHOD, PAPER_METHOD, DONKEYCAR_METHOD = "default recipe", "paper's recipe", "Donkeycar"
TIMED_TUB_NAME = "shimoda"
TIMED_FRAME_COUNT = 200
TIMING_REPEAT_COUNT = 15

type RunsByMethod = dict[str, list[TrainingRun]]


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    cache_directory = Path(os.environ.get("POLICY_CACHE", "build/bench/policy")).resolve()
    file_names = TUB_ARCHIVES.values()
    if data_directory is None or not all(
        (data_directory / "driving" / file_name).exists() for file_name in file_names
    ):
        report.add_unmeasured("policy", f"DATA must hold driving/{' and '.join(file_names)}")
        return
    if (python := donkeycar_baseline.prepare_interpreter(cache_directory)) is None:
        report.add_unmeasured("policy", donkeycar_baseline.MISSING_PYTHON_HINT)
        return
    use_one_thread()
    versioned_directory = get_versioned_directory(cache_directory)
    baseline_seeds = range(int(os.environ.get("PEER_SEEDS", SEED_COUNT)))
    with ExitStack() as stack:
        work_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, file_name in TUB_ARCHIVES.items():
            archive_path = data_directory / "driving" / file_name
            tub_directory = stack.enter_context(extract_if_archive(archive_path))
            tub = split_tub(name, tub_directory, work_directory / name)
            runs_by_method = {
                DEFAULT_METHOD: [
                    run_recipe(tub, DEFAULT_RECIPE, seed, versioned_directory)
                    for seed in range(SEED_COUNT)
                ],
                PAPER_METHOD: [
                    run_recipe(tub, PAPER_RECIPE, seed, cache_directory) for seed in baseline_seeds
                ],
                DONKEYCAR_METHOD: [
                    run_donkeycar(python, tub, seed, cache_directory) for seed in baseline_seeds
                ],
            }
            _report_accuracy(report, tub, runs_by_method)
            if name == TIMED_TUB_NAME:
                model_directory = get_recipe_directory(tub, DEFAULT_RECIPE, 0, versioned_directory)
                model_path = model_directory / MODEL_FILE_NAME
                _report_training_time(report, runs_by_method, model_path)
                donkeycar_directory = get_donkeycar_directory(tub, 0, cache_directory)
                _report_inference_time(report, tub, model_path, python, donkeycar_directory)
        long_recording.run_benchmark(report, tub, versioned_directory)


def _report_accuracy(report: BenchmarkReport, tub: TubSplit, runs_by_method: RunsByMethod) -> None:
    targets = tub.test_targets
    for level_index, brightness in enumerate(BRIGHTNESS_LEVELS):
        report.add_heading(
            f"{tub.name}: the last {len(targets)} frames, {brightness:.0%} brightness"
        )
        report.add_metric("constant steering: error", compute_constant_baseline(targets).error)
        mean_errors, mean_accuracies = {}, {}
        for method, runs in runs_by_method.items():
            scores = [
                compute_steering_score(np.array(run.steer[level_index]), targets) for run in runs
            ]
            errors = [score.error for score in scores]
            accuracies = [100 * score.balanced_accuracy for score in scores]
            mean_errors[method] = statistics.mean(errors)
            mean_accuracies[method] = statistics.mean(accuracies)
            label = f"{method}: error (seeds: {_format_values(errors, 3)})"
            report.add_metric(label, mean_errors[method])
            label = f"{method}: balanced accuracy (seeds: {_format_values(accuracies, 1)})"
            report.add_metric(label, mean_accuracies[method], "%")
        error_reduction = 1 - mean_errors.pop(DEFAULT_METHOD) / min(mean_errors.values())
        accuracy_gain = mean_accuracies.pop(DEFAULT_METHOD) - max(mean_accuracies.values())
        label = "error below the better baseline's"
        report.add_metric(label, 100 * error_reduction, "%", at_least=10)
        label = "balanced accuracy above the better baseline's"
        report.add_metric(label, accuracy_gain, "points", at_least=3)


def _report_training_time(
    report: BenchmarkReport, runs_by_method: RunsByMethod, model_path: Path
) -> None:
    report.add_heading(
        f"{TIMED_TUB_NAME}: training on one thread, from the recording to a TFLite file"
    )
    cpu_times = {}
    for method, runs in runs_by_method.items():
        cpu_times[method] = statistics.mean(run.cpu for run in runs)
        epoch_counts = _format_values((run.epochs for run in runs), 0)
        report.add_metric(f"{method} (epochs: {epoch_counts})", cpu_times[method], "CPU s")
    speedup = cpu_times[DONKEYCAR_METHOD] / cpu_times[DEFAULT_METHOD]
    report.add_metric("speedup over Donkeycar", speedup, "x", at_least=5)
    report.add_metric("size of the model", model_path.stat().st_size / 1000, "kB", at_most=500)


def _report_inference_time(
    report: BenchmarkReport,
    tub: TubSplit,
    model_path: Path,
    python: Path,
    donkeycar_directory: Path,
) -> None:
    report.add_heading("From a 160 x 120 frame to steering and throttle, on one thread")
    image_paths = tub.test_image_paths[:TIMED_FRAME_COUNT]
    policy, images = Policy(model_path), [cv2.imread(str(path)) for path in image_paths]

    def measure_policy() -> float:
        start_time = time.process_time()
        for image in images:
            policy.decide(image)
        return (time.process_time() - start_time) / len(images)

    timer = donkeycar_baseline.start_inference_timer(python, donkeycar_directory, image_paths)
    with timer as measure_donkeycar:
        samples = [(measure_donkeycar(), measure_policy()) for _ in range(TIMING_REPEAT_COUNT)]
    donkeycar_time, policy_time = np.median(samples, axis=0)
    report.add_metric("Donkeycar's default pilot on LiteRT", 1000 * donkeycar_time, "CPU ms")
    report.add_metric("Policy.decide", 1000 * policy_time, "CPU ms")
    report.add_metric("speedup over Donkeycar", donkeycar_time / policy_time, "x", at_least=5)


def _format_values(values: Iterable[float], decimal_count: int) -> str:
    return ", ".join(f"{value:.{decimal_count}f}" for value in values)

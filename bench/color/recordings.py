"""Accuracy on every data set in DATA/color. "Unsure" counts as an error."""

from pathlib import Path

import numpy as np

from bench.color.baselines import (
    DEFAULT_METHOD,
    MULTINOMIAL_METHOD,
    stack_samples,
    train_predictors,
)
from bench.report import BenchmarkReport
from color_sensing.importers.sample_loader import load_samples
from color_sensing.training.evaluation import split_samples
from color_sensing.training.trainers import train_default_model
from robot_core.data_types import UNSURE_LABEL

ABSOLUTE_TARGET_DATASET = "ev3-waddle"
TARGET_ACCURACY = 98.0  # %
RELATIVE_TARGET_DATASET = "tcs3200-ghimire"  # the target is the multinomial baseline's accuracy
EXCLUDED_LABELS = ("toofar",)  # not colours
LIGHTING_GAINS = ((0.6, 0.6, 0.6, 0.6), (1.6, 1.6, 1.6, 1.6), (1.1, 1, 0.9, 1), (0.9, 1, 1.1, 1))


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    paths = data_directory.glob("color/*") if data_directory else []
    directories = sorted(path for path in paths if path.is_dir())
    if ABSOLUTE_TARGET_DATASET not in [directory.name for directory in directories]:
        report.add_heading("Real recordings")
        reason = f"give DATA, a directory that contains color/{ABSOLUTE_TARGET_DATASET}"
        report.add_unmeasured(ABSOLUTE_TARGET_DATASET, reason)
    for directory in directories:
        _evaluate_dataset(report, directory)


def _evaluate_dataset(report: BenchmarkReport, directory: Path) -> None:
    sample_sets = [s for s in load_samples([str(directory)]) if s.name not in EXCLUDED_LABELS]
    training_sets, test_sets = split_samples(sample_sets)
    counts, labels = stack_samples(test_sets)
    colors = sorted(set(labels))
    report.add_heading(f"{directory.name}: {len(colors)} colours, the last {len(labels)} held out")
    predictors = train_predictors(training_sets)
    accuracies = {
        method: 100 * np.mean(labels == predict(counts)) for method, predict in predictors.items()
    }
    target = {
        ABSOLUTE_TARGET_DATASET: TARGET_ACCURACY,
        RELATIVE_TARGET_DATASET: accuracies[MULTINOMIAL_METHOD],
    }.get(directory.name, -np.inf)
    for method, accuracy in accuracies.items():
        minimum = target if method == DEFAULT_METHOD else -np.inf
        report.add_metric(method, accuracy, "%", at_least=minimum)
    for method, predict in predictors.items():
        is_correct = [labels == predict(counts * g[: counts.shape[1]]) for g in LIGHTING_GAINS]
        report.add_metric(f"{method}, under other lighting", 100 * np.mean(is_correct), "%")
    for color in colors if len(colors) > 2 else ():
        model = train_default_model([s for s in training_sets if s.name != color])
        is_unsure = np.array(model.predict_labels(counts[labels == color])) == UNSURE_LABEL
        report.add_metric(f"ours, unsure of untrained {color}", 100 * is_unsure.mean(), "%")

"""Accuracy with 20 readings per colour, from the real recordings and from synthetic sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.color.baselines import DEFAULT_METHOD, stack_samples, train_multinomial
from bench.color.recordings import EXCLUDED_LABELS
from bench.report import BenchmarkReport
from color_sensing.importers.sample_loader import load_samples
from color_sensing.samples import SampleSet
from color_sensing.training.evaluation import compute_confusion_matrix, split_samples
from color_sensing.training.trainers import train_default_model
from support.colors import READINGS_PER_COLOR, generate_small_set

SEEDS = range(100, 150)


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    report.add_heading(f"{len(SEEDS)} sets of {READINGS_PER_COLOR} readings per colour")
    _evaluate_sets(report, "synthetic", list(map(generate_small_set, SEEDS)))
    for directory in sorted(data_directory.glob("color/*/")) if data_directory else []:
        full_sets = [s for s in load_samples([str(directory)]) if s.name not in EXCLUDED_LABELS]
        _evaluate_sets(report, directory.name, [_draw_readings(full_sets, seed) for seed in SEEDS])


def _draw_readings(sample_sets: Sequence[SampleSet], seed: int) -> list[SampleSet]:
    """Return random readings of each set, in their recorded order."""
    rng = np.random.default_rng(seed)
    return [
        replace(s, counts=s.counts[np.sort(rng.permutation(len(s.counts))[:READINGS_PER_COLOR])])
        for s in sample_sets
    ]


def _evaluate_sets(report: BenchmarkReport, name: str, datasets: list[list[SampleSet]]) -> None:
    accuracies = []
    for training_sets, test_sets in map(split_samples, datasets):
        matrix = compute_confusion_matrix(train_default_model(training_sets), test_sets)
        baseline_accuracy = train_multinomial(training_sets).score(*stack_samples(test_sets))
        accuracies.append((matrix.accuracy, baseline_accuracy))
    ours, baseline = 100 * np.transpose(accuracies)
    report.add_metric(f"{name}: plain multinomial", baseline.mean(), "%")
    report.add_metric(f"{name}: {DEFAULT_METHOD}", ours.mean(), "%", at_least=baseline.mean())
    report.add_metric(f"{name}: sets in which ours is lower", np.sum(ours < baseline - 1e-9), "")

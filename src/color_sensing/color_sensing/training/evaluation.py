"""Evaluates a model on held-out readings."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from color_sensing.exposure import compute_exposure_ratio
from color_sensing.model import ColorModel
from color_sensing.samples import SampleSet
from color_sensing.training.trainers import MIN_READINGS_PER_COLOR
from robot_core.data_types import UNSURE_LABEL

TRAINING_FRACTION = 0.7
CONFUSION_WARNING_RATE = 0.02  # fraction of two colours' readings that are labelled as each other


@dataclass(frozen=True)
class ConfusionMatrix:
    names: tuple[str, ...]
    counts: NDArray[np.int64]  # (true colour, predicted label); the last column is UNSURE_LABEL

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def find_confused_pairs(self) -> dict[tuple[str, str], float]:
        """Return the confusion rate of each pair of colours that reaches CONFUSION_WARNING_RATE."""
        totals = self.counts.sum(1)
        rates = {
            (self.names[a], self.names[b]): (self.counts[a, b] + self.counts[b, a])
            / max(totals[a] + totals[b], 1)
            for a, b in itertools.combinations(range(len(self.names)), 2)
        }
        return {pair: float(rate) for pair, rate in rates.items() if rate >= CONFUSION_WARNING_RATE}

    def format_table(self) -> list[str]:
        rows = [["truth \\ answer", *self.names, UNSURE_LABEL]]
        rows += [[name, *map(str, row)] for name, row in zip(self.names, self.counts, strict=True)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def split_samples(
    sample_sets: Sequence[SampleSet], shuffle: bool = False
) -> tuple[list[SampleSet], list[SampleSet]]:
    """Return (training sets, test sets), holding out the last 30% of each set.

    Consecutive readings are correlated, so `shuffle` leaks data and overestimates the accuracy.
    """
    rng = np.random.default_rng(0)
    training_sets, test_sets = [], []
    for sample_set in sample_sets:
        counts = rng.permutation(sample_set.counts) if shuffle else sample_set.counts
        split_index = max(int(TRAINING_FRACTION * len(counts)), MIN_READINGS_PER_COLOR)
        training_sets.append(replace(sample_set, counts=counts[:split_index]))
        if len(counts) > split_index:
            test_sets.append(replace(sample_set, counts=counts[split_index:]))
    return training_sets, test_sets


def compute_confusion_matrix(
    model: ColorModel, sample_sets: Sequence[SampleSet]
) -> ConfusionMatrix:
    label_indices = {name: index for index, name in enumerate((*model.names, UNSURE_LABEL))}
    readings = [
        sample_set.counts[:, : model.channel_count]
        * compute_exposure_ratio(sample_set.exposure, model.exposure)
        for sample_set in sample_sets
    ]
    true_indices = np.repeat(
        [label_indices[sample_set.name] for sample_set in sample_sets], list(map(len, readings))
    )
    predictions = model.predict_labels(np.vstack(readings))
    counts = np.zeros((len(model.names), len(label_indices)), np.int64)
    np.add.at(counts, (true_indices, np.array([label_indices[name] for name in predictions])), 1)
    return ConfusionMatrix(model.names, counts)

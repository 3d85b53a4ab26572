"""The training and validation split, and class balancing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imitation_driver.datasets.dataset import Dataset, Indices
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.sectors import Sector

BLOCK_FRAME_COUNT = 450  # 30 s at 15 Hz
MIN_VALIDATION_BLOCK_COUNT = 3
GUARD_INTERVAL = 1.0  # s on each side of a validation block that training does not use either
STEERING_CLASSES = np.array([0, 1, 2, 1, 1, 1, 0, 1, 2])  # by sector: 0 left, 1 straight, 2 right
CLASS_WEIGHT_EXPONENT = 0.6  # 0 weights all frames equally; 1 weights all steering classes equally
MAX_CLASS_WEIGHT = 5.0  # relative to the most frequent steering class


@dataclass(frozen=True)
class Split:
    """Indices into a dataset."""

    training: Indices  # an oversampled frame occurs more than once
    validation: Indices


def split_dataset(dataset: Dataset, config: TrainingConfig, rng: np.random.Generator) -> Split:
    """Split `dataset` as `config.split` says, and oversample it if `config.balance` says so."""

    def balance_classes(indices: Indices) -> Indices:
        if config.balance == "duplicate":
            return _oversample_sectors(indices, dataset.sectors)
        return indices

    if config.has_leaky_split:
        indices = rng.permutation(balance_classes(np.arange(len(dataset))))
        validation_count = max(1, round(len(indices) * config.held_out))
        return Split(indices[validation_count:], np.sort(indices[:validation_count]))
    validation = _select_validation_blocks(dataset, config.held_out)
    training = np.flatnonzero(~_compute_guard_mask(dataset, validation))
    return Split(balance_classes(training), validation)


def compute_sector_weights(sectors: Indices, config: TrainingConfig) -> NDArray[np.float32]:
    """Return each sector's loss weight, normalized to a mean of 1 over the frames' `sectors`."""
    weights = np.ones(len(Sector), np.float32)
    if config.balance == "weights":
        counts = np.maximum(np.bincount(STEERING_CLASSES[sectors], minlength=3), 1)
        class_weights = (counts.max() / counts) ** CLASS_WEIGHT_EXPONENT
        weights[:] = np.minimum(class_weights, MAX_CLASS_WEIGHT)[STEERING_CLASSES]
    return weights / weights[sectors].mean()


def _select_validation_blocks(dataset: Dataset, fraction: float) -> Indices:
    """Select evenly spaced episodes if there are enough, or else blocks of consecutive frames.

    The selection is deterministic, so that every seed and recipe is scored on the same frames.
    """
    frame_count = len(dataset)
    min_block_count = round(MIN_VALIDATION_BLOCK_COUNT / fraction)
    episode_sizes = np.bincount(dataset.episode_indices)
    block_indices = dataset.episode_indices
    if len(episode_sizes) < min_block_count or episode_sizes.max() > fraction * frame_count:
        block_count = min(frame_count, max(min_block_count, frame_count // BLOCK_FRAME_COUNT))
        block_indices = np.arange(frame_count) * block_count // frame_count
    is_validation_block = np.diff(np.floor(np.arange(block_indices[-1] + 2) * fraction + 0.5)) > 0
    return np.flatnonzero(is_validation_block[block_indices])


def _compute_guard_mask(dataset: Dataset, validation: Indices) -> NDArray[np.bool_]:
    """Mark the sorted `validation` frames, and those within GUARD_INTERVAL in the same episode."""
    positions = np.searchsorted(validation, np.arange(len(dataset)))
    previous_indices = validation[np.maximum(positions - 1, 0)]
    next_indices = validation[np.minimum(positions, len(validation) - 1)]
    mask = np.zeros(len(dataset), bool)
    for neighbors in (previous_indices, next_indices):
        is_close = np.abs(dataset.stamps - dataset.stamps[neighbors]) <= GUARD_INTERVAL
        mask |= is_close & (dataset.episode_indices == dataset.episode_indices[neighbors])
    return mask


def _oversample_sectors(indices: Indices, sectors: Indices) -> Indices:
    """Repeat each sector's frames until it has as many as the most frequent sector."""
    groups = [indices[sectors[indices] == sector] for sector in np.unique(sectors[indices])]
    max_count = max(map(len, groups), default=0)
    return np.concatenate([indices[:0], *(np.resize(group, max_count) for group in groups)])

"""The training loop. TensorFlow runs it on a GPU if it finds one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from imitation_driver.datasets.dataset import Dataset, Indices
from imitation_driver.evaluation.metrics import EpochLosses
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training import networks
from imitation_driver.training.augmentation import Batch, create_augmented_batch, create_batch
from imitation_driver.training.optimization import (
    create_cosine_schedule,
    create_train_step,
    trace_function,
)
from imitation_driver.training.split import Split, compute_sector_weights
from robot_core.progress import track_progress

ACTION_LOSS_WEIGHT = 2.0  # of the action's L1 error, relative to the sector's cross-entropy
MIN_FRAMES_PER_EPOCH = 2500  # so that a short recording still gets enough steps
MAX_VALIDATION_FRAME_COUNT = 2000  # scored after each epoch
INFERENCE_BATCH_SIZE = 128
MUON_MOMENTUM = 0.9


@dataclass(frozen=True)
class TrainingStage:
    """A network to train, and the functions that build its batches from dataset indices."""

    title: str  # of the progress bar
    network: Any
    get_inputs: Callable[[Batch], list[Any]]
    create_training_batch: Callable[[Indices], Batch]
    create_validation_batch: Callable[[Indices], Batch]


def create_encoder_stage(
    network: Any, dataset: Dataset, config: TrainingConfig, rng: np.random.Generator
) -> TrainingStage:
    """Return the stage that trains the whole network on single frames."""
    return TrainingStage(
        title="Training",
        network=network,
        get_inputs=lambda batch: networks.select_inputs(network, batch.images, batch.proximities),
        create_training_batch=lambda indices: create_augmented_batch(dataset, indices, config, rng),
        create_validation_batch=lambda indices: create_batch(dataset, indices),
    )


def fit_stage(
    stage: TrainingStage,
    dataset: Dataset,
    split: Split,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> list[EpochLosses]:
    """Train `stage.network` in place. With early stopping, restore its best weights at the end."""
    network, frames_per_epoch = stage.network, len(split.training)
    if config.epoch_frames:
        frames_per_epoch = min(max(frames_per_epoch, MIN_FRAMES_PER_EPOCH), config.epoch_frames)
    steps_per_epoch = math.ceil(frames_per_epoch / config.batch)
    sector_weights = compute_sector_weights(dataset.sectors[split.training], config)
    compute_loss = _create_loss_function(stage, config, sector_weights)
    optimizer = _create_optimizer(config, steps_per_epoch * config.epochs)
    example = stage.create_validation_batch(split.training[:1])
    train_step = create_train_step(
        network, lambda *arrays: compute_loss(Batch(*arrays), True), optimizer, example
    )
    validation_step = trace_function(lambda *arrays: compute_loss(Batch(*arrays), False), example)
    validation_stride = math.ceil(len(split.validation) / MAX_VALIDATION_FRAME_COUNT)
    validation_indices = split.validation[::validation_stride]
    history: list[EpochLosses] = []
    best_epoch, best_weights = 0, None
    for epoch in track_progress(range(config.epochs), stage.title, config.epochs):
        batches = np.resize(rng.permutation(split.training), (steps_per_epoch, config.batch))
        losses = [float(train_step(*stage.create_training_batch(indices))) for indices in batches]
        validation_loss = _compute_mean_loss(validation_step, stage, validation_indices)
        history.append(EpochLosses(float(np.mean(losses)), validation_loss))
        if config.patience and validation_loss <= history[best_epoch].validation_loss:
            best_epoch, best_weights = epoch, network.get_weights()
        if config.patience and epoch - best_epoch >= config.patience:
            break
    if best_weights:
        network.set_weights(best_weights)
    return history


def split_into_batches(indices: Indices) -> list[Indices]:
    """Split `indices` into nearly equal batches of at most INFERENCE_BATCH_SIZE."""
    return np.array_split(indices, math.ceil(len(indices) / INFERENCE_BATCH_SIZE))


def _create_optimizer(config: TrainingConfig, step_count: int) -> Any:
    learning_rate = config.learning_rate
    if config.anneal:
        learning_rate = create_cosine_schedule(learning_rate, step_count)
    if config.optimiser == "adam":
        return keras.optimizers.Adam(learning_rate, weight_decay=config.decay or None)
    return keras.optimizers.Muon(
        learning_rate,
        weight_decay=config.decay,
        momentum=MUON_MOMENTUM,
        exclude_layers=[networks.CONFIDENCES_LAYER, networks.ACTIONS_LAYER],
    )


def _create_loss_function(
    stage: TrainingStage, config: TrainingConfig, sector_weights: Any
) -> Callable[[Batch, bool], Any]:
    """Return the loss: sector cross-entropy, plus the L1 error of the true sector's action."""

    def compute_loss(batch: Batch, training: bool) -> Any:
        output = stage.network(stage.get_inputs(batch), training=training)
        sector_losses = -batch.soft_labels * tf.math.log(output[..., 0] + 1e-7)
        if config.has_action_regression:
            action_errors = tf.reduce_sum(tf.abs(output[..., 1:] - batch.actions[:, None]), 2)
            sector_mask = tf.one_hot(batch.sectors, output.shape[1])
            sector_losses += ACTION_LOSS_WEIGHT * action_errors * sector_mask
        return tf.reduce_mean(tf.reduce_sum(sector_losses * sector_weights, 1))

    return compute_loss


def _compute_mean_loss(
    validation_step: Callable[..., Any], stage: TrainingStage, indices: Indices
) -> float:
    total_loss = sum(
        len(batch_indices) * float(validation_step(*stage.create_validation_batch(batch_indices)))
        for batch_indices in split_into_batches(indices)
    )
    return total_loss / len(indices)

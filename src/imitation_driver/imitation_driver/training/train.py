"""Trains or fine-tunes a policy on a dataset."""

from dataclasses import dataclass

import keras
import numpy as np

from imitation_driver.datasets.dataset import Dataset
from imitation_driver.evaluation.metrics import EpochLosses
from imitation_driver.policy.metadata import PolicyFile, PolicyMetadata
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training import networks
from imitation_driver.training.augmentation import create_batch
from imitation_driver.training.recipes import DEFAULT_RECIPE
from imitation_driver.training.split import Split, split_dataset
from imitation_driver.training.temporal_head import TEMPORAL_STAGE_OVERRIDES, create_temporal_stage
from imitation_driver.training.tflite_export import export_policy
from imitation_driver.training.trainer import create_encoder_stage, fit_stage
from robot_core.errors import UserError

MIN_TRAINING_FRAME_COUNT = 20  # after the validation frames are removed
EXPORT_CHECK_FRAME_COUNT = 32


@dataclass(frozen=True)
class TrainingResult:
    model: PolicyFile
    split: Split
    history: list[EpochLosses]


def train_policy(
    dataset: Dataset,
    config: TrainingConfig = DEFAULT_RECIPE,
    seed: int = 0,
    base_model: PolicyFile | None = None,
) -> TrainingResult:
    """Train a policy and export it to TFLite.

    Args:
        dataset: Frames that were preprocessed with `config.input`.
        config: The hyperparameters.
        seed: Seeds the weights, the sampling and the augmentation.
        base_model: A policy to fine-tune. By default, training starts from random weights.
    """
    if dataset.preprocessing != config.input:
        raise ValueError("dataset.preprocessing differs from config.input")
    base = base_model.metadata if base_model else None
    if base:
        config.check_can_fine_tune(base.training_config)
    keras.backend.clear_session()  # resets the numbering of layer names, which the file contains
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    split = split_dataset(dataset, config, rng) if len(dataset) > MIN_TRAINING_FRAME_COUNT else None
    if split is None or len(split.training) < MIN_TRAINING_FRAME_COUNT:
        raise UserError(
            f"{len(dataset)} frames are too few to train on; record a minute of driving or more."
        )
    if base_model:
        network = networks.restore_network(base_model)
    else:
        network = networks.build_network(config)
        networks.initialize_action_biases(
            network, dataset.actions[split.training], dataset.sectors[split.training]
        )
    encoder_stage = create_encoder_stage(network, dataset, config, rng)
    history = fit_stage(encoder_stage, dataset, split, config, rng)
    if config.memory:
        temporal_stage = create_temporal_stage(network, dataset)
        temporal_config = config.with_overrides(TEMPORAL_STAGE_OVERRIDES)
        history += fit_stage(temporal_stage, dataset, split, temporal_config, rng)
    base_fingerprints = base.episode_fingerprints if base else frozenset()
    metadata = PolicyMetadata(
        training_config=config,
        frame_size=dataset.frame_size,
        chassis=dataset.chassis,
        simulated=dataset.simulated and (base is None or base.simulated),
        frame_count=len(dataset),
        seed=seed,
        episode_fingerprints=dataset.compute_fingerprints() | base_fingerprints,
    )
    check_batch = create_batch(dataset, rng.choice(split.validation, EXPORT_CHECK_FRAME_COUNT))
    return TrainingResult(export_policy(network, metadata, check_batch), split, history)

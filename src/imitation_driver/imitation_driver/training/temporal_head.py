"""The second training stage of a network with `memory`.

The first stage trained the encoder on single frames, with a zero feature history. This stage
freezes it, computes each frame's features once, and trains the last layers to use the history.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imitation_driver.datasets.dataset import Dataset, Indices
from imitation_driver.policy.feature_history import MAX_FRAME_GAP, Features, compute_history_states
from imitation_driver.training import networks
from imitation_driver.training.augmentation import ONE_HOT_SECTORS, Batch, create_batch
from imitation_driver.training.optimization import trace_function
from imitation_driver.training.trainer import TrainingStage, split_into_batches
from robot_core.progress import track_progress

TEMPORAL_STAGE_OVERRIDES = {
    "epochs": 8, "epoch_frames": 500_000, "batch": 256, "optimiser": "adam", "decay": 0.0,
    "learning_rate": 0.004, "anneal": True, "patience": 0,
}  # fmt: skip
HISTORY_RESET_PERIOD = 10.0  # s


def create_temporal_stage(network: Any, dataset: Dataset) -> TrainingStage:
    """Return the stage. Its batches' `images` hold a frame's features, then its history."""
    features = _compute_features(network, dataset)
    history = compute_history_states(features, _insert_periodic_gaps(dataset))

    def create_feature_batch(indices: Indices) -> Batch:
        inputs: Any = np.concatenate([features[indices, None], history[indices]], axis=1)
        proximities, sectors = dataset.proximities[indices], dataset.sectors[indices]
        return Batch(
            inputs, proximities, dataset.actions[indices], sectors, ONE_HOT_SECTORS[sectors]
        )

    return TrainingStage(
        title="Training the temporal head",
        network=networks.extract_temporal_head(network),
        get_inputs=lambda batch: [batch.images[:, 0], batch.images[:, 1:]],
        create_training_batch=create_feature_batch,
        create_validation_batch=create_feature_batch,
    )


def _insert_periodic_gaps(dataset: Dataset) -> NDArray[np.float64]:
    """Return the stamps with a gap every HISTORY_RESET_PERIOD, which resets the history.

    Otherwise the training data would have almost no frames with an empty history.
    """
    elapsed = dataset.stamps - dataset.stamps[dataset.sequence_start_indices]
    gap_counts = np.cumsum(np.diff(elapsed // HISTORY_RESET_PERIOD, prepend=0) > 0)
    return dataset.stamps + 2 * MAX_FRAME_GAP * gap_counts


def _compute_features(network: Any, dataset: Dataset) -> Features:
    model = networks.add_feature_output(network)
    example = create_batch(dataset, np.arange(1))
    encode_frames = trace_function(
        lambda *inputs: model(networks.select_inputs(model, *inputs))[1],
        (example.images, example.proximities),
    )
    index_batches = split_into_batches(np.arange(len(dataset)))
    batches = (
        create_batch(dataset, indices)
        for indices in track_progress(index_batches, "Computing features", len(index_batches))
    )
    return np.concatenate([encode_frames(batch.images, batch.proximities) for batch in batches])

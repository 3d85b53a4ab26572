"""Converts a Keras model to TFLite, and checks that both give the same outputs."""

from typing import Any

import numpy as np
import tensorflow as tf

from imitation_driver.policy.feature_history import compute_history_states
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import PolicyFile, PolicyMetadata
from imitation_driver.policy.model_file import ModelMetadata, StoredModel, pack_weights
from imitation_driver.training.augmentation import Batch
from imitation_driver.training.networks import add_feature_output, select_inputs
from robot_core.errors import UserError

OUTPUT_TOLERANCE = 1e-2  # a GPU computes with lower precision than LiteRT
CHECK_FRAME_PERIOD = 0.1  # s between the frames of the check batch


def export_policy(network: Any, metadata: PolicyMetadata, check_batch: Batch) -> PolicyFile:
    """Convert `network`, and verify the result on `check_batch`."""
    has_memory = metadata.training_config.memory
    file = convert_to_tflite(add_feature_output(network) if has_memory else network, metadata)
    check_export(network, file, check_batch)
    return file


def convert_to_tflite[MetadataT: ModelMetadata](
    network: Any, metadata: MetadataT
) -> StoredModel[MetadataT]:
    """Convert a Keras model for a batch size of 1. Raise UserError if a weight is not finite."""
    if not all(np.isfinite(array).all() for array in network.get_weights()):
        raise UserError("Training diverged; lower the recipe's learning_rate.")
    # The converter does not freeze Keras 3 variables, so their values are traced as constants.
    trainable_values = [variable.numpy() for variable in network.trainable_variables]
    non_trainable_values = [variable.numpy() for variable in network.non_trainable_variables]

    def run_network(*inputs: Any) -> Any:
        outputs, _ = network.stateless_call(trainable_values, non_trainable_values, list(inputs))
        return outputs

    signature = [
        tf.TensorSpec((1, *tensor.shape[1:]), name=tensor.name) for tensor in network.inputs
    ]
    function = tf.function(run_network, signature, autograph=False).get_concrete_function()
    flatbuffer = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    return StoredModel(metadata, flatbuffer, pack_weights(network.get_weights()))


def check_export(network: Any, file: PolicyFile, batch: Batch) -> None:
    """Raise UserError unless `file` and `network` agree on `batch`, run as consecutive frames."""
    inputs, history = (batch.images, batch.proximities), None
    stamps = np.arange(len(batch.images), dtype=np.float64) * CHECK_FRAME_PERIOD
    if file.metadata.training_config.memory:
        _, features = add_feature_output(network)(select_inputs(network, *inputs))
        history = compute_history_states(features.numpy(), stamps)
    policy = Policy(file)
    tflite_outputs = [policy.run_network(*frame) for frame in zip(*inputs, stamps, strict=True)]
    check_outputs_match(network(select_inputs(network, *inputs, history)), tflite_outputs)


def check_outputs_match(keras_outputs: Any, tflite_outputs: Any) -> None:
    """Raise UserError if the outputs differ by more than OUTPUT_TOLERANCE, or contain NaN."""
    difference = np.abs(np.asarray(keras_outputs) - tflite_outputs).max()
    if not difference <= OUTPUT_TOLERANCE:
        raise UserError(
            f"The TFLite model differs from the Keras model by {difference:.3g}, so it was not"
            " saved; install another version of TensorFlow."
        )

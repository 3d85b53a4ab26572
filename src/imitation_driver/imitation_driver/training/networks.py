"""The Keras networks. Each outputs one row per sector: its confidence, steering and throttle."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from numpy.typing import NDArray

from imitation_driver.policy.feature_history import FEATURE_COUNT, HISTORY_SHAPE
from imitation_driver.policy.metadata import PolicyFile
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.config.robot import SONAR_NAMES
from robot_core.sectors import SECTOR_BOUNDARY, Sector

SECTOR_COUNT = len(Sector)
PAPER_FEATURE_COUNT = 128
# The midpoints of the intervals SECTOR_BOUNDARY..1 and 0..SECTOR_BOUNDARY.
_OUTER, _INNER = (1 + SECTOR_BOUNDARY) / 2, SECTOR_BOUNDARY / 2
# Each sector is a rectangle in (steer, throttle) space.
SECTOR_CENTERS = np.array([
    [_OUTER, -0.5], [0, -_OUTER], [-_OUTER, -0.5],
    [0, _INNER], [0, 0], [0, -_INNER],
    [_OUTER, 0.5], [0, _OUTER], [-_OUTER, 0.5],
], np.float32)  # fmt: skip
SECTOR_HALF_WIDTHS = np.array([
    [1 - _OUTER, 0.5], [SECTOR_BOUNDARY, 1 - _OUTER], [1 - _OUTER, 0.5],
    [SECTOR_BOUNDARY, _INNER], [0, 0], [SECTOR_BOUNDARY, _INNER],
    [1 - _OUTER, 0.5], [SECTOR_BOUNDARY, 1 - _OUTER], [1 - _OUTER, 0.5],
], np.float32)  # fmt: skip
FEATURES_LAYER, CONFIDENCES_LAYER, ACTIONS_LAYER = "features", "confidences", "actions"


def build_network(config: TrainingConfig) -> Any:
    """Return an untrained Keras model with the inputs image, and optionally sonar and memory."""
    height, width, channel_count = config.input.shape
    inputs = [keras.Input((height, width, channel_count * config.input.stack), name="image")]
    if config.uses_paper_network:
        encoding, feature_count = _build_paper_encoder(inputs[0]), PAPER_FEATURE_COUNT
    else:
        encoding, feature_count = _build_compact_encoder(inputs[0]), FEATURE_COUNT
    if config.input.sonar:
        inputs.append(keras.Input((len(SONAR_NAMES),), name="sonar"))
        encoding = layers.Concatenate()([encoding, layers.Dense(16, "relu")(inputs[1])])
    hidden = layers.Dense(feature_count, "relu", name=FEATURES_LAYER)(encoding)
    if config.memory:
        inputs.append(keras.Input(HISTORY_SHAPE, name="memory"))
        hidden = layers.Concatenate()([hidden, layers.Flatten()(inputs[-1])])
        hidden = layers.Dense(64, "relu")(layers.Dropout(0.1)(hidden))
    if config.uses_paper_network:
        hidden = layers.Dropout(0.5)(hidden)
    confidences = layers.Dense(SECTOR_COUNT, "softmax", name=CONFIDENCES_LAYER)(hidden)
    # Without regression this layer is frozen, so each sector's action stays at its mean.
    action_offsets = layers.Dense(
        2 * SECTOR_COUNT,
        "tanh",
        kernel_initializer="zeros",
        trainable=config.has_action_regression,
        name=ACTIONS_LAYER,
    )(hidden)
    action_offsets = layers.Reshape((SECTOR_COUNT, 2))(action_offsets)
    actions = action_offsets * SECTOR_HALF_WIDTHS + SECTOR_CENTERS
    output = ops.concatenate([layers.Reshape((SECTOR_COUNT, 1))(confidences), actions], axis=2)
    return keras.Model(inputs, output)


def select_inputs(network: Any, images: Any, proximities: Any, history: Any = None) -> list[Any]:
    """Return the arrays that `network` takes, in its order. The default `history` is all zeros."""
    if history is None:
        history = tf.zeros((tf.shape(images)[0], *HISTORY_SHAPE))
    arrays_by_name = {"image": images, "sonar": proximities, "memory": history}
    return [tf.cast(arrays_by_name[tensor.name], tf.float32) for tensor in network.inputs]


def add_feature_output(network: Any) -> Any:
    """Return a model on the same layers that also outputs the features for a FeatureHistory."""
    return keras.Model(network.inputs, [network.output, network.get_layer(FEATURES_LAYER).output])


def extract_temporal_head(network: Any) -> Any:
    """Return the layers that map a frame's features and its feature history to the output."""
    features = network.get_layer(FEATURES_LAYER).output
    return keras.Model([features, network.inputs[-1]], network.output)


def restore_network(file: PolicyFile) -> Any:
    """Rebuild the Keras model of a policy file, with its stored weights."""
    network = build_network(file.metadata.training_config)
    network.set_weights(file.unpack_weights())
    return network


def initialize_action_biases(
    network: Any, actions: NDArray[np.float32], sectors: NDArray[np.intp]
) -> None:
    """Set an untrained network's action for each sector to the mean of that sector's `actions`."""
    means = SECTOR_CENTERS.copy()
    for sector in np.unique(sectors):
        means[sector] = actions[sectors == sector].mean(axis=0)
    offsets = np.clip((means - SECTOR_CENTERS) / np.maximum(SECTOR_HALF_WIDTHS, 1e-6), -0.99, 0.99)
    network.get_layer(ACTIONS_LAYER).bias.assign(np.arctanh(offsets).ravel())


def _build_compact_encoder(image: Any) -> Any:
    feature_maps = layers.Rescaling(1 / 64, -2.0)(image)
    for filter_count, kernel_size, stride in ((16, 4, 2), (24, 3, 2), (32, 3, 2), (32, 3, 1)):
        feature_maps = layers.Conv2D(
            filter_count, kernel_size, stride, activation="relu", kernel_initializer="he_normal"
        )(feature_maps)
    return layers.Dropout(0.2)(layers.Flatten()(feature_maps))


def _build_paper_encoder(image: Any) -> Any:
    feature_maps = layers.Rescaling(1 / 255)(image)
    for filter_count in (32, 64):
        feature_maps = layers.Conv2D(filter_count, 3, activation="relu")(feature_maps)
        feature_maps = layers.MaxPooling2D()(feature_maps)
    return layers.Flatten()(layers.Dropout(0.25)(feature_maps))

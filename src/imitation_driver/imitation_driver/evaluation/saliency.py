"""Plots a policy's saliency map and convolution feature maps for one frame."""

import math
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from numpy.typing import NDArray

from imitation_driver.policy.action_decoder import PolicyAction
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import PolicyFile
from imitation_driver.policy.preprocessing import Image, compute_proximities, convert_to_bgr
from imitation_driver.training.networks import restore_network, select_inputs
from robot_core.images import IMAGE_FILE_TYPE
from robot_core.output_files import write_output

SMOOTHGRAD_SAMPLE_COUNT = 32  # noisy copies of the image over which the gradient is averaged
SMOOTHGRAD_NOISE_SIGMA = 20.0  # gray levels
MAX_FEATURE_MAPS_PER_ROW = 16


def write_explanation(file: PolicyFile, bgr: Image, output_path: Path) -> PolicyAction:
    """Write the plots for the frame `bgr` as a PNG, and return the policy's action for it."""
    policy = Policy(file)
    action = policy.decide(bgr)
    network = restore_network(file)
    image = np.concatenate(policy.frame_stack, axis=2).astype(np.float32)
    layer_outputs = compute_feature_maps(network, image)
    mosaics = [_tile_feature_maps(feature_maps) for feature_maps in layer_outputs]
    heights = [2.6, *(0.4 + 10 * mosaic.shape[0] / mosaic.shape[1] for mosaic in mosaics)]  # inches
    figure = Figure((10, sum(heights)), layout="constrained")
    top_row, *rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    frame_axes, input_axes, saliency_axes = top_row.subplots(1, 3)
    frame_axes.imshow(bgr[..., ::-1])
    frame_axes.set_title(f"{action.sector.label}, steering {action.steer:+z.2f}")
    input_bgr = convert_to_bgr(policy.frame_stack[-1])
    input_axes.imshow(input_bgr[..., ::-1])
    input_axes.set_title("Network input")
    saliency_axes.imshow(input_bgr.mean(axis=2), cmap="gray")
    saliency_axes.imshow(compute_saliency(network, image), cmap="inferno", alpha=0.7)
    saliency_axes.set_title("Steering saliency")
    for index, (row, mosaic) in enumerate(zip(rows, mosaics, strict=True)):
        axes = row.subplots()
        axes.imshow(mosaic)
        axes.set_title(f"Convolution {index + 1}: {layer_outputs[index].shape[2]} feature maps")
    for axes in figure.axes:
        axes.set_axis_off()
    with write_output(output_path, IMAGE_FILE_TYPE) as temporary_path:
        figure.savefig(temporary_path, format="png")
    return action


def compute_saliency(network: Any, image: NDArray[np.float32]) -> NDArray[Any]:
    """Return each pixel's gradient magnitude of the expected steering, by SmoothGrad."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, SMOOTHGRAD_NOISE_SIGMA, (SMOOTHGRAD_SAMPLE_COUNT, *image.shape))
    images = tf.constant(image + noise, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(images)
        output = network(_create_inputs(network, images))
        expected_steering = tf.reduce_sum(output[..., 0] * output[..., 1])
    gradient = np.abs(tape.gradient(expected_steering, images).numpy()).mean(axis=(0, 3))
    return cv2.GaussianBlur(gradient, (0, 0), 1.0)


def compute_feature_maps(network: Any, image: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Return the output of each convolution layer, with shape (height, width, filters)."""
    outputs = [layer.output for layer in network.layers if isinstance(layer, keras.layers.Conv2D)]
    model = keras.Model(network.inputs, outputs)
    activations = model(_create_inputs(network, tf.constant(image[None])))
    return [activation.numpy()[0] for activation in activations]


def _create_inputs(network: Any, images: Any) -> list[Any]:
    """Return the network's inputs for `images`, with no sonar echo and a zero feature history."""
    return select_inputs(network, images, np.tile(compute_proximities({}), (len(images), 1)))


def _tile_feature_maps(feature_maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Arrange the maps in a grid, each normalized to 0..1, with NaN between them."""
    height, width, count = feature_maps.shape
    value_ranges = np.maximum(np.ptp(feature_maps, axis=(0, 1)), 1e-6)
    normalized = (feature_maps - feature_maps.min(axis=(0, 1))) / value_ranges
    row_count = max(2, math.ceil(count / MAX_FEATURE_MAPS_PER_ROW))
    column_count = math.ceil(count / row_count)
    tiles = np.full((row_count * column_count, height + 1, width + 1), np.nan, np.float32)
    tiles[:count, :height, :width] = normalized.transpose(2, 0, 1)
    return np.block([list(row) for row in np.split(tiles, row_count)])

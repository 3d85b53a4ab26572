"""Trains the floor segmentation network, a small U-Net."""

from collections.abc import Sequence
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from numpy.typing import NDArray

from imitation_driver.baselines.segmentation.dataset import SegmentationDataset
from imitation_driver.baselines.segmentation.inference import FloorSegmenter
from imitation_driver.baselines.segmentation.model_file import (
    INPUT_SIZE,
    OUTPUT_SIZE,
    PREPROCESSING,
    FloorModel,
    FloorModelMetadata,
)
from imitation_driver.policy.preprocessing import Image
from imitation_driver.training.optimization import create_cosine_schedule, create_train_step
from imitation_driver.training.tflite_export import check_outputs_match, convert_to_tflite
from robot_core.progress import track_progress

BATCH_SIZE = 16
LEARNING_RATE = 0.004
MAX_ZOOM = 0.2  # fraction of the image size
MAX_VERTICAL_SHIFT = 0.1  # fraction of the image height
MAX_ROLL = 3.0  # degrees
MAX_LOG_GAMMA = 0.4  # natural logarithm of the gamma exponent
# The network's input is LOG_GAIN * log(level + LOG_OFFSET), minus its mean in the bottom rows.
LOG_GAIN, LOG_OFFSET = 2.0, 10.0
REFERENCE_ROW_COUNT = 8


def train_floor_model(
    datasets: Sequence[SegmentationDataset], step_count: int, seed: int = 0
) -> FloorModel:
    """Train for `step_count` batches, and return the model after checking its TFLite export."""
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    logit_network = _create_network()

    def compute_loss(images: Any, masks: Any) -> Any:
        logits = logit_network(tf.cast(images, tf.float32))
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(masks, logits))

    example_batch = sample_augmented_batch(datasets, rng)
    optimizer = keras.optimizers.Adam(create_cosine_schedule(LEARNING_RATE, step_count))
    run_train_step = create_train_step(logit_network, compute_loss, optimizer, example_batch)
    for _ in track_progress(range(step_count), "Training", step_count):
        run_train_step(*sample_augmented_batch(datasets, rng))
    network = keras.Model(logit_network.inputs, ops.sigmoid(logit_network.outputs[0]))
    metadata = FloorModelMetadata(
        preprocessing=PREPROCESSING,
        simulated=all(dataset.simulated for dataset in datasets),
        image_count=sum(map(len, datasets)),
        seed=seed,
    )
    model = convert_to_tflite(network, metadata)
    example_images = example_batch[0]
    tflite_outputs = list(map(FloorSegmenter(model).run_network, example_images))
    check_outputs_match(network([example_images.astype(np.float32)]), tflite_outputs)
    return model


def sample_augmented_batch(
    datasets: Sequence[SegmentationDataset], rng: np.random.Generator
) -> tuple[Image, NDArray[np.float32]]:
    """Return images and their target masks, with random affine, gamma and channel augmentation.

    The augmentation prevents overfitting to the colours of a few images. Each dataset fills an
    equal part of the batch, so that many simulated images do not outweigh a few real ones.
    """
    width, height = INPUT_SIZE
    images, masks = [], []
    for batch_index in range(BATCH_SIZE):
        dataset = datasets[batch_index % len(datasets)]
        index = rng.integers(len(dataset))
        zoom, shift, roll, mirror, log_gamma = rng.uniform(-1, 1, 5).tolist()
        matrix = cv2.getRotationMatrix2D(
            (width / 2, height / 2), roll * MAX_ROLL, 1 + abs(zoom) * MAX_ZOOM
        )
        matrix[1, 2] += shift * MAX_VERTICAL_SHIFT * height
        if mirror > 0:
            matrix[0] = (0, 0, width - 1) - matrix[0]
        image, mask = (
            cv2.warpAffine(array[index], matrix, INPUT_SIZE, borderMode=cv2.BORDER_REPLICATE)
            for array in (dataset.images, dataset.masks)
        )
        gamma_table = 255 * np.linspace(0, 1, 256) ** np.exp(log_gamma * MAX_LOG_GAMMA)
        images.append(cv2.LUT(image, gamma_table.round().astype(np.uint8))[..., rng.permutation(3)])
        masks.append(cv2.resize(mask, OUTPUT_SIZE, interpolation=cv2.INTER_AREA))
    return np.array(images), np.divide(masks, 255).astype(np.float32)


def _create_network() -> Any:
    """Return a Keras model from an image to the floor logit of each output cell."""

    def convolve(features: Any, filters: int, kernel_size: int = 3, stride: int = 1) -> Any:
        return layers.Conv2D(
            filters, kernel_size, stride, "same", activation="relu", kernel_initializer="he_normal"
        )(features)

    def upsample_and_add(features: Any, skip: Any) -> Any:
        return layers.Conv2DTranspose(skip.shape[-1], 2, 2)(features) + skip

    image = keras.Input(PREPROCESSING.shape, name="image")
    log_image = LOG_GAIN * ops.log(image + LOG_OFFSET)
    bottom_rows = layers.Cropping2D(((INPUT_SIZE[1] - REFERENCE_ROW_COUNT, 0), (0, 0)))(log_image)
    reference_color = layers.GlobalAveragePooling2D(keepdims=True)(bottom_rows)
    stride_2 = convolve(ops.tanh(log_image - reference_color) * 2, 16, 4, 2)
    stride_4 = convolve(stride_2, 16, 3, 2)
    stride_8 = convolve(convolve(stride_4, 32, 3, 2), 32)
    stride_16 = convolve(convolve(stride_8, 32, 3, 2), 32)
    stride_8 = convolve(upsample_and_add(stride_16, stride_8), 32)
    stride_4 = convolve(upsample_and_add(stride_8, stride_4), 16)
    # A sub-pixel convolution (depth to space) is cheaper than a layer at the output resolution.
    subpixels = layers.Conv2D(4, 3, padding="same")(stride_4)
    width, height = OUTPUT_SIZE
    blocks = layers.Reshape((height // 2, width // 2, 2, 2))(subpixels)
    logits = layers.Reshape((height, width))(layers.Permute((1, 3, 2, 4))(blocks))
    return keras.Model([image], logits)

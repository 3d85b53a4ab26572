"""Trains the bundled floor network on rendered images. It runs on any Keras backend."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import keras
import numpy as np
from keras import ops

from imitation_driver.baselines.segmentation.dataset import RenderedDataset
from imitation_driver.baselines.segmentation.mobilenet import (
    ENCODER_PREFIX,
    create_network,
    load_encoder_weights,
)
from imitation_driver.baselines.segmentation.model_file import MIN_LEVEL_STD
from robot_core.progress import log_progress

BATCH_SIZE = 128
LEARNING_RATE = 0.003
ENCODER_RATE_FACTOR = 0.2  # keeps more of what the encoder learned from photographs
WEIGHT_DECAY = 0.02
WARMUP_FRACTION = 0.04  # of all steps
STEPS_PER_EPOCH = 500  # between progress reports
BOUNDARY_WEIGHT = 2.0  # added to the loss weight of the cells near the floor's boundary
OBSTACLE_WEIGHT = 2.0  # relative to floor: a missed obstacle costs more than missed floor
FIELD_SHAPE = (12, 16)  # rows and columns of the smooth gain field
PASTE_FRACTION = 0.35  # of the images, which receive an obstacle from another image
FROZEN_PREFIXES = tuple(
    ENCODER_PREFIX + name for name in ("conv_stem", "bn1", "blocks.0", "blocks.1")
)
GEOMETRY_WEIGHT = 0.15


class CameraAugmentation(keras.layers.Layer):
    """Imitates cheap cameras, and standardizes each channel as `standardize_image` does."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, images: Any) -> Any:
        batch_size, height, width, _ = images.shape

        def sample_normal(std: float, *shape: int) -> Any:
            return keras.random.normal((batch_size, *shape), 0, std, seed=self.seed_generator)

        def sample_uniform(low: float, high: float) -> Any:
            return keras.random.uniform((batch_size, 1, 1, 1), low, high, seed=self.seed_generator)

        def sample_field(row_count: int, column_count: int, channel_count: int) -> Any:
            grid = sample_normal(1, row_count, column_count, channel_count)
            return ops.image.resize(grid, FIELD_SHAPE)

        x, y = np.meshgrid(*(np.linspace(-1, 1, length) for length in FIELD_SHAPE[::-1]))
        radius_squared = ((x * x + y * y) / 2)[..., None].astype(np.float32)
        log_gains = (
            sample_normal(0.15, 1, 1, 3)
            + sample_normal(0.3, 1, 1, 1)
            + radius_squared * (sample_normal(0.25, 1, 1, 3) - sample_uniform(-0.1, 0.8))
            + sample_field(4, 5, 1) * sample_uniform(0, 0.3)
            + sample_field(3, 3, 3) * sample_uniform(0, 0.08)
        )
        gains = ops.image.resize(ops.exp(log_gains) / 255, (height, width))
        # The colour matrix changes saturation and hue, and leaves gray as it is.
        chroma = np.eye(3, dtype=np.float32) - 1 / 3
        color_matrix = (
            sample_uniform(0.2, 1.5)[:, 0] * chroma
            + sample_normal(0.3, 1, 1) * np.roll(chroma, 1, axis=1)
            + 1 / 3
        )
        pixels = ops.reshape(ops.cast(images, "float32"), (batch_size, -1, 3))
        levels = ops.reshape(ops.matmul(pixels, color_matrix), images.shape)
        levels = ops.clip(levels * gains, 0, 1)
        levels = levels * (1 + sample_uniform(-0.6, 0.9) * (1 - levels))  # the tone curve
        # One noise image serves the whole batch, because random numbers are slow on a CPU.
        noise = keras.random.normal((height, width, 4), seed=self.seed_generator)
        noise = noise[..., :1] + 0.6 * noise[..., 1:]
        levels = 255 * (levels + noise * (0.03 * sample_uniform(0, 1) ** 3))
        levels = levels - ops.mean(levels, axis=(1, 2), keepdims=True)
        std = ops.sqrt(ops.mean(ops.square(levels), axis=(1, 2, 3), keepdims=True))
        return levels * (1 / (std + MIN_LEVEL_STD))


class FineTuningOptimizer(keras.optimizers.AdamW):
    """AdamW with a lower learning rate for the encoder."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        is_encoder = self._get_variable_index(variable) in self._encoder_indices
        super().update_step(
            gradient, variable, learning_rate * (ENCODER_RATE_FACTOR if is_encoder else 1)
        )

    def build(self, variables: Sequence[Any]) -> None:
        self._encoder_indices = frozenset(
            index for index, variable in enumerate(variables) if ENCODER_PREFIX in variable.path
        )
        super().build(variables)


def train_network(
    dataset: RenderedDataset, encoder_weights: Mapping[str, Any], step_count: int, seed: int
) -> Any:
    """Return the network after `step_count` batches, starting from `encoder_weights`."""
    keras.utils.set_random_seed(seed)
    network = create_network(dataset.images.shape[1:])
    load_encoder_weights(network, encoder_weights)
    progress = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: log_progress(
            f"Step {min(step_count, (epoch + 1) * STEPS_PER_EPOCH)} of {step_count}:"
            f" loss {logs['loss']:.3f}"
        )
    )
    fit_trainer(compile_trainer(network, step_count, seed), dataset, step_count, seed, [progress])
    return network


def compile_trainer(network: Any, step_count: int, seed: int) -> Any:
    """Return a model that augments a batch of images and applies `network`, ready for `fit`."""
    for layer in network.layers:
        layer.trainable = not layer.name.startswith(FROZEN_PREFIXES)
    images = keras.Input(network.inputs[0].shape[1:], BATCH_SIZE, "uint8")
    trainer = keras.Model(images, network([CameraAugmentation(seed)(images)]))
    warmup_steps = int(step_count * WARMUP_FRACTION) + 1
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, step_count - warmup_steps, warmup_target=LEARNING_RATE, warmup_steps=warmup_steps
    )
    trainer.compile(
        FineTuningOptimizer(schedule, weight_decay=WEIGHT_DECAY),
        loss=[_compute_mask_loss, "mean_absolute_error"],
        loss_weights=[1.0, GEOMETRY_WEIGHT],
    )
    return trainer


def fit_trainer(
    trainer: Any,
    dataset: RenderedDataset,
    step_count: int,
    seed: int,
    callbacks: Sequence[Any] = (),
) -> None:
    """Train for `step_count` batches, rounded down to whole epochs."""
    epoch_length = min(step_count, STEPS_PER_EPOCH)
    trainer.fit(
        _generate_batches(dataset, np.random.default_rng(seed)),
        steps_per_epoch=epoch_length,
        epochs=step_count // epoch_length,
        shuffle=False,
        callbacks=list(callbacks),
        verbose=0,
    )


def _generate_batches(dataset: RenderedDataset, rng: np.random.Generator) -> Iterator[Any]:
    """Yield random batches, in which every second image is mirrored."""
    while True:
        indices = rng.integers(len(dataset.images), size=BATCH_SIZE)
        images, masks = dataset.images[indices], dataset.masks[indices]
        for array in (*images[::2], *masks[::2]):
            cv2.flip(array, 1, array)
        for index in np.flatnonzero(rng.random(BATCH_SIZE) < PASTE_FRACTION):
            source = rng.integers(len(dataset.images))
            _paste_obstacle(images[index], masks[index], dataset.images[source], rng)
        yield images, (masks[..., None], dataset.geometry[indices])


def _paste_obstacle(image: Any, mask: Any, source: Any, rng: np.random.Generator) -> None:
    """Stand an upright object on the floor, in place. Its surface is the top half of `source`."""
    row_count, column_count = mask.shape
    rows, columns = np.nonzero(mask[:, 2:-2] > 200)
    if not len(rows):
        return
    index = rng.integers(len(rows))
    bottom, center = 2 * int(rows[index]) + 2, 2 * int(columns[index]) + 4
    # A nearer object is larger, and every object reaches up to the far end of the floor or nearly.
    depth = bottom - 2 * int(rows[0]) + 4
    half_width = max(2, int(depth * rng.uniform(0.08, 0.6)))
    top = max(0, bottom - int(depth * rng.uniform(0.7, 2.2)))
    rounding = int(min(half_width, (bottom - top) / 2) * rng.random() ** 2)
    alpha = np.zeros(image.shape[:2], np.uint8)
    cv2.rectangle(
        alpha,
        (center - half_width, top + rounding),
        (center + half_width, bottom - rounding),
        255,
        -1,
    )
    for row in (top + rounding, bottom - rounding):
        cv2.ellipse(alpha, (center, row), (half_width, rounding), 0, 0, 360, 255, -1)
    weights = cv2.GaussianBlur(alpha, (3, 3), rng.uniform(0.4, 1.0)).astype(np.float32) / 255
    surface = np.empty_like(image)
    surface[:] = source[0, 0]
    surface[top:bottom] = cv2.resize(source[:row_count], (image.shape[1], bottom - top))
    surface = np.roll(surface, rng.integers(image.shape[1]), axis=1)
    image[:] = cv2.blendLinear(surface, image, weights, 1 - weights)
    mask[:] = mask * (1 - cv2.resize(weights, (column_count, row_count))).clip(0)


def _compute_mask_loss(masks: Any, logits: Any) -> Any:
    targets = ops.cast(masks, "float32") / 255
    local_means = ops.average_pool(targets, 5, 1, "same")
    weights = 1 + BOUNDARY_WEIGHT * 4 * local_means * (1 - local_means)
    obstacle_losses = OBSTACLE_WEIGHT * (1 - targets) * ops.softplus(logits)
    return weights * (targets * ops.softplus(-logits) + obstacle_losses)

"""Builds training batches, with the augmentation and label smoothing that the config selects."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from imitation_driver.datasets.dataset import Dataset, Indices
from imitation_driver.policy.preprocessing import Image
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.config.robot import SONAR_NAMES
from robot_core.sectors import Sector

# Fraction of the frame's size. A much larger shift acts as a heading change, which the label lacks.
MAX_SHIFT = 0.015
MAX_ZOOM = 0.04  # relative change of scale
MAX_ROLL = 0.025  # rad
MAX_ILLUMINATION_OFFSET = 40  # gray levels
ILLUMINATION_GRID_SHAPE = (3, 4)  # rows and columns of offsets, which are interpolated
MAX_ERASE_FRACTION = 0.4  # of the frame's width and height
DESATURATION_RANGE = (-2.0, 1.0)  # sampled uniformly and clipped at 0; 1 is fully gray
MIRRORED_SONAR_INDICES = [SONAR_NAMES.index(name) for name in ("front", "right", "left", "rear")]
MIRRORED_SECTORS = np.array([2, 1, 0, 3, 4, 5, 8, 7, 6])
ONE_HOT_SECTORS = np.eye(len(Sector), dtype=np.float32)
SMOOTHING_WINDOW_OFFSETS = np.arange(-12, 13)  # frames


class Batch(NamedTuple):
    images: Image
    proximities: NDArray[np.float32]
    actions: NDArray[np.float32]
    sectors: Indices
    soft_labels: NDArray[np.float32]  # (frames, sectors); the target confidences


def create_batch(dataset: Dataset, indices: Indices) -> Batch:
    """Return copies of the frames at `indices`, with one-hot labels and no augmentation."""
    sectors = dataset.sectors[indices]
    return Batch(
        dataset.get_stacked_images(indices),
        dataset.proximities[indices],
        dataset.actions[indices],
        sectors,
        ONE_HOT_SECTORS[sectors],
    )


def create_augmented_batch(
    dataset: Dataset, indices: Indices, config: TrainingConfig, rng: np.random.Generator
) -> Batch:
    """Return the frames at `indices`, with the augmentations that `config` enables."""
    batch = create_batch(dataset, indices)
    if config.smoothing:
        batch.soft_labels[:] = _smooth_labels(dataset, indices, config.smoothing)
    if config.mirror:
        _apply_random_flip(batch, rng)
    if config.augment:
        _apply_random_affine(batch.images, rng)
        _apply_random_illumination(batch.images, rng)
        if config.cover:
            _apply_random_erasing(batch.images, rng)
    if config.recolor and config.input.channels == "color":
        _apply_random_color_transform(batch.images, rng)
    return batch


def _smooth_labels(dataset: Dataset, indices: Indices, sigma: float) -> NDArray[np.float32]:
    """Average the one-hot sectors around each frame in its episode, by a Gaussian of `sigma` s."""
    window = indices[:, None] + SMOOTHING_WINDOW_OFFSETS
    neighbors = np.clip(window, 0, len(dataset) - 1)
    time_offsets = dataset.stamps[neighbors] - dataset.stamps[indices, None]
    is_same_episode = dataset.episode_indices[neighbors] == dataset.episode_indices[indices, None]
    weights = np.exp(-0.5 * (time_offsets / sigma) ** 2)
    weights *= (neighbors == window) & is_same_episode
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("fn,fns->fs", weights, ONE_HOT_SECTORS[dataset.sectors[neighbors]])


def _apply_random_flip(batch: Batch, rng: np.random.Generator) -> None:
    """Mirror each frame with probability 0.5, together with its sonar input and its labels."""
    is_flipped = rng.random(len(batch.images)) < 0.5
    batch.images[is_flipped] = batch.images[is_flipped, :, ::-1]
    batch.proximities[is_flipped] = batch.proximities[is_flipped][:, MIRRORED_SONAR_INDICES]
    batch.actions[is_flipped, 0] *= -1
    batch.sectors[is_flipped] = MIRRORED_SECTORS[batch.sectors[is_flipped]]
    batch.soft_labels[is_flipped] = batch.soft_labels[is_flipped][:, MIRRORED_SECTORS]


def _apply_random_affine(images: Image, rng: np.random.Generator) -> None:
    """Rotate, zoom and shift each image slightly, to model variation in the camera's mounting."""
    count, height, width, _ = images.shape
    for image, (roll, zoom, shift_x, shift_y) in zip(
        images, rng.uniform(-1, 1, (count, 4)).tolist(), strict=True
    ):
        matrix = cv2.getRotationMatrix2D(
            (width / 2, height / 2), np.degrees(roll * MAX_ROLL), 1 + zoom * MAX_ZOOM
        )
        matrix[:, 2] += (shift_x * MAX_SHIFT * width, shift_y * MAX_SHIFT * height)
        warped = cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        image[:] = warped.reshape(image.shape)


def _apply_random_illumination(images: Image, rng: np.random.Generator) -> None:
    """Add a smooth brightness field to each image, to model patches of light and shadow."""
    count, height, width, channel_count = images.shape
    grids = rng.uniform(
        -MAX_ILLUMINATION_OFFSET, MAX_ILLUMINATION_OFFSET, (count, *ILLUMINATION_GRID_SHAPE)
    ).astype(np.float32)
    offsets = np.stack([cv2.resize(grid, (width, height)) for grid in grids]).astype(np.int16)
    images[:] = np.clip(images + offsets.repeat(channel_count).reshape(images.shape), 0, 255)


def _apply_random_color_transform(images: Image, rng: np.random.Generator) -> None:
    """Permute, desaturate and invert the channels, so that only geometry predicts the steering."""
    count = len(images)
    permutations = np.eye(3)[rng.permuted(np.tile(np.arange(3), (count, 1)), axis=1)]
    desaturations = np.clip(rng.uniform(*DESATURATION_RANGE, (count, 1, 1)), 0, 1)
    signs = rng.choice([-1, 1], (count, 1, 1))
    gains = signs * (permutations + desaturations * (1 / 3 - permutations))
    offsets = np.broadcast_to(255 * (signs < 0), (count, 3, 1))
    for image, matrix in zip(images, np.concatenate([gains, offsets], axis=2), strict=True):
        pixels = image.reshape(len(image), -1, 3)  # all frames of a stack get the same transform
        image[:] = cv2.transform(pixels, matrix).reshape(image.shape)


def _apply_random_erasing(images: Image, rng: np.random.Generator) -> None:
    """Fill a rectangle of each image with gray, so that no single landmark sets the steering."""
    count, image_size = len(images), np.array(images.shape[1:3])
    sizes = (rng.uniform(0, MAX_ERASE_FRACTION, (count, 2)) * image_size).astype(int)
    corners = rng.integers(0, image_size - sizes + 1)
    for image, (top, left), (height, width), gray_level in zip(
        images, corners.tolist(), sizes.tolist(), rng.integers(0, 256, count), strict=True
    ):
        image[top : top + height, left : left + width] = gray_level

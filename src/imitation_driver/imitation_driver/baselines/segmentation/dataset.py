"""Images with floor masks, resized to the network's input size."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from imitation_driver.baselines.segmentation.model_file import (
    INPUT_SIZE,
    MOBILENET_PREPROCESSING,
    PREPROCESSING,
)
from imitation_driver.policy.preprocessing import Image


@dataclass(frozen=True)
class LabeledImage:
    bgr: Image
    mask: NDArray[np.bool_]  # true for floor; of the same height and width
    simulated: bool = False


@dataclass(frozen=True)
class SegmentationDataset:
    images: Image  # (images, height, width, BGR)
    masks: Image  # (images, height, width); the floor's coverage of each pixel, 0..255
    simulated: bool  # whether every image is simulated

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, indices: slice) -> "SegmentationDataset":
        return SegmentationDataset(self.images[indices], self.masks[indices], self.simulated)


@dataclass(frozen=True)
class RenderedDataset:
    """The bundled model's training data, whose cameras are known."""

    images: Image  # (images, height, width, BGR)
    masks: Image  # (images, height / 2, width / 2); the floor's coverage of each cell, 0..255
    geometry: NDArray[np.float32]  # (images, 2), from CameraGeometry.encode

    @classmethod
    def allocate(cls, image_count: int) -> "RenderedDataset":
        height, width, channel_count = MOBILENET_PREPROCESSING.shape
        return cls(
            np.empty((image_count, height, width, channel_count), np.uint8),
            np.empty((image_count, height // 2, width // 2), np.uint8),
            np.empty((image_count, 2), np.float32),
        )


def create_dataset(labeled_images: Iterable[LabeledImage]) -> SegmentationDataset:
    """Resize each image as it arrives, so that only one is in memory at full resolution."""
    images, masks, simulated = [], [], True
    for labeled_image in labeled_images:
        images.append(PREPROCESSING.preprocess_frame(labeled_image.bgr))
        mask = labeled_image.mask.astype(np.uint8) * 255
        masks.append(cv2.resize(mask, INPUT_SIZE, interpolation=cv2.INTER_AREA))
        simulated &= labeled_image.simulated
    return SegmentationDataset(np.array(images), np.array(masks), simulated)

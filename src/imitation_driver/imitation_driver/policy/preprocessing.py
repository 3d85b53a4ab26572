"""Converts camera frames and sonar ranges to network inputs, for both training and inference."""

from collections.abc import Mapping
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.config.base import Config, define_parameter
from robot_core.config.robot import SONAR_MAX_RANGE, SONAR_NAMES

Image = NDArray[np.uint8]

CANNY_THRESHOLDS = (100, 200)  # gradient magnitude, in gray levels
CHANNEL_COUNTS = {"gray": 1, "color": 3, "edges": 1, "gray_edges": 2}


class PreprocessingConfig(Config):
    width: int = define_parameter(64, "Width of the network's input.", unit="px", ge=32, le=320)
    height: int = define_parameter(48, "Height of the network's input.", unit="px", ge=32, le=240)
    crop: float = define_parameter(
        0.0, "Fraction of the frame's height that is cropped from the top.", ge=0, le=0.8
    )
    resize: Literal["average", "nearest"] = define_parameter(
        "average", "Resize first by averaging, or last by nearest neighbour as the paper does."
    )
    equalise: bool = define_parameter(True, "Equalise each channel's histogram.")
    channels: Literal["gray", "color", "edges", "gray_edges"] = define_parameter(
        "color", "The network's input channels. Edges come from the Canny detector."
    )
    stack: int = define_parameter(1, "Number of consecutive frames in one input.", ge=1, le=16)
    sonar: bool = define_parameter(False, "Use the sonar ranges as a second input.")

    @property
    def shape(self) -> tuple[int, int, int]:
        """The height, width and channel count of one preprocessed frame."""
        return self.height, self.width, CHANNEL_COUNTS[self.channels]

    def preprocess_frame(self, bgr: Image) -> Image:
        """Crop, resize and filter a BGR image of any size. The result has shape `self.shape`."""
        size = (self.width, self.height)
        image: Any = bgr[int(self.crop * len(bgr)) :]
        if self.channels != "color":
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if self.resize == "average":
            image = downscale_image(image, size)
        planes = list(cv2.split(image))
        if self.equalise:
            planes = [cv2.equalizeHist(plane) for plane in planes]
        if self.channels in ("edges", "gray_edges"):
            edges = cv2.Canny(planes[0], *CANNY_THRESHOLDS)
            planes = [edges] if self.channels == "edges" else [planes[0], edges]
        image = cv2.merge(planes)
        if self.resize == "nearest":
            image = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
        return image.reshape(self.shape)


def downscale_image(image: Any, size: tuple[int, int]) -> Image:
    """Resize `image` to `size` (width, height in px), halving it first to limit aliasing."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = halve_image(image)
    resized: Any = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return resized


def halve_image(image: Image) -> Image:
    """Average blocks of 2 x 2 pixels. OpenCV's area interpolation is fast only at this factor."""
    halved: Any = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return halved


def convert_to_bgr(preprocessed: Image) -> Image:
    """Return a preprocessed frame as BGR, for display. For `gray_edges`, show the gray channel."""
    if preprocessed.shape[2] == 3:
        return preprocessed
    return np.repeat(preprocessed[..., :1], 3, axis=2)


def compute_proximities(ranges: Mapping[str, float]) -> NDArray[np.float32]:
    """Convert `ranges` (m, by sonar name) to one value for each of SONAR_NAMES.

    A value is 1 at contact, and 0 at the maximum range or for no echo, a fault or no sonar.
    """
    distances = np.array([ranges.get(name, np.inf) for name in SONAR_NAMES], np.float32)
    return np.nan_to_num(np.clip(1 - distances / SONAR_MAX_RANGE, 0, 1))

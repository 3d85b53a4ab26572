"""Reads mask images: the paper's red floor with blue walls, or a white floor on black."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imitation_driver.baselines.segmentation.annotations.image_files import read_image
from imitation_driver.baselines.segmentation.dataset import LabeledImage
from robot_core.errors import UserError

MASK_STEM_PATTERN = re.compile(r"[-_. ](mask|label)$", re.IGNORECASE)
MASK_DIRECTORY_NAMES = ("masks", "mask", "labels")
MAX_BLACK_LEVEL = 60  # of every channel of a black pixel
MIN_WHITE_LEVEL = 225  # of every channel of a white pixel
MIN_VALID_FRACTION = 0.9  # of a mask's pixels that must be red, blue, black or white


class MaskStyle(StrEnum):
    COLOR = "red and blue"
    BINARY = "black and white"


@dataclass(frozen=True)
class MaskedImage(LabeledImage):
    style: MaskStyle | None = None  # None if it is all black, which has no floor in either style


def is_mask_file(path: Path) -> bool:
    is_in_mask_directory = path.parent.name.casefold() in MASK_DIRECTORY_NAMES
    return is_in_mask_directory or bool(MASK_STEM_PATTERN.search(path.stem))


def get_pairing_key(path: Path) -> str:
    """Return the part of the file name that a mask shares with its image."""
    return MASK_STEM_PATTERN.sub("", path.stem).casefold()


def read_color_mask(image_path: Path, mask_path: Path) -> MaskedImage:
    """Return the image and its floor mask. The mask may be scaled, but not cropped."""
    bgr = read_image(image_path)
    mask_bgr: Any = read_image(mask_path)
    (height, width), (mask_height, mask_width) = bgr.shape[:2], mask_bgr.shape[:2]
    if not math.isclose(width / height, mask_width / mask_height, rel_tol=0.02):
        raise UserError(
            f"{mask_path} has {mask_width} x {mask_height} pixels and {image_path.name} has {width}"
            f" x {height}; paint the mask over the whole image."
        )
    max_level = int(mask_bgr.max())
    if max_level == 1:  # a Boolean array that was saved without scaling
        mask_bgr = mask_bgr * 255
    elif 1 < max_level <= MAX_BLACK_LEVEL:
        raise UserError(
            f"{mask_path} has levels up to {max_level}, which look like class indices; save the"
            " floor as white and the rest as black."
        )
    blue, green, red = cv2.split(cv2.resize(mask_bgr, (width, height)))
    max_channel = cv2.max(cv2.max(red, blue), green)
    min_channel = cv2.min(cv2.min(red, blue), green)
    is_saturated = (max_channel > MAX_BLACK_LEVEL) & (min_channel < max_channel // 2)
    is_floor, is_wall = is_saturated & (red == max_channel), is_saturated & (blue == max_channel)
    is_black_or_white = (max_channel <= MAX_BLACK_LEVEL) | (min_channel >= MIN_WHITE_LEVEL)
    valid_fraction = np.mean(is_floor | is_wall | is_black_or_white)
    has_red_or_blue = np.any(is_floor | is_wall)
    if valid_fraction < MIN_VALID_FRACTION or (np.any(is_saturated) and not has_red_or_blue):
        raise UserError(
            f"{mask_path} is not a red and blue mask, or a black and white one; paint the floor"
            " red and the walls blue, or the floor white and the rest black."
        )
    if has_red_or_blue:
        return MaskedImage(bgr, is_floor, style=MaskStyle.COLOR)
    return MaskedImage(bgr, min_channel > 127, style=MaskStyle.BINARY if max_level else None)

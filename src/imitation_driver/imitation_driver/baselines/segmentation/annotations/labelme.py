"""Reads a LabelMe JSON file: labelled shapes on one image, where a later shape is on top."""

import difflib
import json
import math
import os
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from imitation_driver.baselines.segmentation.annotations.image_files import (
    MAX_FILE_SIZE_MB,
    decode_image_bytes,
    read_image,
)
from imitation_driver.baselines.segmentation.dataset import LabeledImage
from imitation_driver.policy.preprocessing import Image
from robot_core.errors import UserError
from robot_core.file_io import read_text

Coordinate = Annotated[float, Field(ge=-100_000, le=100_000)]  # px

ZERO_AREA_SHAPE_TYPES = ("point", "points", "line", "linestrip")
TWO_POINT_SHAPE_TYPES = ("rectangle", "circle", "mask")
POLYGON_SHAPE_TYPES = (None, "polygon", "oriented_rectangle")
MAX_SHAPE_COUNT = 1000  # per file
WALL_LABELS = ("wall", "walls")
TYPO_SIMILARITY = 0.8  # difflib ratio to a floor label, from which a label is rejected as a typo


class Shape(BaseModel):
    label: str
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None
    mask: Base64Bytes | None = None


class Annotation(BaseModel):
    shapes: list[Shape]
    image_path: str | None = Field(None, alias="imagePath")
    image_data: Base64Bytes | None = Field(None, alias="imageData")
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def read_labelme(path: Path, floor_labels: Collection[str]) -> LabeledImage | None:
    """Return the image and its floor mask, or None if the JSON file has no LabelMe shapes."""
    annotation = _parse_annotation(path)
    if annotation is None or not annotation.shapes:
        return None
    if len(annotation.shapes) > MAX_SHAPE_COUNT:
        raise UserError(
            f"{path} has {len(annotation.shapes)} shapes, over the limit of {MAX_SHAPE_COUNT};"
            " merge them."
        )
    bgr = _load_annotated_image(path, annotation)
    mask = np.zeros(bgr.shape[:2], np.uint8)
    for shape_number, shape in enumerate(annotation.shapes, 1):
        location = f"In {path}, shape {shape_number} ({shape.label!r})"
        _rasterize_shape(mask, shape, _is_floor(shape.label, floor_labels, location), location)
    non_wall_labels = [
        shape.label
        for shape in annotation.shapes
        if _normalize_label(shape.label) not in WALL_LABELS
    ]
    if non_wall_labels and not mask.any():
        raise UserError(
            f"{path} shows no floor; if {non_wall_labels[0]!r} is floor, give that with --label,"
            " and if the image has none, label every shape 'wall'."
        )
    return LabeledImage(bgr, mask > 0)


def _parse_annotation(path: Path) -> Annotation | None:
    try:
        content = json.loads(read_text(path, MAX_FILE_SIZE_MB))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON ({error}); save it again from LabelMe.") from None
    if not isinstance(content, dict) or "shapes" not in content:
        return None
    try:
        return Annotation.model_validate(content)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise UserError(
            f"In {path}, {location} is invalid ({first_error['msg']}); save it again from LabelMe."
        ) from None


def _load_annotated_image(path: Path, annotation: Annotation) -> Image:
    if annotation.image_data:
        bgr = decode_image_bytes(annotation.image_data, f"The imageData in {path}")
    else:
        stored_path = PureWindowsPath(annotation.image_path or "")  # accepts both path separators
        candidates = path.parent / stored_path.as_posix(), path.parent / stored_path.name
        if not (image_path := next(filter(os.path.isfile, candidates), None)):
            raise UserError(
                f"{path} refers to the image {stored_path.name!r}; put that in the same directory."
            )
        bgr = read_image(image_path)
    height, width = bgr.shape[:2]
    if (annotation.width or width, annotation.height or height) != (width, height):
        raise UserError(
            f"{path} was drawn on {annotation.width} x {annotation.height} pixels, but its image"
            f" has {width} x {height}; restore the original image."
        )
    return bgr


def _normalize_label(label: str) -> str:
    return label.strip().casefold()


def _is_floor(label: str, floor_labels: Collection[str], location: str) -> bool:
    """Return whether `label` is in `floor_labels`. Raise UserError for a likely typo."""
    name, floor_names = _normalize_label(label), list(map(_normalize_label, floor_labels))
    if name in floor_names:
        return True
    if matches := difflib.get_close_matches(name, floor_names, 1, TYPO_SIMILARITY):
        raise UserError(f"{location} is nearly {matches[0]!r}; rename it, or add it with --label.")
    return False


def _rasterize_shape(mask: Any, shape: Shape, is_floor: bool, location: str) -> None:
    """Fill `shape` in `mask` with 1 for floor, or else 0. `location` begins an error message."""
    shape_type, value = shape.shape_type, int(is_floor)
    points = np.round(shape.points).astype(np.int32)
    if shape_type in ZERO_AREA_SHAPE_TYPES and not is_floor:
        return
    if shape_type in POLYGON_SHAPE_TYPES and len(points) > 2:
        cv2.fillPoly(mask, [points], value)
    elif shape_type not in TWO_POINT_SHAPE_TYPES or len(points) != 2:
        raise UserError(f"{location} encloses no area; draw it again as a polygon.")
    elif shape_type == "rectangle":
        cv2.rectangle(mask, [*points[0].tolist()], [*points[1].tolist()], value, -1)
    elif shape_type == "circle":
        cv2.circle(mask, points[0].tolist(), round(math.dist(*points)), value, -1)
    else:
        patch = decode_image_bytes(shape.mask or b"", f"{location} has a mask that").max(axis=2)
        translation = np.column_stack([np.eye(2), points[0]])
        mask[cv2.warpAffine(patch, translation, mask.shape[::-1]) > 0] = value

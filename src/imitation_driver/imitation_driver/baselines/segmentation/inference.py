"""Runs the floor segmentation network on LiteRT."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from imitation_driver.baselines.ground_projection import STRIP_COUNT, CameraGeometry, FloorBoundary
from imitation_driver.baselines.segmentation.model_file import (
    BUNDLED_MODEL_PATH,
    MIN_LEVEL_STD,
    OUTPUT_SIZE,
    FloorModel,
    load_floor_model,
)
from imitation_driver.policy.preprocessing import Image
from robot_core.file_io import expand_path

MIN_FLOOR_PROBABILITY = 0.15  # a cell below it adds nothing to the boundary
FULL_FLOOR_PROBABILITY = 0.85  # a cell above it counts as all floor


class FloorSegmenter:
    """Finds the floor in camera frames. It is a BoundaryDetector. Use one instance per thread.

    Args:
        model: A floor model or the path of its file. The default is the bundled model.

    Attributes:
        camera_geometry: What the last frame suggests, if the model estimates it.
    """

    def __init__(self, model: FloorModel | Path | str = BUNDLED_MODEL_PATH) -> None:
        if isinstance(model, Path | str):
            model = load_floor_model(expand_path(model))
        self.metadata = model.metadata
        self.camera_geometry: CameraGeometry | None = None
        self._interpreter = interpreter = Interpreter(model_content=model.flatbuffer, num_threads=1)
        interpreter.allocate_tensors()
        self._get_input_tensor = interpreter.tensor(interpreter.get_input_details()[0]["index"])
        # The converter does not keep the order of the outputs. Only the geometry has rank 2.
        indices = {len(item["shape"]): item["index"] for item in interpreter.get_output_details()}
        self._output_index, self._geometry_index = indices[3], indices.get(2)
        self._probabilities = np.zeros(OUTPUT_SIZE[::-1], np.float32)

    def predict(self, bgr: Image) -> NDArray[np.float32]:
        """Return the probability that each pixel of `bgr`, a uint8 image of any size, is floor."""
        is_image = isinstance(bgr, np.ndarray) and bgr.dtype == np.uint8 and bgr.size > 0
        if not (is_image and bgr.ndim == 3 and bgr.shape[2] == 3):
            actual = f"{bgr.dtype} {bgr.shape}" if isinstance(bgr, np.ndarray) else type(bgr)
            raise ValueError(f"bgr must be a uint8 array of (height, width, 3), not {actual}.")
        probabilities = self.run_network(self.metadata.preprocessing.preprocess_frame(bgr))
        return np.asarray(cv2.resize(probabilities, bgr.shape[1::-1]), np.float32)

    def run_network(self, preprocessed_image: Image) -> NDArray[np.float32]:
        """Return the floor probability of each output cell."""
        self._get_input_tensor()[0] = (
            standardize_image(preprocessed_image)
            if self.metadata.is_mobilenet
            else preprocessed_image
        )
        self._interpreter.invoke()
        if self._geometry_index is not None:
            values = self._interpreter.get_tensor(self._geometry_index)[0]
            self.camera_geometry = CameraGeometry.decode(values)
        self._probabilities = self._interpreter.get_tensor(self._output_index)[0]
        return self._probabilities

    def detect_boundary(self, bgr: Image) -> FloorBoundary:
        """Return the end of the floor that is connected to the bottom of each strip."""
        cells = self.run_network(self.metadata.preprocessing.preprocess_frame(bgr))
        strips: Any = cv2.resize(cells, (STRIP_COUNT, len(cells)))
        ramp_width = FULL_FLOOR_PROBABILITY - MIN_FLOOR_PROBABILITY
        coverage = np.clip((strips[::-1] - MIN_FLOOR_PROBABILITY) / ramp_width, 0, 1)
        reachability = np.minimum.accumulate(np.minimum(2 * coverage, 1))
        return np.asarray(1 - np.minimum(coverage, reachability).mean(axis=0), np.float32)

    def get_mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Return the floor mask of the last frame, at `size` (width, height)."""
        return np.asarray(cv2.resize(self._probabilities, size) > 0.5)

    def predict_mask(self, bgr: Image, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Return the floor mask of `bgr`, at `size` (width, height)."""
        self.detect_boundary(bgr)
        return self.get_mask(size)


def standardize_image(bgr: Image) -> NDArray[np.float32]:
    """Subtract each channel's mean, and divide all by their common standard deviation."""
    means, stds = cv2.meanStdDev(bgr)
    scale = 1 / (math.hypot(*stds.ravel()) / math.sqrt(3) + MIN_LEVEL_STD)
    standardized: Any = cv2.transform(
        bgr.astype(np.float32), np.hstack([np.eye(3), -means]) * scale
    )
    return standardized


def compute_iou(predicted: NDArray[np.bool_], target: NDArray[np.bool_]) -> float:
    """Return the intersection over union of two masks, or 1 if both are empty."""
    union = np.count_nonzero(predicted | target)
    return np.count_nonzero(predicted & target) / union if union else 1.0

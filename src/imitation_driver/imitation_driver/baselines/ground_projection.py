"""The floor boundary in an image, and its inverse perspective mapping to points on the floor."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from imitation_driver.config import CameraViewConfig
from imitation_driver.policy.preprocessing import Image
from robot_core.geometry import clamp

STRIP_COUNT = 40  # vertical strips of an image
STRIP_CENTERS = (np.arange(STRIP_COUNT) + 0.5) / STRIP_COUNT  # fractions of the image width
MAX_FLOOR_DISTANCE = 6.0  # m; the assumed distance of the farthest floor in a typical frame
MAX_PITCH_CORRECTION = math.radians(4)  # relative to the configured horizon
HORIZON_RAISE_STEP = 0.002  # rad per frame
HORIZON_LOWER_STEP = 0.0006  # rad per frame
ESTIMATE_FRAME_COUNT = 300  # time constant of the camera estimate
MIN_FRAME_WEIGHT = 1e-4
HORIZON_SCALE, TYPICAL_FOCAL_LENGTH = 5.0, 0.7  # of CameraGeometry.encode

# The row at which the floor ends in each strip, left to right: 0 is the top, and 1 is no floor.
FloorBoundary = NDArray[np.float32]
# Positions in m from the camera: the real part is forward, the imaginary part is to the left.
Points = NDArray[np.complex128]


@dataclass(frozen=True)
class CameraGeometry:
    horizon: float  # image row, from 0 at the top to 1 at the bottom
    focal_length: float  # fraction of the image width

    @property
    def field_of_view(self) -> float:
        """Horizontal, in rad, ignoring the lens' distortion."""
        return 2 * math.atan(0.5 / self.focal_length)

    def encode(self) -> tuple[float, float]:
        """Return the values as a network predicts them: near 0, and with like errors."""
        return (
            HORIZON_SCALE * (self.horizon - 0.5),
            math.log(self.focal_length / TYPICAL_FOCAL_LENGTH),
        )

    @classmethod
    def decode(cls, values: Iterable[float]) -> "CameraGeometry":
        horizon, focal_length = map(float, values)
        return cls(
            0.5 + horizon / HORIZON_SCALE,
            TYPICAL_FOCAL_LENGTH * math.exp(focal_length),
        )


class BoundaryDetector(Protocol):
    camera_geometry: CameraGeometry | None  # as estimated from the last frame, or None

    def detect_boundary(self, bgr: Image) -> FloorBoundary:
        """Return the boundary in a frame of any size. Pass the frames of one run in order."""

    def get_mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Return the pixels that the last boundary was computed from, at (width, height)."""


def convert_boundary_to_mask(boundary: FloorBoundary, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Return the mask of the pixels below `boundary`, at `size` (width, height)."""
    columns, rows = ((np.arange(length) + 0.5) / length for length in size)
    return rows[:, None] > np.interp(columns, STRIP_CENTERS, boundary)


class CameraEstimator:
    """Averages a network's estimates of the camera, which are noisy in any single frame."""

    def __init__(self) -> None:
        self._mean = np.zeros(2)  # as CameraGeometry.encode gives it
        self._total_weight = 0.0

    def update_estimate(self, measured: CameraGeometry, boundary: FloorBoundary) -> CameraGeometry:
        """Add one frame, and return the estimate. A frame with little floor counts for little."""
        weight = (1 - float(boundary.mean())) ** 2 + MIN_FRAME_WEIGHT
        self._total_weight = self._total_weight * (1 - 1 / ESTIMATE_FRAME_COUNT) + weight
        self._mean += weight / self._total_weight * (measured.encode() - self._mean)
        return CameraGeometry.decode(self._mean)


class GroundProjector:
    """Projects a boundary onto the floor plane, and estimates the camera's pitch online.

    A pitch error of 3 degrees changes a distance of 1 m by a third. The estimate moves in fixed
    steps towards the pitch that puts the farthest floor at MAX_FLOOR_DISTANCE.
    """

    def __init__(self, view: CameraViewConfig) -> None:
        self.camera = CameraGeometry(view.horizon, 0.5 / math.tan(view.width / 2))
        self._height = view.height  # m
        self._pitch = 0.0  # rad

    def project_boundary(self, boundary: FloorBoundary, height_to_width: float) -> Points:
        """Update the pitch estimate, and return one obstacle for each strip.

        `height_to_width` is the frame's height divided by its width.
        """
        camera = self.camera
        depressions = (boundary - camera.horizon) * (height_to_width / camera.focal_length)
        min_depression = self._height / MAX_FLOOR_DISTANCE
        # A boundary above the horizon cannot be floor.
        valid_depressions = np.where(depressions > -MAX_PITCH_CORRECTION, depressions, math.inf)
        measured_pitch = np.partition(valid_depressions, 2)[2] - min_depression
        step = -HORIZON_RAISE_STEP if measured_pitch < self._pitch else HORIZON_LOWER_STEP
        self._pitch = clamp(self._pitch + step, MAX_PITCH_CORRECTION)
        distances = self._height / np.maximum(depressions - self._pitch, min_depression)
        return np.multiply(distances, 1 + 1j * (0.5 - STRIP_CENTERS) / camera.focal_length)

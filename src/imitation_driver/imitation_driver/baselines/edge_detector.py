"""Detects the floor boundary with Canny edges and no training.

On a gray frame, Canny responds to every tile and shadow, and its edges flicker. Here it runs on
each pixel's Mahalanobis distance from the colour of the floor directly ahead. A pattern that this
floor contains then gives only weak edges, with floor on both sides.
"""

from collections import deque
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from imitation_driver.baselines.ground_projection import STRIP_COUNT, CameraGeometry, FloorBoundary
from imitation_driver.config import CameraViewConfig
from imitation_driver.policy.preprocessing import Image, downscale_image

ROW_COUNT = 64  # of the region of interest, from above the horizon to the bottom of the frame
HORIZON_MARGIN = 0.08  # fraction of the frame searched above the horizon, for mounting error
SAMPLE_ROW_COUNT = 22  # bottom rows from which the floor colour is estimated
SAMPLE_MARGIN = 8  # strips excluded from that sample on each side, where walls appear
COLOR_ALPHA = 0.04  # weight of each frame in the moving average of the floor colour
OCCLUDED_COLOR_ALPHA = 0.003  # the same, while an obstacle is inside the sample
NOISE_STD = 1.4  # gray levels of variation allowed for any floor
SHADING_STD = 0.09  # variation allowed in the floor's illumination, relative to its brightness
OBSTACLE_THRESHOLD = 3.2  # Mahalanobis distance above which a pixel is not floor
CANNY_INPUT_SCALE = 24  # gray levels per unit of Mahalanobis distance
CANNY_THRESHOLDS = (60, 120)
EDGE_CONTRAST_WEIGHT = 1.2  # score of an edge, in pixels per unit of distance across it
CAST_ROW_COUNT = 4  # bottom rows from which the lens' colour cast is estimated
CAST_ALPHA = 0.02  # weight of each frame in the moving average of that cast
MAX_CAST_STEP = 0.04  # log ratio between adjacent strips; a larger change is an edge in the scene
MEDIAN_FRAME_COUNT = 3  # window of the temporal median filter


class EdgeBoundaryDetector:
    """A BoundaryDetector that keeps a Gaussian model of the floor colour."""

    camera_geometry: CameraGeometry | None = None

    def __init__(self, view: CameraViewConfig) -> None:
        self._roi_top = max(0.0, view.horizon - HORIZON_MARGIN)  # fraction of the frame height
        self._frame_count = 0
        self._color_alpha = COLOR_ALPHA
        self._color_mean, self._color_covariance = np.zeros(3), np.zeros((3, 3))
        self._log_cast = np.zeros((STRIP_COUNT, 3), np.float32)
        self._edges: Any = np.zeros((ROW_COUNT, STRIP_COUNT), np.uint8)
        self._recent_boundaries: deque[FloorBoundary] = deque(maxlen=MEDIAN_FRAME_COUNT)

    def detect_boundary(self, bgr: Image) -> FloorBoundary:
        roi = downscale_image(bgr[int(self._roi_top * len(bgr)) :], (4 * STRIP_COUNT, ROW_COUNT))
        strips = cv2.resize(
            roi.astype(np.float32), (STRIP_COUNT, ROW_COUNT), interpolation=cv2.INTER_AREA
        )
        self._frame_count += 1
        strips = self._remove_color_cast(strips)
        self._update_color_model(strips)
        distances = self._compute_mahalanobis_distances(strips)
        canny_input = cv2.convertScaleAbs(distances, alpha=CANNY_INPUT_SCALE)
        self._edges = cv2.Canny(canny_input, *CANNY_THRESHOLDS)
        edge_rows = _select_edge_rows(self._edges, distances)
        rows = cv2.medianBlur(edge_rows.astype(np.float32)[None], 3)[0]
        is_sample_clear = rows[SAMPLE_MARGIN:-SAMPLE_MARGIN].max() < ROW_COUNT - SAMPLE_ROW_COUNT
        self._color_alpha = COLOR_ALPHA if is_sample_clear else OCCLUDED_COLOR_ALPHA
        self._recent_boundaries.append(self._roi_top + (1 - self._roi_top) * rows / ROW_COUNT)
        return np.sort(self._recent_boundaries, axis=0)[len(self._recent_boundaries) // 2]

    def get_mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Return the Canny edges of the last frame, at `size` (width, height)."""
        width, height = size
        top_row = int(self._roi_top * height)
        roi = cv2.resize(self._edges, (width, height - top_row), interpolation=cv2.INTER_NEAREST)
        return np.pad(roi > 0, ((top_row, 0), (0, 0)))

    def _remove_color_cast(self, strips: Any) -> Any:
        """Divide out the change of hue that is gradual across the frame and constant over time."""
        log_colors = np.log1p(strips[-CAST_ROW_COUNT:].mean(axis=0))
        steps = np.diff(log_colors - log_colors.mean(axis=1, keepdims=True), axis=0)
        steps[np.abs(steps).max(axis=1) > MAX_CAST_STEP] = 0
        log_cast = np.zeros_like(self._log_cast)
        np.cumsum(steps, axis=0, out=log_cast[1:])
        log_cast -= log_cast[STRIP_COUNT // 2]
        self._log_cast += max(CAST_ALPHA, 1 / self._frame_count) * (log_cast - self._log_cast)
        return strips * np.exp(-self._log_cast)

    def _update_color_model(self, strips: Any) -> None:
        sample = strips[-SAMPLE_ROW_COUNT:, SAMPLE_MARGIN:-SAMPLE_MARGIN]
        alpha = max(self._color_alpha, 1 / self._frame_count)
        self._color_mean += alpha * (cv2.mean(sample)[:3] - self._color_mean)
        residuals = sample.reshape(-1, 3) - self._color_mean
        sample_covariance = residuals.T @ residuals / len(residuals)
        self._color_covariance += alpha * (sample_covariance - self._color_covariance)

    def _compute_mahalanobis_distances(self, strips: Any) -> Any:
        mean = self._color_mean
        regularization = NOISE_STD**2 * np.eye(3) + SHADING_STD**2 * np.outer(mean, mean)
        whitening = np.linalg.inv(np.linalg.cholesky(self._color_covariance + regularization))
        whitened = cv2.transform(strips, np.column_stack([whitening, -whitening @ mean]))
        return np.sqrt(cv2.transform(whitened * whitened, np.ones((1, 3))))


def _select_edge_rows(edges: Any, distances: Any) -> Any:
    """Return for each strip the row of the edge that best separates the floor below it.

    The top and the bottom also count as edges, for a strip that is all floor or has none.
    """
    floor_votes = np.clip(OBSTACLE_THRESHOLD - distances, -1, 1)
    scores = np.zeros((ROW_COUNT + 1, STRIP_COUNT), np.float32)
    scores[:-1] = floor_votes[::-1].cumsum(axis=0)[::-1]
    contrast = np.minimum(np.abs(distances[2:] - distances[:-2]), 2 * OBSTACLE_THRESHOLD)
    scores[2:-1] += EDGE_CONTRAST_WEIGHT * contrast
    scores[1:-1][edges[1:] == 0] = -np.inf
    return scores.argmax(axis=0)

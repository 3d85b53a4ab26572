"""Detects that the camera's view changes, which is evidence of motion."""

import cv2
import numpy as np
from numpy.typing import NDArray

THUMBNAIL_SIZE = (16, 12)  # px; each averages the noise of at least 100 pixels of a frame
MIN_INTENSITY_CHANGE = 4.0  # gray levels
MIN_RELATIVE_CHANGE = 0.25  # of the thumbnail's standard deviation; more than vibration causes
MIN_CHANGED_PIXELS = 6
# The number of unchanged frames after a change that still replace the reference. A view that
# settles just short of the threshold would otherwise cross it by noise.
SETTLING_FRAME_COUNT = 3


class SceneChangeDetector:
    """Compares frames with the one at the last change, so that a slow motion accumulates."""

    def __init__(self) -> None:
        self._reference: NDArray[np.float32] | None = None  # a thumbnail minus its mean
        self._unchanged_count = 0

    def detect_change(self, bgr: NDArray[np.uint8]) -> bool:
        """Return whether `bgr` differs by more than noise and a change of exposure."""
        gray = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        thumbnail = np.asarray(
            cv2.resize(gray, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), np.float32
        ).ravel()
        thumbnail -= thumbnail.mean()
        if (reference := self._reference) is not None:
            gain = max(0.0, float(thumbnail @ reference) / max(float(reference @ reference), 1.0))
            threshold = max(MIN_INTENSITY_CHANGE, MIN_RELATIVE_CHANGE * float(thumbnail.std()))
            residuals = np.abs(thumbnail - gain * reference)
            if np.count_nonzero(residuals > threshold) < MIN_CHANGED_PIXELS:
                self._unchanged_count += 1
                if self._unchanged_count <= SETTLING_FRAME_COUNT:
                    self._reference = thumbnail
                return False
        self._reference, self._unchanged_count = thumbnail, 0
        return True

"""Exponential moving averages of a policy's features, shared by training and inference.

A corner leaves the camera's view well before the robot has passed it, so a network with `memory`
also takes moving averages of the features of earlier frames. They decay with time, not with the
frame count, so a policy may run at another frame rate than it was trained at.
"""

import math

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.float32]

MAX_FRAME_GAP = 1.0  # s; frames that are further apart are not consecutive
FEATURE_COUNT = 64  # per frame
TIME_CONSTANTS = np.array([[0.25], [0.7], [2.0]], np.float32)  # s; one per moving average
HISTORY_SHAPE = (len(TIME_CONSTANTS), FEATURE_COUNT)


class FeatureHistory:
    """The moving averages. For each frame, call `advance_to` and then `record_features`."""

    def __init__(self) -> None:
        self._averages = np.zeros(HISTORY_SHAPE, np.float32)
        self._latest_features = np.zeros(FEATURE_COUNT, np.float32)
        self._stamp = -math.inf

    def advance_to(self, stamp: float) -> Features:
        """Return the averages at `stamp` (s). A gap, or a step back in time, resets them to 0."""
        elapsed, self._stamp = stamp - self._stamp, stamp
        if 0 <= elapsed <= MAX_FRAME_GAP:
            negative_alpha = np.expm1(-elapsed / TIME_CONSTANTS)
            self._averages += negative_alpha * (self._averages - self._latest_features)
        else:
            self._averages[:] = 0
        return self._averages

    def record_features(self, features: Features) -> None:
        """Store the current frame's features, which enter the averages at the next frame."""
        self._latest_features = features


def compute_history_states(features: Features, stamps: NDArray[np.float64]) -> Features:
    """Return the moving averages at each frame, with shape (frames, *HISTORY_SHAPE)."""
    history = FeatureHistory()
    states = np.empty((len(stamps), *HISTORY_SHAPE), np.float32)
    for index, stamp in enumerate(stamps.tolist()):
        states[index] = history.advance_to(stamp)
        history.record_features(features[index])
    return states

"""Detects labels that are valid one by one, but implausible as a whole."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from imitation_driver.policy.preprocessing import Image, downscale_image
from robot_core.data_types import JoystickCommand
from robot_core.sectors import STOP_RADIUS, Sector, classify_sector

MAX_REVERSE_FRACTION = 0.7  # of the moving commands
REVERSE_SECTORS = (Sector.BACK_LEFT, Sector.BACK, Sector.BACK_RIGHT, Sector.SLOW_BACK)
FLOW_IMAGE_SIZE = (64, 48)  # px
MAX_FLOW = 4.0  # px per frame; a larger shift is clipped, since it is mostly a false match
MIN_FLOW_SAMPLE_COUNT, MAX_FLOW_SAMPLE_COUNT = 200, 1000  # frame pairs
MIN_STEERING_CORRELATION = -0.15


def get_throttle_warning(sectors: Iterable[Sector]) -> str | None:
    """Return a warning if most of the moving commands in `sectors` are in reverse."""
    counts = Counter[Sector](sector for sector in sectors if sector is not Sector.STOP)
    reverse_count = sum(counts[sector] for sector in REVERSE_SECTORS)
    if reverse_count <= MAX_REVERSE_FRACTION * counts.total():
        return None
    return (
        f"{reverse_count / counts.total():.0%} of the driving is in reverse, so the throttle may be"
        " inverted: import the recording with --invert-throttle, or check --throttle-axis."
    )


class LabelSignChecker:
    """Detects an inverted throttle or steering in one episode's frames.

    In a left turn the image moves to the right, so the steering must correlate with that flow.
    """

    def __init__(self) -> None:
        self._sectors: list[Sector] = []
        self._samples: list[tuple[float, float]] = []  # steering, and the flow that followed
        self._previous: tuple[float, Any] | None = None  # steering and image
        self._window = cv2.createHanningWindow(FLOW_IMAGE_SIZE, cv2.CV_32F)

    def add_frame(self, bgr: Image, action: JoystickCommand | None) -> None:
        """Take the next frame. `action` is None if it has no label."""
        previous, self._previous = self._previous, None
        if action is None:
            return
        self._sectors.append(classify_sector(action))
        if action.throttle < STOP_RADIUS or len(self._samples) >= MAX_FLOW_SAMPLE_COUNT:
            return
        gray = cv2.cvtColor(downscale_image(bgr, FLOW_IMAGE_SIZE), cv2.COLOR_BGR2GRAY)
        image = (gray - gray.mean()).astype(np.float32) * self._window
        if previous:
            (flow, _), _ = cv2.phaseCorrelate(previous[1], image)
            self._samples.append((previous[0], float(np.clip(flow, -MAX_FLOW, MAX_FLOW))))
        self._previous = (action.steer, image)

    def compute_steering_correlation(self) -> float | None:
        """Return the correlation of steering and flow, or None if there is too little of either."""
        if len(self._samples) < MIN_FLOW_SAMPLE_COUNT or not np.ptp(self._samples, axis=0).all():
            return None
        return float(np.corrcoef(np.transpose(self._samples))[0, 1])

    def get_warning(self) -> str | None:
        correlation = self.compute_steering_correlation()
        if correlation is None or correlation >= MIN_STEERING_CORRELATION:
            return get_throttle_warning(self._sectors)
        return (
            f"The view turns against the steering (correlation {correlation:.2f}), so the steering"
            " may be inverted or the camera upside down: import the recording with"
            " --invert-steering, or check the camera's `rotation`."
        )

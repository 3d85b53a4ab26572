"""Detects stale frames, and a frozen or covered camera."""

import zlib
from collections import deque
from collections.abc import Callable

import cv2

from imitation_driver.controllers.base import StopReason
from imitation_driver.policy.preprocessing import Image
from robot_core.data_types import Frame, RangeReading
from robot_core.message_age import MessageAgeEstimator
from robot_core.status.policy import PolicyReason

FREEZE_TIMEOUT = 0.25  # s of identical pixels; sensor noise changes them in every real frame
CHECKSUM_ROW_COUNT = 30
THUMBNAIL_SIZE = (16, 12)  # px
MIN_INTENSITY_STD = 1.5  # gray levels; a thumbnail with a lower standard deviation is featureless
MIN_PEAK_INTENSITY = 12  # gray levels; a thumbnail with no brighter pixel is featureless
NEAR_WALL_DISTANCE = 0.5  # m; a nearer wall may fill the whole frame
RANGE_WINDOW_SIZE = 4  # readings of the front sonar
MIN_NEAR_WALL_READINGS = 2  # in that window, to confirm a wall

CAMERA_FROZEN = StopReason(PolicyReason.CAMERA_FROZEN, "the camera is frozen")
CAMERA_COVERED = StopReason(PolicyReason.CAMERA_COVERED, "the camera is covered, or sees nothing")


class CameraMonitor:
    """Checks the frames of one camera. `get_clock_skew` is as for MessageAgeEstimator."""

    def __init__(self, get_clock_skew: Callable[[], float]) -> None:
        self._age_estimator = MessageAgeEstimator(get_clock_skew=get_clock_skew)
        self._last_checksum = -1
        self._last_change_time = 0.0
        self._near_wall_flags: deque[bool] = deque(maxlen=RANGE_WINDOW_SIZE)

    def update_range(self, reading: RangeReading) -> None:
        """Record the front range, which distinguishes a plain wall from a covered lens.

        A robot that stopped in front of such a wall would never get a different frame.
        """
        if reading.name == "front":
            self._near_wall_flags.append(reading.distance < NEAR_WALL_DISTANCE)

    def is_fresh(self, frame: Frame, now: float) -> bool:
        return self._age_estimator.is_fresh(frame.stamp, now)

    def detect_fault(self, frame: Frame, now: float) -> StopReason | None:
        """Return why `frame` is unusable, or None. Call it once for each fresh frame."""
        row_stride = max(1, len(frame.bgr) // CHECKSUM_ROW_COUNT)
        checksum = zlib.crc32(frame.bgr[::row_stride].tobytes())
        if checksum != self._last_checksum:
            self._last_checksum, self._last_change_time = checksum, now
        if sum(self._near_wall_flags) < MIN_NEAR_WALL_READINGS and is_featureless(frame.bgr):
            return CAMERA_COVERED
        return CAMERA_FROZEN if now - self._last_change_time > FREEZE_TIMEOUT else None


def is_featureless(bgr: Image) -> bool:
    """Return whether `bgr` is dark or uniform, so that equalization would only amplify noise."""
    width, height = THUMBNAIL_SIZE
    subsampled = cv2.cvtColor(cv2.resize(bgr, (4 * width, 4 * height)), cv2.COLOR_BGR2GRAY)
    thumbnail = cv2.resize(subsampled, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    return bool(
        thumbnail.max() < MIN_PEAK_INTENSITY
        or cv2.meanStdDev(thumbnail)[1].item() < MIN_INTENSITY_STD
    )

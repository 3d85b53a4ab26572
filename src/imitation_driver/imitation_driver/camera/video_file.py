"""Reads the frames of a video file with their timestamps."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from robot_core.data_types import Frame
from robot_core.errors import UserError
from robot_core.images import MAX_PIXEL_COUNT

DEFAULT_FRAME_RATE = 30.0  # Hz, for a file that stores none
FFMPEG_LOG_LEVEL_QUIET = "-8"

# FFmpeg would print its own errors at each failed attempt. OpenCV reads this at the first one.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", FFMPEG_LOG_LEVEL_QUIET)


def open_video(path: Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG) if path.is_file() else None
    if capture is None or not capture.isOpened():
        raise UserError(f"{path} is not a video that can be read; check the path, or use MP4.")
    width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if width * height > MAX_PIXEL_COUNT:
        raise UserError(
            f"{path} has frames of {width:.0f} x {height:.0f} pixels, over the limit of"
            f" {MAX_PIXEL_COUNT}; scale the video down."
        )
    return capture


def read_video_frames(capture: cv2.VideoCapture) -> Iterator[Frame]:
    """Yield each frame, stamped in seconds from the first, and then release `capture`.

    Phones record at a variable frame rate, so the stored timestamps are used while they increase.
    """
    frame_rate = capture.get(cv2.CAP_PROP_FPS)
    period = 1 / (frame_rate if frame_rate > 0 else DEFAULT_FRAME_RATE)
    stamp = None
    try:
        while (result := capture.read())[0]:
            stored_stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if stamp is None:
                stamp = 0.0
            else:
                stamp = stored_stamp if stored_stamp > stamp else stamp + period
            bgr: Any = result[1]
            yield Frame(stamp, bgr)
    finally:
        capture.release()

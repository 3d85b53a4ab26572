"""The options and the result of every importer, and the conversion of that result to a bag."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from imitation_driver.datasets.dataset import DEFAULT_CAR
from imitation_driver.importers.timestamps import EPISODE_GAP, MAX_UNIX_TIME
from robot_core import topics
from robot_core.bags.writer import BagWriter
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import CompressedFrame, VelocityStamped
from robot_core.errors import UserError
from robot_core.file_io import atomic_write, read_bytes
from robot_core.progress import log_progress, track_progress

MAX_IMAGE_SIZE_MB = 50
IMAGE_FORMATS = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png", ".bmp": "bmp", ".webp": "webp"}
IMAGE_SUFFIXES = tuple(IMAGE_FORMATS)


class EmptyRecordingError(UserError):
    """A recording has no records. It is skipped if it is one of several."""


@dataclass(frozen=True)
class ImportOptions:
    """What a recording does not say about itself."""

    robot: RobotConfig | None = None
    command_log: Path | None = None  # of a video, or of a directory of images
    offset: str = "0"  # the log's time at a video's first frame
    frame_rate: float | None = None  # Hz; overrides a video's, or stands in for capture times
    invert_steering: bool = False
    invert_throttle: bool = False
    full_steering: float = 1.0  # the value in a log's column that is full deflection
    full_throttle: float = 1.0
    throttle: float | None = None  # for a log that has no throttle column

    def get_robot(self) -> RobotConfig:
        return self.robot or DEFAULT_CAR


@dataclass(frozen=True)
class ImportedEpisode:
    """Another program's recording. `frames` and `commands` are each in time order."""

    robot: RobotConfig
    frames: Iterable[CompressedFrame]
    frame_count: int | None  # for the progress bar; None if it is unknown
    commands: list[VelocityStamped]


def read_image_file(stamp: float, path: Path) -> CompressedFrame:
    """Read an image without decoding it. A missing or oversized file gives an empty frame.

    Readers count an empty frame as damaged.
    """
    try:
        data = read_bytes(path, MAX_IMAGE_SIZE_MB) if path.is_file() else b""
    except (UserError, OSError, ValueError):
        data = b""
    return CompressedFrame(stamp, data, IMAGE_FORMATS.get(path.suffix.lower(), "jpeg"))


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` with their digits compared as numbers, so that 2.jpg precedes 10.jpg."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(30), str(path)))


def write_bag(episodes: Sequence[ImportedEpisode], source_path: Path, output_path: Path) -> int:
    """Write `episodes` of one robot as a new bag, and return its frame count.

    Errors name `source_path`.
    """
    frame_count = empty_count = 0
    with atomic_write(output_path) as temporary_path, BagWriter(temporary_path) as bag:
        for index, message in enumerate(_join_messages(episodes)):
            if not 0 <= message.stamp <= MAX_UNIX_TIME:
                raise UserError(f"{source_path} has a timestamp outside 1970 to 2038; correct it.")
            if index == 0:
                robot_info = RobotInfo(simulated=False, robot=episodes[0].robot)
                bag.write(topics.ROBOT_INFO, robot_info, message.stamp)
            if isinstance(message, VelocityStamped):
                bag.write(topics.CMD_TELEOP, message, message.stamp)
            else:
                bag.write(topics.IMAGE_COMPRESSED, message, message.stamp)
                frame_count += 1
                empty_count += not message.data
        if frame_count == empty_count:
            raise UserError(f"{source_path} has no images; copy all of it from the robot again.")
    if empty_count:
        log_progress(
            f"{empty_count} images are missing or empty; their frames will count as damaged."
        )
    return frame_count


def _join_messages(
    episodes: Sequence[ImportedEpisode],
) -> Iterator[VelocityStamped | CompressedFrame]:
    """Yield the messages in time order. Each episode starts EPISODE_GAP after the previous one."""
    last_stamp = None
    for episode in episodes:
        frames = track_progress(episode.frames, "Importing", episode.frame_count)
        messages: Iterable[VelocityStamped | CompressedFrame] = heapq.merge(
            episode.commands, frames, key=lambda message: message.stamp
        )
        shift = None
        for message in messages:
            if shift is None:
                shift = 0.0 if last_stamp is None else last_stamp + EPISODE_GAP - message.stamp
            last_stamp = message.stamp + shift
            yield replace(message, stamp=last_stamp)

"""An in-memory dataset of preprocessed, labelled frames."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from imitation_driver.policy.feature_history import MAX_FRAME_GAP
from imitation_driver.policy.preprocessing import Image, PreprocessingConfig, compute_proximities
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import SONAR_NAMES, RobotConfig
from robot_core.data_types import Frame, JoystickCommand
from robot_core.errors import UserError
from robot_core.sectors import classify_sector

Indices = NDArray[np.intp]

MAX_DATASET_SIZE_GB = 8  # of preprocessed frames; 16 hours at 15 Hz with the default recipe
# Assumed for a recording that does not describe its robot. The speed limit does not affect the
# labels, which are joystick actions.
DEFAULT_CAR = RobotConfig(chassis=ChassisConfig(kind="steered", max_speed=1.0))


@dataclass(frozen=True)
class Dataset:
    """Arrays with one row per frame. An episode's frames are contiguous and in time order."""

    preprocessing: PreprocessingConfig
    chassis: ChassisConfig
    simulated: bool
    frame_size: tuple[int, int]  # px; the camera's width and height
    images: Image  # (frames, height, width, channels)
    actions: NDArray[np.float32]  # (frames, steer and throttle)
    proximities: NDArray[np.float32]  # (frames, sonars)
    stamps: NDArray[np.float64]  # s; for a bag, relative to its start
    episode_indices: Indices  # (frames,), into `episode_names`
    episode_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.stamps)

    @cached_property
    def sectors(self) -> Indices:
        """The sector of each frame's action."""
        return classify_sectors(self.actions)

    @cached_property
    def sequence_start_indices(self) -> Indices:
        """For each frame, the index of the first frame since the last gap or episode start."""
        is_gap = np.abs(np.diff(self.stamps)) > MAX_FRAME_GAP
        is_start = np.append(False, is_gap | (np.diff(self.episode_indices) != 0))
        return np.maximum.accumulate(np.arange(len(self)) * is_start)

    def compute_fingerprints(self) -> frozenset[int]:
        """Return the CRC-32 of each episode's first and last image, which identify the episode."""
        is_boundary = np.diff(self.episode_indices, prepend=-1, append=-1) != 0
        end_images = self.images[is_boundary[1:] | is_boundary[:-1]]
        return frozenset(zlib.crc32(image.data) for image in end_images)

    def get_stacked_images(self, indices: Indices) -> Image:
        """Return copies of the images at `indices`, with earlier frames stacked as channels."""
        if self.preprocessing.stack == 1:
            return self.images[indices]
        lags = reversed(range(self.preprocessing.stack))
        start_indices = self.sequence_start_indices[indices]
        return np.concatenate(
            [self.images[np.maximum(indices - lag, start_indices)] for lag in lags], axis=3
        )


def classify_sectors(actions: NDArray[np.float32]) -> Indices:
    """Return the sector of each (steer, throttle) row."""
    return np.array(
        [classify_sector(JoystickCommand(*action)) for action in actions.tolist()], np.intp
    )


class DatasetBuilder:
    """Collects frames one at a time, and keeps only their preprocessed form."""

    def __init__(
        self, preprocessing: PreprocessingConfig, chassis: ChassisConfig, simulated: bool
    ) -> None:
        self._preprocessing, self._chassis, self._simulated = preprocessing, chassis, simulated
        self._image_buffer = bytearray()
        self._proximity_buffer = bytearray()
        self._labels: list[tuple[float, float, float, int]] = []  # steer, throttle, stamp, episode
        self._episode_names: list[str] = []
        self._frame_size = (0, 0)

    def add_frame(
        self, frame: Frame, action: JoystickCommand, ranges: Mapping[str, float] | None = None
    ) -> None:
        """Append `frame` to the current episode. `ranges` are in m, by sonar name."""
        if len(self._image_buffer) > MAX_DATASET_SIZE_GB * 1e9:
            raise UserError(
                f"The frames take over {MAX_DATASET_SIZE_GB} GB of memory; train on fewer bags."
            )
        self._frame_size = frame.bgr.shape[1], frame.bgr.shape[0]
        self._image_buffer += self._preprocessing.preprocess_frame(frame.bgr).tobytes()
        self._proximity_buffer += compute_proximities(ranges or {}).tobytes()
        self._labels.append((action.steer, action.throttle, frame.stamp, len(self._episode_names)))

    def end_episode(self, name: str = "") -> None:
        """Name the current episode and start the next. An episode with no frames is dropped."""
        if self._labels and self._labels[-1][3] == len(self._episode_names):
            self._episode_names.append(name)

    def build(self) -> Dataset:
        """Return the dataset. It shares the builder's buffers, so add no frames afterwards."""
        self.end_episode()
        labels = np.array(self._labels).reshape(-1, 4)
        images = np.frombuffer(self._image_buffer, np.uint8)
        proximities = np.frombuffer(self._proximity_buffer, np.float32)
        return Dataset(
            preprocessing=self._preprocessing,
            chassis=self._chassis,
            simulated=self._simulated,
            frame_size=self._frame_size,
            images=images.reshape(-1, *self._preprocessing.shape),
            actions=labels[:, :2].astype(np.float32),
            proximities=proximities.reshape(-1, len(SONAR_NAMES)),
            stamps=labels[:, 2],
            episode_indices=labels[:, 3].astype(np.intp),
            episode_names=tuple(self._episode_names),
        )

"""Splits a real Donkeycar tub in time: the first 80% for training and the rest for testing."""

import dataclasses
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imitation_driver.importers.base import ImportOptions, write_bag
from imitation_driver.importers.donkeycar import get_image_path, read_tub, read_tub_records
from robot_core.data_types import JoystickCommand

TUB_ARCHIVES = {"shimoda": "shimoda-walled-track.tar.gz", "austinlee": "austinlee-hall-v1.tar.gz"}
BRIGHTNESS_LEVELS = (1.0, 0.4)  # factors applied to the test images


@dataclass(frozen=True)
class TubSplit:
    name: str
    training_bag: Path
    training_samples: list[tuple[Path, JoystickCommand]]  # the bag's image files and actions
    test_image_paths: list[Path]
    test_targets: NDArray[np.float64]  # the operator's steering for each test image


def split_tub(name: str, tub_directory: Path, bag_path: Path) -> TubSplit:
    """Split the tub, and write its training frames to a new bag at `bag_path`."""
    samples = [
        (get_image_path(tub_directory, record), record.action or JoystickCommand())
        for record in read_tub_records(tub_directory)
    ]
    training_count = len(samples) * 4 // 5
    episode = read_tub(tub_directory, ImportOptions())
    training_frames = itertools.islice(episode.frames, training_count)
    write_bag([dataclasses.replace(episode, frames=training_frames)], tub_directory, bag_path)
    test_image_paths, test_actions = zip(*samples[training_count:], strict=True)
    test_targets = np.array([action.steer for action in test_actions])
    return TubSplit(name, bag_path, samples[:training_count], list(test_image_paths), test_targets)

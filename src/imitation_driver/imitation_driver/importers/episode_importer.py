"""Detects the format of another program's recording, and converts it to a bag."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from imitation_driver.datasets.plausibility import get_throttle_warning
from imitation_driver.importers.archive import extract_if_archive
from imitation_driver.importers.base import (
    EmptyRecordingError,
    ImportedEpisode,
    ImportOptions,
    sort_naturally,
    write_bag,
)
from imitation_driver.importers.donkeycar import is_tub, read_tub
from imitation_driver.importers.image_log import LOG_SUFFIXES, has_image_log, read_image_log
from imitation_driver.importers.openbot import is_openbot_session, read_openbot_session
from imitation_driver.importers.paper_dataset import is_paper_dataset, read_paper_dataset
from imitation_driver.importers.ros1_bag import convert_ros1_bag
from imitation_driver.importers.video_log import read_video_log
from robot_core.bags.reader import find_storage_files, is_ros1_bag
from robot_core.bags.writer import check_new_bag_path
from robot_core.data_types import JoystickCommand, VelocityStamped
from robot_core.errors import UserError
from robot_core.file_io import check_exists
from robot_core.progress import log_progress
from robot_core.sectors import classify_sector

DirectoryReader = Callable[[Path, ImportOptions], ImportedEpisode]

# Each format's test for a directory, and its reader. The first match applies.
DIRECTORY_FORMATS: tuple[tuple[Callable[[Path], bool], DirectoryReader], ...] = (
    (is_tub, read_tub),
    (is_openbot_session, read_openbot_session),
    (is_paper_dataset, read_paper_dataset),
    (has_image_log, read_image_log),
)
MAX_SEARCH_DEPTH = 3  # directory levels below the source in which recordings are found
DEFAULT_OPTIONS = ImportOptions()


def import_episode(
    source_path: Path, output_path: Path, options: ImportOptions = DEFAULT_OPTIONS
) -> int:
    """Write a recording as the new bag `output_path`, and return its frame count.

    `source_path` is a video, a ROS 1 bag, a log beside its images, or a directory or archive of
    one or more recordings in DIRECTORY_FORMATS.
    """
    check_new_bag_path(output_path)
    check_exists(source_path)
    if find_storage_files(source_path):
        raise UserError(f"{source_path} is a bag already; pass it to `rovuno policy train`.")
    if is_ros1_bag(source_path):
        return convert_ros1_bag(source_path, output_path, options)
    with extract_if_archive(source_path) as path:
        episodes = [
            _invert_commands(episode, options)
            for episode in _read_episodes(path, source_path, options)
        ]
        if any(episode.robot != episodes[0].robot for episode in episodes):
            raise UserError(
                f"{source_path} has recordings of cars and of differential robots; import each"
                " kind separately."
            )
        frame_count = write_bag(episodes, source_path, output_path)
    sectors = [
        classify_sector(episode.robot.chassis.velocity_to_joystick(command.velocity))
        for episode in episodes
        for command in episode.commands
    ]
    if warning := get_throttle_warning(sectors):
        log_progress(warning)
    return frame_count


def _read_episodes(path: Path, source_path: Path, options: ImportOptions) -> list[ImportedEpisode]:
    """Read the recordings at `path`, which is `source_path` or its extracted content."""
    if not path.is_dir():
        if options.command_log:
            return [read_video_log(path, options.command_log, options)]
        if path.suffix.lower() in LOG_SUFFIXES:
            return [read_image_log(path.parent, replace(options, command_log=path))]
        raise UserError(f"If {source_path} is a video, give its command log with --commands.")
    if options.command_log:
        return [read_image_log(path, options)]
    recordings = list(_find_recordings(path, MAX_SEARCH_DEPTH))
    if not recordings:
        raise UserError(
            f"{source_path} has no recording; give a Donkeycar tub (manifest.json or"
            " record_N.json), an OpenBot session (sensor_data/), the paper's dataset (data.json),"
            " images with a .csv file or with --commands, a video, or a ROS 1 .bag file."
        )
    if len(recordings) == 1:
        return [read_directory(directory, options) for directory, read_directory in recordings]
    episodes = []
    for directory, read_directory in recordings:
        name = source_path / directory.relative_to(path)
        try:
            episodes.append(read_directory(directory, options))
        except EmptyRecordingError:
            log_progress(f"Skipped {name}, which has no records.")
        else:
            log_progress(f"{name}: {episodes[-1].frame_count} frames.")
    return episodes


def _find_recordings(directory: Path, max_depth: int) -> Iterator[tuple[Path, DirectoryReader]]:
    for is_format, read_directory in DIRECTORY_FORMATS:
        if is_format(directory):
            yield directory, read_directory
            return
    if max_depth:
        for child in sort_naturally(directory.glob("[!.]*")):
            if child.is_dir() and child.name != "__MACOSX":
                yield from _find_recordings(child, max_depth - 1)


def _invert_commands(episode: ImportedEpisode, options: ImportOptions) -> ImportedEpisode:
    if not (options.invert_steering or options.invert_throttle):
        return episode
    chassis, commands = episode.robot.chassis, []
    for command in episode.commands:
        action = chassis.velocity_to_joystick(command.velocity)
        inverted_action = JoystickCommand(
            -action.steer if options.invert_steering else action.steer,
            -action.throttle if options.invert_throttle else action.throttle,
        )
        velocity = chassis.joystick_to_velocity(inverted_action)
        commands.append(VelocityStamped(command.stamp, velocity))
    return replace(episode, commands=commands)

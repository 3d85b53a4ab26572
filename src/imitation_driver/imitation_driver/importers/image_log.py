"""Reads a directory of images with a command log, such as that of Udacity's simulator."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from imitation_driver.importers.base import (
    IMAGE_SUFFIXES,
    ImportedEpisode,
    ImportOptions,
    read_image_file,
    sort_naturally,
)
from imitation_driver.importers.command_log import LogRow, read_command_log
from imitation_driver.importers.timestamps import compute_stamps, parse_name_time
from robot_core.data_types import VelocityStamped
from robot_core.errors import UserError
from robot_core.progress import log_progress

LOG_SUFFIXES = (".csv", ".tsv")
LAST_NUMBER_PATTERN = re.compile(r"(\d+)\D*$", re.ASCII)


def has_image_log(directory: Path) -> bool:
    """Return whether `directory` has a log, and images in it or in a direct subdirectory."""
    image_paths = (*directory.glob("[!.]*"), *directory.glob("[!.]*/[!.]*"))
    return bool(_list_logs(directory)) and any(map(_is_image, image_paths))


def read_image_log(directory: Path, options: ImportOptions) -> ImportedEpisode:
    """Read the images under `directory`, with `options.command_log` or else its only log."""
    log_paths = [options.command_log] if options.command_log else _list_logs(directory)
    if len(log_paths) > 1:
        raise UserError(
            f"{directory} has {' and '.join(path.name for path in log_paths[:3])}; choose the"
            " command log with --commands."
        )
    log_path = log_paths[0]
    rows = read_command_log(log_path, options)
    image_paths = sort_naturally(_list_images(directory))
    if not image_paths:
        raise UserError(f"{directory} has no images; give the directory that holds them.")
    if rows[0].image_name is not None:
        row_images = _match_by_name(log_path, rows, image_paths)
    elif rows[0].frame_number is not None:
        row_images = _match_by_number(log_path, rows, image_paths)
    elif episode := _match_by_time(rows, image_paths, options):
        return episode
    else:
        row_images = _match_by_order(log_path, rows, image_paths)
    clocks = [[row.time for row in rows], [parse_name_time(path.stem) for path in row_images]]
    order: Sequence[int] = range(len(rows))
    for times in clocks:
        # A spreadsheet may have sorted the rows by another column, or a script shuffled them.
        if None not in times and len(set(times)) == len(times):
            order = sorted(order, key=lambda index: times[index] or 0.0)
            break
    ordered_clocks = [[times[index] for index in order] for times in clocks]
    stamps = compute_stamps(log_path, ordered_clocks, options.frame_rate)
    stamped_indices = list(zip(stamps, order, strict=True))
    frames = (read_image_file(stamp, row_images[index]) for stamp, index in stamped_indices)
    commands = [VelocityStamped(stamp, rows[index].velocity) for stamp, index in stamped_indices]
    return ImportedEpisode(options.get_robot(), frames, len(rows), commands)


def _match_by_name(log_path: Path, rows: list[LogRow], image_paths: list[Path]) -> list[Path]:
    """Find each row's image by the end of its path, since the start is of another computer."""
    paths_by_name = defaultdict(list)
    for path in image_paths:
        paths_by_name[path.name.casefold()].append(path)
    row_images = []
    for row in rows:
        logged_path = PureWindowsPath(row.image_name or "")  # accepts both path separators
        matches = paths_by_name[logged_path.name.casefold()]
        for depth in range(2, len(logged_path.parts) + 1):
            if len(matches) > 1:
                tail = logged_path.parts[-depth:]
                matches = [path for path in matches if path.parts[-depth:] == tail] or matches
        row_images.append(_select_image(log_path, row, matches))
    return row_images


def _match_by_number(log_path: Path, rows: list[LogRow], image_paths: list[Path]) -> list[Path]:
    paths_by_number: dict[int | None, list[Path]] = defaultdict(list)
    for path in image_paths:
        if match := LAST_NUMBER_PATTERN.search(path.stem):
            paths_by_number[int(match[1])].append(path)
    logged_numbers = {row.frame_number or 0 for row in rows}
    if 0 in logged_numbers and {number + 1 for number in logged_numbers} == set(paths_by_number):
        raise UserError(
            f"{log_path} counts frames from 0, but the images count from 1; add 1 to the column."
        )
    return [_select_image(log_path, row, paths_by_number[row.frame_number]) for row in rows]


def _match_by_time(
    rows: list[LogRow], image_paths: list[Path], options: ImportOptions
) -> ImportedEpisode | None:
    """Return an episode if the images' names hold times that overlap those of the log."""
    stamped_paths = sorted(
        (time, path) for path in image_paths if (time := parse_name_time(path.stem)) is not None
    )
    commands = [VelocityStamped(row.time, row.velocity) for row in rows if row.time is not None]
    commands.sort(key=lambda command: command.stamp)
    if not commands or len({time for time, _ in stamped_paths}) < len(image_paths):
        return None
    if commands[0].stamp > stamped_paths[-1][0] or commands[-1].stamp < stamped_paths[0][0]:
        return None
    frames = (read_image_file(stamp, path) for stamp, path in stamped_paths)
    return ImportedEpisode(options.get_robot(), frames, len(stamped_paths), commands)


def _match_by_order(log_path: Path, rows: list[LogRow], image_paths: list[Path]) -> list[Path]:
    if len(rows) != len(image_paths):
        raise UserError(
            f"{log_path} has {len(rows)} rows for {len(image_paths)} images, and does not say which"
            " belong together; add a column of file names, or a `frame` column of their numbers."
        )
    log_progress(f"{log_path.name} names no images; its rows are paired with them in name order.")
    return image_paths


def _select_image(log_path: Path, row: LogRow, matches: list[Path]) -> Path:
    """Return the only match. With none, return a directory, which is read as a damaged frame."""
    if len(matches) > 1:
        raise UserError(
            f"{log_path}, line {row.line_number} could mean {matches[0]} or {matches[1]}; write the"
            " image's path in a column."
        )
    return matches[0] if matches else log_path.parent


def _list_logs(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in LOG_SUFFIXES)


def _list_images(directory: Path) -> Iterator[Path]:
    return filter(_is_image, directory.rglob("[!.]*"))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES

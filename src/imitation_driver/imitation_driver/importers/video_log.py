"""Reads a video together with the command log that was recorded with it."""

import itertools
import statistics
from pathlib import Path

import numpy as np

from imitation_driver.camera.video_file import open_video, read_video_frames
from imitation_driver.importers.base import ImportedEpisode, ImportOptions
from imitation_driver.importers.command_log import LogRow, read_command_log
from imitation_driver.importers.timestamps import MAX_UNIX_TIME, compute_stamps, parse_time
from robot_core.data_types import Frame, VelocityStamped
from robot_core.errors import UserError
from robot_core.images import encode_jpeg
from robot_core.progress import log_progress, track_progress

MIN_MEAN_COMMAND_RATE = 0.1  # Hz; a lower rate means that the log's times are not in seconds
SYNC_TOLERANCE = 0.5  # s by which the starts or the ends of a video and its log may differ
MAX_EXTRA_ROW_COUNT = 2  # by which a log with a row per frame may differ from the frame count


def read_video_log(video_path: Path, log_path: Path, options: ImportOptions) -> ImportedEpisode:
    """Read a video and its log, synchronized by the log's frame numbers or else by its times."""
    rows = read_command_log(log_path, options)
    video_frames = track_progress(read_video_frames(open_video(video_path)), "Reading the video")
    stamps = [frame.stamp for frame in video_frames]
    if not stamps:
        raise UserError(f"{video_path} has no frame that can be read; copy it again, or use MP4.")
    if rows[0].frame_number is None and rows[0].time is not None:
        stamps, commands = _synchronize_by_time(video_path, log_path, stamps, rows, options)
    else:
        stamps, commands = _synchronize_by_frame(log_path, stamps, rows, options)
    frames = (
        encode_jpeg(Frame(stamp, frame.bgr))
        for stamp, frame in zip(stamps, read_video_frames(open_video(video_path)), strict=False)
    )
    return ImportedEpisode(options.get_robot(), frames, len(stamps), commands)


def _synchronize_by_frame(
    log_path: Path, stamps: list[float], rows: list[LogRow], options: ImportOptions
) -> tuple[list[float], list[VelocityStamped]]:
    """Return the frames' stamps, and a command at the stamp of each frame that has a row."""
    rows_by_index = _assign_rows_to_frames(log_path, rows, len(stamps))
    times = {index: row.time for index, row in rows_by_index.items() if row.time is not None}
    if len(times) > 1:
        (first, start), *_, (last, end) = times.items()
        indices = np.arange(len(stamps))
        # Frames before the first row or after the last one follow at the mean period.
        margins = (indices - np.clip(indices, first, last)) * (end - start) / (last - first)
        log_times = np.interp(indices, list(times), list(times.values())) + margins
        log_times -= min(log_times.min(), 0.0)
        stamps = compute_stamps(log_path, [log_times.tolist(), stamps], options.frame_rate)
    else:
        stamps = _apply_frame_rate(stamps, options.frame_rate)
    return stamps, [
        VelocityStamped(stamps[index], row.velocity) for index, row in rows_by_index.items()
    ]


def _assign_rows_to_frames(
    log_path: Path, rows: list[LogRow], frame_count: int
) -> dict[int, LogRow]:
    """Return the first row of each frame that has one, by the frame's index, in that order."""
    numbers = [row.frame_number for row in rows if row.frame_number is not None]
    if not numbers:
        if len(rows) != frame_count:
            raise UserError(
                f"{log_path} has {len(rows)} rows for {frame_count} frames, and no 'time' or"
                " 'frame' column; add one."
            )
        return dict(enumerate(rows))
    first_number = int(min(numbers) > 0 and max(numbers) >= frame_count)  # it may count from 1
    if max(numbers) - first_number >= frame_count + MAX_EXTRA_ROW_COUNT:
        raise UserError(
            f"{log_path} names frame {max(numbers)}, but the video has {frame_count} frames; check"
            " that they belong together, or delete the 'frame' column to use the times."
        )
    rows_by_index: dict[int, LogRow] = {}
    for number, row in sorted(zip(numbers, rows, strict=True), key=lambda pair: pair[0]):
        if number - first_number < frame_count:
            rows_by_index.setdefault(number - first_number, row)
    return rows_by_index


def _synchronize_by_time(
    video_path: Path,
    log_path: Path,
    stamps: list[float],
    rows: list[LogRow],
    options: ImportOptions,
) -> tuple[list[float], list[VelocityStamped]]:
    """Return the frames' stamps and the commands, on the log's clock if that is not negative."""
    try:
        video_start = parse_time(options.offset.strip())
    except ValueError as error:
        raise UserError(f"--offset: {error}") from None
    commands = [VelocityStamped(row.time, row.velocity) for row in rows if row.time is not None]
    commands.sort(key=lambda command: command.stamp)
    log_start, log_end = commands[0].stamp, commands[-1].stamp
    if log_end > MAX_UNIX_TIME or len(commands) < (log_end - log_start) * MIN_MEAN_COMMAND_RATE:
        raise UserError(
            f"The times in {log_path} do not look like seconds; name the column with its unit,"
            " such as time_ms, or repeat each command while it is held."
        )
    stamps = _apply_frame_rate(stamps, options.frame_rate)
    if log_start > video_start + stamps[-1] or log_end < video_start:
        raise UserError(
            f"{log_path} runs from {log_start:.3f} to {log_end:.3f} s, which does not overlap"
            " the video; set --offset to the log's time at the first frame."
        )
    log_times = [command.stamp - video_start for command in commands]
    _check_durations(video_path, log_path, stamps, log_times, options)
    first_stamp = max(video_start, 0.0)
    return [first_stamp + stamp for stamp in stamps], [
        VelocityStamped(first_stamp + time, command.velocity)
        for time, command in zip(log_times, commands, strict=True)
        if first_stamp + time >= 0
    ]


def _check_durations(
    video_path: Path,
    log_path: Path,
    stamps: list[float],
    log_times: list[float],
    options: ImportOptions,
) -> None:
    """Detect a wrong frame rate in the video's header. Times are from the first frame, in s."""
    if len(stamps) < 2 or log_times[-1] <= 0:
        return
    video_rate, log_rate = (len(stamps) - 1) / stamps[-1], (len(stamps) - 1) / log_times[-1]
    log_period = statistics.median([b - a for a, b in itertools.pairwise(log_times)] or [0.0])
    has_row_per_frame = abs(len(log_times) - len(stamps)) <= MAX_EXTRA_ROW_COUNT
    tolerance = (MAX_EXTRA_ROW_COUNT + 1) * log_period if has_row_per_frame else SYNC_TOLERANCE
    if abs(log_times[-1] - stamps[-1]) <= max(tolerance, log_period + 1 / video_rate):
        return
    description = (
        f"{video_path} lasts {stamps[-1]:.1f} s at {video_rate:.4g} frames per second, but"
        f" {log_path} ends {log_times[-1]:.1f} s after its first frame."
    )
    # A log that started at another time than the video may well end at another time too.
    if options.frame_rate or abs(log_times[0]) > SYNC_TOLERANCE:
        log_progress(f"Warning: {description} If they ended together, give --rate {log_rate:.5g}.")
    else:
        raise UserError(
            f"{description} Give --rate {log_rate:.5g} if they ended together, or --rate"
            f" {video_rate:.4g} if the video's rate is right."
        )


def _apply_frame_rate(stamps: list[float], frame_rate: float | None) -> list[float]:
    """Scale `stamps` to a mean rate of `frame_rate`, which keeps the variation of their period."""
    if not frame_rate or len(stamps) < 2:
        return stamps
    scale = (len(stamps) - 1) / stamps[-1] / frame_rate
    return [stamp * scale for stamp in stamps]

"""Parses the times in logs and file names, and turns a recording's times into frame stamps."""

import itertools
import math
import re
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from robot_core.errors import UserError
from robot_core.progress import log_progress

DEFAULT_FRAME_RATE = 20.0  # Hz, for a recording that has no capture times
DEFAULT_START_STAMP = 1.0  # s, likewise
MIN_CAPTURE_PERIOD = 0.008  # s; times with a shorter median interval are not capture times
MAX_CAPTURE_PERIOD = 5.0  # s; a longer median interval means that the unit is not seconds
EPISODE_GAP = 2.0  # s; separates joined recordings, and replaces a negative interval
MIN_STAMP_INTERVAL = 1e-4  # s; keeps the stamps strictly increasing
MIN_UNIX_TIME, MAX_UNIX_TIME = 1e9, 2**31 - 1  # s; from 2001 to the last stamp of a ROS header
NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
TIME_OF_DAY_PATTERN = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
ISO_TIME_PATTERN = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d", re.ASCII)
# Year, month, day, hour, minute, second and fraction, with any separators or none.
NAME_DATE_PATTERN = re.compile(r"(?<!\d)(20\d\d)" + r"\D?(\d\d)" * 5 + r"\D?(\d*)", re.ASCII)
NAME_UNIX_TIME_PATTERN = re.compile(r"\d{10,19}(\.\d+)?", re.ASCII)
TIME_FORMATS = "seconds, HH:MM:SS.fff or YYYY-MM-DD HH:MM:SS.fff"


def parse_number(text: str) -> float:
    """Parse a finite number with a decimal point or a decimal comma, or raise ValueError."""
    normalized = text.replace("\N{MINUS SIGN}", "-")
    if NUMBER_PATTERN.fullmatch(normalized):
        value = float(normalized.replace(",", "."))
        if math.isfinite(value):
            return value
    raise ValueError(f"'{text[:40]}' is not a finite number; fix or delete the line.")


def parse_time(text: str, unit_seconds: float | None = None) -> float:
    """Convert a number, a time of day, or a date and time to seconds, or raise ValueError.

    A number is in units of `unit_seconds`. If that is None, it is in seconds, unless its magnitude
    is that of a Unix time in ms, us or ns. A date with no time zone is in UTC.
    """
    if match := TIME_OF_DAY_PATTERN.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + parse_number(match[3])
    try:
        if not ISO_TIME_PATTERN.match(text):
            value = parse_number(text)
            return value * unit_seconds if unit_seconds else _convert_unix_time(value) or value
        date_time = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        raise ValueError(f"'{text[:40]}' is not a time; write {TIME_FORMATS}.") from None
    return (date_time if date_time.tzinfo else date_time.replace(tzinfo=UTC)).timestamp()


def parse_name_time(stem: str) -> float | None:
    """Return the date or the Unix time in a file name, in seconds, or None if it has neither."""
    if match := NAME_DATE_PATTERN.search(stem):
        try:
            date_time = datetime.strptime(" ".join(match.groups()[:6]), "%Y %m %d %H %M %S")
        except ValueError:
            pass
        else:
            return date_time.replace(tzinfo=UTC).timestamp() + float(f"0.{match[7]}0")
    match = NAME_UNIX_TIME_PATTERN.search(stem)
    return _convert_unix_time(float(match[0])) if match else None


def compute_stamps(
    source: Path, clocks: Sequence[Sequence[float | None]], frame_rate: float | None
) -> list[float]:
    """Return strictly increasing stamps in s, from the first clock that holds capture times.

    Args:
        source: The recording, for messages.
        clocks: For each clock, each frame's time in s, or None where it is missing.
        frame_rate: In Hz, for the case that no clock holds capture times. None is the default.
    """
    for clock in clocks:
        times = _fill_times(clock)
        intervals = np.diff(times)
        if not len(intervals) or (period := float(np.median(intervals))) < MIN_CAPTURE_PERIOD:
            continue
        if period > MAX_CAPTURE_PERIOD:
            if frame_rate:
                continue
            raise UserError(
                f"The frames of {source} are {period:g} s apart; name the time column with its"
                " unit, such as time_ms, or give the frame rate with --rate."
            )
        if frame_rate:
            log_progress(f"{source.name} has times at {1 / period:.3g} Hz; --rate is not used.")
        if missing_count := clock.count(None):
            log_progress(
                f"{missing_count} frames of {source.name} have no time; it is interpolated."
            )
        intervals = np.where(intervals < 0, EPISODE_GAP, np.maximum(intervals, MIN_STAMP_INTERVAL))
        return list(itertools.accumulate(intervals.tolist(), initial=times[0]))
    frame_rate = frame_rate or DEFAULT_FRAME_RATE
    has_times = any(time is not None for times in clocks for time in times)
    detail = " (its times do not fit a camera)" if has_times else ""
    log_progress(
        f"{source.name} has no capture times{detail};"
        f" assuming {frame_rate:g} frames per second (--rate)."
    )
    return [DEFAULT_START_STAMP + index / frame_rate for index in range(len(clocks[0]))]


def _convert_unix_time(value: float) -> float | None:
    """Return seconds if `value` is a Unix time in s, ms, us or ns."""
    times = (value / 1000**power for power in range(4))
    return next((time for time in times if MIN_UNIX_TIME <= time <= MAX_UNIX_TIME), None)


def _fill_times(times: Sequence[float | None]) -> list[float]:
    """Interpolate the missing times, and spread the frames that share one tick of a coarse clock.

    The result is empty if most times are missing.
    """
    known_times = {index: time for index, time in enumerate(times) if time is not None}
    if len(known_times) < max(2, len(times) / 2):
        return []
    filled = np.interp(range(len(times)), list(known_times), list(known_times.values())).tolist()
    runs = [(time, len(list(run))) for time, run in itertools.groupby(filled)]
    if len(runs) == 1:
        return filled
    tick = statistics.median_low(abs(b[0] - a[0]) for a, b in itertools.pairwise(runs))
    period = tick / statistics.median_high(length for _, length in runs)
    return [
        time + index * min(period, tick / length)
        for time, length in runs
        for index in range(length)
    ]

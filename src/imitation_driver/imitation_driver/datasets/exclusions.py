"""Excludes time ranges of a bag from training. Times are seconds from the start of the bag."""

import re
from collections.abc import Sequence
from pathlib import Path

from robot_core.bags.exclusions import TimeRange
from robot_core.bags.reader import Bag
from robot_core.errors import UserError

_OPTIONAL_SECONDS = r"(\d+(?:\.\d*)?)?"
TIME_RANGE_PATTERN = re.compile(f"{_OPTIONAL_SECONDS}:{_OPTIONAL_SECONDS}")


def update_exclusions(path: Path, range_arguments: Sequence[str], *, clear: bool) -> str:
    """Add excluded time ranges to the bag at `path`, and return a listing of all of them.

    Args:
        path: A bag directory or a storage file.
        range_arguments: Ranges of the form FROM:TO. Either end may be omitted.
        clear: Remove the existing ranges first.
    """
    bag = Bag(path)
    if range_arguments or clear:
        duration = max((message.time for message in bag.read_messages()), default=0.0) - bag.start
        new_ranges = [_parse_time_range(text, bag, duration) for text in range_arguments]
        bag.exclusions.replace(new_ranges if clear else bag.exclusions.time_ranges + new_ranges)
    lines = [
        f"Excluded: {time_range.start - bag.start:.1f}:{time_range.end - bag.start:.1f}"
        for time_range in bag.exclusions.time_ranges
    ]
    return "\n".join(lines) or "Nothing is excluded."


def _parse_time_range(text: str, bag: Bag, duration: float) -> TimeRange:
    if match := TIME_RANGE_PATTERN.fullmatch(text):
        start, end = float(match[1] or 0), min(float(match[2] or duration), duration)
        if start < end:
            return TimeRange(start=bag.start + start, end=bag.start + end)
    raise UserError(
        f"'{text}' is not a time range of {bag.path}; give FROM:TO in seconds between 0 and"
        f" {duration:.1f}, such as 12.5:18."
    )

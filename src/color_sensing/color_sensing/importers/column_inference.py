"""Infers from their values what the columns without a known title hold."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np

from color_sensing.color_names import MAX_COLORS, has_common_color, split_words
from color_sensing.importers.column_titles import CHANNEL_BY_WORD, RGB, ColumnMap
from color_sensing.importers.table import LineError, Row, find_numeric_columns, get_column
from color_sensing.importers.tokenizer import TIMESTAMP, parse_numbers
from color_sensing.samples import CHANNELS, FloatArray

HEADER_HINT = "add a header such as r,g,b,c or give --columns"
MIN_COUNTER_ROWS = 8  # a column that increases for this many rows is a time or an index
MIN_PATTERN_ROWS = 4  # to take a column for a constant or for a row index
MIN_TIME_STEP, MAX_JITTER = 10, 0.1  # of a time in a short log; the jitter is relative
MIN_CLEAR_TO_RGB_RATIO = 0.7  # clear / (red + green + blue)
MIN_FILLED_FRACTION = 0.25  # of a text column's cells; a sparser one holds notes
MAX_IDENTIFIER = 8  # the largest number of a sensor or a class
MIN_COUNT_TO_IDENTIFIER_RATIO = 8
SATURATED_COUNTS = {255, 1023, 4095, 65535, *range(1024, 65536, 1024)}


def infer_channel_columns(rows: Sequence[Row]) -> ColumnMap:
    """Return the channels' columns in equally long `rows`: the one run of 3 or 4 numbers.

    Times, row indices, and numbers that text separates from the run are ignored.
    """
    values = {i: parse_numbers(get_column(rows, i)) for i in find_numeric_columns(rows)}
    groups = itertools.groupby(range(len(rows[0].cells)), values.__contains__)
    runs = [run for is_numeric, group in groups if len(run := list(group)) >= 3 and is_numeric]
    indices = [index for run in runs for index in run] or list(values)
    counters = [index for index in indices if _is_counter(values[index])]
    if len(indices) > 3 and len(counters) <= 2:
        indices = [index for index in indices if index not in counters]
    try:
        if len(indices) not in (3, 4):
            raise ValueError(
                f"found {len(indices)} numeric columns, expected 3 (R,G,B) or 4 (R,G,B,C)"
            )
        if order := _find_stated_order(rows[0].cells, len(indices)):
            return dict(zip(order, indices, strict=True))
        columns = np.abs([values[index] for index in indices])  # an int may have overflowed
        columns = columns[:, np.isfinite(columns).all(0)]
        if columns.size and (len(indices) == 4 or not runs):
            _check_no_identifier(columns)
        if len(indices) == 3:
            _check_no_attached_number(rows, indices)
        elif columns.size:
            _check_clear_is_last(columns)
    except ValueError as error:
        raise LineError(rows[0].line_number, f"{error}; {HEADER_HINT}") from None
    return dict(zip(CHANNELS, indices, strict=False))


def find_label_candidates(rows: Sequence[Row], used_indices: Collection[int]) -> list[int]:
    """Return the unused text columns that have common colour names, or else a few other values."""
    numeric_indices = find_numeric_columns(rows)
    with_colors, others = [], []
    for index in range(len(rows[0].cells)):
        cells = get_column(rows, index)
        texts, filled_fraction = set(cells), np.mean([any(map(str.isalnum, c)) for c in cells])
        if (
            index in used_indices
            or index in numeric_indices
            or filled_fraction < MIN_FILLED_FRACTION
        ):
            continue
        if len(texts) == 1 and _find_stated_order(rows[0].cells, None):
            continue
        if any(map(has_common_color, texts)):
            with_colors += [index] * bool(filled_fraction > 0.5)
        elif 2 <= len(texts) <= min(MAX_COLORS, len(rows) / 2) and not TIMESTAMP.search(cells[0]):
            others.append(index)
    return with_colors or others


def _find_stated_order(cells: Sequence[str], channel_count: int | None) -> list[str] | None:
    """Return the channels that `cells` list, as in "BGR:" or "clear, red, green, blue =".

    With `channel_count`, only a list of that length counts.
    """
    words = split_words(" ".join(cells))
    for spelling in (*reversed(words), [word for word in words if word in CHANNEL_BY_WORD]):
        order = [CHANNEL_BY_WORD.get(item, "") for item in spelling]
        is_complete = sorted(order) in (sorted(RGB), sorted(CHANNELS))
        if is_complete and channel_count in (None, len(order)):
            return order
    return None


def _is_counter(values: FloatArray) -> bool:
    """Return whether `values` count rows or time. 2% of the steps may be resets."""
    steps = np.diff(values[np.isfinite(values)])
    if len(values) < MIN_COUNTER_ROWS:
        if len(steps) < MIN_PATTERN_ROWS - 1 or steps.min() <= 0:
            return False
        is_periodic = steps.min() >= MIN_TIME_STEP and np.ptp(steps) <= MAX_JITTER * steps.min()
        return bool(is_periodic or steps.sum() >= values[0])
    rise_count = (steps > 0).sum()
    return bool((steps < 0).sum() <= len(steps) // 50 and rise_count >= MIN_COUNTER_ROWS - 1)


def _check_no_identifier(columns: FloatArray) -> None:
    """Raise ValueError if one of `columns` (channels, rows) is a constant or a small identifier."""
    for index, column in enumerate(columns):
        others = np.delete(columns, index, 0)
        is_constant = (
            np.ptp(column) == 0
            and column[0] not in SATURATED_COUNTS
            and min(len(set(other)) for other in others) >= MIN_PATTERN_ROWS - 1
        )
        is_small = (
            index == 0
            and column.max() <= MAX_IDENTIFIER
            and (column % 1 == 0).all()
            and np.median(others, 1).min() > MIN_COUNT_TO_IDENTIFIER_RATIO * max(column.mean(), 1)
        )
        if is_constant or is_small:
            behavior = "never changes" if is_constant else f"is never above {column.max():g}"
            raise ValueError(
                f"numeric column {index + 1} ({column[0]:g}) {behavior}, so it may not be a channel"
            )


def _check_no_attached_number(rows: Sequence[Row], indices: Sequence[int]) -> None:
    """Raise ValueError if a fourth channel may be joined to text, as in "RGB55,88,45,190"."""
    for index, pattern in ((indices[0] - 1, r"(?<![\d#])\d+$"), (indices[-1] + 1, r"^\d+")):
        cells = get_column(rows, index) if index >= 0 else []
        matches = [re.search(pattern, cell) for cell in cells if not TIMESTAMP.search(cell)]
        numbers = parse_numbers([match[0] for match in matches if match])
        if (
            2 * len(numbers) > len(rows)
            and numbers.max() > MAX_IDENTIFIER
            and (np.diff(numbers) < 0).any()
            and not _is_counter(numbers)
            and index not in find_numeric_columns(rows)
        ):
            raise ValueError(f"the number in {cells[0]!r} may be a channel")


def _check_clear_is_last(columns: FloatArray) -> None:
    """Raise ValueError if the last of `columns` (4, rows) cannot be clear."""
    if np.mean(columns[3] >= columns[:3].max(0)) > 0.5:
        return
    first, others = columns[0], columns[1:]
    if np.mean((first >= others.max(0)) & (first > MIN_CLEAR_TO_RGB_RATIO * others.sum(0))) > 0.9:
        raise ValueError("the clear channel appears to be numeric column 1, not 4")
    if np.mean(columns[3] < columns[:3].min(0) / 2) > 0.5:
        raise ValueError("numeric column 4 is too small to be the clear channel")

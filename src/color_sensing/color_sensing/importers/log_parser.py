"""Parses colour readings from text that a serial monitor, a script or a spreadsheet saved.

1. A layout reduces the lines to a table: values follow keys, or they form delimited runs.
2. Columns are identified by title, or else inferred from their values. Ambiguity is an error.
3. Rows that differ from the majority are skipped and reported, up to a limit.
"""

import codecs
import csv
import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from color_sensing.color_names import has_common_color, normalize_color_name, split_words
from color_sensing.exposure import Exposure
from color_sensing.importers import column_titles, tokenizer
from color_sensing.importers.column_inference import (
    HEADER_HINT,
    find_label_candidates,
    infer_channel_columns,
)
from color_sensing.importers.column_titles import LABEL_FIELD, RGB, ColumnMap, parse_title
from color_sensing.importers.delimited_layout import count_data_lines, parse_delimited_lines
from color_sensing.importers.keyed_layout import count_keyed_lines, parse_keyed_lines
from color_sensing.importers.table import (
    COLUMNS_OPTION_LINE,
    LineError,
    Row,
    SkipReason,
    Table,
    find_numeric_columns,
    get_column,
    sample_regular_rows,
)
from color_sensing.importers.tokenizer import INVALID_BYTE, Line, is_number, parse_number
from color_sensing.sample_collector import CSV_FORMAT_VERSION
from color_sensing.samples import CHANNELS, FloatArray, LogExample, ReadingLog, ReadingMetadata
from robot_core.errors import UserError
from robot_core.file_io import read_bytes

MAX_FILE_SIZE_MB = 100
MAX_LINES = 1_200_000
MAX_COUNT = 1e9
MAX_DAMAGED_FRACTION = 0.1  # of the lines, excluding the first and the last
MIN_ENCODING_ERRORS = 3  # occurrences of one invalid word; serial noise does not repeat
MAX_BANNER_FRACTION = 0.2  # max fraction of rows whose first cell differs from the usual one
MAX_BANNER_REPEATS = 2
NEIGHBOR_TOLERANCE = 0.2  # relative difference between consecutive readings of one surface
MAX_EXAMPLE_LENGTH = 100  # characters
ENCODING_HINT = "save it again as UTF-8 text, or as CSV UTF-8 from a spreadsheet"


class NoReadingsError(UserError):
    """The file has no readings."""


@dataclass(frozen=True)
class _Columns:
    """The column of each field. `guessed_label` names a label column that has no known title."""

    indices: ColumnMap
    guessed_label: str = ""
    is_label_titled: bool = True

    def get_channel_indices(self) -> list[int]:
        return [self.indices[channel] for channel in CHANNELS if channel in self.indices]


def read_log(path: Path, titles: Sequence[str] = (), read_labels: bool = True) -> ReadingLog:
    """Parse `path`. `titles` override its header; `read_labels` uses its colour column."""
    data = read_bytes(path, MAX_FILE_SIZE_MB)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in data[:4]:
        raise UserError(f"{path} is UTF-16 text; {ENCODING_HINT}.")
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    del data
    if text.count("\n") > MAX_LINES or len(lines := tokenizer.split_lines(text)) > MAX_LINES:
        raise UserError(f"{path} is over the limit of {MAX_LINES:,} lines; split or shorten it.")
    try:
        if INVALID_BYTE in text:
            _check_encoding(lines)
        table = _build_table(lines, titles)
        if not table.rows:
            hint = ENCODING_HINT if INVALID_BYTE in text else "each line should be R,G,B,C"
            raise NoReadingsError(f"{path} holds no readings; {hint}.")
        return _TableParser(table, lines, text, read_labels).parse()
    except LineError as error:
        is_option = error.line_number == COLUMNS_OPTION_LINE
        location = "--columns" if is_option else f"line {error.line_number}"
        raise UserError(f"{path}, {location}: {error}.") from None


def _build_table(lines: Sequence[Line], titles: Sequence[str]) -> Table:
    """Parse `lines` in the layout that finds more readings in a sample of them."""
    if titles and not column_titles.has_rgb_titles(titles):
        raise LineError(COLUMNS_OPTION_LINE, "include r, g and b, as in time,r,g,b,c")
    header = Row(COLUMNS_OPTION_LINE, list(titles)) if titles else None
    long_lines = [line for line in lines if len(line[1]) > tokenizer.MAX_LINE_LENGTH]
    if long_lines:
        lines = [line for line in lines if len(line[1]) <= tokenizer.MAX_LINE_LENGTH]
    _check_format_version(lines)
    sample = tokenizer.subsample(lines)
    keyed_count = count_keyed_lines(sample)
    is_keyed = keyed_count and 2 * keyed_count >= count_data_lines([text for _, text in sample])
    table = (parse_keyed_lines if is_keyed else parse_delimited_lines)(lines, header)
    for line_number, text in long_lines:
        if INVALID_BYTE not in text and sum(map(str.isdecimal, text)) > len(text) / 10:
            raise LineError(
                line_number,
                f"it has {len(text):,} characters and no separator between readings; put each"
                " reading on its own line",
            )
        table.skip_reasons[line_number] = SkipReason.NOT_A_READING
    return table


def _check_encoding(lines: Sequence[Line]) -> None:
    """Raise LineError if a word with an invalid byte recurs among the numbers."""
    word_counts = Counter[str]()
    for line_number, text in lines:
        if INVALID_BYTE in text and any(map(str.isdecimal, text)):
            for word in re.findall(rf"(?:[^\W\d]|{INVALID_BYTE})+", text):
                word_counts[word] += INVALID_BYTE in word and word.strip(INVALID_BYTE) != ""
                if word_counts[word] >= MIN_ENCODING_ERRORS:
                    raise LineError(line_number, f"{word[:20]!r} is not UTF-8; {ENCODING_HINT}")


def _check_format_version(lines: Sequence[Line]) -> None:
    """Reject a later format of `color collect` before its columns, which may differ, are read."""
    if len(lines) > 1 and "rovuno_format" in lines[0][1]:
        cells = next(csv.DictReader(text for _, text in lines[:2]))
        try:
            _check_format_cell(cells.get("rovuno_format") or "")
        except ValueError as error:
            raise LineError(lines[1][0], str(error)) from None


def _check_format_cell(cell: str) -> None:
    if parse_number(cell) > CSV_FORMAT_VERSION:
        raise ValueError(f"it has format version {cell}; upgrade Rovuno to read it")


class _TableParser:
    def __init__(self, table: Table, lines: Sequence[Line], text: str, read_labels: bool) -> None:
        self._table, self._lines, self._read_labels = table, lines, read_labels
        self._is_terminated = text.rstrip(" ").endswith(("\n", "]", ")", "}"))
        self._has_invalid_bytes = INVALID_BYTE in text

    def parse(self) -> ReadingLog:
        rows = self._filter_decodable_rows(self._table.rows)
        sample = sample_regular_rows(rows)
        header = self._table.header
        if header and column_titles.has_rgb_titles(header.cells):
            titles = column_titles.align_titles(header.cells, sample, self._table.delimiter)
            header = Row(header.line_number, titles)
        sensor_columns = self._resolve_columns(header, sample)
        columns = sensor_columns[0]
        rows = self._filter_regular_rows(rows, sample, sensor_columns)
        channel_indices = [i for sensor in sensor_columns for i in sensor.get_channel_indices()]
        rows, counts = self._parse_counts(rows, channel_indices)
        self._check_damaged_lines(len(rows))
        start = int(self._is_first_row_truncated(rows, counts, channel_indices))
        stop = len(rows) - self._is_last_row_truncated(rows, counts, channel_indices, columns)
        for row in rows[:start] + rows[stop:]:
            self._table.skip_reasons[row.line_number] = SkipReason.TRUNCATED
        metadata = self._parse_metadata_columns(rows[start:stop], columns)
        if len(sensor_columns) > 1:
            sensor_ids = list(map(str, range(len(sensor_columns))))
            metadata = [replace(row, sensor_id=i) for row in metadata for i in sensor_ids]
        counts = counts[start:stop].reshape(len(metadata), -1)
        example = self._create_example(rows[start], counts[0], header, columns)
        return ReadingLog(counts, metadata, self._format_warnings(), example, columns.guessed_label)

    def _filter_decodable_rows(self, rows: list[Row]) -> list[Row]:
        """Return the rows without serial noise, and mark the others as damaged."""
        if not self._has_invalid_bytes:
            return rows
        noisy_lines = {number for number, text in self._lines if INVALID_BYTE in text}
        for row in rows:
            if row.line_number in noisy_lines:
                self._table.line_errors[row.line_number] = "it has a byte that is not UTF-8"
        if not (rows := [row for row in rows if row.line_number not in noisy_lines]):
            raise LineError(min(noisy_lines), f"it has a byte that is not UTF-8; {ENCODING_HINT}")
        return rows

    def _resolve_columns(self, header: Row | None, sample: list[Row]) -> list[_Columns]:
        """Return the columns of each sensor. Only --columns can name more than one."""
        if header and column_titles.has_rgb_titles(header.cells):
            metadata_columns = column_titles.map_metadata_columns(header, sample)
            channel_maps = _map_sensor_columns(header, sample)
        else:
            is_aligned = header and len(header.cells) == len(sample[0].cells)
            header = header if is_aligned else None
            channel_maps = [_infer_columns_under_header(header, sample)]
            metadata_columns = column_titles.map_metadata_columns(header, sample) if header else {}
        columns = _Columns(metadata_columns)
        if not self._read_labels:
            metadata_columns.pop(LABEL_FIELD, None)
        if LABEL_FIELD not in metadata_columns:
            columns = self._add_label_column(header, sample, metadata_columns)
        return [replace(columns, indices=columns.indices | channels) for channels in channel_maps]

    def _add_label_column(self, header: Row | None, sample: list[Row], used: ColumnMap) -> _Columns:
        """Add the text column that may hold the colour, if there is exactly one."""
        titles = header.cells if header else [""] * len(sample[0].cells)
        known_indices = [index for index, title in enumerate(titles) if parse_title(title).field]
        if header and header.line_number == COLUMNS_OPTION_LINE:
            known_indices = [index for index, title in enumerate(titles) if title]
        candidates = find_label_candidates(sample, known_indices)
        certain = [
            index
            for index in candidates
            if not titles[index] and any(map(has_common_color, set(get_column(sample, index))))
        ]
        if certain and not self._read_labels:
            return _Columns(used)
        if len(certain) > 1:
            raise LineError(
                sample[0].line_number, f"two columns could name the colour; {HEADER_HINT}"
            )
        if len(indices := certain or candidates) != 1:
            return _Columns(used)
        title = titles[indices[0]]
        name = f"column '{title}'" if title else "the text beside the numbers"
        return _Columns(used | {LABEL_FIELD: indices[0]}, "" if certain else name, bool(title))

    def _filter_regular_rows(
        self, rows: list[Row], sample: list[Row], sensor_columns: list[_Columns]
    ) -> list[Row]:
        """Return the rows that differ from those of `sample` only by trailing text cells."""
        regular_length, numeric_indices = len(sample[0].cells), find_numeric_columns(sample)
        used_indices = [index for columns in sensor_columns for index in columns.indices.values()]
        min_length = 1 + max(*used_indices, *numeric_indices)
        is_label_first = sensor_columns[0].indices.get(LABEL_FIELD) == 0
        is_titled_label = is_label_first and sensor_columns[0].is_label_titled
        banners = set() if is_titled_label else _find_banners(rows, sample)
        regular_rows = []
        for row in rows:
            cells = row.cells
            if cells[0] in banners:
                self._table.skip_reasons[row.line_number] = SkipReason.NOT_A_READING
            elif len(cells) == regular_length or (
                len(cells) >= min_length and not any(map(is_number, cells[min_length:]))
            ):
                regular_rows.append(row)
            else:
                error = f"it has {len(cells)} cells and most have {regular_length}"
                self._table.line_errors[row.line_number] = error
        return regular_rows

    def _parse_counts(
        self, rows: list[Row], channel_indices: list[int]
    ) -> tuple[list[Row], FloatArray]:
        """Return the rows whose counts are valid, and those counts."""
        cells = [row.cells[index] for row in rows for index in channel_indices]
        if ambiguous := tokenizer.find_ambiguous_number(cells, self._table.delimiter):
            raise LineError(
                rows[cells.index(ambiguous) // len(channel_indices)].line_number,
                f"{ambiguous} could be thousands or decimals; save the counts as plain integers",
            )
        counts = tokenizer.parse_numbers(cells).reshape(-1, len(channel_indices))
        is_valid = (counts >= 0) & (counts <= MAX_COUNT)
        for row_index, channel in np.argwhere(~is_valid):
            hint = "; a sketch must print counts as uint16_t" * int(counts[row_index, channel] < 0)
            row = rows[row_index]
            cell = row.cells[channel_indices[channel]]
            self._table.line_errors[row.line_number] = f"{cell[:20]!r} is not a count{hint}"
        valid_indices = np.flatnonzero(is_valid.all(1))
        return [rows[index] for index in valid_indices.tolist()], counts[valid_indices]

    def _check_damaged_lines(self, reading_count: int) -> None:
        """Raise LineError if too many lines are damaged; otherwise mark them as skipped."""
        errors, end_lines = self._table.line_errors, {self._lines[0][0], self._lines[-1][0]}
        if self._table.rows[-1].line_number < (last_error := max(errors, default=0)):
            end_lines.add(last_error)  # a reading of several lines starts before the last line
        damaged = sorted(n for n in errors if n not in end_lines or not reading_count)
        limit = max(MAX_DAMAGED_FRACTION * (reading_count + len(damaged)), min(reading_count, 1))
        if len(damaged) > limit:
            reason = f"{errors[damaged[0]]}, and {len(damaged)} lines are damaged in all"
            raise LineError(damaged[0], f"{reason}; fix or delete them, or {HEADER_HINT}")
        if not reading_count:
            raise LineError(self._table.rows[0].line_number, f"it is not a reading; {HEADER_HINT}")
        for line_number in errors:
            reason = SkipReason.TRUNCATED if line_number in end_lines else SkipReason.DAMAGED
            self._table.skip_reasons[line_number] = reason

    def _is_first_row_truncated(
        self, rows: list[Row], counts: FloatArray, channel_indices: list[int]
    ) -> bool:
        """Return whether the log begins in the middle of a number."""
        if rows[0].line_number != self._lines[0][0] or 0 not in channel_indices or len(rows) < 2:
            return False
        return _has_missing_digits(counts[0], counts[1], channel_indices.index(0))

    def _is_last_row_truncated(
        self, rows: list[Row], counts: FloatArray, channel_indices: list[int], columns: _Columns
    ) -> bool:
        """Return whether the log ends in the middle of a number or a name."""
        if self._is_terminated or len(rows) < 3:
            return False
        last, previous = rows[-1].cells, rows[-2].cells
        index = max(index for index, cell in enumerate(last) if cell)
        if rows[-1] is not self._table.rows[-1] or not self._lines[-1][1].endswith(last[index]):
            return False
        if index in channel_indices:
            return _has_missing_digits(counts[-1], counts[-2], channel_indices.index(index))
        return (
            index in columns.indices.values()
            and last[index] != previous[index]
            and previous[index].startswith(last[index])
        )

    def _parse_metadata_columns(self, rows: list[Row], columns: _Columns) -> list[ReadingMetadata]:
        fields = [field for field in columns.indices if field not in CHANNELS]
        indices = [columns.indices[field] for field in fields]

        @functools.cache
        def parse_cells(*cells: str) -> ReadingMetadata:
            return _parse_metadata(dict(zip(fields, cells, strict=True)), columns)

        metadata = []
        for row in rows:
            try:
                metadata.append(parse_cells(*[row.cells[index] for index in indices]))
            except ValueError as error:
                raise LineError(row.line_number, str(error)) from None
        return metadata

    def _create_example(
        self, row: Row, counts: FloatArray, header: Row | None, columns: _Columns
    ) -> LogExample:
        text = next(text for line_number, text in self._lines if line_number == row.line_number)
        text = " ".join(text.split())  # also drops the brackets
        titles = [parse_title(cell).field for cell in header.cells] if header else None
        return LogExample(
            layout=repr((self._table.delimiter, len(row.cells), titles, columns.indices)),
            line_number=row.line_number,
            text=text if len(text) <= MAX_EXAMPLE_LENGTH else f"{text[:MAX_EXAMPLE_LENGTH]}...",
            counts=tuple(counts.tolist()),
        )

    def _format_warnings(self) -> tuple[str, ...]:
        lines_by_reason: dict[str, list[int]] = {}
        for line_number, reason in sorted(self._table.skip_reasons.items()):
            lines_by_reason.setdefault(reason, []).append(line_number)
        return tuple(
            f"skipped {len(lines)} line{'s' * (len(lines) > 1)} ({reason}:"
            f" {', '.join(map(str, lines[:3]))}{', ...' * (len(lines) > 3)})"
            for reason, lines in lines_by_reason.items()
        )


def _map_sensor_columns(header: Row, sample: Sequence[Row]) -> list[ColumnMap]:
    """Return one map per sensor. In --columns, each repetition of the channels is a sensor."""
    fields = [parse_title(cell).field for cell in header.cells]
    if header.line_number != COLUMNS_OPTION_LINE:
        return [column_titles.map_channel_columns(header, sample)]
    channels = [channel for channel in CHANNELS if channel in fields]
    indices = [[i for i, field in enumerate(fields) if field == channel] for channel in channels]
    if len(set(map(len, indices))) > 1:
        raise LineError(COLUMNS_OPTION_LINE, "give each sensor the same channels")
    return [dict(zip(channels, sensor, strict=True)) for sensor in zip(*indices, strict=True)]


def _infer_columns_under_header(header: Row | None, sample: Sequence[Row]) -> ColumnMap:
    """Infer the channel columns from `sample`. Raise LineError if `header` contradicts them."""
    if header is None:
        return infer_channel_columns(sample)
    fields = [parse_title(cell).field for cell in header.cells]
    missing = " or ".join(channel for channel in RGB if channel not in fields)
    error = LineError(
        header.line_number,
        f"the header ({', '.join(header.cells)[:MAX_EXAMPLE_LENGTH]}) has no {missing} column, and"
        " only R, G, B and C are supported; rename the columns to use, or choose them with"
        " --columns, as in x,r,g,b,x",
    )
    try:
        columns = infer_channel_columns(sample)
    except LineError:
        raise error from None
    if any(
        field and columns.get(field) != i for i, field in enumerate(fields) if field in CHANNELS
    ):
        raise error
    for channel, index in columns.items():
        words = set(split_words(header.cells[index]))
        if fields[index] not in ("", channel) or words & column_titles.NON_CHANNEL_WORDS:
            raise error
    return columns


def _find_banners(rows: Sequence[Row], sample: Sequence[Row]) -> set[str]:
    """Return the first cells of banner rows: rare text, where most rows share one prefix."""
    starts = Counter("" if is_number(cell) else cell for cell in get_column(sample, 0))
    usual_start, usual_count = starts.most_common(1)[0]
    if usual_count < (1 - MAX_BANNER_FRACTION) * len(sample):
        return set()
    frequencies = Counter(row.cells[0] for row in rows if not row.cells[0].isdecimal())
    return {
        cell
        for cell, frequency in frequencies.items()
        if cell != usual_start
        and (frequency <= MAX_BANNER_REPEATS or cell not in starts)
        and re.search(r"[^\W\d]{3}", cell)
        and not (has_common_color(cell) and has_common_color(usual_start))
    }


def _has_missing_digits(reading: FloatArray, neighbor: FloatArray, channel: int) -> bool:
    """Return whether `reading` is close to `neighbor`, except for fewer digits in `channel`."""
    is_close = np.abs(reading - neighbor) <= NEIGHBOR_TOLERANCE * neighbor
    count, neighbor_count = int(reading[channel]), int(neighbor[channel])
    is_shorter = len(str(count)) < len(str(neighbor_count)) and 2 * count < neighbor_count
    return bool(np.delete(is_close, channel).all()) and is_shorter


def _parse_metadata(cells: dict[str, str], columns: _Columns) -> ReadingMetadata:
    """Parse one row's cells, given by field. Raise ValueError if one is invalid."""
    _check_format_cell(cells.get("rovuno_format", ""))
    exposure = None
    if cells.get("integration_ms") and cells.get("gain"):
        time_ms, gain = (
            parse_number(cells[key].rstrip("xX")) for key in ("integration_ms", "gain")
        )
        if not (1e-3 < time_ms < MAX_COUNT and 0 < gain < MAX_COUNT):
            raise ValueError("its integration_ms and gain must be positive numbers")
        exposure = Exposure(integration=round(time_ms / 1000, 9), gain=gain)
    color_name = _parse_label(cells[LABEL_FIELD], columns) if LABEL_FIELD in cells else ""
    flag, sensor_id = cells.get("simulated", ""), cells.get("sensor", "")
    if is_number(sensor_id):
        sensor_id = f"{parse_number(sensor_id):g}"  # a spreadsheet may write 1.0
    simulated = flag.lower() == "true" or parse_number(flag) == 1
    return ReadingMetadata(color_name, sensor_id, exposure, simulated)


def _parse_label(text: str, columns: _Columns) -> str:
    """Return the colour name in `text`. Raise ValueError if invalid, unless it is a guess."""
    if not columns.is_label_titled:  # it may come with a key, as in "detected: red"
        pieces = [piece for piece in re.split("[:=]", text) if any(map(str.isalnum, piece))]
        text = next(filter(has_common_color, pieces), pieces[-1] if pieces else text)
    try:
        return normalize_color_name(text)
    except ValueError:
        if columns.guessed_label:
            return ""
        raise

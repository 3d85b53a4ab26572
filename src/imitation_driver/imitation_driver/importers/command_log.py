"""Parses a delimited text file of commands, as a logger or a spreadsheet writes it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from imitation_driver.importers.base import IMAGE_SUFFIXES, ImportOptions
from imitation_driver.importers.timestamps import parse_number, parse_time
from robot_core.data_types import JoystickCommand, Velocity
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.progress import log_progress


class Column(StrEnum):
    TIME = "time"
    FRAME = "frame"  # a frame's number
    IMAGE = "image"  # an image's file name; the column is found by its values
    STEER = "steer"
    THROTTLE = "throttle"
    BRAKE = "brake"
    LINEAR = "linear"
    ANGULAR = "angular"


MAX_FILE_SIZE_MB = 50
MAX_HEADER_LINE_NUMBER = 30
MAX_JOYSTICK_VALUE = 1.001  # full scale, with a tolerance for rounding
DELIMITERS = ",;\t| "
# The keys below are normalized names: lowercase, with no punctuation.
COLUMNS_BY_NAME = {
    name: column
    for column, names in {
        Column.FRAME: "frame frameid frameindex frameidx frameno framenum framenumber",
        Column.STEER: "steer steering steeringangle steerangle angle userangle",
        Column.THROTTLE: "throttle userthrottle",
        Column.BRAKE: "brake",
        Column.LINEAR: "linear linearx linearvelocity fieldlinearx",
        Column.ANGULAR: "angular angularz angularvelocity fieldangularz",
    }.items()
    for name in names.split()
}
TIME_NAME_PATTERN = re.compile(
    r"(?:t|time|stamp|timestamp|datetime|elapsed|elapsedtime|unixtime|epoch|(?=mi|sec|nano))"
    r"(?:in)?(?:(?P<s>s|secs?|seconds)|(?P<ms>ms|msec|millis|milliseconds)"
    r"|(?P<us>[uµμ]s|usec|micros|microseconds)|(?P<ns>ns|nsec|nanos|nanoseconds))?$"
)
UNIT_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
COMMAND_COLUMN_PAIRS = ((Column.STEER, Column.THROTTLE), (Column.LINEAR, Column.ANGULAR))
FRONT_CAMERA_NAMES = ("center", "centre", "front")
# Udacity's simulator writes these columns with no header. Its positive steering is right.
UDACITY_NAMES = ["center", "left", "right", "steering", "throttle", "brake", "speed"]
# A spreadsheet's error values, such as #N/A and #REF!, are not comments.
COMMENT_PATTERN = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


@dataclass(frozen=True, slots=True)
class LogRow:
    """One command. A field is None if the log lacks its column."""

    line_number: int
    velocity: Velocity
    time: float | None  # s, on the log's own clock
    frame_number: int | None
    image_name: str | None


@dataclass(frozen=True)
class _Header:
    line_number: int  # 0 if the log has none
    delimiter: str
    names: list[str]  # normalized

    @property
    def is_udacity(self) -> bool:
        return self.names == UDACITY_NAMES


def read_command_log(path: Path, options: ImportOptions) -> list[LogRow]:
    """Return the rows of the log, in file order."""
    text = read_text(path, MAX_FILE_SIZE_MB)
    header = _find_header(path, text)
    cells_by_line = {
        line_number: cells
        for line_number, cells in _read_rows(path, text, header.delimiter)
        if line_number > header.line_number and _normalize_names(cells) != header.names
    }
    if not cells_by_line:
        raise UserError(f"{path} has no rows under its header; choose another log.")
    try:
        indices = _find_columns(header, next(iter(cells_by_line.values())), options)
    except ValueError as error:
        raise UserError(f"{path}, line {max(header.line_number, 1)}: {error}") from None
    rows = []
    for line_number, cells in cells_by_line.items():
        try:
            rows.append(_parse_row(line_number, cells, header, indices, options))
        except ValueError as error:
            raise UserError(f"{path}, line {line_number}: {error}") from None
    columns = ", ".join(f"'{header.names[index]}' as {column}" for column, index in indices.items())
    is_left_positive = header.is_udacity == options.invert_steering
    log_progress(
        f"{path.name}: read {columns}. Positive is {'left' if is_left_positive else 'right'};"
        " --invert-steering changes that."
    )
    return rows


def _parse_row(
    line_number: int,
    cells: list[str],
    header: _Header,
    indices: dict[Column, int],
    options: ImportOptions,
) -> LogRow:
    if len(cells) > len(header.names):
        raise ValueError("it has more values than the header has columns; use decimal points.")
    values = {}
    for column, index in indices.items():
        if index >= len(cells) or not cells[index]:
            raise ValueError(f"'{header.names[index]}' is empty; fill it in or delete the line.")
        values[column] = cells[index]
    time = frame_number = None
    if Column.TIME in values:
        match = TIME_NAME_PATTERN.match(header.names[indices[Column.TIME]])
        time = parse_time(values[Column.TIME], UNIT_SECONDS.get(str(match and match.lastgroup)))
    if Column.FRAME in values:
        number = parse_number(values[Column.FRAME])
        if not (number.is_integer() and 0 <= number < 2**63):
            raise ValueError(f"'{values[Column.FRAME][:40]}' is not a frame number; fix the line.")
        frame_number = int(number)
    velocity = _parse_velocity(values, options, is_right_positive=header.is_udacity)
    return LogRow(line_number, velocity, time, frame_number, values.get(Column.IMAGE))


def _parse_velocity(
    values: dict[Column, str], options: ImportOptions, *, is_right_positive: bool
) -> Velocity:
    if Column.LINEAR in values:
        return Velocity(parse_number(values[Column.LINEAR]), parse_number(values[Column.ANGULAR]))
    steer = parse_number(values[Column.STEER])
    throttle = parse_number(values.get(Column.THROTTLE, str(options.throttle)))
    for column, value, full_scale, option in (
        (Column.STEER, steer, options.full_steering, "--full-steering"),
        (Column.THROTTLE, throttle, options.full_throttle, "--full-throttle"),
    ):
        if abs(value) > full_scale * MAX_JOYSTICK_VALUE:
            raise ValueError(
                f"{column} {value:g} is not within -{full_scale:g}..{full_scale:g}; give its full"
                f" scale with {option}, and centre the column on 0."
            )
    is_braking = parse_number(values.get(Column.BRAKE, "0")) > 0
    action = JoystickCommand(
        (-steer if is_right_positive else steer) / options.full_steering,
        0.0 if is_braking else throttle / options.full_throttle,
    )
    return options.get_robot().chassis.joystick_to_velocity(action)


def _find_columns(
    header: _Header, first_row: list[str], options: ImportOptions
) -> dict[Column, int]:
    """Return the index of each column to read. Raise ValueError if one is missing or repeated."""
    candidates: dict[Column, list[int]] = {}
    for index, name in enumerate(header.names):
        cell = first_row[index] if index < len(first_row) else ""
        column = Column.IMAGE if _is_image_name(cell) else _classify_name(name)
        # A `frame_id` of ROS names a coordinate frame.
        if column and not (column is Column.FRAME and cell[:1].isalpha()):
            candidates.setdefault(column, []).append(index)
    front_indices = [
        index
        for index in candidates.get(Column.IMAGE, [])
        if any(name in header.names[index] for name in FRONT_CAMERA_NAMES)
    ]
    if front_indices:
        candidates[Column.IMAGE] = front_indices
    command_columns = _select_command_columns(header, set(candidates), options)
    indices = {}
    for column in (Column.TIME, Column.FRAME, Column.IMAGE, *command_columns):
        if len(matches := candidates.get(column, [])) > 1:
            names = " and ".join(f"'{header.names[index]}'" for index in matches[:2])
            raise ValueError(f"the two columns {names} both hold the {column}; delete one.")
        if matches:
            indices[column] = matches[0]
    return indices


def _select_command_columns(
    header: _Header, columns: set[Column], options: ImportOptions
) -> tuple[Column, ...]:
    joystick_columns, velocity_columns = COMMAND_COLUMN_PAIRS
    if Column.STEER in columns and (Column.THROTTLE in columns or options.throttle is not None):
        return (*joystick_columns, Column.BRAKE)
    if columns.issuperset(velocity_columns):
        if options.robot is None:
            raise ValueError("the log holds velocities; give the robot's limits with --params.")
        return velocity_columns
    pair = next((pair for pair in COMMAND_COLUMN_PAIRS if columns & set(pair)), joystick_columns)
    missing_column = next(column for column in pair if column not in columns)
    alternative = ", or give a constant with --throttle" * (missing_column is Column.THROTTLE)
    raise ValueError(
        f"there is no '{missing_column}' column among {', '.join(header.names)[:200]}; rename"
        f" one{alternative}."
    )


def _find_header(path: Path, text: str) -> _Header:
    """Find the delimiter and the row, commented or not, that names the most known columns."""
    first_lines = "\n".join(text.split("\n", MAX_HEADER_LINE_NUMBER)[:MAX_HEADER_LINE_NUMBER])
    headers = []
    for delimiter in DELIMITERS:
        for line_number, cells in _read_rows(path, first_lines.replace("#", ""), delimiter):
            names = _normalize_names(cells)
            if any(_classify_name(name) in pair for name in names for pair in COMMAND_COLUMN_PAIRS):
                headers.append(_Header(line_number, delimiter, names))
            elif not headers and _is_udacity_row(cells):
                return _Header(0, delimiter, UDACITY_NAMES)
    if not headers:
        raise UserError(
            f"{path} has no header with a 'steer' column; start it with `time,steer,throttle`,"
            " `image,steer,throttle` or `time,linear,angular`."
        )
    # A title is split into words at spaces, so that delimiter loses a tie.
    return max(headers, key=lambda header: len(set(map(_classify_name, header.names)) - {None}))


def _is_udacity_row(cells: list[str]) -> bool:
    return (
        len(cells) >= len(UDACITY_NAMES)
        and _is_image_name(cells[0])
        and all(not cell or _is_image_name(cell) for cell in cells[1:3])
    )


def _is_image_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _classify_name(name: str) -> Column | None:
    return Column.TIME if TIME_NAME_PATTERN.match(name) else COLUMNS_BY_NAME.get(name)


def _normalize_names(cells: list[str]) -> list[str]:
    """Return lowercase column names with no punctuation. Only a time column keeps its unit."""
    names = []
    for cell in cells:
        with_unit = re.sub(r"[\W_]", "", cell.lower())
        without_unit = re.sub(r"[\W_]", "", re.sub(r"[(\[].*", "", cell.lower()))
        names.append(with_unit if TIME_NAME_PATTERN.match(with_unit) else without_unit)
    return names


def _read_rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row that is neither empty nor a comment."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not COMMENT_PATTERN.match(cells[0]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}; save it as CSV.") from None

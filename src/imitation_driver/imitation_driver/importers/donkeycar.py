"""Reads Donkeycar tubs, versions 1 and 2."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from imitation_driver.importers.base import (
    EmptyRecordingError,
    ImportedEpisode,
    ImportOptions,
    read_image_file,
)
from imitation_driver.importers.timestamps import TIME_FORMATS, compute_stamps, parse_time
from robot_core.data_types import JoystickCommand, VelocityStamped
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.progress import log_progress

MAX_FILE_SIZE_MB = 50  # of one catalog, manifest or record
MANUAL_MODES = ("user", None)
V1_RECORD_PATTERN = re.compile(r"record_(\d+)\.json")


class TubRecord(BaseModel, allow_inf_nan=False):
    index: int = Field(0, alias="_index")
    image_name: str = Field(alias="cam/image_array")
    angle: float | None = Field(None, alias="user/angle")  # negative is left
    throttle: float | None = Field(None, alias="user/throttle")
    mode: str | None = Field("user", alias="user/mode")
    write_time_ms: float | None = Field(None, alias="_timestamp_ms")
    milliseconds: float | None = None  # since the tub was started
    timestamp: str | float | None = None  # a date, or a Unix time

    @property
    def times(self) -> tuple[float | None, ...]:
        """The record's time on each clock in s, or None. A converted tub has more than one."""
        timestamp = None
        with suppress(ValueError):
            timestamp = parse_time(str(self.timestamp))
        millisecond_times = (self.write_time_ms, self.milliseconds)
        return (*(None if time is None else time / 1000 for time in millisecond_times), timestamp)

    @property
    def action(self) -> JoystickCommand | None:
        """The operator's action, or None if it is missing or Donkeycar's autopilot drove."""
        if self.angle is None or self.throttle is None or self.mode not in MANUAL_MODES:
            return None
        return JoystickCommand(-self.angle, self.throttle)


class _CatalogList(BaseModel):
    """The last line of a version 2 manifest."""

    paths: list[str]
    deleted_indexes: set[int] = set()


def is_tub(directory: Path) -> bool:
    return (directory / "manifest.json").is_file() or any(directory.glob("record_*.json"))


def read_tub(directory: Path, options: ImportOptions) -> ImportedEpisode:
    robot, records = options.get_robot(), read_tub_records(directory)
    for record in records if options.frame_rate is None else ():
        if record.timestamp and not any(time is not None for time in record.times):
            raise UserError(
                f"{directory}: the timestamp '{str(record.timestamp)[:40]}' of {record.image_name}"
                f" is not a time; write {TIME_FORMATS}, or give the frame rate with --rate."
            )
    clocks = list(zip(*(record.times for record in records), strict=True))
    stamps = compute_stamps(directory, clocks, options.frame_rate)
    stamped_records = list(zip(stamps, records, strict=True))
    frames = (
        read_image_file(stamp, get_image_path(directory, record))
        for stamp, record in stamped_records
    )
    commands = [
        VelocityStamped(stamp, robot.chassis.joystick_to_velocity(action))
        for stamp, record in stamped_records
        if (action := record.action)
    ]
    return ImportedEpisode(robot, frames, len(records), commands)


def read_tub_records(directory: Path) -> list[TubRecord]:
    """Return the records in recording order, without the deleted and the damaged ones."""
    read_records = _read_v2_records if (directory / "manifest.json").exists() else _read_v1_records
    results = list(read_records(directory))
    records = [result for result in results if isinstance(result, TubRecord)]
    damaged_locations = [result for result in results if isinstance(result, str)]
    if not records:
        cause = f" (the first damaged one is {damaged_locations[0]})" if damaged_locations else ""
        raise EmptyRecordingError(
            f"{directory} has only damaged or deleted records{cause}; choose another tub."
        )
    for key, values in (
        ("user/angle", {record.angle for record in records}),
        ("user/throttle", {record.throttle for record in records}),
    ):
        if values == {None}:
            raise UserError(f"No record of {directory} has '{key}'; choose a tub that was driven.")
    if damaged_locations:
        log_progress(
            f"Skipped {len(damaged_locations)} damaged records; the first is"
            f" {damaged_locations[0]}."
        )
    if modes := [record.mode for record in records if record.mode not in MANUAL_MODES]:
        log_progress(
            f"{len(modes)} records get no label: their mode is not 'user' but {modes[0]!r}."
        )
    return records


def get_image_path(directory: Path, record: TubRecord) -> Path:
    image_directory = directory / "images"
    file_name = PureWindowsPath(record.image_name).name
    return (image_directory if image_directory.is_dir() else directory) / file_name


def _read_v1_records(directory: Path) -> Iterator[TubRecord | str]:
    """Yield each record, or the location of a damaged one."""
    excluded_indices: set[int] = set()
    if (exclusion_path := directory / "exclude.json").exists():
        try:
            text = read_text(exclusion_path, MAX_FILE_SIZE_MB)
            excluded_indices = TypeAdapter(set[int]).validate_json(text)
        except ValidationError:
            raise UserError(f"{exclusion_path} is not a list of record indices; fix it.") from None
    matches = (V1_RECORD_PATTERN.fullmatch(path.name) for path in directory.iterdir())
    for index, name in sorted((int(match[1]), match[0]) for match in matches if match):
        if index not in excluded_indices:
            try:
                yield TubRecord.model_validate_json(read_text(directory / name, MAX_FILE_SIZE_MB))
            except ValidationError as error:
                yield f"{directory / name}: {_describe_error(error)}"
            except UserError:
                yield str(directory / name)


def _read_v2_records(directory: Path) -> Iterator[TubRecord | str]:
    """Yield each record, or the location of a damaged one."""
    manifest_path = directory / "manifest.json"
    try:
        last_line = read_text(manifest_path, MAX_FILE_SIZE_MB).strip().rpartition("\n")[2]
        catalogs = _CatalogList.model_validate(json.loads(last_line))
    except (ValueError, RecursionError):
        raise UserError(
            f"{manifest_path} does not end with a line that lists the catalogs; copy the tub again."
        ) from None
    for name in catalogs.paths:
        catalog_path = directory / PureWindowsPath(name).name
        lines = read_text(catalog_path, MAX_FILE_SIZE_MB).split("\n")
        for line_number, line in enumerate(lines, 1):
            try:
                record = TubRecord.model_validate_json(line)
                if record.index not in catalogs.deleted_indexes:
                    yield record
            except ValidationError as error:
                if line.strip():
                    yield f"{catalog_path}, line {line_number}: {_describe_error(error)}"


def _describe_error(error: ValidationError) -> str:
    first_error = error.errors()[0]
    return " ".join([*(f"'{key}'" for key in first_error["loc"][:1]), first_error["msg"].lower()])

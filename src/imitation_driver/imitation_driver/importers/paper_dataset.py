"""Reads the paper's dataset format: `images/dd_MM_yy_HH_mm_ss_ffff.jpg` and `data.json`."""

import math
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator

from imitation_driver.importers.base import ImportedEpisode, ImportOptions, read_image_file
from robot_core.data_types import JoystickCommand, VelocityStamped
from robot_core.errors import UserError
from robot_core.file_io import read_text

MAX_FILE_SIZE_MB = 100  # of data.json
FULL_SCALE_STEERING, FULL_SCALE_THROTTLE = 255, 150
MAX_LABEL_TIME_DIFFERENCE = 1.0  # s between an image and a row that labels it


class _LabelRow(BaseModel, allow_inf_nan=False):
    """An entry of data.json. Its `State` is ignored, because it swaps left and right."""

    image_name: str = Field(alias="Filename")
    steering: float = Field(alias="Forward")  # positive is left
    throttle: float = Field(alias="Speed")
    time: float | None = Field(None, alias="Data Time")

    @field_validator("time", mode="before")
    @classmethod
    def _parse_time(cls, text: object) -> float:
        return _parse_timestamp(str(text), ":")


def is_paper_dataset(directory: Path) -> bool:
    return (directory / "data.json").is_file()


def read_paper_dataset(directory: Path, options: ImportOptions) -> ImportedEpisode:
    """Read the dataset as an episode, ordered by the times in the images' names."""
    robot = options.get_robot()
    stamped_paths = sorted(
        (_parse_image_time(path), path)
        for path in directory.glob("images/[!.]*")
        if path.suffix.lower() in (".jpg", ".jpeg", ".png")
    )
    rows_by_image: dict[str, list[_LabelRow]] = {}
    for row in _read_label_rows(directory / "data.json"):
        rows_by_image.setdefault(Path(row.image_name).stem, []).append(row)
    commands = [
        VelocityStamped(stamp, robot.chassis.joystick_to_velocity(action))
        for stamp, path in stamped_paths
        if (action := _find_nearest_action(stamp, rows_by_image.get(path.stem, [])))
    ]
    frames = (read_image_file(stamp, path) for stamp, path in stamped_paths)
    return ImportedEpisode(robot, frames, len(stamped_paths), commands)


def _find_nearest_action(stamp: float, rows: list[_LabelRow]) -> JoystickCommand | None:
    differences = [0.0 if row.time is None else abs(row.time - stamp) for row in rows]
    if min(differences, default=math.inf) > MAX_LABEL_TIME_DIFFERENCE:
        return None
    row = rows[differences.index(min(differences))]
    return JoystickCommand(row.steering / FULL_SCALE_STEERING, row.throttle / FULL_SCALE_THROTTLE)


def _read_label_rows(path: Path) -> list[_LabelRow]:
    try:
        return TypeAdapter(list[_LabelRow]).validate_json(read_text(path, MAX_FILE_SIZE_MB))
    except ValidationError as error:
        first_error = error.errors()[0]
        keys = [
            f"entry {key + 1}" if isinstance(key, int) else f"'{key}'" for key in first_error["loc"]
        ]
        location = ", ".join([str(path), *keys])
        raise UserError(f"{location}: {first_error['msg']}; fix it.") from None


def _parse_image_time(path: Path) -> float:
    try:
        return _parse_timestamp(path.stem, "_")
    except ValueError:
        raise UserError(
            f"{path} is not named dd_MM_yy_HH_mm_ss_ffff; rename or remove it."
        ) from None


def _parse_timestamp(text: str, separator: str) -> float:
    """Convert day, month, year, hour, minute, second and fraction, in UTC, to Unix time."""
    time_format = separator.join(f"%{directive}" for directive in "dmyHMSf")
    return datetime.strptime(text.strip(), time_format).replace(tzinfo=UTC).timestamp()

"""The file that keeps a drivetrain measurement between runs."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from robot_core.config.robot import RobotConfig
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement, DrivetrainV1
from robot_core.errors import UserError
from robot_core.file_io import atomic_write, read_text
from robot_core.stored_schema import StoredSchema, check_format_version

FILE_NAME = "tuning.json"
LIMIT_MB = 1


class GeometryV1(StoredSchema):
    """The parameters from which a measurement takes its scale. With others it is invalid."""

    kind: str
    track: float
    wheelbase: float
    ahead: float
    spacing: float

    @classmethod
    def from_config(cls, robot: RobotConfig) -> Self:
        chassis, color = robot.chassis, robot.color
        return cls(
            kind=chassis.kind,
            track=chassis.track,
            wheelbase=chassis.wheelbase,
            ahead=color.ahead,
            spacing=color.spacing,
        )


class TuningFileV1(DrivetrainV1):
    geometry: GeometryV1


def get_tuning_path(state_directory: Path, namespace: str = "/") -> Path:
    """Return the tuning file of the robot in `namespace`, beside its colour calibration."""
    return state_directory / namespace.strip("/") / FILE_NAME


def save_tuning(measurement: DrivetrainMeasurement, robot: RobotConfig, path: Path) -> None:
    stored = TuningFileV1(**dict(measurement.to_stored()), geometry=GeometryV1.from_config(robot))
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(stored.model_dump_json(indent=2, exclude_none=True) + "\n")


def load_tuning(path: Path, robot: RobotConfig) -> DrivetrainMeasurement:
    """Return the measurement in `path`, or UNTUNED if it was made with another geometry."""
    text = read_text(path, LIMIT_MB)
    check_format_version(path, text, latest_version=1)
    try:
        stored = TuningFileV1.model_validate_json(text)
        measurement = DrivetrainMeasurement.from_stored(stored)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the content'}: {first['msg']}."
    except ValueError as error:
        cause = str(error)
    else:
        return measurement if stored.geometry == GeometryV1.from_config(robot) else UNTUNED
    raise UserError(f"{path} is not a valid tuning file; {cause} Run `rovuno tune` to replace it.")

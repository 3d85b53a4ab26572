"""Reads a session of the OpenBot app: `images/`, and the logs in `sensor_data/`."""

import re
from pathlib import Path

from imitation_driver.datasets.timeline import Timeline
from imitation_driver.importers.base import (
    EmptyRecordingError,
    ImportedEpisode,
    ImportOptions,
    read_image_file,
)
from imitation_driver.importers.timestamps import parse_number
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.data_types import Velocity, VelocityStamped
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.progress import log_progress
from robot_core.serialization import NANOSECONDS_PER_SECOND

MAX_FILE_SIZE_MB = 50
FRAME_LOG, CONTROL_LOG = "sensor_data/rgbFrames.txt", "sensor_data/ctrlLog.txt"
FULL_SCALE_DUTY = 255
MAX_CONTROL_LEAD = 60.0  # s by which the last control may precede the first frame
IMAGE_NAME_ENDINGS = ("_crop.jpeg", "_preview.jpeg", ".jpeg")  # in order of preference
FIELD_PATTERN = re.compile(r'[^,;"\s]+')  # the Android app writes commas, and the iOS app spaces


def is_openbot_session(directory: Path) -> bool:
    return (directory / FRAME_LOG).exists() or (directory / CONTROL_LOG).exists()


def read_openbot_session(directory: Path, options: ImportOptions) -> ImportedEpisode:
    """Read a session. The app logs a control when it changes, so each holds until the next."""
    robot = options.robot or RobotConfig(chassis=ChassisConfig(kind="differential"))
    controls = _read_log(directory / CONTROL_LOG, "timestamp[ns],leftCtrl,rightCtrl")
    velocities = Timeline(
        (time, _convert_duties(left, right, robot.chassis)) for time, left, right in controls
    )
    frame_rows = _read_log(directory / FRAME_LOG, "timestamp[ns],frame")
    start_time, end_time = frame_rows[0][0], frame_rows[-1][0]
    if controls[0][0] > end_time or controls[-1][0] < start_time - MAX_CONTROL_LEAD:
        raise UserError(
            f"{directory}: the frames run from {start_time:g} to {end_time:g} s, but the controls"
            f" from {controls[0][0]:g} to {controls[-1][0]:g} s; use the logs of one session."
        )
    ending = max(
        IMAGE_NAME_ENDINGS,
        key=lambda ending: sum(
            _get_image_path(directory, number, ending).exists() for _, number in frame_rows
        ),
    )
    frames = (
        read_image_file(time, _get_image_path(directory, number, ending))
        for time, number in frame_rows
    )
    commands = [
        VelocityStamped(time, velocity)
        for time, _ in frame_rows
        if time >= controls[0][0] and (velocity := velocities.find_current(time))
    ]
    return ImportedEpisode(robot, frames, len(frame_rows), commands)


def _get_image_path(directory: Path, frame_number: float, ending: str) -> Path:
    return directory / "images" / f"{frame_number:.0f}{ending}"


def _convert_duties(left: float, right: float, chassis: ChassisConfig) -> Velocity:
    """Return the velocity of these wheel duties, within the joystick's range."""
    speed_per_duty = chassis.max_speed / FULL_SCALE_DUTY
    linear = (left + right) / 2 * speed_per_duty
    angular = (right - left) * speed_per_duty / chassis.effective_track
    return chassis.joystick_to_velocity(chassis.velocity_to_joystick(Velocity(linear, angular)))


def _read_log(path: Path, header: str) -> list[tuple[float, ...]]:
    """Return the rows under `header` in time order, with the time in seconds."""
    names, rows = header.lower().split(","), []
    lines = read_text(path, MAX_FILE_SIZE_MB).split("\n")
    if FIELD_PATTERN.findall(lines[0].lower()) != names:
        raise UserError(f"{path} does not start with `{header}`; copy it from the phone again.")
    # The app ends every row with a newline, and a truncated number would be misread.
    if len(lines) > 2 and 0 < len(lines[-1]) < len(lines[-2]):
        log_progress(f"Skipped the last line of {path}, which seems truncated: '{lines.pop()}'.")
    for line_number, line in enumerate(lines[1:], 2):
        if not (fields := FIELD_PATTERN.findall(line)) or line.startswith("#"):
            continue
        try:
            if len(fields) != len(names):
                raise ValueError(f"'{line[:40]}' is not {header}; fix or delete the line.")
            nanoseconds, *values = map(parse_number, fields)
        except ValueError as error:
            raise UserError(f"{path}, line {line_number}: {error}") from None
        rows.append((nanoseconds / NANOSECONDS_PER_SECOND, *values))
    if not rows:
        raise EmptyRecordingError(
            f"{path} has no rows; choose a session in which the robot was driven."
        )
    return sorted(rows, key=lambda row: row[0])

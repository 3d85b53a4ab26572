"""Holds the drivetrain values that are in effect, and converts velocities to duty with them."""

from pathlib import Path

from robot_core.config.robot import RobotConfig
from robot_core.data_types import MotorDuty, Velocity
from robot_core.drivetrain.measurement import (
    UNTUNED,
    WIRING_PREFIX,
    DrivetrainMeasurement,
    TuningStage,
)
from robot_core.drivetrain.tuning_file import load_tuning, save_tuning
from robot_core.errors import UserError
from robot_core.file_io import path_exists
from robot_core.kinematics import compute_motor_duty


class MotorMapper:
    """The part of the bridge that owns the drivetrain model. Its host publishes `in_effect`.

    Attributes:
        in_effect: The latest measurement, without the values that `tuning.fixed` names.
        file_error: Why the tuning file could not be read or written, or an empty string.
    """

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot.robot
        self._path: Path | None = None
        self._tuned = UNTUNED
        self.file_error = ""
        self._activate(UNTUNED)

    def open_file(self, path: Path) -> None:
        """Load the tuning file `path` if it exists, and save later measurements there."""
        self._path = path
        try:
            if path_exists(path):
                self._tuned = load_tuning(path, self._robot)
        except (UserError, OSError) as error:
            self.file_error = str(error)
        self._activate(self._tuned)

    def handle_measurement(self, measurement: DrivetrainMeasurement) -> None:
        """Put a tuner's `measurement` into effect, and save it if it is final."""
        if measurement.stage is TuningStage.TUNED and measurement != self._tuned:
            self._tuned = measurement
            try:
                if self._path:
                    save_tuning(measurement, self._robot, self._path)
                self.file_error = ""
            except UserError as error:
                self.file_error = str(error)
        self._activate(measurement if measurement.stage is TuningStage.MEASURING else self._tuned)

    def cancel_measuring(self) -> None:
        """Discard provisional values. Call it when the robot is disarmed."""
        if self.in_effect.stage is TuningStage.MEASURING:
            self._activate(self._tuned)

    def compute_duty(self, velocity: Velocity) -> MotorDuty:
        return self.in_effect.correct_wiring(compute_motor_duty(self._chassis, velocity))

    def _activate(self, measurement: DrivetrainMeasurement) -> None:
        fixed_names = self._robot.tuning.fixed_names
        is_wiring_fixed = any(name.startswith(WIRING_PREFIX) for name in fixed_names)
        values = {
            name: value
            for name, value in measurement.values.items()
            if name not in fixed_names and not (is_wiring_fixed and name.startswith(WIRING_PREFIX))
        }
        self.in_effect = DrivetrainMeasurement(measurement.stage, values)
        self._chassis = self.in_effect.apply_to(self._robot).chassis

"""The parameters of the simulator node."""

from typing import Literal, Self

from pydantic import model_validator

from robot_core.config.base import define_parameter
from robot_core.config.robot import RobotConfig
from robot_sim.drivetrains import DrivetrainName
from robot_sim.sensors.sonar_timing import NOMINAL_MODULE
from robot_sim.worlds.course import DEFAULT_TAPE_WIDTH


class SimulatorConfig(RobotConfig):
    """A robot with colour sensors gets a tape course, and any other a building."""

    port: str = define_parameter(
        "virtual-uno", "Path of the symbolic link to the virtual Uno's serial port."
    )
    seed: int = define_parameter(0, "Seed of the course or building.", ge=0, le=10**9)
    drivetrain: DrivetrainName = define_parameter(
        "nominal", "The simulated motors and geometry. `random` samples them from `seed`."
    )
    tape_width: float = define_parameter(
        DEFAULT_TAPE_WIDTH, "Width of the tape on the course.", unit="m", ge=0.005, le=0.1
    )
    sonar_hold_time: float = define_parameter(
        NOMINAL_MODULE.hold_time,
        "How long a sonar holds its echo pin after a ping with no echo. Real ones take up to 0.2.",
        unit="s",
        ge=0.03,
        le=0.2,
    )
    sonar_false_echo: bool = define_parameter(
        False, "Each sonar reports a false 4-8 cm after a ping with no echo, as some real ones do."
    )
    card: Literal["none", "white", "black", "red", "green", "blue"] = define_parameter(
        "none",
        "Colour that the sensors measure in place of the floor, to collect samples or calibrate.",
        live=True,
    )

    @model_validator(mode="after")
    def _validate_line_robot(self) -> Self:
        if self.color.count and (self.chassis.steered or self.sonar.fitted):
            raise ValueError("the simulated line robot has two wheels and no sonar")
        return self

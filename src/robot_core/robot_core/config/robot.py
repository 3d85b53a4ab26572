"""The robot's hardware description: the parameters that every node shares."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robot_core.config.base import Config, define_parameter
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import Pose

INTEGRATION_STEP = 0.0024  # s; the resolution of the TCS34725's integration time
SONAR_NAMES = ("front", "left", "right", "rear")
SONAR_MIN_RANGE = 0.02  # m, HC-SR04
SONAR_MAX_RANGE = 4.0  # m
SONAR_FIELD_OF_VIEW = math.radians(15)


class ColorSensorConfig(Config):
    """Only the bridge changes `integration` and `gain` at run time; others read `robot_info`."""

    count: int = define_parameter(3, "Number of colour sensors, in one row.", ge=0, le=8)
    spacing: float = define_parameter(
        0.02, "Distance between adjacent sensors.", unit="m", ge=0.002, le=0.2
    )
    ahead: float = define_parameter(
        0.07, "Distance from the axle to the sensor row.", unit="m", ge=0, le=1
    )
    integration: float = define_parameter(
        0.0096,
        "Integration time, rounded to steps of 2.4 ms. A longer time gives less noise and a lower"
        " rate. Live on the bridge.",
        unit="s", ge=INTEGRATION_STEP, le=0.6144,
    )  # fmt: skip
    gain: Literal[1, 4, 16, 60] = define_parameter(
        16, "Analogue gain. If it is too high, white saturates. Live on the bridge."
    )

    @property
    def steps(self) -> int:
        """The integration time in units of INTEGRATION_STEP."""
        return round(self.integration / INTEGRATION_STEP)

    @property
    def full_scale(self) -> int:
        """The count at which a channel saturates."""
        return min(65535, 1024 * self.steps)

    def get_positions(self) -> NDArray[np.float32]:
        """Return (x, y) of each sensor, left to right, in m from the axle."""
        lateral = ((self.count - 1) / 2 - np.arange(self.count)) * self.spacing
        return np.column_stack([np.full(self.count, self.ahead), lateral]).astype(np.float32)


class SonarConfig(Config):
    front: bool = define_parameter(False, "A sonar faces forward.")
    left: bool = define_parameter(False, "A sonar is on the front left corner.")
    right: bool = define_parameter(False, "A sonar is on the front right corner.")
    rear: bool = define_parameter(False, "A sonar faces backward.")
    side_angle: float = define_parameter(
        0.7854, "Angle between the forward direction and the left and right sonars.",
        unit="rad", ge=0, le=1.6,
    )  # fmt: skip

    @property
    def fitted(self) -> tuple[str, ...]:
        """The names of the installed sonars."""
        return tuple(name for name in SONAR_NAMES if getattr(self, name))


class AutoTuningConfig(Config):
    automatic: bool = define_parameter(
        True, "A robot that has no tuning file measures its drivetrain when it is first armed."
    )
    fixed: str = define_parameter(
        "",
        "The parameters that a measured value does not replace, with commas between them."
        " The default is those that your parameter file sets.",
    )

    @property
    def fixed_names(self) -> frozenset[str]:
        return frozenset(self.fixed.replace(",", " ").split())


class RobotConfig(Config):
    """The `/**:` section of a parameter file. Each node's configuration extends it."""

    chassis: ChassisConfig = ChassisConfig()
    color: ColorSensorConfig = ColorSensorConfig()
    sonar: SonarConfig = SonarConfig()
    tuning: AutoTuningConfig = AutoTuningConfig()

    @property
    def robot(self) -> "RobotConfig":
        """The shared parameters, without those that a subclass adds."""
        return RobotConfig(**{name: getattr(self, name) for name in RobotConfig.model_fields})

    def get_sonar_pose(self, name: str) -> Pose:
        """Return the pose of the sonar `name` relative to the driven axle."""
        front, side, angle = self.chassis.front, self.chassis.width / 2, self.sonar.side_angle
        return {
            "front": Pose(front, 0.0, 0.0),
            "left": Pose(front, side, angle),
            "right": Pose(front, -side, -angle),
            "rear": Pose(-self.chassis.rear, 0.0, math.pi),
        }[name]

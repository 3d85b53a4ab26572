"""The message on `robot_info`, and its versioned JSON schema, which is stored in bags."""

from dataclasses import dataclass
from typing import Literal, Self

from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.stored_schema import StoredSchema


class ChassisV1(StoredSchema):
    kind: str = "differential"
    max_speed: float = 0.8
    max_turn_rate: float = 3.0
    dead_band: float = 0.12
    lag: float = 0.08
    track: float = 0.13
    wheelbase: float = 0.18
    max_steering: float = 0.4363
    length: float = 0.16
    width: float = 0.15

    @classmethod
    def from_config(cls, chassis: ChassisConfig) -> Self:
        return cls.model_validate(chassis.model_dump())

    def to_config(self) -> ChassisConfig:
        return ChassisConfig.model_validate(self.model_dump())


class ColorSensorsV1(StoredSchema):
    count: int = 3
    spacing: float = 0.02
    ahead: float = 0.07
    integration: float = 0.0096
    gain: int = 16


class SonarsV1(StoredSchema):
    front: bool = False
    left: bool = False
    right: bool = False
    rear: bool = False
    side_angle: float = 0.7854


class RobotV1(StoredSchema):
    chassis: ChassisV1 = ChassisV1()
    color: ColorSensorsV1 = ColorSensorsV1()
    sonar: SonarsV1 = SonarsV1()


class RobotInfoV1(StoredSchema):
    version: Literal[1] = 1
    simulated: bool
    robot: RobotV1


@dataclass(frozen=True)
class RobotInfo:
    """The robot's hardware, with the colour sensor settings that are in effect."""

    simulated: bool
    robot: RobotConfig

    def to_json(self) -> str:
        stored_robot = RobotV1.model_validate(self.robot.model_dump())
        return RobotInfoV1(simulated=self.simulated, robot=stored_robot).model_dump_json()

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse `text`. Raise ValueError if it is malformed or of another version."""
        stored = RobotInfoV1.model_validate_json(text)
        return cls(stored.simulated, RobotConfig.model_validate(stored.robot.model_dump()))

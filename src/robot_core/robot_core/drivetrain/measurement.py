"""The message on `drivetrain` and `drivetrain/measurement`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Self

from pydantic import ConfigDict

from robot_core.config.base import flatten_dict, nest_dict
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.data_types import MotorDuty
from robot_core.errors import UserError
from robot_core.stored_schema import StoredSchema

WIRING_PREFIX = "bridge.wiring."


class TuningStage(StrEnum):
    UNTUNED = "untuned"  # the parameters apply; from a tuner, this cancels MEASURING
    MEASURING = "measuring"  # a tuner's provisional values apply until the robot is disarmed
    TUNED = "tuned"


class _FiniteSchema(StoredSchema):
    model_config = ConfigDict(allow_inf_nan=False)


class ChassisValuesV1(_FiniteSchema):
    max_speed: float | None = None
    dead_band: float | None = None
    speed_exponent: float | None = None
    breakaway_duty: float | None = None
    speed_imbalance: float | None = None
    dead_band_imbalance: float | None = None
    lag: float | None = None
    coast_deceleration: float | None = None
    brake_deceleration: float | None = None
    track_scale: float | None = None
    max_steering: float | None = None
    steering_bias: float | None = None


class FollowerValuesV1(_FiniteSchema):
    grip: float | None = None
    latency: float | None = None
    spot_size: float | None = None


class WiringValuesV1(StoredSchema):
    swapped: bool | None = None
    reverse_first: bool | None = None
    reverse_second: bool | None = None


class BridgeValuesV1(StoredSchema):
    wiring: WiringValuesV1 = WiringValuesV1()


class MeasuredValuesV1(StoredSchema):
    chassis: ChassisValuesV1 = ChassisValuesV1()
    follower: FollowerValuesV1 = FollowerValuesV1()
    bridge: BridgeValuesV1 = BridgeValuesV1()


class DrivetrainV1(StoredSchema):
    version: Literal[1] = 1
    stage: TuningStage
    values: MeasuredValuesV1


MEASURABLE_PARAMETERS = tuple(flatten_dict(MeasuredValuesV1().model_dump()))


@dataclass(frozen=True)
class DrivetrainMeasurement:
    """`values` replace the parameters of the same names, which are in MEASURABLE_PARAMETERS."""

    stage: TuningStage = TuningStage.UNTUNED
    values: Mapping[str, float | bool] = field(default_factory=dict)

    def apply_to[C: RobotConfig](self, config: C, node_name: str = "") -> C:
        """Return `config` with the measured shared values, and with those of `node_name`."""
        return config.with_overrides(
            {
                name.removeprefix(f"{node_name}."): value
                for name, value in self.values.items()
                if name.startswith(("chassis.", f"{node_name}."))
            }
        )

    def correct_wiring(self, duty: MotorDuty) -> MotorDuty:
        """Return the duty of the two channels that applies `duty` to the measured wiring."""
        first = -duty.first if self.values.get("bridge.wiring.reverse_first") else duty.first
        second = -duty.second if self.values.get("bridge.wiring.reverse_second") else duty.second
        is_swapped = self.values.get("bridge.wiring.swapped")
        return MotorDuty(second, first) if is_swapped else MotorDuty(first, second)

    def to_stored(self) -> DrivetrainV1:
        nested = nest_dict(self.values)
        return DrivetrainV1(stage=self.stage, values=MeasuredValuesV1.model_validate(nested))

    @classmethod
    def from_stored(cls, stored: DrivetrainV1) -> Self:
        """Convert `stored`. Raise ValueError if a chassis value is out of its parameter's range."""
        try:
            ChassisConfig.from_flat_dict(stored.values.chassis.model_dump(exclude_none=True))
        except UserError as error:
            raise ValueError(str(error)) from None
        return cls(stored.stage, flatten_dict(stored.values.model_dump(exclude_none=True)))

    def to_json(self) -> str:
        return self.to_stored().model_dump_json(exclude_none=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse `text`. Raise ValueError if it is malformed or of another version."""
        return cls.from_stored(DrivetrainV1.model_validate_json(text))


UNTUNED = DrivetrainMeasurement()

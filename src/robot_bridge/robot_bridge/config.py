"""The bridge's parameters."""

from typing import Literal, Self

from pydantic import model_validator

from robot_bridge.protocol.timing import USB_BAUD
from robot_core.config.base import Config, define_parameter
from robot_core.config.robot import RobotConfig
from robot_core.data_types import MotorDuty


class WiringConfig(Config):
    """How the motors are connected to the Uno's channels. `rovuno doctor --motors` measures it."""

    swapped: bool = define_parameter(False, "The left and right motor channels are swapped.")
    reverse_first: bool = define_parameter(
        False, "The left motor, or a car's drive motor, has reversed polarity."
    )
    reverse_second: bool = define_parameter(
        False, "The right motor, or a car's steering, has reversed polarity."
    )

    def map_to_channels(self, duty: MotorDuty) -> MotorDuty:
        """Return the duty of the Uno's two channels that applies `duty` to the motors."""
        first = -duty.first if self.reverse_first else duty.first
        second = -duty.second if self.reverse_second else duty.second
        return MotorDuty(second, first) if self.swapped else MotorDuty(first, second)


class FirmwareConfig(Config):
    """The build options of `rovuno firmware` that the shared parameters do not cover."""

    motors: Literal["h_bridge", "shield", "none"] = define_parameter(
        "h_bridge",
        "The motor driver: an L298N or TB6612 on the Uno's pins, or Adafruit's Motor Shield V2.",
    )
    servo: bool = define_parameter(False, "A car steers with a servo, not with a DC motor.")
    multiplexer: bool = define_parameter(
        True, "The colour sensors are behind a TCA9548A. It is required for more than one sensor."
    )
    ble: bool = define_parameter(
        False, "A BLE module is on the serial pins, which limits the rate of colour readings."
    )
    button: bool = define_parameter(True, "A button is installed, or its pin is unconnected.")
    led: bool = define_parameter(True, "A status LED is installed. It may be the Uno's own.")


class BridgeConfig(RobotConfig):
    OWNED_LIVE_PARAMETERS = ("color.gain", "color.integration")

    port: str = define_parameter(
        "auto", "A serial device, `ble:NAME` or `ble:ADDRESS`, or `auto` for the only USB board."
    )
    baud: int = define_parameter(
        USB_BAUD, "The firmware's baud rate. BLE modules default to 9600.", ge=9600, le=500_000
    )
    wiring: WiringConfig = WiringConfig()
    firmware: FirmwareConfig = FirmwareConfig()

    @model_validator(mode="after")
    def _validate_wiring(self) -> Self:
        if self.wiring.swapped and self.chassis.steered:
            raise ValueError(
                "'wiring.swapped' must be false on a car, since only the first channel brakes;"
                " exchange the motors' terminals instead"
            )
        return self

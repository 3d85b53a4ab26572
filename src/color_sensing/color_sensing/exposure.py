"""A sensor's integration time and gain. Counts are proportional to both."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from robot_core.config.robot import INTEGRATION_STEP, ColorSensorConfig
from robot_core.errors import UserError

# Nominal to actual time in ms. Adafruit's library repeats an error in the datasheet.
INTEGRATION_ALIASES_MS = {700.0: 614.4}


class Exposure(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    integration: float = Field(gt=0)  # s
    gain: float = Field(gt=0)

    @classmethod
    def from_config(cls, config: ColorSensorConfig) -> Self:
        return cls(integration=round(config.steps * INTEGRATION_STEP, 4), gain=config.gain)

    def __str__(self) -> str:
        return f"{self.integration * 1000:g} ms and {self.gain:g}x"


def compute_exposure_ratio(source: Exposure | None, target: Exposure | None) -> float:
    """Return the factor from counts at `source` to counts at `target`, or 1 if either is None."""
    if source is None or target is None:
        return 1.0
    return target.integration * target.gain / (source.integration * source.gain)


def create_sensor_config(integration_ms: float, gain: float) -> ColorSensorConfig:
    """Return the TCS34725 settings for nominal values, such as 154 for 153.6 ms."""
    integration = INTEGRATION_ALIASES_MS.get(integration_ms, integration_ms) / 1000
    try:
        return ColorSensorConfig.from_flat_dict(
            {"integration": round(integration, 4), "gain": gain}
        )
    except UserError:
        raise UserError(
            f"A TCS34725 cannot be set to {integration_ms:g} ms and {gain:g}x; give 2.4 to 614"
            " milliseconds, and a gain of 1, 4, 16 or 60."
        ) from None

"""Each sensor's counts on white and on black, and the linear correction that follows from them."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from color_sensing.calibration.validation import compute_mean_counts
from color_sensing.exposure import Exposure, compute_exposure_ratio
from color_sensing.model import ColorModel
from color_sensing.samples import CHANNELS, FloatArray
from color_sensing.stored_schemas import (
    JSON_FORMAT_VERSION,
    MAX_FILE_SIZE_MB,
    CalibrationV1,
    ExposureV1,
    convert_validation_error,
    write_json,
)
from robot_core.config.robot import ColorSensorConfig
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.stored_schema import check_format_version

RgbcCounts = tuple[float, float, float, float]

MIN_CONTRAST_RATIO = 1.5  # white / black, in every channel
MIN_SPAN_FRACTION = 1e-3  # of white; keeps the scale positive if a model's black equals its white
# Limits of `_compute_tint`. Room light mostly shifts red against blue, so that axis is looser.
MAX_RED_BLUE_TINT, MAX_GREEN_TINT = 0.25, 0.085


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    white: tuple[RgbcCounts, ...] = Field(min_length=1)  # per sensor, left to right
    black: tuple[RgbcCounts, ...]
    exposure: Exposure
    simulated: bool = False

    @property
    def sensor_count(self) -> int:
        return len(self.white)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if len(self.white) != len(self.black):
            raise ValueError("white and black differ in their number of sensors")
        if np.min(self.black) < 0 or np.less_equal(self.white, self.black).any():
            raise ValueError("black must lie between zero and white")
        return self


def compute_calibration(
    white: NDArray[Any], black: NDArray[Any], sensors: ColorSensorConfig, simulated: bool = False
) -> Calibration:
    """Average counts (readings, sensors, RGBC) that were taken with the settings `sensors`.

    Raise UserError if a sensor's contrast is not above MIN_CONTRAST_RATIO.
    """
    white_means, black_means = compute_mean_counts(white), compute_mean_counts(black)
    for index in np.flatnonzero((white_means <= MIN_CONTRAST_RATIO * black_means).any(1)):
        raise UserError(
            f"Sensor {index} reads {white_means[index, 3]:.0f} on white and"
            f" {black_means[index, 3]:.0f} on black; put every sensor over white, and then every"
            " sensor over black."
        )
    return Calibration(
        white=white_means.tolist(),
        black=black_means.tolist(),
        exposure=Exposure.from_config(sensors),
        simulated=simulated,
    )


def check_target_colors(calibration: Calibration, model: ColorModel | None) -> None:
    """Raise UserError if a target was coloured, or unlike the custom targets that `model` names."""
    tints = _compute_tint(np.array(calibration.white), np.array(calibration.black))
    if model and model.has_custom_targets:
        if model.white_counts is None or model.black_counts is None:
            return
        tints -= _compute_tint(model.white_counts, model.black_counts)
    for index, (red, green, blue) in enumerate(tints):
        if abs(red - blue) > MAX_RED_BLUE_TINT or abs(green - (red + blue) / 2) > MAX_GREEN_TINT:
            raise UserError(
                f"Sensor {index} reads too much {CHANNELS[tints[index].argmax()]} on black,"
                " relative to white, so one target is coloured; put every sensor over white and"
                " then over black, shaded from coloured light."
            )


def _compute_tint(white: FloatArray, black: FloatArray) -> FloatArray:
    """Return -log(1 - black / white) for red, green and blue.

    It is equal in all three for neutral targets, whatever the channels' gains.
    """
    contrast = 1 - black[..., :3] / np.maximum(white[..., :3], MIN_SPAN_FRACTION)
    return -np.log(np.maximum(contrast, MIN_SPAN_FRACTION))


def compute_correction(
    model: ColorModel, calibration: Calibration | None, exposure: Exposure | None
) -> tuple[FloatArray, FloatArray]:
    """Return the scale and offset (sensors, channels) from counts at `exposure` to the model's.

    The two points correct both a sensor's gain error and stray light. If the model has no black,
    only the gain is corrected. If it has no white, the sensors are only matched to each other.
    Without a calibration there is one row, which converts the exposure.
    """
    if calibration is None:
        shape = (1, model.channel_count)
        return np.full(shape, compute_exposure_ratio(exposure, model.exposure)), np.zeros(shape)
    white = np.array(calibration.white)[:, : model.channel_count]
    black = np.array(calibration.black)[:, : model.channel_count]
    target_white, target_black = model.white_counts, model.black_counts
    if target_white is None:
        ratio = compute_exposure_ratio(calibration.exposure, model.exposure)
        target_white, target_black = white.mean(0) * ratio, black.mean(0) * ratio
    elif target_black is None:
        target_black = target_white * black / white
    target_span = np.maximum(target_white - target_black, MIN_SPAN_FRACTION * (target_white + 1))
    scale = target_span / (white - black)
    offset = target_black - scale * black
    return scale * compute_exposure_ratio(exposure, calibration.exposure), offset


def get_calibration_path(state_directory: Path, simulated: bool, namespace: str) -> Path:
    """Return the default calibration file. Each namespace has a simulated and a real one."""
    file_name = "simulated-calibration.json" if simulated else "calibration.json"
    return state_directory / namespace.strip("/") / file_name


def save_calibration(calibration: Calibration, path: Path) -> None:
    stored = CalibrationV1(
        white=calibration.white,
        black=calibration.black,
        exposure=ExposureV1(
            integration=calibration.exposure.integration, gain=calibration.exposure.gain
        ),
        simulated=calibration.simulated,
    )
    write_json(stored, path)


def load_calibration(path: Path) -> Calibration:
    text, hint = read_text(path, MAX_FILE_SIZE_MB), "create one with `rovuno color calibrate`"
    check_format_version(path, text, JSON_FORMAT_VERSION)
    with convert_validation_error(path, "colour calibration", hint):
        stored = CalibrationV1.model_validate_json(text)
        return Calibration(
            white=stored.white,
            black=stored.black,
            exposure=Exposure(integration=stored.exposure.integration, gain=stored.exposure.gain),
            simulated=stored.simulated,
        )

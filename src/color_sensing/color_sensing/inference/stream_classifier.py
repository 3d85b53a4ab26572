"""Converts a robot's stream of colour readings to the colour coverage under each sensor."""

import numpy as np

from color_sensing.calibration.correction import Calibration, compute_correction
from color_sensing.exposure import Exposure
from color_sensing.model import ColorModel
from robot_core.config.robot import INTEGRATION_STEP, ColorSensorConfig
from robot_core.data_types import ColorClasses, ColorReading
from robot_core.errors import UserError

MAX_TIME_STEP = 1.0  # s; a longer pause, or a jump in the stamps, is clamped to this


class StreamClassifier:
    """It is stateful: create one per run, and pass it the readings in order."""

    def __init__(
        self,
        model: ColorModel,
        sensor_config: ColorSensorConfig,
        calibration: Calibration | None = None,
    ) -> None:
        if calibration and calibration.sensor_count != sensor_config.count:
            raise UserError(
                f"The calibration is for {calibration.sensor_count} sensors and the robot has"
                f" {sensor_config.count}; run `rovuno color calibrate` again."
            )
        exposure = Exposure.from_config(sensor_config)
        self._color_names = model.names
        self._channel_count = model.channel_count
        self._positions = sensor_config.get_positions()
        self._sample_period = exposure.integration + INTEGRATION_STEP
        self._scale, self._offset = compute_correction(model, calibration, exposure)
        self._previous_stamp = -np.inf
        self._estimate_coverage = model.create_coverage_function(
            sensor_config, self._scale, is_calibrated=calibration is not None
        )
        self._display_scale = model.compute_display_scale(sensor_config, self._scale)

    def classify(self, reading: ColorReading) -> ColorClasses:
        elapsed = min(max(reading.stamp - self._previous_stamp, self._sample_period), MAX_TIME_STEP)
        self._previous_stamp = reading.stamp
        failed_sensors = [i for i, row in enumerate(reading.counts.tolist()) if not any(row)]
        counts = reading.counts[:, : self._channel_count] * self._scale + self._offset
        coverage = self._estimate_coverage(counts, failed_sensors, elapsed).astype(np.float32)
        if failed_sensors:
            coverage[failed_sensors] = np.nan
        rgb = np.minimum(np.maximum(counts[:, :3] * self._display_scale, 0.0), 255.0)
        return ColorClasses(
            reading.stamp, self._color_names, coverage, self._positions, rgb.astype(np.uint8)
        )

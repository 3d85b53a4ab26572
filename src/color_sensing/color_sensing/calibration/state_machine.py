"""The calibration procedure: measure white and select the gain, then measure black."""

import math

import numpy as np
from numpy.typing import NDArray

from color_sensing.calibration import validation
from color_sensing.calibration.correction import (
    Calibration,
    check_target_colors,
    compute_calibration,
)
from color_sensing.model import ColorModel
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import ColorReading
from robot_core.errors import UserError
from robot_core.status.classifier import CalibrationState

MEASUREMENT_DURATION = 1.0  # s on each target
MIN_READINGS = 3
SETTLING_TIME = 0.15  # s after a start or a gain change; two integration times are added
RESPONSE_TIMEOUT = 5.0  # s to wait for a reading, or for a gain change
AWAIT_BLACK_TIMEOUT = 300.0  # s
MEASURING_STATES = (CalibrationState.WHITE, CalibrationState.BLACK)


class CalibrationStateMachine:
    """In every method, `now` is a steady time in seconds.

    Attributes:
        requested_gain: The gain that the owner should set on the sensors, or None.
    """

    def __init__(
        self,
        sensor_config: ColorSensorConfig,
        simulated: bool = False,
        model: ColorModel | None = None,
    ) -> None:
        self._model = model
        self.state = CalibrationState.IDLE
        self.message = ""
        self.warnings: list[str] = []
        self.requested_gain: int | None = None
        self._sensor_config, self._is_simulated = sensor_config, simulated
        self._initial_gain: int = sensor_config.gain
        self._tried_gains: set[int] = set()
        self._white_counts: NDArray[np.uint16] = np.empty(0, np.uint16)
        self._count_buffer: list[NDArray[np.uint16]] = []
        self._measurement_start_time, self._deadline = 0.0, math.inf

    @property
    def is_active(self) -> bool:
        return self.state not in (CalibrationState.IDLE, CalibrationState.FAILED)

    def start_white(self, now: float) -> None:
        if not self.is_active:
            self._initial_gain = self._sensor_config.gain
        self._tried_gains, self.warnings, self.requested_gain = set(), [], None
        self._start_measurement(CalibrationState.WHITE, now)

    def start_black(self, now: float) -> None:
        if self.state is not CalibrationState.AWAIT_BLACK:
            raise UserError("Calibrate on white first.")
        self._start_measurement(CalibrationState.BLACK, now)

    def cancel(self) -> None:
        """Go to IDLE. If a calibration is in progress, request the gain from before it."""
        if self.is_active:
            is_gain_changed = self._initial_gain != self._sensor_config.gain
            self.requested_gain = self._initial_gain if is_gain_changed else None
            self.warnings = []
        self.state, self.message, self._deadline = CalibrationState.IDLE, "", math.inf

    def fail(self, message: str) -> None:
        """Cancel, and go to FAILED with `message`."""
        self.cancel()
        self.state, self.message = CalibrationState.FAILED, message

    def set_sensor_config(self, config: ColorSensorConfig, simulated: bool, now: float) -> None:
        """Take the settings in effect. A change restarts the white step, and fails a later one."""
        is_changed = (config, simulated) != (self._sensor_config, self._is_simulated)
        self._sensor_config, self._is_simulated = config, simulated
        if config.gain == self.requested_gain:
            self.requested_gain = None
        if is_changed and self.state is CalibrationState.WHITE:
            self._start_measurement(CalibrationState.WHITE, now)
        elif is_changed and self.is_active:
            self._initial_gain = config.gain
            self.fail("The sensor settings changed during the calibration; start again.")

    def add_reading(self, reading: ColorReading, now: float) -> Calibration | None:
        """Return the calibration if `reading` completes it."""
        start_time = self._measurement_start_time
        if self.state not in MEASURING_STATES or self.requested_gain or now < start_time:
            return None
        self._count_buffer.append(reading.counts)
        self._deadline = now + RESPONSE_TIMEOUT
        if now < start_time + MEASUREMENT_DURATION or len(self._count_buffer) < MIN_READINGS:
            return None
        counts = np.array(self._count_buffer)
        try:
            if errors := validation.find_errors(counts):
                raise UserError(errors[0])
            if self.state is CalibrationState.BLACK:
                return self._finish_black(counts)
            self._finish_white(counts, now)
        except UserError as error:
            self.fail(str(error))
        return None

    def check_timeout(self, now: float) -> None:
        if now < self._deadline:
            return
        if self.state is CalibrationState.AWAIT_BLACK:
            self.fail("Timed out waiting for the black measurement; start again on white.")
        elif self.requested_gain:
            self.fail(f"The bridge did not set the gain to {self.requested_gain}x.")
        else:
            self.fail("No colour readings arrived; check with `rovuno doctor`.")

    def _start_measurement(self, state: CalibrationState, now: float) -> None:
        self.state, self.message, self._count_buffer = state, f"Measuring {state}; keep still.", []
        self._measurement_start_time = now + SETTLING_TIME + 2 * self._sensor_config.integration
        self._deadline = self._measurement_start_time + RESPONSE_TIMEOUT

    def _finish_white(self, counts: NDArray[np.uint16], now: float) -> None:
        self._tried_gains.add(self._sensor_config.gain)
        gain = validation.select_gain(counts, self._sensor_config)
        # The search terminates, because it never raises the gain to a value that it has tried.
        if gain < self._sensor_config.gain or gain not in self._tried_gains:
            self.requested_gain = gain
            return
        self._white_counts = counts
        self.warnings = validation.find_warnings(counts, self._sensor_config, is_white=True)
        self.state, self.message = CalibrationState.AWAIT_BLACK, "Now put every sensor over black."
        self._deadline = now + AWAIT_BLACK_TIMEOUT

    def _finish_black(self, counts: NDArray[np.uint16]) -> Calibration:
        black_warnings = validation.find_warnings(counts, self._sensor_config, is_white=False)
        self.warnings = list(dict.fromkeys(self.warnings + black_warnings))
        calibration = compute_calibration(
            self._white_counts, counts, self._sensor_config, self._is_simulated
        )
        check_target_colors(calibration, self._model)
        self.state, self._deadline = CalibrationState.IDLE, math.inf
        self.message = f"Calibrated at {calibration.exposure}."
        return calibration

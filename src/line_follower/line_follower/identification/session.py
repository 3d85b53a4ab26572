"""Decides when the follower measures the drivetrain, and exchanges the values with the bridge."""

import math

from line_follower.config import FollowerConfig
from line_follower.estimation.sensor_model import SensorModelTuning
from line_follower.identification.tuner import PROVISIONAL_MEASUREMENT, DrivetrainTuner, TunerTuning
from line_follower.sample_timing import SampleTiming
from robot_core import topics
from robot_core.component import Output, Publication
from robot_core.data_types import STOP, ColorClasses, Velocity
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement, TuningStage
from robot_core.errors import UserError

RESEND_PERIOD = 0.25  # s between requests that the bridge has not echoed
RESTART_DELAY = 0.5  # s for which the robot stands after an interruption
MAX_ATTEMPT_COUNT = 2
MAX_READING_PERIOD = 0.03  # s; with rarer readings a pivot can cross the tape undetected
RATE_READING_COUNT = 12  # readings in which the period has been measured
LOW_RATE_MESSAGE = (
    f"Tuning needs a colour reading every {MAX_READING_PERIOD * 1000:g} ms or sooner; connect by"
    " USB and shorten color.integration for `rovuno tune`."
)


class TuningSession:
    """The robot follows no line while `is_active`.

    Attributes:
        drivetrain: The values that are in effect.
        error: Why the last measurement failed, until the next disarming.
    """

    def __init__(
        self, timing: SampleTiming, sensor_tuning: SensorModelTuning, tuning: TunerTuning
    ) -> None:
        self._timing, self._sensor_tuning, self._tuning = timing, sensor_tuning, tuning
        self.drivetrain = UNTUNED
        self.error = ""
        self._is_due = False  # the robot has no measurement, and `tuning.automatic` is set
        self._is_requested = self._holds_until_disarmed = False
        self._tuner: DrivetrainTuner | None = None
        self._failure_count = 0
        self._start_time = self._resend_time = -math.inf
        self._last_sent = UNTUNED
        self._outputs: list[Output] = []

    @property
    def is_measuring(self) -> bool:
        return (self._is_due or self._is_requested) and not (self.error or self._is_rate_too_low)

    @property
    def is_active(self) -> bool:
        is_provisional = self.drivetrain.stage is TuningStage.MEASURING
        return self.is_measuring or is_provisional or self._holds_until_disarmed or bool(self.error)

    @property
    def is_skipped(self) -> bool:
        """Whether the robot drives by its parameters, because its readings are too rare to tune."""
        return self._is_due and self._is_rate_too_low

    @property
    def _is_rate_too_low(self) -> bool:
        """The rate counts only at the start, since the fit itself makes a slow computer skip."""
        has_started = self._tuner is not None and self._tuner.reading_count > RATE_READING_COUNT
        return self._timing.period > MAX_READING_PERIOD and not (has_started or self._failure_count)

    def request_measurement(self) -> None:
        """Measure at the next arming, and then stand still until the robot is disarmed."""
        if self._is_rate_too_low:
            raise UserError(LOW_RATE_MESSAGE)
        self._is_requested = self._holds_until_disarmed = True

    def handle_drivetrain(self, drivetrain: DrivetrainMeasurement, is_automatic: bool) -> None:
        if self.drivetrain.stage is TuningStage.MEASURING and drivetrain != self.drivetrain:
            if self._tuner and self._tuner.measurement:
                self._is_requested = False
            self._tuner = None
        self.drivetrain = drivetrain
        self._is_due = drivetrain.stage is TuningStage.MEASURING or (
            is_automatic and drivetrain.stage is TuningStage.UNTUNED
        )

    def handle_disarming(self) -> None:
        self._is_requested = self._holds_until_disarmed = False
        self._tuner, self._failure_count, self.error = None, 0, ""

    def interrupt(self) -> None:
        """Discard the experiment, because the motors have not followed its commands."""
        if self._tuner and not self._tuner.recording:
            self._tuner, self._start_time = None, self._timing.time + RESTART_DELAY

    def cancel(self) -> None:
        """Withdraw the provisional values, because something else may drive the robot."""
        self.interrupt()
        if self.drivetrain.stage is TuningStage.MEASURING:
            self._send(UNTUNED)

    def compute_command(self, classes: ColorClasses, config: FollowerConfig) -> Velocity:
        """Advance the measurement by one reading. `config` has the values of `drivetrain`."""
        if not self.is_measuring:
            self.cancel()
        elif self.drivetrain.stage is not TuningStage.MEASURING:
            self._send(PROVISIONAL_MEASUREMENT)
        elif self._tuner and self._tuner.measurement:
            self._send(self._tuner.measurement)
        elif self._timing.time >= self._start_time:
            self._tuner = self._tuner or DrivetrainTuner(
                config, self._timing, self._sensor_tuning, self._tuning
            )
            return self._update_tuner(self._tuner, classes)
        return STOP

    def take_outputs(self) -> list[Output]:
        """Return the messages to publish, once each."""
        outputs, self._outputs = self._outputs, []
        return outputs

    def _update_tuner(self, tuner: DrivetrainTuner, classes: ColorClasses) -> Velocity:
        try:
            command = tuner.update(classes)
        except UserError as error:
            self._failure_count += 1
            self._tuner = None
            # Only a refused fit is repeated. After another failure, more motion would not help.
            if not tuner.fit or self._failure_count >= MAX_ATTEMPT_COUNT:
                self.error = str(error)
                self._outputs.append(
                    Publication(topics.TUNING_REPORT, tuner.create_report(self.error))
                )
            return STOP
        if tuner.measurement:
            self._send(tuner.measurement)
            self._outputs.append(Publication(topics.TUNING_REPORT, tuner.create_report()))
        return command

    def _send(self, measurement: DrivetrainMeasurement) -> None:
        if self._timing.time >= self._resend_time or measurement is not self._last_sent:
            self._last_sent = measurement
            self._resend_time = self._timing.time + RESEND_PERIOD
            self._outputs.append(Publication(topics.DRIVETRAIN_MEASUREMENT, measurement))

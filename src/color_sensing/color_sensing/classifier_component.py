"""Classifies colour readings, runs the calibration procedure and collects training samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from color_sensing.calibration.correction import (
    Calibration,
    check_target_colors,
    compute_calibration,
    get_calibration_path,
    load_calibration,
    save_calibration,
)
from color_sensing.calibration.state_machine import CalibrationStateMachine
from color_sensing.calibration.validation import check_counts_array
from color_sensing.config import ClassifierConfig
from color_sensing.inference.stream_classifier import StreamClassifier
from color_sensing.model import load_model
from color_sensing.sample_collector import MAX_READINGS, SampleCollector
from color_sensing.stored_schemas import CALIBRATION_FILE_TYPE
from robot_core import topics
from robot_core.component import (
    DEFAULT_CONTEXT,
    Component,
    ComponentContext,
    LogEntry,
    Output,
    ParameterRequest,
    Publication,
    ServiceResult,
)
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorClasses, ColorReading, Level
from robot_core.errors import UserError
from robot_core.file_io import expand_path
from robot_core.output_files import find_backup_path, write_output
from robot_core.status.bridge import BridgeStatus
from robot_core.status.classifier import CalibrationState, ClassifierStatus

SIMULATION_MODEL_MESSAGE = (
    "This model was trained only in the simulator. Train one on your own tapes with"
    " `rovuno color collect` and `rovuno color train color_samples -o MODEL`."
)
UNCALIBRATED_MESSAGE = "Not calibrated; run `rovuno color calibrate`, or hold the button on white."
BACKUP_MESSAGE = "The earlier file is kept as"
KEPT_CALIBRATION_MESSAGE = "The previous calibration stays in use."
NO_WHITE_MESSAGE = (
    "The model has no white reference, so calibration cannot adapt it to new lighting."
)


class ClassifierComponent(Component[ClassifierConfig]):
    """Classifies colour readings. `robot_info`, once received, overrides `config.color`."""

    name = "classifier"
    status_topic = topics.COLOR_STATE
    timer_period = 0.2

    def __init__(
        self, config: ClassifierConfig, context: ComponentContext = DEFAULT_CONTEXT
    ) -> None:
        super().__init__(config, context)
        self._model = load_model(expand_path(config.model)) if config.model else None
        self._configured_path = expand_path(config.calibration) if config.calibration else None
        self._sensor_config = config.color
        self._is_simulated: bool | None = None  # None until the first robot_info
        self._is_armed = False
        self._calibration: Calibration | None = None
        self._state_machine = CalibrationStateMachine(config.color, model=self._model)
        self._collector: SampleCollector | None = None
        self._collection_message = self._saved_samples_path = ""
        self._unclaimed_response = ""  # of a collection that ended before its client ended it
        self._warnings: list[str] = []
        self._latest_reading: ColorReading | None = None
        self._latest_classes: ColorClasses | None = None
        if self._configured_path and self._configured_path.exists():
            try:
                self._restore_calibration(load_calibration(self._configured_path))
            except UserError as error:
                if not CALIBRATION_FILE_TYPE.matches(self._configured_path):
                    raise
                self._warnings = [str(error)]  # the node must run, to replace the damaged file
        self._reset_classifier()

        self.publications = (topics.COLOR_CLASSES,)
        self.subscriptions = {
            topics.COLOR_RAW: self._handle_reading,
            topics.ROBOT_INFO: self._handle_robot_info,
            topics.BRIDGE_STATE: self._handle_bridge_status,
            topics.BUTTON: self._handle_button,
        }
        self.status_neutral_topics = self.debug_trigger_topics = (topics.COLOR_RAW,)
        self.trigger_services = {
            topics.CALIBRATE_WHITE: self._calibrate_white,
            topics.CALIBRATE_BLACK: self._calibrate_black,
            topics.CALIBRATE_CANCEL: self._cancel_calibration,
            topics.COLLECT_KEEPALIVE: self._renew_collection,
        }
        self.set_bool_services = {topics.COLLECT: self._set_collecting}
        self.debug_outputs = {
            topics.COLOR_LABELS: self._get_latest_labels,
            **{
                topics.get_rgbc_topic(index): partial(self._get_latest_counts, index)
                for index in range(config.color.count)
            },
        }

    def calibrate_from_counts(self, white_counts: NDArray[Any], black_counts: NDArray[Any]) -> None:
        """Calibrate at once from arrays (readings, sensors, RGBC) taken at the current settings.

        The result is saved if there is a calibration file or a state directory. Raise UserError
        if an array is malformed, the contrast is too low or a target is coloured.
        """
        white_counts, black_counts = np.asarray(white_counts), np.asarray(black_counts)
        check_counts_array(white_counts, "white_counts", self._sensor_config.count)
        check_counts_array(black_counts, "black_counts", self._sensor_config.count)
        calibration = compute_calibration(
            white_counts, black_counts, self._sensor_config, bool(self._is_simulated)
        )
        check_target_colors(calibration, self._model)
        self._state_machine = CalibrationStateMachine(
            self._sensor_config, bool(self._is_simulated), self._model
        )
        self._warnings = []
        self._apply_new_calibration(calibration)

    def on_timer(self, now: float) -> Sequence[Output]:
        """Check the timeouts, and repeat a gain request until the gain is set."""
        self._check_collection_timeout(now)
        self._state_machine.check_timeout(now)
        if gain := self._state_machine.requested_gain:
            return [ParameterRequest("bridge", {"color.gain": gain})]
        return ()

    def close(self, now: float) -> Sequence[Output]:
        self._save_pending_collection()
        return ()

    def get_status(self, now: float) -> ClassifierStatus:
        state_machine, collector = self._state_machine, self._collector
        warnings = state_machine.warnings + self._warnings
        error_message, hint = self._get_error_message(), self._get_calibration_hint()
        if error_message:
            level = Level.ERROR
        elif warnings or hint or state_machine.state is CalibrationState.FAILED:
            level = Level.WARN
        else:
            level = Level.OK
        progress_message = self._collection_message or state_machine.message
        if state_machine.state is CalibrationState.FAILED and self._calibration:
            progress_message += f" {KEPT_CALIBRATION_MESSAGE}"
        idle_message = (
            "Classifying."
            if self._model
            else "No model is loaded; only collection and calibration are available."
        )
        return ClassifierStatus(
            level=level,
            message=f"{progress_message} {error_message}".strip() or hint or idle_message,
            calibration=state_machine.state,
            calibrated=self._calibration is not None,
            calibration_file=str(self._get_calibration_path() or ""),
            model=self.config.model,
            colors=self._model.names if self._model else (),
            collecting=collector.color_name if collector else "",
            collected=len(collector.readings) if collector else 0,
            samples=self.config.samples,
            saved=self._saved_samples_path,
            warnings=" ".join(warnings),
        )

    def get_log_entry(self, status: ClassifierStatus) -> LogEntry | None:
        if status.level is Level.OK:
            return None
        return LogEntry(status.level, f"{status.message} {status.warnings}".strip())

    def _handle_reading(self, reading: ColorReading, now: float) -> Sequence[Output]:
        self._latest_reading, self._latest_classes = reading, None
        if len(reading.counts) != self._sensor_config.count:
            return ()
        self._check_collection_timeout(now)
        if self._collector:
            self._collector.readings.append(reading)
            if len(self._collector.readings) >= MAX_READINGS:
                self._save_pending_collection()
        if calibration := self._state_machine.add_reading(reading, now):
            self._apply_new_calibration(calibration)
        if self._classifier is None:
            return ()
        self._latest_classes = self._classifier.classify(reading)
        return (Publication(topics.COLOR_CLASSES, self._latest_classes),)

    def _handle_robot_info(self, info: RobotInfo, now: float) -> Sequence[Output]:
        was_simulated, previous_config = self._is_simulated, self._sensor_config
        self._is_simulated, self._sensor_config = info.simulated, info.robot.color
        self._state_machine.set_sensor_config(self._sensor_config, info.simulated, now)
        if (was_simulated, previous_config) != (info.simulated, self._sensor_config):
            self._save_pending_collection()
            if was_simulated != info.simulated or previous_config.count != info.robot.color.count:
                self._reload_calibration()
            self._reset_classifier()
        return self.on_timer(now)

    def _handle_bridge_status(self, status: BridgeStatus, _now: float) -> Sequence[Output]:
        """Reset the filters at arming: readings taken while the robot was carried bias them."""
        if status.armed and not self._is_armed:
            self._reset_classifier()
        self._is_armed = status.armed
        return ()

    def _handle_button(self, gesture: str, now: float) -> Sequence[Output]:
        """Measure white at the first hold of the button, and black at the second."""
        if gesture == "hold":
            if self._state_machine.state is CalibrationState.AWAIT_BLACK:
                self._calibrate_black(now)
            elif not self._state_machine.is_active:
                self._calibrate_white(now)
        return ()

    def _calibrate_white(self, now: float) -> ServiceResult:
        self._save_pending_collection()
        self._collection_message, self._warnings = "", []
        self._state_machine.start_white(now)
        return ServiceResult(self._state_machine.message)

    def _calibrate_black(self, now: float) -> ServiceResult:
        self._state_machine.start_black(now)
        return ServiceResult(self._state_machine.message)

    def _cancel_calibration(self, _now: float) -> ServiceResult:
        self._state_machine.cancel()
        return ServiceResult("The calibration is unchanged.")

    def _set_collecting(self, enabled: bool, now: float) -> ServiceResult:
        response, self._unclaimed_response = self._unclaimed_response, ""
        if enabled:
            return ServiceResult(self._start_collection(now))
        return ServiceResult(response or self._save_collection())

    def _renew_collection(self, now: float) -> ServiceResult:
        """Succeed even with no collection, since a keepalive may cross the request that ends it."""
        if self._collector:
            self._collector.renew(now)
        return ServiceResult("")

    def _check_collection_timeout(self, now: float) -> None:
        if self._collector and now > self._collector.deadline:
            was_renewed = self._collector.discard_unconfirmed_readings()
            self._save_pending_collection()
            if was_renewed:
                self._warnings.append("The collection ended because its client stopped responding.")

    def _start_collection(self, now: float) -> str:
        if self._collector or self._state_machine.is_active:
            raise UserError("The classifier is already collecting or calibrating; stop that first.")
        self._collector = SampleCollector(
            self.config.label,
            expand_path(self.config.samples),
            self._sensor_config,
            bool(self._is_simulated),
            deadline=now + self.config.collect_timeout,
        )
        self._state_machine.cancel()
        self._warnings, self._collection_message = [], f"Collecting {self._collector.color_name}."
        return self._collection_message

    def _save_collection(self) -> str:
        collector, self._collector = self._collector, None
        if collector is None:
            raise UserError("No collection is in progress.")
        self._collection_message = ""
        self._saved_samples_path = str(collector.save().absolute())
        self._warnings = collector.get_warnings()
        self._collection_message = (
            f"Saved {len(collector.readings)} readings of {collector.color_name} to"
            f" {self._saved_samples_path}."
        )
        return " ".join([self._collection_message, *self._warnings])

    def _save_pending_collection(self) -> None:
        """End and save a collection that is in progress. A failure becomes a warning."""
        try:
            if self._collector:
                self._unclaimed_response = self._save_collection()
        except UserError as error:
            self._warnings = [str(error)]

    def _get_calibration_path(self) -> Path | None:
        if self._configured_path or self.context.state_directory is None:
            return self._configured_path
        return get_calibration_path(
            self.context.state_directory, bool(self._is_simulated), self.context.namespace
        )

    def _reload_calibration(self) -> None:
        """Replace the calibration with the saved one, or keep it if there is no file path."""
        path, calibration = self._get_calibration_path(), self._calibration
        self._calibration, self._warnings, self._state_machine.requested_gain = None, [], None
        try:
            if calibration := self._load_matching_calibration(path) if path else calibration:
                self._restore_calibration(calibration)
        except UserError as error:
            self._warnings = [str(error)]

    def _load_matching_calibration(self, path: Path) -> Calibration | None:
        """Load `path` if it exists. Raise UserError if its `simulated` is not the robot's."""
        calibration = load_calibration(path) if path.exists() else None
        self._check_robot_type(calibration, path)
        return calibration

    def _check_robot_type(self, calibration: Calibration | None, path: Path) -> None:
        if calibration and calibration.simulated != bool(self._is_simulated):
            robot_type = "simulated" if calibration.simulated else "real"
            raise UserError(f"{path} is a {robot_type} robot's calibration; give another file.")

    def _restore_calibration(self, calibration: Calibration) -> None:
        """Use an earlier calibration, and request the gain that it was measured at."""
        if calibration.sensor_count != self._sensor_config.count:
            source = self._get_calibration_path() or "The calibration"
            self._warnings = [f"{source} is for {calibration.sensor_count} sensors; calibrate."]
            return
        self._calibration = calibration
        if self._is_simulated is not None and calibration.exposure.gain != self._sensor_config.gain:
            self._state_machine.requested_gain = round(calibration.exposure.gain)

    def _apply_new_calibration(self, calibration: Calibration) -> None:
        """Save `calibration` and use it. If it cannot be saved, keep a previous one in use."""
        try:
            if path := self._get_calibration_path():
                self._save_calibration(calibration, path)
        except UserError as error:
            self._state_machine.fail(f"The calibration was not saved. {error}")
            calibration = self._calibration or calibration
        self._calibration = calibration
        self._reset_classifier()

    def _save_calibration(self, calibration: Calibration, path: Path) -> None:
        """Write `path`, keeping its earlier content. Only a configured path can be refused."""
        file_type = CALIBRATION_FILE_TYPE
        if self._configured_path:
            earlier_calibration = None
            with suppress(UserError):  # missing or damaged
                earlier_calibration = load_calibration(path)
            self._check_robot_type(earlier_calibration, path)
        else:
            file_type = replace(file_type, matches=lambda _: True)
        backup_path = find_backup_path(path)
        with write_output(path, file_type) as temporary_path:
            save_calibration(calibration, temporary_path)
        if backup_path.exists():
            self._state_machine.message += f" {BACKUP_MESSAGE} {backup_path}."

    def _reset_classifier(self) -> None:
        self._classifier: StreamClassifier | None = None
        rejects_simulated = self._is_simulated is False and not self.context.allow_simulation_models
        if self._model and not (self._model.simulated and rejects_simulated):
            self._classifier = StreamClassifier(self._model, self._sensor_config, self._calibration)

    def _get_error_message(self) -> str:
        reading = self._latest_reading
        if reading and len(reading.counts) != self._sensor_config.count:
            return f"Readings come from {len(reading.counts)} sensors; set color.count to match."
        return SIMULATION_MODEL_MESSAGE if self._model and not self._classifier else ""

    def _get_calibration_hint(self) -> str:
        if self._model is None:
            return ""
        if self._model.white_counts is None:
            return NO_WHITE_MESSAGE
        return "" if self._calibration else UNCALIBRATED_MESSAGE

    def _get_latest_labels(self) -> str | None:
        return " ".join(self._latest_classes.labels) if self._latest_classes else None

    def _get_latest_counts(self, sensor_index: int) -> list[float] | None:
        if self._latest_reading is None or sensor_index >= len(self._latest_reading.counts):
            return None
        return self._latest_reading.counts[sensor_index].tolist()

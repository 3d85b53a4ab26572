"""Connects a corridor controller to the camera, the sonars and `cmd_vel/policy`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller, StopReason
from imitation_driver.controllers.registry import create_controller
from imitation_driver.controllers.scene_change_detector import SceneChangeDetector
from robot_core import topics
from robot_core.component import (
    DEFAULT_CONTEXT,
    Component,
    ComponentContext,
    LogEntry,
    MessageHandler,
    Output,
    Publication,
)
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import (
    CompressedFrame,
    Frame,
    Level,
    RangeReading,
    SensorData,
    VelocityStamped,
)
from robot_core.false_echo_filter import FalseEchoFilter
from robot_core.images import decode_image
from robot_core.status.arbiter import ArbiterStatus
from robot_core.status.policy import PolicyReason, PolicyStatus
from robot_core.topics import Topic

STATUS_PERIOD = 0.25  # s
SENSOR_TIMEOUT = 0.5  # s without a command, after which the status reports missing sensor data

WAITING_FOR_ROBOT_INFO = StopReason(
    PolicyReason.WAITING_FOR_ROBOT_INFO,
    "its model knows only the simulator, and no robot_info has reported a simulated robot",
)
CAMERA_TIMEOUT = StopReason(PolicyReason.SENSOR_TIMEOUT, "no fresh camera frames")
SONAR_TIMEOUT = StopReason(PolicyReason.SENSOR_TIMEOUT, "no fresh sonar readings")
# These occur at every start, so they are not logged.
UNLOGGED_REASONS = (
    PolicyReason.DRIVING,
    PolicyReason.WAITING_FOR_ROBOT_INFO,
    PolicyReason.SENSOR_TIMEOUT,
)


class PolicyComponent(Component[PolicyConfig]):
    """Publishes a controller's command for each frame or range reading.

    A model that was trained only in simulation publishes nothing until `robot_info` reports a
    simulated robot, unless `context.allow_simulation_models` is set.

    Args:
        controller: Used in place of the controller that `config.driver` names.
    """

    name = "policy"
    status_topic = topics.POLICY_STATE
    timer_period = STATUS_PERIOD

    def __init__(
        self,
        config: PolicyConfig,
        context: ComponentContext = DEFAULT_CONTEXT,
        controller: Controller | None = None,
    ) -> None:
        super().__init__(config, context)
        self.controller = controller or create_controller(config, context)
        self._requires_simulator = (
            self.controller.is_simulation_only and not context.allow_simulation_models
        )
        self._model_rejection = WAITING_FOR_ROBOT_INFO if self._requires_simulator else None
        self._last_command_time = -math.inf
        self._last_command_stamp = 0.0
        self._false_echo_filters = {name: FalseEchoFilter() for name in config.sonar.fitted}
        self._scene_change_detector = SceneChangeDetector()
        self._unchecked_frame: Frame | None = None
        self._is_scene_changing: bool | None = None

        handlers: dict[Topic[Any], MessageHandler] = {topics.ROBOT_INFO: self._handle_robot_info}
        if self.controller.uses_camera:
            handlers[topics.IMAGE] = self._handle_sensor_data
            handlers[topics.IMAGE_COMPRESSED] = self._handle_compressed_frame
            self.fallback_topics = (
                {topics.IMAGE: topics.IMAGE_COMPRESSED}
                if config.compressed
                else {topics.IMAGE_COMPRESSED: topics.IMAGE}
            )
        if self.controller.uses_sonar:
            for sonar_name in config.sonar.fitted:
                handlers[topics.RANGE[sonar_name]] = partial(self._handle_range, sonar_name)
        if self.controller.reverse_clearance:
            handlers[topics.ARBITER_STATE] = self._handle_arbiter_status
            handlers[topics.CMD_SAFE] = self._handle_safe_command
        self.subscriptions = handlers
        self.status_neutral_topics = handlers.keys() - {topics.ROBOT_INFO}
        self.publications = (topics.CMD_POLICY,)
        self.debug_outputs = {
            topics.POLICY_SECTORS: lambda: self.controller.confidences,
            topics.POLICY_INPUT: self._render_debug_frame,
        }

    def on_timer(self, now: float) -> Sequence[Output]:
        """Compare the latest frame here, so that the comparison delays no command."""
        frame, self._unchecked_frame = self._unchecked_frame, None
        detector = self._scene_change_detector
        self._is_scene_changing = detector.detect_change(frame.bgr) if frame else None
        return ()

    def apply_config(self, config: PolicyConfig, now: float) -> Sequence[Output]:
        self.config = self.controller.config = config
        return ()

    def get_status(self, now: float) -> PolicyStatus:
        level, message, reason_code = Level.OK, "driving", PolicyReason.DRIVING
        if stop_reason := self._get_stop_reason(now):
            message, reason_code = f"stopped: {stop_reason.text}", stop_reason.code
            level = Level.ERROR if reason_code is PolicyReason.SIMULATION_ONLY_MODEL else Level.WARN
        return PolicyStatus(
            level=level,
            message=message,
            driver=self.config.driver,
            model=self.config.model,
            reason_code=reason_code,
            scene_changing=self._is_scene_changing,
        )

    def get_log_entry(self, status: PolicyStatus) -> LogEntry | None:
        if status.reason_code in UNLOGGED_REASONS:
            return None
        return LogEntry(status.level, f"The policy is {status.message}.")

    def _get_stop_reason(self, now: float) -> StopReason | None:
        if self._model_rejection:
            return self._model_rejection
        if now - self._last_command_time > SENSOR_TIMEOUT:
            return CAMERA_TIMEOUT if self.controller.uses_camera else SONAR_TIMEOUT
        return self.controller.stop_reason

    def _handle_robot_info(self, info: RobotInfo, _now: float) -> Sequence[Output]:
        self._model_rejection = None
        self.controller.is_robot_simulated = info.simulated
        if self._requires_simulator and not info.simulated:
            self._model_rejection = StopReason(
                PolicyReason.SIMULATION_ONLY_MODEL,
                "its model knows only the simulator, and this robot is real; train one with"
                f" {self.controller.training_command}",
            )
        return ()

    def _handle_arbiter_status(self, status: ArbiterStatus, now: float) -> Sequence[Output]:
        if clearance := self.controller.reverse_clearance:
            clearance.update_arbiter_status(status, now)
        return ()

    def _handle_safe_command(self, command: VelocityStamped, now: float) -> Sequence[Output]:
        if clearance := self.controller.reverse_clearance:
            clearance.update_command(command.velocity, now)
        return ()

    def _handle_compressed_frame(self, frame: CompressedFrame, now: float) -> Sequence[Output]:
        """Raise InvalidMessageError if `frame` cannot be decoded."""
        return self._handle_sensor_data(decode_image(frame), now)

    def _handle_range(self, sonar_name: str, reading: RangeReading, now: float) -> Sequence[Output]:
        """Identify the sonar by its topic, because another publisher may use any frame_id."""
        distance = self._false_echo_filters[sonar_name].filter_distance(reading.distance)
        return self._handle_sensor_data(RangeReading(reading.stamp, sonar_name, distance), now)

    def _handle_sensor_data(self, sensor_data: SensorData, now: float) -> Sequence[Output]:
        if self._model_rejection:
            return ()
        command = self.controller.compute_velocity_command(sensor_data, now)
        if command is None:
            return ()
        self._last_command_time, self._last_command_stamp = now, command.stamp
        if isinstance(sensor_data, Frame):
            self._unchecked_frame = sensor_data
        return (Publication(topics.CMD_POLICY, command),)

    def _render_debug_frame(self) -> Frame | None:
        image = self.controller.render_debug_image()
        return None if image is None else Frame(self._last_command_stamp, image)

"""The controller that runs a learned policy."""

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller, StopReason
from imitation_driver.controllers.camera_monitor import CameraMonitor
from imitation_driver.policy.action_decoder import PolicyAction
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import TRAIN_POLICY_COMMAND, PolicyFile
from imitation_driver.policy.preprocessing import Image, convert_to_bgr
from robot_core.component import DEFAULT_CONTEXT, ComponentContext
from robot_core.config.robot_info import ChassisV1
from robot_core.data_types import (
    STOP,
    Frame,
    JoystickCommand,
    RangeReading,
    SensorData,
    VelocityStamped,
)
from robot_core.errors import UserError
from robot_core.file_io import expand_path
from robot_core.progress import log_progress
from robot_core.sectors import STOP_RADIUS, Sector
from robot_core.status.policy import PolicyReason

FORCED_MOTION_DURATION = 1.0  # s for which stopping is not allowed after the stop timeout
MIN_FORCED_THROTTLE = 0.15

CAMERA_ROTATED = StopReason(
    PolicyReason.CAMERA_ROTATED,
    "the frames are rotated by 90 degrees from the training frames; set the camera's `rotation`",
)
CONFIDENT_STOP = StopReason(
    PolicyReason.CONFIDENT_STOP,
    "it is confident that it should stand here; move the robot, or raise `stop_confidence`",
)


class PolicyController(Controller):
    """Runs the policy on each fresh frame.

    Args:
        model: Used in place of the file that `config.model` names.

    Raises:
        UserError: There is no model, or it was trained for another type of chassis.
    """

    uses_sonar = True
    training_command = TRAIN_POLICY_COMMAND

    def __init__(
        self,
        config: PolicyConfig,
        model: PolicyFile | None = None,
        *,
        context: ComponentContext = DEFAULT_CONTEXT,
    ) -> None:
        super().__init__(config)
        if not (model or config.model):
            raise UserError(
                f"The policy has no model; make one with {self.training_command} and pass --model."
            )
        self._policy = Policy(model or expand_path(config.model))
        self._validate_chassis("The policy" if model else config.model)
        self.is_simulation_only = self._policy.metadata.simulated
        self._camera_monitor = CameraMonitor(context.get_clock_skew)
        self._ranges: dict[str, float] = {}
        self._stop_start_time: float | None = None

    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        monitor = self._camera_monitor
        if isinstance(sensor_data, RangeReading):
            self._ranges[sensor_data.name] = sensor_data.distance
            monitor.update_range(sensor_data)
        if not isinstance(sensor_data, Frame) or not monitor.is_fresh(sensor_data, now):
            return None
        frame = sensor_data
        self.stop_reason = monitor.detect_fault(frame, now) or self._detect_rotation(frame.bgr)
        if self.stop_reason:
            self._stop_start_time = None
            return VelocityStamped(frame.stamp, STOP)
        joystick = self._compute_joystick_command(frame, now)
        chassis, scale = self.config.chassis, self.config.throttle_scale
        # A differential chassis steers by its turn rate, which must scale to keep the path.
        steer = joystick.steer if chassis.steered and scale else joystick.steer * scale
        scaled = JoystickCommand(steer, joystick.throttle * scale)
        return VelocityStamped(frame.stamp, chassis.joystick_to_velocity(scaled))

    def render_debug_image(self) -> Image | None:
        return convert_to_bgr(self._policy.frame_stack[-1]) if self._policy.frame_stack else None

    def _validate_chassis(self, model_name: str) -> None:
        """Require the model's chassis type: `steer` is a car's wheel angle, or a turn rate."""
        metadata = self._policy.metadata
        model_type, robot_type = metadata.chassis.kind, self.config.chassis.kind
        if model_type == robot_type:
            return
        # Rovuno 0.1 stored the default chassis for a recording that did not describe its robot.
        if not metadata.simulated and metadata.chassis == ChassisV1().to_config():
            log_progress(
                f"{model_name} stores the default chassis, which is {model_type}, but chassis.kind"
                f" is '{robot_type}'. Check that it was trained on this robot's recordings."
            )
        else:
            raise UserError(
                f"{model_name} was trained for a {model_type} chassis, but chassis.kind is"
                f" '{robot_type}'; select a {model_type} robot with --params, or train on this"
                " robot's recordings. Data without robot_info needs the robot's --params when it"
                " is imported or trained on."
            )

    def _detect_rotation(self, bgr: Image) -> StopReason | None:
        """Detect a portrait frame for a model trained on landscape frames, or the reverse."""
        width, height = self._policy.metadata.frame_size
        return CAMERA_ROTATED if (width - height) * (bgr.shape[1] - bgr.shape[0]) < 0 else None

    def _compute_joystick_command(self, frame: Frame, now: float) -> JoystickCommand:
        """Run the policy, and force motion after it has stopped for `config.patience` seconds.

        The input of a stationary robot does not change, so only a timeout can end a stop. A real
        robot may have stopped for a hazard, so there a confident stop has no timeout.
        """
        time_past_timeout = -1.0
        if self._stop_start_time is not None:
            time_past_timeout = now - self._stop_start_time - self.config.patience
        action = self._policy.decide(
            frame.bgr, self._ranges, may_stop=time_past_timeout < 0, stamp=frame.stamp or now
        )
        self.confidences = action.confidences
        stop_probability = min(1.0, float(action.confidences[Sector.STOP]))
        if stop_probability > self.config.stop_confidence and not self.is_robot_simulated:
            self.stop_reason, self._stop_start_time = CONFIDENT_STOP, None
            return JoystickCommand()
        if time_past_timeout >= 0:
            if time_past_timeout > FORCED_MOTION_DURATION:
                self._stop_start_time = None
            throttle = max(abs(action.throttle), MIN_FORCED_THROTTLE)
            return JoystickCommand(action.steer, -throttle if action.throttle < 0 else throttle)
        if abs(action.throttle) >= STOP_RADIUS or self._is_turning_in_place(action):
            self._stop_start_time = None
        elif self._stop_start_time is None:
            self._stop_start_time = now
        return action.joystick_command

    def _is_turning_in_place(self, action: PolicyAction) -> bool:
        return not self.config.chassis.steered and abs(action.steer) >= STOP_RADIUS

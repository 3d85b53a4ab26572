"""The follower component: `color/classes` in, `cmd_vel/line` and `line/state` out."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from line_follower.config import FollowerConfig
from line_follower.controller import ControllerTuning, SteeringController
from line_follower.estimation.odometry import FollowerOdometry, OdometryTuning
from line_follower.estimation.sensor_model import LineSensorModel, SensorModelTuning
from line_follower.floor_change_detector import FloorChangeDetector
from line_follower.identification.session import LOW_RATE_MESSAGE, TuningSession
from line_follower.identification.tuner import TunerTuning
from line_follower.junctions.classifier import get_templates
from line_follower.routing.route import ColorPreference, Route, RouteTuning, parse_route
from line_follower.sample_timing import SampleTiming, SampleTimingTuning
from line_follower.state_machine import FollowerStateMachine, StateMachineTuning
from line_follower.states import Finished, Following, Lost, Searching
from robot_core import topics
from robot_core.component import (
    DEFAULT_CONTEXT,
    Component,
    ComponentContext,
    Output,
    Publication,
    ServiceResult,
)
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, ColorClasses, Level, Velocity, VelocityStamped
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.errors import UserError, suggest_name
from robot_core.geometry import clamp
from robot_core.kinematics import scale_to_speed
from robot_core.status.arbiter import ArbiterStatus, Mode
from robot_core.status.follower import FollowerState, FollowerStatus

STATE_MESSAGES = {
    FollowerState.READY: "Ready; a run starts when the robot is armed.",
    FollowerState.PAUSED: "Paused; route progress is kept.",
    FollowerState.WAITING: "Waiting until the arbiter allows motion.",
    FollowerState.TUNING: "Measuring the motors; the robot swings over the tape for a few seconds.",
    FollowerState.STARTING: "Waiting for colour readings.",
    FollowerState.SEARCHING: "Searching for the line.",
    FollowerState.FINISHED: "Stopped at the end of the line.",
}
RESTART_HINT = "Put the robot on the line and arm it again."


@dataclass(frozen=True)
class FollowerTuning:
    """The constants of FollowerComponent and its parts. They were fitted in the simulator.

    Attributes:
        command_history_size: Number of recent commands that a `cmd_vel/safe` message may echo.
        command_tolerance: Sum of the differences in m/s and rad/s within which it echoes one.
    """

    command_history_size: int = 16
    command_tolerance: float = 1e-3
    controller: ControllerTuning = field(default_factory=ControllerTuning)
    odometry: OdometryTuning = field(default_factory=OdometryTuning)
    route: RouteTuning = field(default_factory=RouteTuning)
    sample_timing: SampleTimingTuning = field(default_factory=SampleTimingTuning)
    sensor_model: SensorModelTuning = field(default_factory=SensorModelTuning)
    state_machine: StateMachineTuning = field(default_factory=StateMachineTuning)
    tuner: TunerTuning = field(default_factory=TunerTuning)


DEFAULT_TUNING = FollowerTuning()


def validate_line_robot(robot_config: RobotConfig) -> None:
    """Raise UserError if the robot's chassis or sensors cannot follow a line."""
    sensors = robot_config.color
    if robot_config.chassis.steered or sensors.count < 2 or not sensors.ahead:
        raise UserError(
            "Line mode needs a differential chassis, with two or more colour sensors ahead of its"
            " axle; check chassis.kind, color.count and color.ahead."
        )


class FollowerComponent(Component[FollowerConfig]):
    """Publishes one command per colour reading, which is a stop until the arbiter is armed.

    Attributes:
        timing: The estimated period and delay of the readings.
    """

    name = "follower"
    status_topic = topics.LINE_STATE

    def __init__(
        self,
        config: FollowerConfig,
        context: ComponentContext = DEFAULT_CONTEXT,
        tuning: FollowerTuning = DEFAULT_TUNING,
    ) -> None:
        super().__init__(config, context)
        validate_line_robot(config)
        self._tuning = tuning
        self._measured_config = config
        self._create_sensor_model()
        self.timing = SampleTiming(config, tuning.sample_timing)
        self._session = TuningSession(self.timing, tuning.sensor_model, tuning.tuner)
        self._recent_commands = deque([STOP], maxlen=tuning.command_history_size)  # newest first
        self._floor_change_detector = FloorChangeDetector(config.floor)
        self._top_speed = math.inf
        self._hold_state: FollowerState | None = FollowerState.READY  # or PAUSED; None is driving
        self._color_names: tuple[str, ...] = ()
        self._config_error = self._fault_message = ""
        self._status_cache: tuple[tuple[Any, ...], FollowerStatus] | None = None
        self._reset(keep_route_progress=False)

        self.publications = (topics.CMD_LINE, topics.DRIVETRAIN_MEASUREMENT, topics.TUNING_REPORT)
        self.trigger_services = {topics.TUNE: self._request_tuning}
        self.subscriptions = {
            topics.COLOR_CLASSES: self.handle_color_classes,
            topics.ARBITER_STATE: self.handle_arbiter_status,
            topics.CMD_SAFE: self.handle_safe_command,
            topics.ROBOT_INFO: self.handle_robot_info,
            topics.DRIVETRAIN: self.handle_drivetrain,
        }
        self.status_neutral_topics = (topics.CMD_SAFE,)
        self.debug_outputs = {topics.LINE_OFFSET: self.get_line_offset}

    def get_line_offset(self) -> float:
        """Return the line's offset to the left of the row's centre in m, or NaN if undetected."""
        if self._hold_state or self._fault_message:
            return math.nan
        return self._state_machine.line_tracker.measured_offset

    def handle_color_classes(self, classes: ColorClasses, now: float) -> Sequence[Output]:
        self.timing.update(classes.stamp, now)
        self._floor_change_detector.update(classes, now)
        self._odometry.update(self.timing.time)
        command = self._compute_command(classes)
        self._recent_commands.appendleft(command)
        self._odometry.command = scale_to_speed(command, self._arbiter_speed_limit)
        publication = Publication(topics.CMD_LINE, VelocityStamped(classes.stamp, command))
        return (publication, *self._session.take_outputs())

    def handle_arbiter_status(self, status: ArbiterStatus, now: float) -> Sequence[Output]:
        """Restart the route when disarmed. Keep route progress during teleop or another mode."""
        self._top_speed = status.top_speed
        if not status.armed or status.estop:
            hold_state = FollowerState.READY
        elif status.suspended or status.mode is not Mode.LINE:
            hold_state = FollowerState.PAUSED
        else:
            hold_state = None
        if hold_state is not None and hold_state is not self._hold_state:
            is_finished = isinstance(self._state_machine.state, Finished)
            self._reset(keep_route_progress=hold_state is FollowerState.PAUSED and not is_finished)
            if hold_state is FollowerState.READY:
                self._session.handle_disarming()
        self._hold_state = hold_state
        return ()

    def handle_safe_command(self, command: VelocityStamped, now: float) -> Sequence[Output]:
        """Correct the odometry if the arbiter sent the motors something other than our command."""
        if self._hold_state or self._is_recent_command(command.velocity):
            self._arbiter_speed_limit = math.inf
        else:
            self._arbiter_speed_limit = abs(command.velocity.linear)
            self._odometry.command = command.velocity
            if self._session.is_measuring:
                self._session.interrupt()
        return ()

    def handle_robot_info(self, robot_info: RobotInfo, now: float) -> Sequence[Output]:
        """Use the integration time that is in effect, which the bridge can change at run time."""
        self.timing.set_sensor_config(robot_info.robot.color)
        return ()

    def handle_drivetrain(self, drivetrain: DrivetrainMeasurement, now: float) -> Sequence[Output]:
        is_changed = drivetrain != self._session.drivetrain
        self._session.handle_drivetrain(drivetrain, self.config.tuning.automatic)
        if is_changed:
            self._measured_config = drivetrain.apply_to(self.config, self.name)
            self._create_sensor_model()
            self.timing.apply_config(self._measured_config)
            self._reset(keep_route_progress=True)
        return ()

    def apply_config(self, config: FollowerConfig, now: float) -> Sequence[Output]:
        """Apply the live parameters. Raise UserError if a new route has an unknown colour."""
        if config.route != self.config.route:
            route = parse_route(config.route, self._tuning.route)
            if self._color_names:
                route.validate_colors(set(self._color_names) - {config.floor})
            self._state_machine.set_route(route)
            self._config_error = self._find_config_error() if self._color_names else ""
        self.config = config
        self._measured_config = config = self._session.drivetrain.apply_to(config, self.name)
        self._odometry.max_acceleration = config.grip
        self._state_machine.apply_config(config)
        self.timing.apply_config(config)
        self._controller.apply_config(config)
        return ()

    def get_status(self, now: float) -> FollowerStatus:
        machine, state = self._state_machine, self._get_state()
        cache_key = (
            state,
            self._fault_message,
            self._session.is_skipped,
            self._route,
            machine.route_tracker.color,
            machine.junction_count,
            machine.last_decision,
            self._floor_change_detector.is_changing,
        )
        if self._status_cache is None or self._status_cache[0] != cache_key:
            self._status_cache = cache_key, self._create_status(state)
        return self._status_cache[1]

    @property
    def _route(self) -> Route:
        return self._state_machine.route_tracker.route

    def _get_state(self) -> FollowerState:
        if self._fault_message:
            return FollowerState.FAULT
        if self._hold_state:
            return self._hold_state
        is_blocked = self._arbiter_speed_limit == 0 or self._top_speed == 0
        if self._session.is_measuring:
            return FollowerState.TUNING
        if self._session.is_active:
            return FollowerState.LOST if self._session.error else FollowerState.READY
        if is_blocked and not self._state_machine.is_stopped:
            return FollowerState.WAITING
        return self._state_machine.state.name

    def _create_status(self, state: FollowerState) -> FollowerStatus:
        machine, route, level = self._state_machine, self._route, Level.OK
        message = STATE_MESSAGES.get(state, f"Following the line. {machine.last_decision}".strip())
        if state is FollowerState.FAULT:
            level, message = Level.ERROR, self._fault_message
        elif self._session.error:
            level, message = Level.ERROR, f"Tuning failed. {self._session.error} Then arm it again."
        elif isinstance(machine.state, Lost):
            level, message = Level.ERROR, f"{machine.state.message} {RESTART_HINT}"
        elif self._session.is_skipped:
            level, message = Level.WARN, f"{message} The motors are not tuned. {LOW_RATE_MESSAGE}"
        elif alias := route.color_alias:
            level = Level.WARN
            message += f" The {alias.expected} tape reads as {alias.observed}; calibrate."
        return FollowerStatus(
            level=level,
            message=message,
            state=state,
            route=str(route),
            step=None if isinstance(route, ColorPreference) else route.step,
            color=machine.route_tracker.color,
            junctions=machine.junction_count,
            decision=machine.last_decision,
            floor_changing=self._floor_change_detector.is_changing,
        )

    def _request_tuning(self, now: float) -> ServiceResult:
        if self._hold_state is not FollowerState.READY:
            raise UserError("The robot is armed; disarm it before tuning.")
        self._session.request_measurement()
        return ServiceResult("The next arming measures the drivetrain.")

    def _create_sensor_model(self) -> None:
        self._sensor_model = LineSensorModel(self._measured_config, self._tuning.sensor_model)
        # This fills the cache.
        get_templates(self._sensor_model, self._tuning.state_machine.junction_classifier)

    def _reset(self, keep_route_progress: bool) -> None:
        """Discard the pose and the line estimate, since the robot may be moved during a hold."""
        config, tuning = self._measured_config, self._tuning
        if keep_route_progress:
            route, junction_count = self._route, self._state_machine.junction_count
        else:
            route, junction_count = parse_route(config.route, tuning.route), 0
        self._odometry = FollowerOdometry(
            config.chassis, tuning.odometry, self._session.drivetrain.stage is TuningStage.TUNED
        )
        self._odometry.max_acceleration = config.grip
        self._controller = SteeringController(
            config, self._odometry, self.timing, tuning.controller
        )
        self._state_machine: FollowerStateMachine = FollowerStateMachine(
            config, self._sensor_model, route, tuning.state_machine, junction_count
        )
        self._arbiter_speed_limit = math.inf  # m/s; finite while the arbiter alters our commands

    def _is_recent_command(self, velocity: Velocity) -> bool:
        for command in self._recent_commands:
            error = abs(command.linear - velocity.linear) + abs(command.angular - velocity.angular)
            if error < self._tuning.command_tolerance:
                return True
        return False

    def _compute_command(self, classes: ColorClasses) -> Velocity:
        if classes.names != self._color_names:
            self._color_names = classes.names
            self._config_error = self._find_config_error()
        self._fault_message = self._config_error or self._sensor_model.get_error_message(classes)
        if self._fault_message or self._hold_state:
            self._session.cancel()
            return STOP
        if self._session.is_active:
            return self._session.compute_command(classes, self._measured_config)
        config, odometry, timing = self.config, self._odometry, self.timing
        machine = self._state_machine
        reading_pose = odometry.interpolate_pose(timing.time - timing.delay)
        was_searching = isinstance(machine.state, Searching)
        machine.update(self._sensor_model.create_observation(classes, reading_pose))
        tracker = machine.line_tracker
        if isinstance(machine.state, Following) and not math.isnan(tracker.measured_offset):
            line = tracker.estimator
            odometry.update_curvature_bias(line.curvature, line.step_length)
        if turn_ratio := machine.take_turn_ratio():
            odometry.update_speed_scale(turn_ratio)
        if isinstance(machine.state, Searching) and not was_searching:
            odometry.slow_down()
        speed = min(config.speed, self._controller.max_speed, self._top_speed, timing.speed_limit)
        command = machine.compute_command(
            self._controller, odometry.pose, speed * odometry.speed_factor
        )
        if abs(command.linear) > self._top_speed:
            return Velocity(clamp(command.linear, self._top_speed), command.angular)
        return command

    def _find_config_error(self) -> str:
        """Return a message if `floor` or `route` names a colour that the model lacks."""
        floor, names = self.config.floor, self._color_names
        if floor not in names:
            return f"The colour model has no '{floor}'; set `floor`: {suggest_name(floor, names)}"
        try:
            self._route.validate_colors(set(names) - {floor})
        except UserError as error:
            return str(error)
        return ""

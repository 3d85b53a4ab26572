"""Runs one WallExperiment through the arbiter, and sends its result to the bridge."""

import math
from collections.abc import Sequence

from robot_core import topics
from robot_core.component import (
    DEFAULT_CONTEXT,
    Component,
    ComponentContext,
    LogEntry,
    Output,
    Publication,
)
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.data_types import (
    STOP,
    JoystickCommand,
    Level,
    MotorDuty,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement, TuningStage
from robot_core.errors import UserError
from robot_core.kinematics import (
    MIN_SPEED_FRACTION,
    compute_motor_duty,
    compute_steady_velocity,
    compute_wheel_speed,
)
from robot_core.message_age import MOTOR_TIMEOUT, MessageAgeEstimator
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus, CommandSource
from robot_core.status.wall_tuner import WallTunerState, WallTunerStatus
from robot_safety.wall_tuning.experiment import ExperimentTuning, Steps, WallExperiment

CONFIRMATION_TIMEOUT = 5.0  # s for the bridge and the arbiter to apply new values
INTERRUPTION_TIMEOUT = 1.5  # s for which the arbiter may refuse the commands
RESEND_PERIOD = 0.25  # s
SETTLING_TIME = 0.3  # s after new values, in which the arbiter refills its range filters
DEFAULT_TUNING = ExperimentTuning()


def validate_wall_robot(robot: RobotConfig) -> None:
    if not robot.sonar.front:
        raise UserError(
            "`sonar.front` is false, but a robot without colour sensors is tuned with its front"
            " sonar; fit one, or set `chassis.max_speed` and `chassis.lag` yourself."
        )


class WallTunerComponent(Component[RobotConfig]):
    """Starts once the robot is armed, so it exists only while a person asks for a measurement.

    A fit blocks for a fraction of a second, at rest. Do not share an executor with the bridge.

    Attributes:
        experiment: None until it has started.
        in_effect: The latest message on `drivetrain`.
    """

    name = "wall_tuner"
    status_topic = topics.WALL_TUNER_STATE
    timer_period = 0.02

    def __init__(
        self,
        config: RobotConfig,
        context: ComponentContext = DEFAULT_CONTEXT,
        tuning: ExperimentTuning = DEFAULT_TUNING,
    ) -> None:
        super().__init__(config, context)
        validate_wall_robot(config)
        self._tuning = tuning
        self._age_estimator = MessageAgeEstimator(get_clock_skew=context.get_clock_skew)
        self._steps: Steps | None = None
        self._chassis = config.chassis
        self._requested = UNTUNED
        self._request_time = self._resend_time = self._confirmation_time = -math.inf
        self._driving_time = math.inf  # of the last command that turns a wheel, while one does
        self._last_accepted_time = math.inf  # when the arbiter last passed the commands
        self._arbiter_status: ArbiterStatus | None = None
        self._set_status(WallTunerState.WAITING, "waiting for the robot to be armed")
        self.experiment: WallExperiment | None = None
        self.in_effect = UNTUNED

        self.publications = (topics.CMD_TUNING, topics.DRIVETRAIN_MEASUREMENT)
        self.subscriptions = {
            topics.ARBITER_STATE: self._handle_arbiter_status,
            topics.DRIVETRAIN: self._handle_drivetrain,
            topics.CMD_SAFE: self._handle_safe_command,
            topics.RANGE["front"]: self._handle_range,
        }

    @property
    def has_arbiter(self) -> bool:
        """Whether a status of the arbiter has arrived."""
        return self._arbiter_status is not None

    @property
    def is_finished(self) -> bool:
        return self._status.state in (WallTunerState.TUNED, WallTunerState.FAILED)

    def get_status(self, now: float) -> WallTunerStatus:
        return self._status

    def get_log_entry(self, status: WallTunerStatus) -> LogEntry | None:
        """Log the progress. The host reports the outcome."""
        return None if self.is_finished else super().get_log_entry(status)

    def on_timer(self, now: float) -> Sequence[Output]:
        if self.is_finished:
            return ()
        try:
            velocity = self._compute_velocity(now)
        except UserError as error:
            return self._abort(str(error), now)
        outputs: list[Output] = [self._create_command(velocity, now)]
        if self._requested is not UNTUNED and not self._is_confirmed() and now >= self._resend_time:
            self._resend_time = now + RESEND_PERIOD
            outputs.append(Publication(topics.DRIVETRAIN_MEASUREMENT, self._requested))
        return outputs

    def close(self, now: float) -> Sequence[Output]:
        return () if self.is_finished else self._abort("it was interrupted.", now)

    def _compute_velocity(self, now: float) -> Velocity:
        experiment, status = self.experiment, self._arbiter_status
        if status is None:
            return STOP
        if experiment is None or self._steps is None:
            if status.armed:
                self._last_accepted_time = now
                self.experiment = WallExperiment(self.config, status.top_speed, self._tuning)
                self._steps = self.experiment.run()
                self._request_values(TuningStage.MEASURING, self.experiment, now)
            return STOP
        if not self._is_confirmed():
            if now > self._request_time + CONFIRMATION_TIMEOUT:
                raise UserError("the bridge did not confirm the values; is it still running?")
            return STOP
        if self._status.state is WallTunerState.SAVING:
            self._set_status(WallTunerState.TUNED, "tuned")
            return STOP
        if not self._check_arbiter(status, now):
            return STOP
        experiment.now = now
        duty = next(self._steps, None)
        if duty is None:
            self._request_values(TuningStage.TUNED, experiment, now)
            return STOP
        if experiment.values != self._requested.values:
            self._request_values(TuningStage.MEASURING, experiment, now)
            return STOP
        if experiment.description != self._status.message:
            self._set_status(WallTunerState.MEASURING, experiment.description)
        velocity = convert_duty_to_velocity(self._chassis, duty)
        self._driving_time = now if velocity.linear else math.inf
        return velocity

    def _check_arbiter(self, status: ArbiterStatus, now: float) -> bool:
        """Return whether the arbiter passes commands. Raise UserError if a move is interrupted."""
        is_accepted = status.driver is CommandSource.TUNING
        is_settling = now < self._confirmation_time + SETTLING_TIME
        if is_settling or (is_accepted and status.reason_code is not ArbiterReason.BLOCKED):
            self._last_accepted_time = now
        has_timed_out = now > self._last_accepted_time + INTERRUPTION_TIMEOUT
        if has_timed_out or (not is_accepted and self._driving_time < math.inf):
            raise UserError(f"the arbiter stopped the robot: {status.message}.")
        if now > self._driving_time + 2 * MOTOR_TIMEOUT:
            raise UserError("the commands paused during a move; close other programs, and retry.")
        return is_accepted and not is_settling

    def _request_values(self, stage: TuningStage, experiment: WallExperiment, now: float) -> None:
        self._requested = DrivetrainMeasurement(stage, dict(experiment.values))
        self._request_time = self._resend_time = now
        if stage is TuningStage.TUNED:
            self._set_status(WallTunerState.SAVING, "saving the result")
        else:
            self._set_status(WallTunerState.MEASURING, experiment.description)

    def _is_confirmed(self) -> bool:
        """Return whether the bridge applies the requested values, apart from the fixed ones."""
        requested, in_effect = self._requested, self.in_effect
        return in_effect.stage is requested.stage and all(
            in_effect.values.get(name) == value or name in self.config.tuning.fixed_names
            for name, value in requested.values.items()
        )

    def _abort(self, cause: str, now: float) -> Sequence[Output]:
        self._set_status(WallTunerState.FAILED, f"Tuning failed: {cause}")
        return self._create_command(STOP, now), Publication(topics.DRIVETRAIN_MEASUREMENT, UNTUNED)

    def _create_command(self, velocity: Velocity, now: float) -> Publication:
        command = VelocityStamped(self.context.get_stamp(now), velocity)
        return Publication(topics.CMD_TUNING, command)

    def _set_status(self, state: WallTunerState, message: str) -> None:
        level = Level.ERROR if state is WallTunerState.FAILED else Level.OK
        self._status = WallTunerStatus(level=level, message=message, state=state)

    def _handle_arbiter_status(self, status: ArbiterStatus, now: float) -> Sequence[Output]:
        self._arbiter_status = status
        if self.experiment is None or self._status.state is not WallTunerState.MEASURING:
            return ()
        if status.driver is CommandSource.TELEOP:
            return self._abort("a person took over.", now)
        if status.estop or not status.armed:
            return self._abort(f"{status.message}.", now)
        return ()

    def _handle_drivetrain(self, drivetrain: DrivetrainMeasurement, now: float) -> Sequence[Output]:
        self.in_effect, self._confirmation_time = drivetrain, now
        self._chassis = drivetrain.apply_to(self.config).chassis
        return ()

    def _handle_safe_command(self, command: VelocityStamped, now: float) -> Sequence[Output]:
        if self.experiment and not self.is_finished:
            duty = compute_motor_duty(self._chassis, command.velocity)
            self.experiment.recorder.add_duty(now, duty)
        return ()

    def _handle_range(self, reading: RangeReading, now: float) -> Sequence[Output]:
        age = self._age_estimator.estimate_age(reading.stamp, now)
        if self.experiment and not self.is_finished and math.isfinite(age):
            self.experiment.recorder.add_range(now - age, reading.distance)
        return ()


def convert_duty_to_velocity(chassis: ChassisConfig, duty: MotorDuty) -> Velocity:
    """Return the command for `duty`. A duty inside the dead band becomes the dead band's edge."""
    min_speed = math.copysign(2 * MIN_SPEED_FRACTION * chassis.max_speed, duty.first)
    if not chassis.steered:
        velocity = compute_steady_velocity(chassis, duty)
        return Velocity(min_speed, 0.0) if duty.first and not velocity.linear else velocity
    speed = compute_wheel_speed(chassis, 0, duty.first) or (min_speed if duty.first else 0.0)
    steer = duty.second + chassis.steering_bias / chassis.max_steering
    return chassis.joystick_to_velocity(JoystickCommand(steer, speed / chassis.max_speed))

"""The open-loop pose, with a covariance from the uncertainty of the drivetrain model."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from robot_core.config.robot import RobotConfig
from robot_core.data_types import STOP, Pose, Velocity
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.odometry import OpenLoopOdometry
from robot_core.spatial_messages import OdometryEstimate

MAX_HEADING_SIGMA = math.pi  # rad; beyond it the heading is unknown


@dataclass(frozen=True)
class ModelUncertainty:
    """Standard deviations of the model's errors, which persist through a run."""

    speed: float  # fraction of the speed
    turn_rate: float  # fraction of the turn rate
    curvature: float  # 1/m


TUNED_UNCERTAINTY = ModelUncertainty(speed=0.08, turn_rate=0.1, curvature=0.15)
UNTUNED_UNCERTAINTY = ModelUncertainty(speed=0.4, turn_rate=0.4, curvature=0.6)
UNMODELED_FRACTION = 0.3  # of each error, which does not cancel when the motion is reversed


class PoseEstimator:
    """Integrates the motor commands. `now` is a steady time in seconds.

    The three errors are systematic, so the covariance is J J^T for the pose's sensitivity J to
    them. A white-noise model would understate it by the square root of the step count.

    Attributes:
        chassis: The chassis with the measured values in effect.
        signed_distance: The distance driven in m, negative in reverse.
    """

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot.robot
        self.chassis = robot.chassis
        self._uncertainty = UNTUNED_UNCERTAINTY
        self._odometry = OpenLoopOdometry(self.chassis)
        self._command_deadline = -math.inf
        self._is_enabled = False
        self.signed_distance = 0.0
        self._previous_position, self._previous_heading = 0j, 0.0
        # The pose error that one standard deviation of the speed, turn rate and curvature causes.
        self._position_errors, self._heading_errors = [0j, 0j, 0j], [0.0, 0.0, 0.0]
        self._unmodeled_position_error = self._unmodeled_heading_error = 0.0

    @property
    def command(self) -> Velocity:
        return self._odometry.command

    @property
    def pose(self) -> Pose:
        """The pose at the latest update. Its heading is not wrapped."""
        position = self._odometry.position
        return Pose(position.real, position.imag, self._odometry.heading)

    def set_drivetrain(self, measurement: DrivetrainMeasurement, now: float) -> None:
        """Continue from the current pose with the model of `measurement`."""
        self.update(now)
        self.chassis = measurement.apply_to(self._robot).chassis
        is_tuned = measurement.stage is TuningStage.TUNED
        self._uncertainty = TUNED_UNCERTAINTY if is_tuned else UNTUNED_UNCERTAINTY
        previous, self._odometry = self._odometry, OpenLoopOdometry(self.chassis)
        for name in ("command", "position", "heading", "linear_speed", "angular_speed"):
            setattr(self._odometry, name, getattr(previous, name))
        self._odometry.update(now)

    def set_enabled(self, is_enabled: bool, now: float) -> None:
        """Set whether the motors follow the commands."""
        self._is_enabled = is_enabled
        if not is_enabled:
            self.set_command(STOP, now)

    def set_command(self, velocity: Velocity, now: float) -> None:
        self._integrate(now)
        is_valid = self._is_enabled and math.isfinite(velocity.linear + velocity.angular)
        self._odometry.command = velocity if is_valid else STOP
        self._command_deadline = now + MOTOR_TIMEOUT

    def update(self, now: float) -> None:
        """Advance the pose and its covariance to `now`. Call it several times a second."""
        self._integrate(now)
        position, heading = self._odometry.position, self._odometry.heading
        step, rotation = position - self._previous_position, heading - self._previous_heading
        self._previous_position, self._previous_heading = position, heading
        distance = (step * cmath.rect(1, rotation / 2 - heading)).real
        self.signed_distance += distance
        sigma = self._uncertainty
        heading_changes = (0.0, sigma.turn_rate * rotation, sigma.curvature * distance)
        for index, change in enumerate(heading_changes):
            self._position_errors[index] += 1j * step * (self._heading_errors[index] + change / 2)
            self._heading_errors[index] += change
        self._position_errors[0] += sigma.speed * step
        self._unmodeled_heading_error += UNMODELED_FRACTION * math.hypot(*heading_changes)
        self._unmodeled_position_error += abs(distance) * (
            UNMODELED_FRACTION * sigma.speed + min(1.0, self._unmodeled_heading_error)
        )

    def get_estimate(self, stamp: float) -> OdometryEstimate:
        """Return the estimate of the latest `update`."""
        errors = np.array(self._position_errors)
        sensitivity = np.array([errors.real, errors.imag, self._heading_errors])
        position_sigma = self._unmodeled_position_error
        heading_sigma = min(self._unmodeled_heading_error, MAX_HEADING_SIGMA)
        unmodeled = np.diag(np.square([position_sigma, position_sigma, heading_sigma]))
        velocity = Velocity(self._odometry.linear_speed, self._odometry.angular_speed)
        sigma = self._uncertainty
        angular_sigma = math.hypot(
            sigma.turn_rate * velocity.angular, sigma.curvature * velocity.linear
        )
        return OdometryEstimate(
            stamp,
            self.pose,
            velocity,
            sensitivity @ sensitivity.T + unmodeled,
            np.diag(np.square([sigma.speed * velocity.linear, 0.0, angular_sigma])),
        )

    def _integrate(self, now: float) -> None:
        if now > self._command_deadline and self._odometry.command is not STOP:
            self._odometry.update(self._command_deadline)
            self._odometry.command = STOP
        self._odometry.update(now)

"""Computes a target velocity from the line estimate, and the command that reaches it."""

import cmath
import math
from dataclasses import dataclass

from line_follower.config import FollowerConfig
from line_follower.estimation.line_estimator import LineEstimator
from line_follower.sample_timing import SampleTiming
from line_follower.wheel_limits import WheelLimits
from robot_core.data_types import STOP, Velocity
from robot_core.geometry import Transform2D, clamp
from robot_core.kinematics import LEFT_WHEEL, RIGHT_WHEEL
from robot_core.odometry import OpenLoopOdometry


@dataclass(frozen=True)
class ControllerTuning:
    """The constants of SteeringController.

    Attributes:
        response_time: Target time constant of the wheel speeds, in s, where traction allows.
        preview_time: Seconds of travel over which the feedforward term includes the curvature.
        feedforward_gain: Fraction of the line's lateral drift that the feedforward term cancels.
        curve_offset_time: The robot drives outside a curve by the curvature times the square of
            the distance travelled in this time, in s.
        max_curve_offset: Limit of that offset, as a fraction of the tape width or of half the
            sensor row's width, whichever is smaller.
        max_approach_sine: Sine of the largest angle at which the axle approaches the line.
        angular_braking_fraction: Fraction of `grip` that decelerates a rotation.
        linear_braking_fraction: Fraction of `grip` that stops the axle before it crosses the line.
        max_overshoot: Distance by which the axle may cross the line, in m.
        min_crossing_speed: Speed across the line that is always allowed, in m/s.
        acceleration_scale: Commanded acceleration as a fraction of `grip`.
        stopping_distance: Distance from the sensor row, in m, that is added to `color.ahead` to
            give the longest allowed stop. It limits the speed of a drivetrain that brakes weakly.
        coasting_speed_factor: On that speed, for wheels that coast: they brake less predictably.
        reference_speed: Wheel speed in m/s at which the braking deceleration is evaluated.
        brake_speed: Wheel speed in m/s below which a stop is left to the motor brake.
    """

    response_time: float = 0.022
    preview_time: float = 0.026
    feedforward_gain: float = 0.88
    curve_offset_time: float = 0.088
    max_curve_offset: float = 0.65
    max_approach_sine: float = 0.7
    angular_braking_fraction: float = 0.42
    linear_braking_fraction: float = 0.57
    max_overshoot: float = 0.007
    min_crossing_speed: float = 0.06
    acceleration_scale: float = 0.97
    stopping_distance: float = 0.01
    coasting_speed_factor: float = 0.8
    reference_speed: float = 0.4
    brake_speed: float = 0.02


class SteeringController:
    """Proportional heading control with feedforward, and lead compensation of the motor lag.

    Attributes:
        max_speed: The wheel speed in m/s from which the robot can stop at a corner.
    """

    def __init__(
        self,
        config: FollowerConfig,
        odometry: OpenLoopOdometry,
        timing: SampleTiming,
        tuning: ControllerTuning,
    ) -> None:
        self._odometry, self._timing, self._tuning = odometry, timing, tuning
        self.apply_config(config)

    def apply_config(self, config: FollowerConfig) -> None:
        chassis, sensors = config.chassis, config.color
        self._sensor_distance, self._half_track = sensors.ahead, chassis.effective_track / 2
        self._gain, self._grip = config.steering_gain, config.grip
        self._motor_lag, self._coast_deceleration = (
            chassis.lag,
            chassis.coast_deceleration or math.inf,
        )
        self._left_wheel = WheelLimits(chassis, LEFT_WHEEL)
        self._right_wheel = WheelLimits(chassis, RIGHT_WHEEL)
        # Reverse duty adds to the motor brake, unless the wheels coast.
        reverse_speed = 0.0 if chassis.coast_deceleration else chassis.max_speed
        self._deceleration = min(
            config.grip, (self._tuning.reference_speed + reverse_speed) / chassis.lag
        )
        self.max_speed = min(
            chassis.max_speed * (1 + abs(chassis.speed_imbalance)),
            self._compute_stoppable_speed(reverse_speed),
        )
        half_row_width = sensors.spacing * (sensors.count - 1) / 2
        self._max_curve_offset = self._tuning.max_curve_offset * min(
            half_row_width, config.tape_width
        )

    def _compute_stoppable_speed(self, reverse_speed: float) -> float:
        """Return the speed from which braking toward -`reverse_speed` fits `stopping_distance`."""
        remaining_distance = self._sensor_distance + self._tuning.stopping_distance
        speed, speed_step = 0.0, 0.005
        while remaining_distance > 0:
            speed += speed_step
            braking = (speed + reverse_speed) / self._motor_lag
            if not reverse_speed:
                braking = max(braking, self._coast_deceleration)
            remaining_distance -= speed * speed_step / min(braking, self._grip)
        return speed if reverse_speed else speed * self._tuning.coasting_speed_factor

    def compute_tracking_command(
        self, line: LineEstimator, pose: Transform2D, wheel_speed: float, speed_limit: float
    ) -> Velocity:
        """Return the command that keeps the sensors on `line`, for a robot at `pose`.

        The outer wheel runs at `wheel_speed` and the axle at `speed_limit` or less, both in m/s.
        The robot drives outside a curve, so that the line stays under the sensors if the curve
        ends abruptly.
        """
        tuning, sensor_distance, half_track = self._tuning, self._sensor_distance, self._half_track
        speed, curvature = self._odometry.linear_speed, line.curvature
        line_frame = line.extrapolate(line.frame.to_local(pose.to_world(sensor_distance)).real)
        curve_offset = curvature * (tuning.curve_offset_time * wheel_speed) ** 2
        lateral_error = line_frame.to_local(pose.origin).imag
        lateral_error += clamp(curve_offset, self._max_curve_offset)

        line_angle = cmath.phase(line_frame.direction / pose.direction)
        approach_angle = math.asin(clamp(lateral_error / sensor_distance, tuning.max_approach_sine))
        heading_error = line_angle - approach_angle
        angular_deceleration = tuning.angular_braking_fraction * self._deceleration / half_track
        feedback = min(
            min(self._gain, self._timing.gain_limit) * abs(heading_error),
            math.sqrt(2 * angular_deceleration * abs(heading_error)),
        )
        preview_angle = line_angle + curvature * speed * tuning.preview_time
        drift_speed = tuning.feedforward_gain * speed * math.sin(preview_angle)
        feedforward = drift_speed / sensor_distance / math.cos(approach_angle)
        angular = math.copysign(feedback, heading_error) + feedforward
        angular = clamp(angular - self._odometry.curvature_bias * speed, wheel_speed / half_track)

        distance_to_line = lateral_error if line_angle > 0 else -lateral_error
        braking_distance = max(0.0, tuning.max_overshoot + distance_to_line)
        max_crossing_speed = tuning.min_crossing_speed + math.sqrt(
            2 * tuning.linear_braking_fraction * self._deceleration * braking_distance
        )
        # 1.001 keeps the divisor above zero when the robot is parallel to the line.
        speed_limit = min(speed_limit, max_crossing_speed / (1.001 - math.cos(line_angle)))
        linear = min(speed_limit, wheel_speed - abs(angular) * half_track)
        return self.compensate_lag(linear, angular, speed_limit)

    def compute_stop_command(self) -> Velocity:
        """Return the command that stops the robot in the shortest distance."""
        odometry = self._odometry
        wheel_speed = abs(odometry.linear_speed) + abs(odometry.angular_speed) * self._half_track
        if wheel_speed < self._tuning.brake_speed:
            return STOP
        return self.compensate_lag(0.0, 0.0, 0.0)

    def compensate_lag(
        self, linear: float, angular: float, speed_limit: float = math.inf
    ) -> Velocity:
        """Return the command that reaches `linear` (m/s) and `angular` (rad/s) without slip.

        If a wheel saturates, the priorities are: decelerating to `speed_limit` (m/s), steering,
        and then speed. The command is the current wheel speeds plus a common step for both wheels,
        and a differential step that is added on the right and subtracted on the left.
        """
        period, half_track = self._timing.period, self._half_track
        alpha = -math.expm1(-period / self._motor_lag)  # the step response after one period
        lead_gain = max(1.0, -math.expm1(-period / self._tuning.response_time) / alpha)
        step_per_acceleration = period / alpha / self._odometry.speed_scale
        grip_step = self._tuning.acceleration_scale * self._grip * step_per_acceleration
        coast_step = self._coast_deceleration * step_per_acceleration
        speed, turn_speed = self._odometry.linear_speed, self._odometry.angular_speed * half_track
        left, right = speed - turn_speed, speed + turn_speed
        left_min, left_max = self._left_wheel.get_step_range(left, grip_step, coast_step)
        right_min, right_max = self._right_wheel.get_step_range(right, grip_step, coast_step)
        common_max = max((speed_limit - speed) * lead_gain, left_min, right_min)
        differential = (angular * half_track - turn_speed) * lead_gain
        differential = min(differential, (right_max - left_min) / 2, common_max - left_min)
        differential = max(differential, (right_min - left_max) / 2, right_min - common_max)
        common = (linear - speed) * lead_gain
        common = min(common, left_max + differential, right_max - differential)
        common = max(common, left_min + differential, right_min - differential)
        left = self._left_wheel.select_command(left, common - differential, grip_step, coast_step)
        right = self._right_wheel.select_command(
            right, common + differential, grip_step, coast_step
        )
        return Velocity((left + right) / 2, (right - left) / 2 / half_track)

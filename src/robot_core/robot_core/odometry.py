"""Open-loop odometry: the pose estimated from velocity commands, since there are no encoders."""

import cmath
import math

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import STOP, Velocity
from robot_core.geometry import Transform2D, clamp
from robot_core.kinematics import MIN_SPEED_FRACTION
from robot_core.message_age import MOTOR_TIMEOUT

STEERING_LAG = 0.1  # s; time constant of a car's steering


class OpenLoopOdometry:
    """Integrates `command` through a first-order lag model of the motors, with coasting.

    The error is a few centimetres over the last half metre, and grows without bound.

    Args:
        chassis: The geometry, and the time constant of the motors.
        command_timeout: Seconds after an update at which the motors stop following `command`.

    Attributes:
        speed_scale: The true speed as a fraction of the commanded speed.
        max_acceleration: The traction limit of a wheel, in m/s^2.
        command: The velocity that the motors follow from the last update on. The owner sets it.
        curvature_bias: Curvature in 1/m that is added to every motion, for unequal motors.
        linear_speed, angular_speed: The filtered command in m/s and rad/s, without `speed_scale`.
        total_distance, total_rotation: Sums of absolute motion, in m and rad.
    """

    def __init__(self, chassis: ChassisConfig, command_timeout: float = MOTOR_TIMEOUT) -> None:
        self._chassis = chassis
        self._is_steered = chassis.steered
        self._command_timeout = command_timeout
        self.speed_scale, self.max_acceleration = 1.0, math.inf
        self._time = math.inf
        self._steering_curvature = 0.0  # 1/m
        self.command: Velocity = STOP
        self.curvature_bias = 0.0
        self.position = 0j
        self.heading = 0.0
        self.linear_speed = self.angular_speed = 0.0
        self.total_distance = self.total_rotation = 0.0

    @property
    def pose(self) -> Transform2D:
        return Transform2D(self.position, cmath.rect(1, self.heading))

    def update(self, now: float) -> None:
        """Integrate the motion from the previous update to `now`, in seconds."""
        interval, self._time = now - self._time, now
        if interval <= 0:
            return
        self._integrate(self.command, min(interval, self._command_timeout))
        if interval > self._command_timeout:
            self._integrate(STOP, interval - self._command_timeout)

    def _limit_acceleration(self, command: Velocity, interval: float, alpha: float) -> Velocity:
        """Return the command for which the lag model accelerates as the wheels can.

        `alpha` is the fraction of a speed error that the lag model removes in `interval` seconds.
        """
        chassis, time_constant = self._chassis, interval / alpha / self.speed_scale

        def limit_wheel(target: float, speed: float) -> float:
            limit = self.max_acceleration
            is_braked = abs(target) < MIN_SPEED_FRACTION * chassis.max_speed
            if chassis.coast_deceleration and not is_braked and (target - speed) * speed < 0:
                coast_fraction = min(1.0, abs(speed) / chassis.coast_deceleration / interval)
                limit = min(limit, chassis.coast_deceleration / coast_fraction)
            return speed + clamp(target - speed, limit * time_constant)

        if self._is_steered:
            linear = limit_wheel(command.linear, self.linear_speed)
            curvature = command.angular / (command.linear or chassis.max_speed)
            return Velocity(linear, curvature * (linear or chassis.max_speed))
        half_track = chassis.effective_track / 2
        turn_target, turn_speed = command.angular * half_track, self.angular_speed * half_track
        left = limit_wheel(command.linear - turn_target, self.linear_speed - turn_speed)
        right = limit_wheel(command.linear + turn_target, self.linear_speed + turn_speed)
        return Velocity((left + right) / 2, (right - left) / 2 / half_track)

    def _integrate(self, command: Velocity, interval: float) -> None:
        lag = self._chassis.lag
        alpha = -math.expm1(-interval / lag)
        if self._chassis.coast_deceleration or self.max_acceleration < math.inf:
            command = self._limit_acceleration(command, interval, alpha)
        linear_change = (command.linear - self.linear_speed) * alpha
        distance = self.speed_scale * (command.linear * interval - linear_change * lag)
        self.linear_speed += linear_change
        if self._is_steered:
            target_curvature = command.angular / (command.linear or self._chassis.max_speed)
            steering_alpha = -math.expm1(-interval / STEERING_LAG)
            self._steering_curvature += (
                target_curvature - self._steering_curvature
            ) * steering_alpha
            rotation = distance * self._steering_curvature
            self.angular_speed = self.linear_speed * self._steering_curvature
        else:
            angular_change = (command.angular - self.angular_speed) * alpha
            rotation = self.speed_scale * (command.angular * interval - angular_change * lag)
            self.angular_speed += angular_change
        rotation += self.curvature_bias * distance
        self.position += cmath.rect(distance, self.heading + rotation / 2)
        self.heading += rotation
        self.total_distance += abs(distance)
        self.total_rotation += abs(rotation)

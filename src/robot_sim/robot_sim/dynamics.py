"""Motor and body dynamics of the differential-drive robot and the car."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from robot_core.data_types import MotorDuty, Pose, Velocity
from robot_core.geometry import clamp

MAX_INTEGRATION_STEP = 0.005  # s
REST_SPEED = 0.005  # m/s; static friction acts on a slower wheel


@dataclass(frozen=True)
class DynamicsConfig:
    """The true values of a simulated robot. They are independent of the software's ChassisConfig.

    Attributes:
        dead_band: The duty cycle below which a motor does not turn.
        static_friction: The duty cycle above `dead_band` that a motor needs to start from rest.
        speed_exponent: The speed is proportional to the duty above `dead_band` to this power.
        coast_deceleration: The maximum deceleration at any duty but zero, in m/s^2.
        max_acceleration: The traction limit, in m/s^2.
        battery_level_range: The range of the factor on every motor's speed, sampled per robot.
        battery_sag: The fraction of its speed that a motor loses over `battery_sag_duration`.
        battery_sag_duration: In seconds since the first non-zero duty. The sag is linear in time.
        track: The distance between the wheels of a differential drive, in m.
        track_factor: The effective track over `track`. Tyre scrub makes it greater than 1.
        sensor_offset: The distance from the axle to the colour sensors, in m. None: `color.ahead`.
        spot_diameter: The diameter of the area that a colour sensor averages, in m.
        wheel_max_speed: The speed of such a wheel at full duty, in m/s.
        wheel_lag: The time constant of its motor, in s.
        wheel_speed_tolerance: The maximum relative error of its speed, sampled per wheel.
        wheelbase: The distance between a car's axles, in m.
        car_max_speed: A car's speed at full duty, in m/s.
        car_lag: The time constant of its drive motor, in s.
        max_steering_angle: Its steering angle at full duty, in rad.
        steering_lag: The time constant of its steering, in s.
        max_steering_bias: The maximum offset of its steering angle in rad, sampled per robot.
    """

    dead_band: float = 0.12
    static_friction: float = 0.0
    speed_exponent: float = 1.0
    coast_deceleration: float = math.inf
    max_acceleration: float = 4.0
    battery_level_range: tuple[float, float] = (0.85, 1.0)
    battery_sag: float = 0.0
    battery_sag_duration: float = 20.0
    track: float = 0.13
    track_factor: float = 1.0
    sensor_offset: float | None = None
    spot_diameter: float = 0.012
    wheel_max_speed: float = 0.8
    wheel_lag: float = 0.08
    wheel_speed_tolerance: float = 0.08
    wheelbase: float = 0.18
    car_max_speed: float = 1.0
    car_lag: float = 0.2
    max_steering_angle: float = math.radians(25)
    steering_lag: float = 0.1
    max_steering_bias: float = math.radians(3)


DEFAULT_DYNAMICS = DynamicsConfig()


class Motor:
    """A driven wheel: a speed curve with a dead band, a first-order lag and acceleration limits.

    `max_speed` is in m/s at full duty before the battery sags, and `lag` is the time constant in s.
    """

    def __init__(self, max_speed: float, lag: float, dynamics: DynamicsConfig) -> None:
        self.max_speed = max_speed
        self._lag = lag
        self._dynamics = dynamics
        self._duty = 0.0
        self._steady_speed = 0.0
        self.speed = 0.0

    def set_duty(self, duty: float) -> None:
        dead_band, exponent = self._dynamics.dead_band, self._dynamics.speed_exponent
        effective_duty = max(0.0, min(1.0, abs(duty)) - dead_band) / (1 - dead_band)
        self._duty = duty
        self._steady_speed = math.copysign(effective_duty**exponent * self.max_speed, duty)

    def step(self, interval: float, battery_level: float = 1.0) -> float:
        """Advance by `interval` seconds, and return the mean speed over it in m/s."""
        dynamics, duty = self._dynamics, self._duty
        target_speed = self._steady_speed * battery_level
        if abs(duty) <= dynamics.dead_band + dynamics.static_friction:
            is_turning = (self.speed if duty > 0 else -self.speed) > REST_SPEED
            target_speed = target_speed if is_turning else 0.0
        speed_change = (target_speed - self.speed) * -math.expm1(-interval / self._lag)
        max_acceleration = dynamics.max_acceleration
        if duty and speed_change * self.speed < 0:
            max_acceleration = min(max_acceleration, dynamics.coast_deceleration)
        if abs(speed_change) > max_acceleration * interval:
            speed_change = math.copysign(max_acceleration * interval, speed_change)
        self.speed += speed_change
        return self.speed - speed_change / 2


class Battery:
    """`level` is the factor on the motors' speeds. It falls from 1 once `is_loaded` is set."""

    def __init__(self, dynamics: DynamicsConfig) -> None:
        self._min_level = 1 - dynamics.battery_sag
        self._sag_rate = dynamics.battery_sag / dynamics.battery_sag_duration
        self.is_loaded = False
        self.level = 1.0

    def step(self, interval: float) -> None:
        if self.is_loaded:
            self.level = max(self._min_level, self.level - self._sag_rate * interval)


class Body(ABC):
    """A planar body. `distance` is the path length of the axle's midpoint, in m."""

    def __init__(self, start: Pose, dynamics: DynamicsConfig) -> None:
        self.dynamics = dynamics
        self.battery = Battery(dynamics)
        self.pose = start
        self.velocity = Velocity()
        self.distance = 0.0

    @abstractmethod
    def set_motors(self, duty: MotorDuty) -> None: ...

    @abstractmethod
    def _step_motors(self, interval: float) -> tuple[float, float]:
        """Advance the motors by `interval` seconds; return the mean linear and angular speed."""

    def move(self, duration: float) -> None:
        """Integrate the pose over `duration` seconds with the midpoint method."""
        step_count = math.ceil(duration / MAX_INTEGRATION_STEP)
        if step_count <= 0:
            return
        interval = duration / step_count
        self.battery.step(duration)
        x, y, heading = self.pose.x, self.pose.y, self.pose.heading
        for _ in range(step_count):
            linear, angular = self._step_motors(interval)
            midpoint_heading = heading + angular * interval / 2
            x += linear * interval * math.cos(midpoint_heading)
            y += linear * interval * math.sin(midpoint_heading)
            heading += angular * interval
            self.distance += abs(linear) * interval
        self.pose = Pose(x, y, heading)
        self.velocity = Velocity(linear, angular)


class DifferentialBody(Body):
    """A differential drive whose battery level and wheel speed errors are sampled from `rng`."""

    def __init__(self, start: Pose, dynamics: DynamicsConfig, rng: np.random.Generator) -> None:
        super().__init__(start, dynamics)
        self._track = dynamics.track * dynamics.track_factor
        max_speed = dynamics.wheel_max_speed * rng.uniform(*dynamics.battery_level_range)
        tolerance = dynamics.wheel_speed_tolerance
        self.left_motor, self.right_motor = (
            Motor(
                max_speed * (1 + rng.uniform(-tolerance, tolerance)), dynamics.wheel_lag, dynamics
            )
            for _ in range(2)
        )

    def set_motors(self, duty: MotorDuty) -> None:
        self.battery.is_loaded |= bool(duty.first or duty.second)
        self.left_motor.set_duty(duty.first)
        self.right_motor.set_duty(duty.second)

    def _step_motors(self, interval: float) -> tuple[float, float]:
        level = self.battery.level
        left, right = self.left_motor.step(interval, level), self.right_motor.step(interval, level)
        return (left + right) / 2, (right - left) / self._track


class CarBody(Body):
    """A kinematic bicycle model whose battery level and steering bias are sampled from `rng`."""

    def __init__(self, start: Pose, dynamics: DynamicsConfig, rng: np.random.Generator) -> None:
        super().__init__(start, dynamics)
        max_speed = dynamics.car_max_speed * rng.uniform(*dynamics.battery_level_range)
        self.drive_motor = Motor(max_speed, dynamics.car_lag, dynamics)
        self.steering_bias = rng.uniform(-dynamics.max_steering_bias, dynamics.max_steering_bias)
        self._steering_angle = self._target_steering_angle = 0.0

    def set_motors(self, duty: MotorDuty) -> None:
        self.battery.is_loaded |= bool(duty.first)
        self.drive_motor.set_duty(duty.first)
        self._target_steering_angle = clamp(duty.second) * self.dynamics.max_steering_angle

    def _step_motors(self, interval: float) -> tuple[float, float]:
        alpha = -math.expm1(-interval / self.dynamics.steering_lag)
        self._steering_angle += (self._target_steering_angle - self._steering_angle) * alpha
        speed = self.drive_motor.step(interval, self.battery.level)
        wheel_angle = self._steering_angle + self.steering_bias
        return speed, speed * math.tan(wheel_angle) / self.dynamics.wheelbase

"""The chassis parameters, and the conversion between a velocity and a joystick command."""

import math
from typing import Literal

from robot_core.config.base import Config, define_parameter
from robot_core.data_types import JoystickCommand, Velocity
from robot_core.geometry import clamp


class ChassisConfig(Config):
    kind: Literal["differential", "steered"] = define_parameter(
        "differential", "Two driven wheels, or a car with steered front wheels."
    )
    max_speed: float = define_parameter(
        0.8, "Speed at full duty. If it is too low, the robot drives faster than commanded.",
        unit="m/s", ge=0.01, le=10,
    )  # fmt: skip
    max_turn_rate: float = define_parameter(
        3.0, "Turn rate of a differential chassis at full steering.", unit="rad/s", ge=0.1, le=30
    )
    dead_band: float = define_parameter(
        0.12, "Duty below which the wheels do not turn. If it is too low, slow commands stall.",
        ge=0, le=0.9,
    )  # fmt: skip
    lag: float = define_parameter(
        0.08, "Time constant of the wheels: the time to make 63% of a speed change.",
        unit="s", ge=0.01, le=2,
    )  # fmt: skip
    speed_exponent: float = define_parameter(
        1.0, "Speed is proportional to the duty above the dead band, raised to this power.",
        ge=0.2, le=2,
    )  # fmt: skip
    breakaway_duty: float = define_parameter(
        0.0, "Duty above the dead band that a wheel needs to start from rest.", ge=0, le=0.5
    )
    speed_imbalance: float = define_parameter(
        0.0, "Fraction of `max_speed` by which the right wheel is faster and the left one slower.",
        ge=-0.5, le=0.5,
    )  # fmt: skip
    dead_band_imbalance: float = define_parameter(
        0.0, "Duty by which the right wheel's dead band is higher and the left one's lower.",
        ge=-0.09, le=0.09,
    )  # fmt: skip
    coast_deceleration: float = define_parameter(
        0.0,
        "Largest deceleration while the duty is not zero, for a motor driver that coasts between"
        " its pulses. 0 is a driver that brakes.",
        unit="m/s^2", ge=0, le=50,
    )  # fmt: skip
    brake_deceleration: float = define_parameter(
        0.0, "Largest deceleration at zero duty, for the stopping distance. 0 is no limit.",
        unit="m/s^2", ge=0, le=50,
    )  # fmt: skip
    track_scale: float = define_parameter(
        1.0, "Effective track over `track`. Tyre scrub makes it exceed 1.", ge=0.5, le=3
    )
    steering_bias: float = define_parameter(
        0.0, "Angle of a car's front wheels at zero steering duty, positive to the left.",
        unit="rad", ge=-0.3, le=0.3,
    )  # fmt: skip
    track: float = define_parameter(0.13, "Distance between the wheels.", unit="m", ge=0.02, le=2)
    wheelbase: float = define_parameter(
        0.18, "Distance between a car's axles.", unit="m", ge=0.02, le=2
    )
    max_steering: float = define_parameter(
        0.4363, "Maximum angle of a car's front wheels.", unit="rad", ge=0.05, le=1.2
    )
    length: float = define_parameter(0.16, "Length of the body.", unit="m", ge=0.02, le=3)
    width: float = define_parameter(0.15, "Width of the body.", unit="m", ge=0.02, le=3)

    @property
    def steered(self) -> bool:
        return self.kind == "steered"

    @property
    def effective_track(self) -> float:
        """The wheels' speed difference over the turn rate, in m."""
        return self.track * self.track_scale

    @property
    def front(self) -> float:
        """The distance from the driven axle to the front of the body, in m."""
        return (self.length + (self.wheelbase if self.steered else 0.0)) / 2

    @property
    def rear(self) -> float:
        """The distance from the driven axle to the rear of the body, in m."""
        return self.length - self.front

    def joystick_to_velocity(self, joystick: JoystickCommand) -> Velocity:
        """Return the velocity that `joystick` commands.

        A car cannot turn in place. At zero throttle its angular speed encodes the steering angle,
        as the turn rate that this angle would give at `max_speed`.
        """
        linear = clamp(joystick.throttle) * self.max_speed
        if not self.steered:
            return Velocity(linear, clamp(joystick.steer) * self.max_turn_rate)
        curvature = math.tan(clamp(joystick.steer) * self.max_steering) / self.wheelbase
        return Velocity(linear, curvature * (linear or self.max_speed))

    def velocity_to_joystick(self, velocity: Velocity) -> JoystickCommand:
        """Return the inverse of `joystick_to_velocity`, clamped to -1..1."""
        if self.steered:
            curvature = velocity.angular / (velocity.linear or self.max_speed)
            steer = math.atan(curvature * self.wheelbase) / self.max_steering
        else:
            steer = velocity.angular / self.max_turn_rate
        return JoystickCommand(clamp(steer), clamp(velocity.linear / self.max_speed))

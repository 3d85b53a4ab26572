"""Velocity limits of a chassis, and the conversion from a velocity to motor duty cycles."""

import math

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import MotorDuty, Velocity
from robot_core.geometry import clamp

MIN_SPEED_FRACTION = 1e-3  # of the maximum speed; a slower wheel brakes
MAX_DIFFERENTIAL_CURVATURE = 4.0  # 1/m
LEFT_WHEEL, RIGHT_WHEEL = -1, 1


def get_max_curvature(
    chassis: ChassisConfig, differential_curvature: float = MAX_DIFFERENTIAL_CURVATURE
) -> float:
    """Return the largest curvature to drive, in 1/m. Only a car has a mechanical limit."""
    if chassis.steered:
        return math.tan(chassis.max_steering) / chassis.wheelbase
    return differential_curvature


def scale_to_speed(velocity: Velocity, max_speed: float) -> Velocity:
    """Return a velocity of equal curvature whose linear speed is at most `max_speed`, in m/s."""
    if abs(velocity.linear) <= max_speed:
        return velocity
    scale = max_speed / abs(velocity.linear)
    return Velocity(velocity.linear * scale, velocity.angular * scale)


def clamp_to_chassis_limits(
    velocity: Velocity, chassis: ChassisConfig, top_speed: float = math.inf
) -> Velocity:
    """Return `velocity` scaled to what the chassis can drive.

    `top_speed`, in m/s, limits the linear speed, and the wheel speed of a turn in place.
    """
    if chassis.steered:
        velocity = scale_to_speed(velocity, min(top_speed, chassis.max_speed))
        max_angular = get_max_curvature(chassis) * abs(velocity.linear or chassis.max_speed)
        return Velocity(velocity.linear, clamp(velocity.angular, max_angular))
    speed, turn_speed = abs(velocity.linear), velocity.angular * chassis.effective_track / 2
    saturation = max(
        abs(velocity.linear - turn_speed) / get_max_wheel_speed(chassis, LEFT_WHEEL),
        abs(velocity.linear + turn_speed) / get_max_wheel_speed(chassis, RIGHT_WHEEL),
    )
    limited_speed = max(speed, abs(turn_speed))
    if saturation <= 1 and limited_speed <= top_speed:
        return velocity
    scale = min(1 / saturation, top_speed / limited_speed)
    return Velocity(velocity.linear * scale, velocity.angular * scale)


def compute_motor_duty(chassis: ChassisConfig, velocity: Velocity) -> MotorDuty:
    """Return the duty cycles for `velocity`. If a motor saturates, the curvature is preserved."""
    if not (math.isfinite(velocity.linear) and math.isfinite(velocity.angular)):
        return MotorDuty()
    if chassis.steered:
        joystick = chassis.velocity_to_joystick(velocity)
        steering = clamp(joystick.steer - chassis.steering_bias / chassis.max_steering)
        is_idle = not (velocity.linear or velocity.angular)
        return MotorDuty(_compute_duty(chassis, 0, joystick.throttle), 0.0 if is_idle else steering)
    turn_speed = velocity.angular * chassis.effective_track / 2
    left = (velocity.linear - turn_speed) / get_max_wheel_speed(chassis, LEFT_WHEEL)
    right = (velocity.linear + turn_speed) / get_max_wheel_speed(chassis, RIGHT_WHEEL)
    saturation = max(1.0, abs(left), abs(right))
    return MotorDuty(
        _compute_duty(chassis, LEFT_WHEEL, left / saturation),
        _compute_duty(chassis, RIGHT_WHEEL, right / saturation),
    )


def compute_steady_velocity(chassis: ChassisConfig, duty: MotorDuty) -> Velocity:
    """Return the velocity that `duty` settles at. This is the inverse of `compute_motor_duty`."""
    if chassis.steered:
        linear = compute_wheel_speed(chassis, 0, duty.first)
        angle = clamp(duty.second) * chassis.max_steering + chassis.steering_bias
        return Velocity(linear, math.tan(angle) / chassis.wheelbase * linear)
    left = compute_wheel_speed(chassis, LEFT_WHEEL, duty.first)
    right = compute_wheel_speed(chassis, RIGHT_WHEEL, duty.second)
    return Velocity((left + right) / 2, (right - left) / chassis.effective_track)


def get_max_wheel_speed(chassis: ChassisConfig, side: int) -> float:
    """Return the speed at full duty in m/s. `side` is LEFT_WHEEL, RIGHT_WHEEL, or 0 for a car."""
    return chassis.max_speed * (1 + side * chassis.speed_imbalance)


def compute_wheel_speed(chassis: ChassisConfig, side: int, duty: float) -> float:
    """Return the speed in m/s that the wheel on `side` settles at with `duty`."""
    dead_band = _get_dead_band(chassis, side)
    drive = max(0.0, min(1.0, abs(duty)) - dead_band) / (1 - dead_band)
    return math.copysign(get_max_wheel_speed(chassis, side) * drive**chassis.speed_exponent, duty)


def get_breakaway_speed(chassis: ChassisConfig, side: int) -> float:
    """Return the smallest command in m/s that starts the wheel on `side` from rest."""
    duty = _get_dead_band(chassis, side) + chassis.breakaway_duty
    return compute_wheel_speed(chassis, side, duty) if chassis.breakaway_duty else 0.0


def _get_dead_band(chassis: ChassisConfig, side: int) -> float:
    return max(0.0, chassis.dead_band + side * chassis.dead_band_imbalance)


def _compute_duty(chassis: ChassisConfig, side: int, speed_fraction: float) -> float:
    if not abs(speed_fraction) >= MIN_SPEED_FRACTION:
        return 0.0
    dead_band = _get_dead_band(chassis, side)
    drive = abs(speed_fraction) ** (1 / chassis.speed_exponent)
    return math.copysign(dead_band + drive * (1 - dead_band), speed_fraction)

"""Puts the operator's Twist, AckermannDrive or Joy messages on the recorder's clock, as actions."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from imitation_driver.datasets.timeline import Timeline, estimate_message_time
from imitation_driver.datasets.topic_selection import (
    JOY_MESSAGE_TYPE,
    ReaderOptions,
    select_command_topics,
)
from robot_core import serialization
from robot_core.bags.reader import Bag
from robot_core.cdr import ACKERMANN_STAMPED_TYPE, ACKERMANN_TYPE
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import JoystickCommand
from robot_core.errors import UserError
from robot_core.geometry import clamp
from robot_core.labeling import IdleDetector
from robot_core.progress import log_progress

MAX_SATURATED_FRACTION = 0.5  # of the velocity commands that may exceed the chassis limits
SATURATION_TOLERANCE = 1.05  # of `max_speed`


@dataclass(frozen=True, slots=True)
class CommandSample:
    action: JoystickCommand
    is_idle: bool  # whether no command has moved the robot for IDLE_TIMEOUT


@dataclass(frozen=True)
class OperatorCommands:
    timeline: Timeline[CommandSample]
    clock_offset: float  # s by which the commands' stamps lag the recorder's clock


def read_operator_commands(
    bag: Bag, options: ReaderOptions, chassis: ChassisConfig | None
) -> OperatorCommands:
    """Read the operator's commands. `chassis` converts velocities to actions; Joy needs none."""
    records, saturated_count = [], 0
    for message in bag.read_messages(select_command_topics(bag, options.command_topic)):
        try:
            decoded = message.decode()
        except ValueError:
            continue
        if action := _convert_to_action(bag, message.message_type, decoded, options, chassis):
            stamp = serialization.get_stamp(decoded) if hasattr(decoded, "header") else 0.0
            saturated_count += abs(action.throttle) > SATURATION_TOLERANCE
            clamped_action = JoystickCommand(clamp(action.steer), clamp(action.throttle))
            records.append((stamp, message.time, clamped_action))
    if chassis and saturated_count > MAX_SATURATED_FRACTION * len(records):
        log_progress(
            f"{bag.path}: {saturated_count} of {len(records)} commands exceed chassis.max_speed"
            f" ({chassis.max_speed:g} m/s) and become full throttle; check --params."
        )
    offsets = [recording_time - stamp for stamp, recording_time, _ in records if stamp]
    clock_offset = statistics.median(offsets or [0.0])
    actions = Timeline(
        (estimate_message_time(stamp, recording_time, clock_offset), action)
        for stamp, recording_time, action in records
    )
    idle_detector = IdleDetector(chassis)
    samples = [
        (time, CommandSample(action, idle_detector.update(action, time)))
        for time, action in actions.entries
    ]
    return OperatorCommands(Timeline(samples), clock_offset)


def _convert_to_action(
    bag: Bag, message_type: str, message: Any, options: ReaderOptions, chassis: ChassisConfig | None
) -> JoystickCommand | None:
    """Return None if the command is not finite. A speed is not clamped to the chassis limit."""
    if message_type == JOY_MESSAGE_TYPE:
        axes = (options.steer_axis, options.throttle_axis)
        if max(axes) >= len(message.axes):
            raise UserError(
                f"The joystick in {bag.path} has no axis {max(axes)};"
                " set --steer-axis and --throttle-axis."
            )
        steer, throttle = (float(message.axes[axis]) for axis in axes)
        is_finite = math.isfinite(steer + throttle)
        return JoystickCommand(clamp(steer), clamp(throttle)) if is_finite else None
    if chassis is None:
        raise UserError(
            f"{bag.path} has no robot_info with the chassis limits; give your robot's"
            " parameter file with --params."
        )
    if message_type in (ACKERMANN_TYPE, ACKERMANN_STAMPED_TYPE):
        if not chassis.steered:
            raise UserError(
                f"{bag.path} has a car's Ackermann commands, but chassis.kind is {chassis.kind};"
                " give the car's parameter file with --params."
            )
        drive = message if message_type == ACKERMANN_TYPE else message.drive
        steer, throttle = (
            drive.steering_angle / chassis.max_steering,
            drive.speed / chassis.max_speed,
        )
        return JoystickCommand(steer, throttle) if math.isfinite(steer + throttle) else None
    twist = message if message_type == serialization.TWIST.message_type else message.twist
    velocity = serialization.TWIST.decode(twist)
    if not math.isfinite(velocity.linear + velocity.angular):
        return None
    steer = chassis.velocity_to_joystick(velocity).steer
    return JoystickCommand(steer, velocity.linear / chassis.max_speed)

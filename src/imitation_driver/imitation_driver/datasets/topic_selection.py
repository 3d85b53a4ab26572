"""Selects the topics of a bag that hold the camera's frames and the operator's commands."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from imitation_driver.datasets.frame_decoding import decode_frame
from robot_core import serialization, topics
from robot_core.bags.reader import Bag
from robot_core.cdr import ACKERMANN_STAMPED_TYPE, ACKERMANN_TYPE
from robot_core.config.chassis import ChassisConfig
from robot_core.errors import UserError, suggest_name
from robot_core.progress import log_progress

JOY_MESSAGE_TYPE = "sensor_msgs/msg/Joy"
IMAGE_TYPES = (serialization.COMPRESSED_FRAME.message_type, serialization.FRAME.message_type)
COMMAND_TYPES = (
    serialization.VELOCITY_STAMPED.message_type,
    serialization.TWIST.message_type,
    JOY_MESSAGE_TYPE,
    ACKERMANN_STAMPED_TYPE,
    ACKERMANN_TYPE,
)
COLOR_SAMPLE_STRIDE = 20  # frames between those that are tested for colour
MIN_COPY_FRACTION = (
    0.5  # of the frames of a camera's longest topic that another of its topics needs
)
CAMERA_TOPICS = (topics.IMAGE_COMPRESSED.name, topics.IMAGE.name)
NON_CAMERA_IMAGE_TOPICS = (topics.COLOR_RAW.name, topics.POLICY_INPUT.name, topics.SIM_MAP.name)
OPERATOR_COMMAND_TOPICS = (topics.CMD_TELEOP.name, topics.CMD_VEL.name)
AUTONOMOUS_COMMAND_TOPICS = (topics.CMD_POLICY.name, topics.CMD_LINE.name, topics.CMD_SAFE.name)


@dataclass(frozen=True)
class ReaderOptions:
    """How to read a bag as an episode. The defaults suit the bags that Rovuno records."""

    camera_topic: str | None = None  # None selects it automatically
    command_topic: str | None = None  # None selects it automatically
    chassis: ChassisConfig | None = None  # overrides the bag's robot_info
    steer_axis: int = 0  # of a Joy message; positive is left
    throttle_axis: int = 1
    max_command_age: float = 0.25  # s for which a command stays valid, as in the arbiter


def select_camera_topic(bag: Bag, requested_topic: str | None) -> str:
    """Return `requested_topic`, or else the best topic of Rovuno's camera or of the only camera."""
    if requested_topic:
        return _resolve_topic(bag, requested_topic, IMAGE_TYPES)
    candidates = _list_topics(bag, IMAGE_TYPES, excluded_names=NON_CAMERA_IMAGE_TOPICS)
    if not candidates:
        raise UserError(f"{bag.path} has no camera frames; record {topics.IMAGE.name} too.")
    if standard_topics := _find_topics(bag, CAMERA_TOPICS, IMAGE_TYPES):
        camera_name = _get_camera_name(standard_topics[0])
        candidates = [name for name in candidates if _get_camera_name(name) == camera_name]
    if len(candidates) > 1:
        candidates = _drop_degraded_topics(bag, candidates)
    if standard_topics := [name for name in standard_topics if name in candidates]:
        return standard_topics[0]
    candidates = [name for name in candidates if f"{name}/compressed" not in candidates]
    return _require_single_topic(bag, candidates, "--camera")


def _get_camera_name(topic_name: str) -> str:
    """Return the namespace of an image topic, or its name if it is in the root namespace."""
    base_name = topic_name.removesuffix("/compressed")
    return base_name.rpartition("/")[0] or base_name


def _drop_degraded_topics(bag: Bag, names: list[str]) -> list[str]:
    """Drop the unreadable topics, and those that are shorter or grayer than one of their camera."""
    frame_counts = dict.fromkeys(names, 0)
    readable_names, color_names = set(), set()
    for message in bag.read_messages(names):
        if (
            frame_counts[message.topic] % COLOR_SAMPLE_STRIDE == 0
            and message.topic not in color_names
        ):
            with suppress(ValueError):
                if np.ptp(decode_frame(message).bgr, axis=2).any():
                    color_names.add(message.topic)
                readable_names.add(message.topic)
        frame_counts[message.topic] += 1
    kept_names = []
    for name in names:
        copies = {
            copy for copy in readable_names if _get_camera_name(copy) == _get_camera_name(name)
        }
        min_count = MIN_COPY_FRACTION * max((frame_counts[copy] for copy in copies), default=0)
        if name not in readable_names:
            defect = "cannot be decoded"
        elif frame_counts[name] < min_count:
            defect = f"has only {frame_counts[name]} frames"
        elif name not in color_names and any(
            frame_counts[copy] >= min_count for copy in copies & color_names
        ):
            defect = "is gray, and the same camera has a colour topic"
        else:
            kept_names.append(name)
            continue
        log_progress(f"{bag.path}: {name} {defect}, so it is not used.")
    return kept_names or names


def select_command_topics(bag: Bag, requested_topic: str | None) -> list[str]:
    """Return the topics with the operator's commands. The list is empty if nobody drove."""
    if requested_topic:
        name = _resolve_topic(bag, requested_topic, COMMAND_TYPES)
        if _matches_any(name, AUTONOMOUS_COMMAND_TOPICS):
            raise UserError(
                f"{name} in {bag.path} carries the robot's own commands; name the operator's topic."
            )
        return [name]
    if standard_topics := _find_topics(bag, OPERATOR_COMMAND_TOPICS, COMMAND_TYPES):
        return standard_topics
    candidates = _list_topics(bag, COMMAND_TYPES, excluded_names=AUTONOMOUS_COMMAND_TOPICS)
    # In an autonomous run, an unknown topic may be a copy of the robot's own commands.
    if candidates and any(_matches_any(name, AUTONOMOUS_COMMAND_TOPICS) for name in bag.topics):
        raise UserError(
            f"{bag.path}: if {candidates[0]} has an operator's commands, name it with --commands."
        )
    return [_require_single_topic(bag, candidates, "--commands")] if candidates else []


def _matches_any(name: str, relative_names: tuple[str, ...]) -> bool:
    """Return whether the topic `name` is one of `relative_names`, in any namespace."""
    return f"/{name}".endswith(tuple(f"/{relative_name}" for relative_name in relative_names))


def _find_topics(bag: Bag, names: tuple[str, ...], message_types: tuple[str, ...]) -> list[str]:
    """Return the full names of those of `names` that the bag has with one of `message_types`."""
    return [full_name for name in names if (full_name := bag.find_topic(name, message_types))]


def _list_topics(
    bag: Bag, message_types: tuple[str, ...], excluded_names: tuple[str, ...] = ()
) -> list[str]:
    return sorted(
        name
        for name, message_type in bag.topics.items()
        if message_type in message_types and not _matches_any(name, excluded_names)
    )


def _resolve_topic(bag: Bag, name: str, message_types: tuple[str, ...]) -> str:
    """Return the full name of the topic `name`, or raise UserError with the valid names."""
    if matches := _find_topics(bag, (name,), message_types):
        return matches[0]
    valid_names = _list_topics(bag, message_types)
    type_names = " or ".join(message_type.rpartition("/")[2] for message_type in message_types)
    if full_name := bag.find_topic(name):
        raise UserError(
            f"{full_name} in {bag.path} is a {bag.topics[full_name]}, which is not read; name a"
            f" {type_names} topic."
        )
    hint = suggest_name(name, valid_names) if valid_names else "it has none, so record again."
    raise UserError(f"{bag.path} has no {type_names} topic '{name}'; {hint}")


def _require_single_topic(bag: Bag, names: list[str], option: str) -> str:
    if len(names) > 1:
        raise UserError(f"{bag.path} has {' and '.join(names)}; choose one with {option}.")
    return names[0]

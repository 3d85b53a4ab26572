"""What a recorded bag contains: its topics, and the parameters and models needed for replay."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from robot_core import topics
from robot_core.config import parameter_file
from robot_core.topics import Topic

PARAMETER_FILE_NAME = "parameters.yaml"

# Data from the hardware and from teleop. Replay publishes only these.
INPUT_TOPICS: tuple[Topic[Any], ...] = (
    topics.ROBOT_INFO,
    topics.DRIVETRAIN,
    topics.BRIDGE_STATE,
    topics.COLOR_RAW,
    *topics.RANGE.values(),
    topics.IMAGE_COMPRESSED,
    topics.IMAGE,
    topics.CMD_VEL,
    topics.CMD_TELEOP,
    topics.CMD_TUNING,
    topics.ESTOP,
)
# What the classifier, follower, policy and arbiter compute from the inputs.
OUTPUT_TOPICS: tuple[Topic[Any], ...] = (
    topics.COLOR_CLASSES,
    topics.CMD_LINE,
    topics.CMD_POLICY,
    topics.CMD_SAFE,
    topics.ARBITER_STATE,
    topics.COLOR_STATE,
    topics.LINE_STATE,
    topics.POLICY_STATE,
)


def save_parameters_to_bag(parameters: parameter_file.ParameterFile, bag_directory: Path) -> None:
    """Save `parameters`, and the models and calibration that they name, in a bag directory.

    The saved file refers to those files by relative paths, so the bag can be moved.
    """
    sections = {node_name: dict(values) for node_name, values in parameters.sections.items()}
    for node_name, key in parameter_file.FILE_PARAMETERS:
        section = sections.get(node_name, {})
        if (source := Path(section.get(key, ""))).is_file():
            section[key] = f"{node_name}-{key}{source.suffix}"
            shutil.copyfile(source, bag_directory / section[key])
        else:  # replay must not load a file that is created at this path after the recording
            section.pop(key, None)
    parameter_file.save_parameter_file(
        replace(parameters, sections=sections), bag_directory / PARAMETER_FILE_NAME
    )

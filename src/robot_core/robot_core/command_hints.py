"""Makes the commands that a message suggests address the robot that the message is from."""

import re

ROBOT_COMMAND_PATTERN = re.compile(
    r"`(rovuno (?:arm|stop|tune|color (?:calibrate|collect))\b[^`]*)`"
)


def add_namespace_to_hints(message: str, namespace: str) -> str:
    """Append `--namespace` to each quoted command that acts on a running robot, except at /."""
    if namespace == "/":
        return message
    return ROBOT_COMMAND_PATTERN.sub(rf"`\1 --namespace {namespace}`", message)

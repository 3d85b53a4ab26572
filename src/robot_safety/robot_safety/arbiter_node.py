"""The arbiter as a ROS node."""

from typing import Any

from robot_core.ros.component_node import ComponentNode
from robot_core.ros.runtime import run_node
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig


class ArbiterNode(ComponentNode[ArbiterConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__(ArbiterComponent, ArbiterConfig, **options)


def main() -> int:
    return run_node(ArbiterNode)

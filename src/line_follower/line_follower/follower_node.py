"""Runs the follower component as a ROS node."""

from typing import Any

from line_follower.config import FollowerConfig
from line_follower.follower_component import FollowerComponent
from robot_core.ros.component_node import ComponentNode
from robot_core.ros.runtime import run_node


class FollowerNode(ComponentNode[FollowerConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__(FollowerComponent, FollowerConfig, **options)


def main() -> int:
    return run_node(FollowerNode)

"""The `policy` node."""

from typing import Any

from imitation_driver.config import PolicyConfig
from imitation_driver.policy_component import PolicyComponent
from robot_core.ros.component_node import ComponentNode
from robot_core.ros.runtime import run_node


class PolicyNode(ComponentNode[PolicyConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__(PolicyComponent, PolicyConfig, **options)


def main() -> int:
    return run_node(PolicyNode)

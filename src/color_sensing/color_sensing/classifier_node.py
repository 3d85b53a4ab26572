"""The classifier node: color/raw in, color/classes out. It also calibrates and collects samples."""

from typing import Any

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from robot_core.ros.component_node import ComponentNode
from robot_core.ros.runtime import run_node


class ClassifierNode(ComponentNode[ClassifierConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__(ClassifierComponent, ClassifierConfig, **options)


def main() -> int:
    return run_node(ClassifierNode)

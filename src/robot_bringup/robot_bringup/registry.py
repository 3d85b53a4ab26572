"""The tables of nodes and modes, from which `ros2 launch`, `rovuno run` and ControlStack start."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from robot_bringup.resources import CONFIG_DIRECTORY, resolve_parameter_file
from robot_core.component import Component, ComponentContext
from robot_core.config.base import Config
from robot_core.config.parameter_file import ParameterFile, load_parameter_file
from robot_core.drivetrain.measurement import MEASURABLE_PARAMETERS
from robot_core.errors import UserError, suggest_name

SIM_NAMESPACE = "sim"
COMMON_NODES = ("bridge", "arbiter", "recorder", "state_publisher", "cockpit")


@dataclass(frozen=True)
class NodeSpec:
    """Locates a node's classes, which are imported lazily. Only the Node class needs rclpy.

    `<package>.config` holds `<Name>Config`, `<package>.<name>_node` holds `<Name>Node` and `main`,
    and `<package>.<component_module>` holds `<Name>Component` if the node runs a component.
    """

    name: str
    package: str
    component_module: str = ""

    @property
    def ros_package(self) -> str:
        return self.package.partition(".")[0]

    def load_config_class(self) -> type[Config]:
        return self._load_class("config", "Config")

    def load_node_class(self) -> Any:
        return self._load_class(f"{self.name}_node", "Node")

    def create_component(self, config: Config, context: ComponentContext) -> Component[Any]:
        return self._load_class(self.component_module, "Component")(config, context)

    def _load_class(self, module: str, suffix: str) -> Any:
        class_name = self.name.title().replace("_", "") + suffix
        return resolve_name(f"{self.package}.{module}:{class_name}")


NODES = {  # in start order
    node.name: node
    for node in (
        NodeSpec("simulator", "robot_sim"),
        NodeSpec("recorder", "robot_recorder"),
        NodeSpec("player", "robot_recorder"),
        NodeSpec("bridge", "robot_bridge"),
        NodeSpec("arbiter", "robot_safety", "arbiter"),
        NodeSpec("classifier", "color_sensing", "classifier_component"),
        NodeSpec("follower", "line_follower", "follower_component"),
        NodeSpec("camera", "imitation_driver"),
        NodeSpec("policy", "imitation_driver", "policy_component"),
        NodeSpec("state_publisher", "robot_bringup.state_publisher"),
        NodeSpec("cockpit", "robot_cockpit"),
    )
}


@dataclass(frozen=True)
class ModeSpec:
    behavior_nodes: tuple[str, ...]  # the components that drive autonomously
    sensor_nodes: tuple[str, ...]  # the nodes that feed them, apart from the bridge
    default_preset: str
    simulation_preset: str
    model_node: str = ""  # the node that takes the `model` option
    output_topics: tuple[str, ...] = ()  # the topics that the behaviour nodes publish


MODES = {
    "line": ModeSpec(
        behavior_nodes=("classifier", "follower"),
        sensor_nodes=(),
        default_preset="blog",
        simulation_preset="sim_line",
        model_node="classifier",
        output_topics=("color/classes", "cmd_vel/line"),
    ),
    "imitation": ModeSpec(
        behavior_nodes=("policy",),
        sensor_nodes=("camera",),
        default_preset="paper",
        simulation_preset="sim_car",
        model_node="policy",
        output_topics=("cmd_vel/policy",),
    ),
    "teleop": ModeSpec(
        behavior_nodes=(), sensor_nodes=(), default_preset="paper", simulation_preset="sim_car"
    ),
}


def get_mode(name: str) -> ModeSpec:
    if name not in MODES:
        raise UserError(f"There is no mode '{name}'; {suggest_name(name, MODES)}")
    return MODES[name]


def load_parameters(name: str | Path) -> ParameterFile:
    """Load and validate a parameter file, given by path or by the name of a preset."""
    config_loaders = {node.name: node.load_config_class for node in NODES.values()}
    path = resolve_parameter_file(name)
    parameters = load_parameter_file(path, config_loaders)
    if path.resolve().parent == CONFIG_DIRECTORY.resolve() or "tuning.fixed" in parameters.shared:
        return parameters
    node_parameter_names = [
        f"{node_name}.{key}" for node_name, values in parameters.sections.items() for key in values
    ]
    return fix_parameters(parameters, [*parameters.shared, *node_parameter_names])


def fix_parameters(parameters: ParameterFile, names: Iterable[str]) -> ParameterFile:
    """Add the measurable ones of `names` to `tuning.fixed`, so that no tuning replaces them.

    A `top_speed` among them also replaces the default of `untuned_speed`.
    """
    names, arbiter_values = set(names), parameters.sections.get("arbiter", {})
    if "arbiter.top_speed" in names and "untuned_speed" not in arbiter_values:
        untuned_speed = {"untuned_speed": arbiter_values["top_speed"]}
        parameters = parameters.with_node_overrides("arbiter", untuned_speed)
    fixed_names = parameters.robot.tuning.fixed_names | (names & set(MEASURABLE_PARAMETERS))
    if not fixed_names:
        return parameters
    return parameters.with_overrides({"tuning.fixed": ",".join(sorted(fixed_names))})

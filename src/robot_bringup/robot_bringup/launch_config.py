"""The `launch_config` executable: resolves launch arguments to the processes to start, as JSON.

`ros2 launch` runs launch files under the system Python, which lacks Rovuno's dependencies. They run
this executable, which colcon installs for the Python that built the workspace.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from robot_bringup.launch_process import LAUNCH_FLAG_HELP, PARENT_NAMESPACE_KEY, ProcessSpec
from robot_bringup.registry import NODES
from robot_bringup.resources import CONFIG_DIRECTORY
from robot_bringup.run_config import (
    REPLAY_NAMESPACE,
    RunConfig,
    create_replay_config,
    create_run_config,
)
from robot_bringup.run_options import RunOptions
from robot_core import topics
from robot_core.component import DEFAULT_CONTEXT
from robot_core.errors import UserError
from robot_core.file_io import expand_path
from robot_core.kinematics import get_max_curvature
from robot_core.ros import discovery
from robot_core.ros.node_lock import lock_nodes

TF_REMAPPINGS = [["/tf", "tf"], ["/tf_static", "tf_static"]]  # into the robot's namespace
# Indices in the layout of joy's game_controller_node, which is the same for every gamepad.
DEADMAN_BUTTON, THROTTLE_AXIS, STEERING_AXIS = 9, 1, 2  # left shoulder, left stick, right stick
JOY_SPEED_FRACTION = 0.5  # of chassis.max_speed, at full stick


def create_process_specs(
    mode: str, arguments: Mapping[str, str], temporary_directory: Path
) -> list[ProcessSpec]:
    """Return the processes of the launch file `mode`, given its launch `arguments` as text."""
    options = _parse_argument(RunOptions, arguments)
    flags = _parse_argument(
        dict[str, bool], {name: arguments.get(name, "false") for name in LAUNCH_FLAG_HELP}
    )
    # A replay stays below the parent's namespace, in which a real robot may be running.
    namespace = options.namespace or (REPLAY_NAMESPACE if mode == "replay" else "")
    if not namespace.startswith("/"):
        parent_namespace = arguments.get(PARENT_NAMESPACE_KEY, "").rstrip("/")
        namespace = f"{parent_namespace}/{namespace}".strip("/")
    options = replace(options, namespace=namespace)
    if mode == "replay":
        run_config = create_replay_config(expand_path(arguments["bag"]), options)
    else:
        run_config = create_run_config([mode], options, temporary_directory)
    lock_nodes(run_config.namespace, run_config.nodes).close()
    if flags["separate_processes"]:
        specs = _create_node_specs(run_config)
    else:
        specs = [_create_container_spec(run_config, temporary_directory)]
    if flags["joy"]:
        specs += _create_joy_specs(run_config)
    if flags["rviz"]:
        specs += _create_viewer_specs(run_config)
    return specs


def _parse_argument(expected_type: Any, value: Any) -> Any:
    try:
        return TypeAdapter(expected_type).validate_python(value)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise UserError(
            f"{first_error['loc'][0]}:={first_error['input']} is not valid. {first_error['msg']}."
        ) from None


def _create_spec(
    run_config: RunConfig, package: str, executable: str, **fields: Any
) -> ProcessSpec:
    environment = discovery.get_environment(run_config.network)
    return ProcessSpec(package, executable, run_config.namespace, environment, **fields)


def _get_node_parameters(run_config: RunConfig, node_name: str) -> dict[str, Any]:
    """Leave out a false `use_sim_time`, which would override a parent's SetParameter."""
    values = run_config.nodes[node_name]
    return {name: value for name, value in values.items() if name != "use_sim_time" or value}


def _create_container_spec(run_config: RunConfig, temporary_directory: Path) -> ProcessSpec:
    path = temporary_directory / "nodes.json"
    path.write_text(
        json.dumps({name: _get_node_parameters(run_config, name) for name in run_config.nodes})
    )
    return _create_spec(
        run_config,
        "robot_bringup",
        "node_container",
        arguments=[run_config.namespace, str(path)],
        shutdown_on_exit="player" in run_config.nodes,
    )


def _create_node_specs(run_config: RunConfig) -> list[ProcessSpec]:
    for name in run_config.nodes:
        if NODES[name].component_module:  # else it would fail alone, and the others would run
            NODES[name].create_component(run_config.get_node_config(name), DEFAULT_CONTEXT)
    return [
        _create_spec(
            run_config,
            NODES[name].ros_package,
            name,
            parameters=_get_node_parameters(run_config, name),
            shutdown_on_exit=name == "player",
        )
        for name in run_config.nodes
    ]


def _create_joy_specs(run_config: RunConfig) -> list[ProcessSpec]:
    chassis = run_config.robot.chassis
    max_speed = JOY_SPEED_FRACTION * chassis.max_speed
    max_turn_rate = max_speed * get_max_curvature(chassis)
    teleop_defaults = {
        "require_enable_button": True,
        "enable_button": DEADMAN_BUTTON,
        "axis_linear.x": THROTTLE_AXIS,
        "scale_linear.x": max_speed,
        "axis_angular.yaw": STEERING_AXIS,
        "scale_angular.yaw": max_turn_rate if chassis.steered else chassis.max_turn_rate,
        "inverted_reverse": chassis.steered,
    }
    sections = run_config.component_parameters.external_sections
    return [
        _create_spec(
            run_config,
            "joy",
            "game_controller_node",
            parameters={**sections.get("joy_node", {}), **sections.get("game_controller_node", {})},
            required_by="joy",
        ),
        _create_spec(
            run_config,
            "teleop_twist_joy",
            "teleop_node",
            parameters={
                **teleop_defaults,
                **sections.get("teleop_twist_joy_node", {}),
                "publish_stamped_twist": True,
            },
            remappings=[[topics.CMD_VEL.name, topics.CMD_TELEOP.name]],
            required_by="joy",
        ),
    ]


def _create_viewer_specs(run_config: RunConfig) -> list[ProcessSpec]:
    layout = ["-d", str(CONFIG_DIRECTORY / "rovuno.rviz")]
    perspective = ["--perspective-file", str(CONFIG_DIRECTORY / "rovuno.perspective")]
    return [
        _create_spec(
            run_config,
            "rviz2",
            "rviz2",
            arguments=layout,
            remappings=TF_REMAPPINGS,
            required_by="rviz",
        ),
        _create_spec(run_config, "rqt_gui", "rqt_gui", arguments=perspective, required_by="rviz"),
    ]


def main() -> int:
    """Usage: launch_config MODE ARGUMENTS_AS_JSON TEMPORARY_DIRECTORY."""
    mode, arguments, temporary_directory = sys.argv[1:]
    try:
        specs = create_process_specs(mode, json.loads(arguments), Path(temporary_directory))
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    print(json.dumps([asdict(spec) for spec in specs]))
    return 0

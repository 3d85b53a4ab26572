"""Builds the launch descriptions.

`ros2 launch` imports this module under the system Python, so it and its imports may use only the
standard library and ROS's own packages. `launch_config` does the rest in a subprocess.
"""

import atexit
import inspect
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ament_index_python import has_resource
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from robot_bringup.launch_process import LAUNCH_FLAG_HELP, PARENT_NAMESPACE_KEY, ProcessSpec
from robot_bringup.run_options import OPTION_HELP, RunOptions
from robot_core.errors import UserError

REPLAY_OPTIONS = ("params", "model", "route", "driver", "record", "network", "namespace")


def create_run_description(mode: str) -> LaunchDescription:
    option_names = [field.name for field in fields(RunOptions)]
    return _create_description(mode, _declare_arguments(option_names, list(LAUNCH_FLAG_HELP)))


def create_replay_description() -> LaunchDescription:
    bag = DeclareLaunchArgument("bag", description="The recording to replay.")
    arguments = _declare_arguments(REPLAY_OPTIONS, ["rviz", "separate_processes"])
    return _create_description("replay", [bag, *arguments])


def _declare_arguments(
    option_names: Sequence[str], flag_names: Sequence[str]
) -> list[DeclareLaunchArgument]:
    defaults = {name: str(getattr(RunOptions(), name)).lower() for name in option_names}
    descriptions = OPTION_HELP | LAUNCH_FLAG_HELP
    return [
        DeclareLaunchArgument(name, default_value=default, description=descriptions[name])
        for name, default in (defaults | dict.fromkeys(flag_names, "false")).items()
    ]


def _create_description(mode: str, arguments: Sequence[DeclareLaunchArgument]) -> LaunchDescription:
    """Return a description that neither reads nor changes the arguments of a parent file."""

    def remove_inherited_arguments(context: LaunchContext) -> None:
        if (passed_names := _get_passed_argument_names(context)) is not None:
            for name in {argument.name for argument in arguments} - passed_names:
                context.launch_configurations.pop(name, None)

    def create_nodes(context: LaunchContext) -> list[Node]:
        values = {item.name: context.launch_configurations[item.name] for item in arguments}
        values[PARENT_NAMESPACE_KEY] = context.launch_configurations.get(PARENT_NAMESPACE_KEY, "")
        specs = _run_launch_config(mode, values, context)
        _check_packages(specs)
        return [_create_node(spec) for spec in specs]

    actions = [
        OpaqueFunction(function=remove_inherited_arguments),
        *arguments,
        OpaqueFunction(function=create_nodes),
    ]
    return LaunchDescription([GroupAction(actions, scoped=True)])


def _get_passed_argument_names(context: LaunchContext) -> set[str] | None:
    """Return the argument names of the action that included this file, or None if there is none.

    The context mixes them with those of every parent and earlier sibling. Only the call stack
    refers to the including action, because launch visits its entities recursively.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        entity: Any = frame.f_locals.get("entity")
        if isinstance(entity, IncludeLaunchDescription):
            return {
                perform_substitutions(context, normalize_to_list_of_substitutions(name))
                for name, _ in entity.launch_arguments
            }
    return None


def _run_launch_config(
    mode: str, arguments: Mapping[str, str], context: LaunchContext
) -> list[ProcessSpec]:
    temporary_directory = tempfile.mkdtemp(prefix="rovuno-")
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    executable = ExecutableInPackage("launch_config", "robot_bringup").perform(context)
    command = [executable, mode, json.dumps(arguments), temporary_directory]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise UserError(result.stderr.strip())
    return [ProcessSpec(**spec) for spec in json.loads(result.stdout)]


def _check_packages(specs: Sequence[ProcessSpec]) -> None:
    """Raise UserError if the package of an optional process is not installed."""
    missing = [
        spec for spec in specs if spec.required_by and not has_resource("packages", spec.package)
    ]
    if missing:
        arguments = " and ".join(sorted({f"{spec.required_by}:=true" for spec in missing}))
        prefix = f"ros-{os.environ.get('ROS_DISTRO', 'jazzy')}-"
        apt_names = " ".join(prefix + spec.package.replace("_", "-") for spec in missing)
        raise UserError(
            f"For {arguments}, these ROS packages are missing:"
            f" {', '.join(spec.package for spec in missing)}. Run `sudo apt install {apt_names}`."
        )


def _create_node(spec: ProcessSpec) -> Node:
    parameters = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in spec.parameters.items()
    }
    return Node(
        package=spec.package,
        executable=spec.executable,
        namespace=spec.namespace,
        parameters=[parameters] if parameters else None,
        arguments=spec.arguments,
        remappings=[tuple(remapping) for remapping in spec.remappings],
        additional_env=spec.environment,
        output="screen",
        on_exit=[Shutdown(reason=f"{spec.executable} finished")] if spec.shutdown_on_exit else None,
    )

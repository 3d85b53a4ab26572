"""What a launch file and `launch_config` exchange. This module uses only the standard library."""

from dataclasses import dataclass, field

PARENT_NAMESPACE_KEY = "ros_namespace"  # the launch configuration that PushRosNamespace sets
LAUNCH_FLAG_HELP = {
    "rviz": "Open RViz and rqt.",
    "joy": "Drive with a gamepad, while its deadman button is held.",
    "separate_processes": "Start a process per node, in place of one for all nodes.",
}


@dataclass(frozen=True)
class ProcessSpec:
    """One process to launch. Its fields are JSON types.

    A missing `package` is reported with the launch argument `required_by`, if that is set.
    """

    package: str
    executable: str
    namespace: str
    environment: dict[str, str]
    parameters: dict[str, bool | int | float | str] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)
    remappings: list[list[str]] = field(default_factory=list)  # [from, to]
    shutdown_on_exit: bool = False
    required_by: str = ""

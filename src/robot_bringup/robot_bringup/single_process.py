"""Runs the nodes of a run configuration in this process, on one executor."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robot_bringup.registry import NODES
from robot_bringup.run_config import RunConfig, create_run_config
from robot_bringup.run_options import RunOptions
from robot_core.ros.node_lock import lock_nodes
from robot_core.ros.runtime import RosRuntime

QUIET_ARGUMENTS = ["--ros-args", "--log-level", "warn"]


@dataclass(frozen=True)
class RunningNodes:
    runtime: RosRuntime
    run_config: RunConfig
    nodes: dict[str, Any]  # by node name


def start_nodes(runtime: RosRuntime, run_config: RunConfig) -> RunningNodes:
    nodes = {
        name: runtime.add_node(NODES[name].load_node_class(), values, run_config.namespace)
        for name, values in run_config.nodes.items()
    }
    return RunningNodes(runtime, run_config, nodes)


@contextmanager
def run_in_process(
    modes: Sequence[str], options: RunOptions, quiet: bool = False
) -> Iterator[RunningNodes]:
    """Yield the started nodes of `modes`. They process events while the runtime spins."""
    with tempfile.TemporaryDirectory(prefix="rovuno-") as temporary_directory:
        run_config = create_run_config(modes, options, Path(temporary_directory))
        with (
            lock_nodes(run_config.namespace, run_config.nodes),
            RosRuntime(QUIET_ARGUMENTS if quiet else None, run_config.network) as runtime,
        ):
            yield start_nodes(runtime, run_config)

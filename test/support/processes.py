"""Starts commands and nodes as subprocesses. `run_in_process` runs nodes in this process."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from robot_bringup.registry import NODES

EXIT_TIMEOUT = 30  # s


def get_rovuno_command(*arguments):
    return [sys.executable, "-m", "robot_bringup", *map(str, arguments)]


def get_node_command(run_config, name, directory):
    """Return the command that starts one node as launch does. Its parameters go in `directory`."""
    file = directory / f"{name}.yaml"
    YAML().dump({"/**": {"ros__parameters": dict(run_config.nodes[name])}}, file)
    main = f"from {NODES[name].package}.{name}_node import main; raise SystemExit(main())"
    remap = f"__ns:={run_config.namespace}"
    return [sys.executable, "-c", main, "--ros-args", "-r", remap, "--params-file", str(file)]


@contextlib.contextmanager
def start_process(command, **options):
    """Yield the process, and stop it with SIGINT. `returncode` then holds its exit status."""
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
        try:
            process.wait(EXIT_TIMEOUT)
        finally:
            process.kill()


def get_support_environment():
    """Return an environment in which `python -m support.NAME` works from any directory."""
    paths = [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

"""Runs the recorder or the player in this process, for `rovuno bag`."""

import functools
import math
from pathlib import Path

from robot_bringup import single_process
from robot_bringup.robot_client import find_robot_namespace
from robot_bringup.run_config import create_replay_config
from robot_bringup.run_options import RunOptions, normalize_namespace
from robot_core import topics
from robot_core.bags.writer import check_new_bag_path
from robot_core.errors import UserError
from robot_core.progress import log_progress
from robot_core.ros.runtime import RosRuntime
from robot_recorder.async_writer import create_timestamped_path
from robot_recorder.config import PlayerConfig
from robot_recorder.player_node import PlayerNode
from robot_recorder.recorder_node import RecorderNode

# A running robot has its own recorder, and only that one may respond to the cockpit.
STANDALONE_RECORDER_ARGUMENTS = [
    "--ros-args",
    *("-r", "__node:=bag_recorder"),
    *("-r", f"{topics.RECORD}:=~/record"),
    *("-r", f"{topics.RECORD_DISCARD}:=~/discard"),
    *("-r", f"{topics.RECORDER_STATE.name}:=~/state"),
]


def record_bag(output: Path | None, duration: float | None, namespace: str, network: bool) -> Path:
    """Record a running robot, and return the bag's path.

    Args:
        output: A new bag directory, or None for a timestamped one under runs/.
        duration: Seconds to record, or None to record until Ctrl-C.
        namespace: The robot's namespace, or empty to discover it.
        network: Discover nodes on other machines too.
    """
    path = output or create_timestamped_path(Path("runs"))
    check_new_bag_path(path)
    with RosRuntime(network=network) as runtime:
        namespace = (
            normalize_namespace(namespace) if namespace else find_robot_namespace(runtime, "")
        )
        create_recorder = functools.partial(RecorderNode, cli_args=STANDALONE_RECORDER_ARGUMENTS)
        recorder = runtime.add_node(create_recorder, {"path": str(path)}, namespace)
        log_progress("Ctrl-C ends the recording.")
        runtime.spin(lambda: not recorder.is_recording, math.inf if duration is None else duration)
    if not path.exists():  # the recorder removes an empty bag
        raise UserError(f"No message was received from a robot at {namespace}; check --namespace.")
    return path


def play_bag(bag_path: Path, rate: float, network: bool) -> int:
    """Publish every topic of a bag at `rate` times real time, and return the message count."""
    values = PlayerConfig.from_flat_dict({"path": str(bag_path), "rate": rate}).to_flat_dict()
    with RosRuntime(network=network) as runtime:
        return _spin_until_finished(runtime, runtime.add_node(PlayerNode, values))


def replay_bag(bag_path: Path, options: RunOptions) -> int:
    """Publish a bag's inputs to the control nodes in real time, and return the message count."""
    run_config = create_replay_config(bag_path, options)
    with RosRuntime(network=False) as runtime:
        player = single_process.start_nodes(runtime, run_config).nodes["player"]
        return _spin_until_finished(runtime, player)


def _spin_until_finished(runtime: RosRuntime, player: PlayerNode) -> int:
    log_progress(f"Playing {player.config.path}; Ctrl-C stops.")
    runtime.spin(lambda: player.finished)
    return player.published_count

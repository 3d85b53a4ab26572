"""`rovuno bag replay` without ROS: replays a bag on its own clock, and records the result."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from robot_bringup.registry import NODES
from robot_bringup.run_config import RunConfig, create_replay_config
from robot_bringup.run_options import RunOptions
from robot_core.bags.reader import Bag
from robot_core.bags.writer import BagWriter
from robot_core.component import ComponentContext
from robot_core.file_io import atomic_write
from robot_core.progress import track_progress
from robot_evaluation.replay import replay_offline
from robot_recorder.bag_contents import INPUT_TOPICS, save_parameters_to_bag


def replay_bag_offline(bag_path: Path, options: RunOptions) -> int:
    """Replay `bag_path` into the bag `options.record`, if given, and return the input count."""
    run_config = create_replay_config(bag_path, options)
    context = ComponentContext(namespace=run_config.namespace)
    components = [
        NODES[name].create_component(run_config.get_node_config(name), context)
        for name in run_config.nodes
        if NODES[name].component_module
    ]
    output_path = str(run_config.nodes["recorder"]["path"])
    input_count = 0
    with _open_bag(Path(output_path), run_config) if output_path else nullcontext() as writer:
        for item in track_progress(replay_offline(Bag(bag_path), components), "Replaying"):
            input_count += item.topic in INPUT_TOPICS
            if writer:
                writer.write(item.topic, item.message, item.time)
    return input_count


@contextmanager
def _open_bag(path: Path, run_config: RunConfig) -> Iterator[BagWriter]:
    with atomic_write(path) as bag_path, BagWriter(bag_path, run_config.namespace) as writer:
        save_parameters_to_bag(run_config.component_parameters, bag_path)
        yield writer

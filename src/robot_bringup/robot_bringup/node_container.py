"""The `node_container` executable: runs the nodes that `launch_config` resolved in one process."""

import json
import signal
import sys
from pathlib import Path

from robot_bringup.registry import NODES
from robot_core.errors import UserError
from robot_core.ros.node_lock import lock_nodes
from robot_core.ros.runtime import RosRuntime


def main() -> int:
    """Usage: node_container NAMESPACE PARAMETERS_BY_NODE.json [--ros-args ...]."""
    # ros2 launch forwards the terminal's SIGINT, so a second one may arrive during shutdown.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    namespace, path = sys.argv[1:3]
    parameters_by_node = json.loads(Path(path).read_text())
    try:
        with lock_nodes(namespace, parameters_by_node), RosRuntime(sys.argv, None) as runtime:
            nodes = {
                name: runtime.add_node(NODES[name].load_node_class(), values, namespace)
                for name, values in parameters_by_node.items()
            }
            player = nodes.get("player")
            runtime.spin(lambda: player and player.finished)
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    return 0

"""The options of a run, which are both launch arguments and `rovuno run` flags.

Launch files import this module, so it must use only the standard library.
"""

import re
from dataclasses import dataclass

from robot_core.errors import UserError

OPTION_HELP = {
    "sim": "Drive a simulated robot, under the namespace /sim.",
    "port": "The Uno's serial port, or ble:NAME. By default it is detected.",
    "params": "A parameter file, or the name of a preset: blog, paper, sim_line, sim_car or"
    " sim_differential.",
    "model": "The colour model (line) or the policy (imitation).",
    "route": "The route for line mode, such as black,red,green.",
    "driver": "The driver in imitation mode: policy, edges, floor or sonar.",
    "camera": "A webcam's index, a video file or an MJPEG URL; none if another node publishes the"
    " frames.",
    "record": "Record into this new bag; true chooses a name under runs/.",
    "network": "Open the cockpit and DDS to the network.",
    "namespace": "The robot's ROS namespace.",
    "seed": "The seed of the simulated course or building.",
    "only": "Start only these nodes of the mode, separated by commas.",
    "without": "Leave out these nodes of the mode, separated by commas.",
}


@dataclass(frozen=True)
class RunOptions:
    sim: bool = False
    port: str = ""
    params: str = ""
    model: str = ""
    route: str = ""
    driver: str = ""
    camera: str = ""
    record: str = ""
    network: bool = False
    namespace: str = ""
    seed: int = 0
    only: str = ""
    without: str = ""


def normalize_namespace(namespace: str) -> str:
    """Return `namespace` with one leading slash and no trailing one, such as /lab/two."""
    name = namespace.strip("/")
    if name and not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise UserError(f"'{name}' is not a ROS namespace; use letters, digits and _.")
    return f"/{name}"

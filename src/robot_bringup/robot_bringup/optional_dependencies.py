"""The modules of the optional dependencies, and the errors shown when they are missing."""

from importlib.util import find_spec

ROS_MODULES = ("rclpy", "rcl_interfaces", "std_srvs")
NO_ROS_ERROR = (
    "This command needs ROS 2: source a Jazzy install, or on x86-64 Linux run"
    " `pip install '.[ros]'` in a clone of Rovuno, inside a virtual environment."
)
NO_TENSORFLOW_ERROR = (
    "Training needs TensorFlow: run `pip install '.[train]'` in a clone of Rovuno."
)


def is_ros_installed() -> bool:
    return find_spec("rclpy") is not None

"""The parameters of the `state_publisher` node."""

from imitation_driver.config import CameraViewConfig
from robot_core.config.base import define_parameter
from robot_core.config.robot import RobotConfig


class StatePublisherConfig(RobotConfig):
    """`view` defaults to that of the policy's section."""

    rate: float = define_parameter(
        20.0, "Rate of `odom`, `joint_states` and `tf`.", unit="Hz", ge=1, le=100
    )
    view: CameraViewConfig = CameraViewConfig()

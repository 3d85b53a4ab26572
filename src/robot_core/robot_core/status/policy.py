"""The status on `policy/state`."""

from enum import StrEnum

from robot_core.status.base import NodeStatus


class PolicyReason(StrEnum):
    """Why the policy node drives or stops."""

    DRIVING = "driving"
    WAITING_FOR_ROBOT_INFO = "waiting_for_robot_info"  # only with a simulation-only model
    SIMULATION_ONLY_MODEL = "simulation_only_model"  # and the robot is real
    SENSOR_TIMEOUT = "sensor_timeout"  # no fresh frame or range has led to a command
    CAMERA_FROZEN = "camera_frozen"
    CAMERA_COVERED = "camera_covered"
    CAMERA_ROTATED = "camera_rotated"  # portrait frames for a landscape model, or the reverse
    SONAR_FAULT = "sonar_fault"
    NO_FREE_SPACE = "no_free_space"
    CONFIDENT_STOP = "confident_stop"  # the policy predicts the STOP sector, on a real robot


# The reasons for which the node commands a stop because a sensor has failed.
SENSOR_FAULT_REASONS = (
    PolicyReason.CAMERA_FROZEN,
    PolicyReason.CAMERA_COVERED,
    PolicyReason.CAMERA_ROTATED,
    PolicyReason.SONAR_FAULT,
)


class PolicyStatus(NodeStatus):
    NODE_NAME = "policy"

    driver: str  # name of the controller
    model: str  # path of its model file
    reason_code: PolicyReason | None = None  # None in bags of Rovuno 0.1
    scene_changing: bool | None = None  # the camera's view changes; None without frames

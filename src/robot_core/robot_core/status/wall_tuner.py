"""The status on `wall_tuner/state`."""

from enum import StrEnum

from robot_core.status.base import NodeStatus


class WallTunerState(StrEnum):
    WAITING = "waiting"  # for the robot to be armed
    MEASURING = "measuring"
    SAVING = "saving"  # waiting for the bridge to confirm the result
    TUNED = "tuned"
    FAILED = "failed"


class WallTunerStatus(NodeStatus):
    NODE_NAME = "wall_tuner"

    state: WallTunerState

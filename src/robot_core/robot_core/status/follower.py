"""The status on `line/state`."""

from enum import StrEnum

from robot_core.status.base import NodeStatus


class FollowerState(StrEnum):
    READY = "ready"  # disarmed; the route restarts at the next arming
    PAUSED = "paused"  # teleop or another mode drives; route progress is kept
    WAITING = "waiting"  # the arbiter allows no motion
    TUNING = "tuning"  # measuring the drivetrain
    STARTING = "starting"
    FOLLOWING = "following"
    CLASSIFYING_JUNCTION = "surveying"
    TURNING = "turning"
    CROSSING_GAP = "bridging"
    SEARCHING = "searching"
    FINISHED = "finished"
    LOST = "lost"
    FAULT = "fault"


class FollowerStatus(NodeStatus):
    NODE_NAME = "follower"

    state: FollowerState
    route: str
    step: int | None = None  # index into the route; None for a route of preferences
    color: str  # of the tape that is being followed
    junctions: int  # junctions passed
    decision: str  # description of the choice at the last junction
    floor_changing: bool | None = None  # a sensor has just crossed the edge of a tape

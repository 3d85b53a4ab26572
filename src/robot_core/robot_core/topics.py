"""The topics and services that connect the nodes. Names are relative to the robot's namespace."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from robot_core import serialization, spatial_messages
from robot_core.config.robot import SONAR_NAMES
from robot_core.serialization import Codec, create_status_codec
from robot_core.status.arbiter import ArbiterStatus
from robot_core.status.bridge import BridgeStatus
from robot_core.status.classifier import ClassifierStatus
from robot_core.status.follower import FollowerStatus
from robot_core.status.policy import PolicyStatus
from robot_core.status.recorder import RecorderStatus
from robot_core.status.wall_tuner import WallTunerStatus


class QosPreset(Enum):
    """Quality of service. Every preset but EVENT has a history depth of 1."""

    SENSOR = auto()  # subscribers are best-effort
    COMMAND = auto()  # reliable and volatile
    STATE = auto()  # reliable and transient-local
    EVENT = auto()  # reliable and volatile, with a queue


@dataclass(frozen=True, eq=False)
class Topic[T]:
    """A topic whose messages decode to T. Topics are compared by identity."""

    name: str
    codec: Codec[T]
    qos: QosPreset


COLOR_RAW = Topic("color/raw", serialization.COLOR_READING, QosPreset.SENSOR)
COLOR_CLASSES = Topic("color/classes", serialization.COLOR_CLASSES, QosPreset.SENSOR)
RANGE = {
    name: Topic(f"range/{name}", serialization.RANGE, QosPreset.SENSOR) for name in SONAR_NAMES
}
IMAGE = Topic("camera/image_raw", serialization.FRAME, QosPreset.SENSOR)
IMAGE_COMPRESSED = Topic(
    "camera/image_raw/compressed", serialization.COMPRESSED_FRAME, QosPreset.SENSOR
)
BUTTON = Topic("button", serialization.STRING, QosPreset.EVENT)  # "press" or "hold"

CMD_VEL = Topic("cmd_vel", serialization.TWIST, QosPreset.COMMAND)
CMD_TELEOP = Topic("cmd_vel/person", serialization.VELOCITY_STAMPED, QosPreset.COMMAND)
CMD_LINE = Topic("cmd_vel/line", serialization.VELOCITY_STAMPED, QosPreset.COMMAND)
CMD_POLICY = Topic("cmd_vel/policy", serialization.VELOCITY_STAMPED, QosPreset.COMMAND)
CMD_TUNING = Topic("cmd_vel/tuning", serialization.VELOCITY_STAMPED, QosPreset.COMMAND)
CMD_SAFE = Topic("cmd_vel/safe", serialization.VELOCITY_STAMPED, QosPreset.COMMAND)
ESTOP = Topic("estop", serialization.BOOL, QosPreset.EVENT)

ROBOT_INFO = Topic("robot_info", serialization.ROBOT_INFO, QosPreset.STATE)
DRIVETRAIN = Topic("drivetrain", serialization.DRIVETRAIN, QosPreset.STATE)
DRIVETRAIN_MEASUREMENT = Topic("drivetrain/measurement", serialization.DRIVETRAIN, QosPreset.EVENT)
TUNING_REPORT = Topic("drivetrain/report", serialization.TUNING_REPORT, QosPreset.EVENT)
ARBITER_STATE = Topic("state", create_status_codec(ArbiterStatus), QosPreset.STATE)
BRIDGE_STATE = Topic("bridge/state", create_status_codec(BridgeStatus), QosPreset.STATE)
COLOR_STATE = Topic("color/state", create_status_codec(ClassifierStatus), QosPreset.STATE)
LINE_STATE = Topic("line/state", create_status_codec(FollowerStatus), QosPreset.STATE)
POLICY_STATE = Topic("policy/state", create_status_codec(PolicyStatus), QosPreset.STATE)
RECORDER_STATE = Topic("recorder/state", create_status_codec(RecorderStatus), QosPreset.STATE)
WALL_TUNER_STATE = Topic("wall_tuner/state", create_status_codec(WallTunerStatus), QosPreset.STATE)
STATE_TOPICS: tuple[Topic[Any], ...] = (
    ARBITER_STATE, BRIDGE_STATE, COLOR_STATE, LINE_STATE, POLICY_STATE, RECORDER_STATE,
)  # fmt: skip
DIAGNOSTICS = Topic("/diagnostics", serialization.DIAGNOSTICS, QosPreset.EVENT)
ROBOT_DESCRIPTION = Topic("robot_description", serialization.STRING, QosPreset.STATE)
TF_STATIC = Topic("tf_static", spatial_messages.TRANSFORMS, QosPreset.STATE)

# Published only while they have subscribers.
ODOM = Topic("odom", spatial_messages.ODOMETRY, QosPreset.SENSOR)
TF = Topic("tf", spatial_messages.TRANSFORMS, QosPreset.EVENT)
JOINT_STATES = Topic("joint_states", spatial_messages.JOINT_STATES, QosPreset.SENSOR)
CAMERA_INFO = Topic("camera/camera_info", spatial_messages.CAMERA_INFO, QosPreset.SENSOR)
MARKERS = Topic("markers", spatial_messages.MARKERS, QosPreset.SENSOR)
SIM_GROUND_TRUTH = Topic("sim/ground_truth", spatial_messages.ODOMETRY, QosPreset.SENSOR)
COLOR_LABELS = Topic("color/labels", serialization.STRING, QosPreset.SENSOR)
LINE_OFFSET = Topic("line/offset", serialization.FLOAT, QosPreset.SENSOR)
POLICY_SECTORS = Topic("policy/sectors", serialization.FLOATS, QosPreset.SENSOR)
POLICY_INPUT = Topic("policy/input", serialization.FRAME, QosPreset.SENSOR)
SIM_MAP = Topic("sim/map/compressed", serialization.COMPRESSED_FRAME, QosPreset.SENSOR)

ARM = "arm"  # std_srvs/SetBool
RESUME = "resume"  # std_srvs/Trigger
ESTOP_RELEASE = "estop/release"  # std_srvs/Trigger
TUNE = "tune"  # std_srvs/Trigger
RECORD = "record"  # std_srvs/SetBool
RECORD_DISCARD = "record/discard"  # std_srvs/Trigger
CALIBRATE_WHITE = "color/calibrate/white"  # std_srvs/Trigger
CALIBRATE_BLACK = "color/calibrate/black"  # std_srvs/Trigger
CALIBRATE_CANCEL = "color/calibrate/cancel"  # std_srvs/Trigger
COLLECT = "color/collect"  # std_srvs/SetBool
COLLECT_KEEPALIVE = "color/collect/keepalive"  # std_srvs/Trigger


@cache
def get_rgbc_topic(sensor_index: int) -> Topic[list[float]]:
    """Return the topic of one sensor's counts. It is published only while it has subscribers."""
    return Topic(f"color/sensor{sensor_index}/rgbc", serialization.RGBC, QosPreset.SENSOR)

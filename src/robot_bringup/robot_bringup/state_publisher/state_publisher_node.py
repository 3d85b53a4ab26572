"""The `state_publisher` node. It builds a message only while its topic has subscribers."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from robot_bringup.robot_description import (
    compute_focal_length,
    compute_joint_positions,
    create_joints,
    create_urdf,
)
from robot_bringup.state_publisher.config import StatePublisherConfig
from robot_bringup.state_publisher.marker_history import MarkerHistory
from robot_bringup.state_publisher.pose_estimator import PoseEstimator
from robot_core import topics
from robot_core.data_types import DiagnosticStatus, Frame, Level, VelocityStamped
from robot_core.ros.node import RobotNode
from robot_core.ros.runtime import run_node
from robot_core.serialization import BASE_FRAME
from robot_core.spatial_messages import ODOM_FRAME, CameraIntrinsics, FrameTransform, JointStates
from robot_core.status.bridge import BridgeStatus
from robot_core.topics import Topic

DISCOVERY_POLL_PERIOD = 0.5  # s; also the period of the markers
STAMPED_COMMAND_WARNING = (
    "TwistStamped on cmd_vel is ignored, because that topic takes Twist; start its publisher with"
    " `--ros-args -r cmd_vel:=cmd_vel/person`."
)


class StatePublisherNode(RobotNode[StatePublisherConfig]):
    def __init__(self, **options: Any) -> None:
        super().__init__("state_publisher", StatePublisherConfig, **options)
        config = self.config
        self._estimator, self._history = PoseEstimator(config), MarkerHistory(config)
        self._joints = create_joints(config, config.view)
        latched: dict[Topic[Any], Any] = {
            topics.ROBOT_DESCRIPTION: create_urdf(config, config.view)
        }
        outputs: list[Topic[Any]] = [topics.ODOM, topics.JOINT_STATES, topics.CAMERA_INFO]
        if find_spec("visualization_msgs"):
            outputs.append(topics.MARKERS)
        if find_spec("tf2_msgs"):  # the community wheels lack it
            outputs.append(topics.TF)
            latched[topics.TF_STATIC] = [
                joint.get_transform(self.get_stamp()) for joint in self._joints if not joint.axis
            ]
        self._outputs = {topic: self.create_typed_publisher(topic) for topic in outputs}
        self._subscribed_outputs: set[Topic[Any]] = set()
        self._optional_subscriptions: dict[Topic[Any], Any] = {}
        self._has_stamped_publisher = self._has_diagnostics = False
        self._command_topic_name = self.resolve_topic_name(topics.CMD_VEL.name)
        for topic, message in latched.items():
            self.create_typed_publisher(topic).publish(message)
        self.subscribe(topics.CMD_SAFE, self._handle_command)
        self.subscribe(topics.BRIDGE_STATE, self._handle_bridge_status)
        self.subscribe(
            topics.DRIVETRAIN,
            lambda model: self._estimator.set_drivetrain(model, self.get_steady_time()),
        )
        self.create_steady_timer(1 / config.rate, self._publish_state)
        self.create_steady_timer(DISCOVERY_POLL_PERIOD, self._poll_discovery)

    def _handle_command(self, command: VelocityStamped) -> None:
        self._estimator.set_command(command.velocity, self.get_steady_time())

    def _handle_bridge_status(self, status: BridgeStatus) -> None:
        is_enabled = status.connected and status.armed and not status.estop
        self._estimator.set_enabled(is_enabled, self.get_steady_time())

    def _publish_camera_info(self, frame: Frame) -> None:
        height, width = frame.bgr.shape[:2]
        focal_length = compute_focal_length(self.config.view, width)
        intrinsics = CameraIntrinsics(frame.stamp, width, height, focal_length)
        self._outputs[topics.CAMERA_INFO].publish(intrinsics)

    def _publish_state(self) -> None:
        estimator, subscribed = self._estimator, self._subscribed_outputs
        estimator.update(self.get_steady_time())
        pose, stamp = estimator.pose, self.get_stamp()
        self._history.add_pose(pose)
        if topics.ODOM in subscribed:
            self._outputs[topics.ODOM].publish(estimator.get_estimate(stamp))
        if subscribed.isdisjoint((topics.JOINT_STATES, topics.TF)):
            return
        positions = compute_joint_positions(
            estimator.chassis, estimator.signed_distance, pose.heading, estimator.command
        )
        if topics.JOINT_STATES in subscribed:
            self._outputs[topics.JOINT_STATES].publish(JointStates(stamp, positions))
        if topics.TF in subscribed:
            yaw = math.remainder(pose.heading, math.tau)
            base = FrameTransform(stamp, ODOM_FRAME, BASE_FRAME, (pose.x, pose.y, 0), (0, 0, yaw))
            moving = (joint for joint in self._joints if joint.axis)
            transforms = [joint.get_transform(stamp, positions[joint.name]) for joint in moving]
            self._outputs[topics.TF].publish([base, *transforms])

    def get_status(self) -> DiagnosticStatus:
        if self._has_stamped_publisher:
            return DiagnosticStatus("", Level.WARN, STAMPED_COMMAND_WARNING)
        return DiagnosticStatus("", Level.OK, "cmd_vel has no publisher of another type.")

    def _check_command_type(self) -> None:
        """Report a TwistStamped publisher on `cmd_vel`, which DDS silently leaves unmatched."""
        publishers = self.get_publishers_info_by_topic(self._command_topic_name)
        is_stamped = any(
            publisher.topic_type == topics.CMD_TELEOP.codec.message_type for publisher in publishers
        )
        if is_stamped and not self._has_stamped_publisher:
            self.get_logger().warning(STAMPED_COMMAND_WARNING)
            if not self._has_diagnostics:
                self._has_diagnostics = True
                self.start_diagnostics(self.get_status)
        self._has_stamped_publisher = is_stamped

    def _poll_discovery(self) -> None:
        self._check_command_type()
        self._subscribed_outputs = subscribed = {
            topic for topic, publisher in self._outputs.items() if publisher.has_subscribers
        }
        handlers: dict[Topic[Any], Callable[[Any], None]] = {}
        # A camera driver of another package publishes its own calibration.
        if topics.CAMERA_INFO in subscribed and self.count_publishers(topics.CAMERA_INFO.name) < 2:
            handlers[topics.IMAGE] = self._publish_camera_info
        if topics.MARKERS in subscribed:
            handlers |= dict.fromkeys(topics.RANGE.values(), self._history.add_range)
            handlers[topics.LINE_STATE] = self._history.add_follower_status
            self._outputs[topics.MARKERS].publish(self._history.create_markers(self.get_stamp()))
        for topic in self._optional_subscriptions.keys() - handlers.keys():
            self.destroy_subscription(self._optional_subscriptions.pop(topic))
        for topic in handlers.keys() - self._optional_subscriptions.keys():
            self._optional_subscriptions[topic] = self.subscribe(topic, handlers[topic])


def main() -> int:
    return run_node(StatePublisherNode)

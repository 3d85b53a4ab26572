import math
import subprocess
import sys

import pytest

from robot_bringup.run_config import create_run_config
from robot_bringup.run_options import RunOptions
from robot_bringup.state_publisher.marker_history import MarkerHistory
from robot_bringup.state_publisher.pose_estimator import PoseEstimator
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.data_types import Pose, RangeReading, Velocity
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.spatial_messages import FrameTransform


def drive(velocity, duration, is_enabled=True, stage=TuningStage.UNTUNED):
    estimator = PoseEstimator(RobotConfig())
    estimator.set_drivetrain(DrivetrainMeasurement(stage), 0.0)
    estimator.set_enabled(is_enabled, 0.0)
    for index in range(round(duration / 0.05) + 1):
        estimator.set_command(velocity, index * 0.05)
        estimator.update(index * 0.05)
    return estimator


def test_the_pose_stops_when_the_commands_do():
    estimator = drive(Velocity(0.5), 2.0)
    estimator.update(60.0)
    assert estimator.pose.x == pytest.approx(0.5 * (2.0 + MOTOR_TIMEOUT), abs=0.01)


@pytest.mark.parametrize(("speed", "is_enabled"), [(0.5, False), (math.nan, True)])
def test_a_command_that_the_motors_ignore_moves_nothing(speed, is_enabled):
    assert drive(Velocity(speed), 1.0, is_enabled).pose == Pose(0.0, 0.0, 0.0)


def test_the_covariance_is_largest_sideways_and_smaller_after_tuning():
    untuned, tuned = (
        drive(Velocity(0.5), 4.0, stage=stage).get_estimate(0.0).pose_covariance
        for stage in (TuningStage.UNTUNED, TuningStage.TUNED)
    )
    assert 0 < tuned[0, 0] < tuned[1, 1] < untuned[1, 1]
    assert tuned[1, 2] > 0  # a heading error to the left is a position error to the left


def test_a_transform_round_trips():
    codec = topics.TF.codec
    original = FrameTransform(1.5, "base_link", "camera", (0.1, 0.0, 0.2), (-1.7, 0.2, -1.5))
    (decoded,) = codec.deserialize(codec.serialize([original]))
    assert (decoded.parent, decoded.child) == ("base_link", "camera")
    assert decoded.rpy == pytest.approx(original.rpy)


def test_an_echo_is_marked_in_the_odom_frame():
    robot = RobotConfig.from_flat_dict({"sonar.front": True})
    history = MarkerHistory(robot)
    history.add_pose(Pose(1.0, 0.0, math.pi / 2))
    for distance in (0.5, math.inf, math.nan, 0.5):
        history.add_range(RangeReading(0.0, "front", distance))
    codec = topics.MARKERS.codec
    _, obstacles = codec.deserialize(codec.serialize(history.create_markers(0.0)))
    assert obstacles.points == pytest.approx([complex(1.0, robot.chassis.front + 0.5)] * 2)


def test_a_run_publishes_the_standard_topics(runtime, tmp_path):
    from robot_bringup.single_process import start_nodes

    run_config = create_run_config(["imitation"], RunOptions(sim=True, without="cockpit"), tmp_path)
    node = start_nodes(runtime, run_config).nodes["recorder"]
    received = {}
    expected = (
        topics.ODOM, topics.SIM_GROUND_TRUTH, topics.JOINT_STATES, topics.CAMERA_INFO,
        topics.ROBOT_DESCRIPTION, topics.IMAGE,
    )  # fmt: skip
    for topic in expected:
        node.subscribe(topic, lambda message, topic=topic: received.update({topic: message}))
    assert runtime.spin(
        lambda: len(received) == len(expected) and received[topics.ODOM].pose.x > 0.1, timeout=60
    )
    camera = received[topics.CAMERA_INFO]
    assert (camera.height, camera.width) == received[topics.IMAGE].bgr.shape[:2]
    for name in received[topics.JOINT_STATES].positions:
        assert f'name="{name}" type="continuous"' in received[topics.ROBOT_DESCRIPTION]


def test_a_stamped_publisher_on_cmd_vel_is_reported_with_the_remedy(runtime):
    from robot_bringup.state_publisher.state_publisher_node import StatePublisherNode

    node, reports = runtime.add_node(StatePublisherNode), []
    node.subscribe(topics.DIAGNOSTICS, reports.append)
    code = (
        "import rclpy, geometry_msgs.msg as m; rclpy.init(); node = rclpy.create_node('teleop');"
        " node.create_publisher(m.TwistStamped, 'cmd_vel', 1); rclpy.spin(node)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        is_reported = runtime.spin(lambda: reports, timeout=30)
        process.kill()
    assert is_reported
    assert "cmd_vel:=cmd_vel/person" in reports[0].statuses[0].message

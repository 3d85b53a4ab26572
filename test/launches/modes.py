"""For `launch_test`: each mode's launch file drives its simulated robot, and exits cleanly.

`launch_test` runs under the system Python, so this file imports only ROS's own packages.
"""

import tempfile
import time
import unittest
from pathlib import Path

import launch_testing
import rclpy
import yaml
from ament_index_python import get_package_share_path
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, Range

TIMEOUT = 60.0  # s
MAP_TOPIC = "sim/map/compressed"
CORRIDOR_SENSORS = {"camera/image_raw/compressed": CompressedImage, "range/front": Range}
EXPECTED_TOPICS = {
    "line": {"color/raw": Image, "color/classes": PointCloud2, "cmd_vel/line": TwistStamped},
    "imitation": {**CORRIDOR_SENSORS, "cmd_vel/policy": TwistStamped},
    "teleop": {**CORRIDOR_SENSORS, "cmd_vel": Twist},
}
BAG_DIRECTORY = tempfile.TemporaryDirectory()


@launch_testing.parametrize("mode", list(EXPECTED_TOPICS))
def generate_test_description(mode):
    bag = Path(BAG_DIRECTORY.name, mode)
    file = get_package_share_path("robot_bringup") / "launch" / f"{mode}.launch.py"
    arguments = {"sim": "true", "record": str(bag)}
    robot = IncludeLaunchDescription(str(file), launch_arguments=arguments.items())
    return LaunchDescription([robot, launch_testing.actions.ReadyToTest()]), {"bag": bag}


def count_labeled_frames(recorder_status):
    return sum(int(item.value) for item in recorder_status.values if item.key.startswith("sector"))


class TestWhileRunning(unittest.TestCase):
    def setUp(self):
        rclpy.init()
        self.addCleanup(rclpy.try_shutdown)
        self.node = rclpy.create_node("launch_test", namespace="/sim")
        self.addCleanup(self.node.destroy_node)

    def spin_until(self, condition, description):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"timed out waiting for {description}")
            rclpy.spin_once(self.node, timeout_sec=0.1)

    def test_topics_are_published_and_the_robot_moves(self, mode, proc_output):
        proc_output.assertWaitFor("Recording to", timeout=TIMEOUT)
        proc_output.assertWaitFor("Cockpit:", timeout=TIMEOUT)
        types = {**EXPECTED_TOPICS[mode], "cmd_vel/safe": TwistStamped, MAP_TOPIC: CompressedImage}
        received = {topic: [] for topic in types}
        for topic, message_type in types.items():
            callback = received[topic].append
            self.node.create_subscription(message_type, topic, callback, qos_profile_sensor_data)
        if mode == "teleop":
            teleop = self.node.create_publisher(Twist, "cmd_vel", 1)
            self.node.create_timer(0.05, lambda: teleop.publish(Twist(linear=Vector3(x=0.3))))
        self.spin_until(lambda: all(received.values()), "a message on every topic")

        def has_moved():
            distinct_maps = {bytes(image.data) for image in received[MAP_TOPIC]}
            commands = received["cmd_vel/safe"]
            return len(distinct_maps) > 3 and any(command.twist.linear.x for command in commands)

        self.spin_until(has_moved, "the robot to move")
        if mode == "teleop":
            statuses = []
            self.node.create_subscription(DiagnosticStatus, "recorder/state", statuses.append, 1)
            self.spin_until(
                lambda: statuses and count_labeled_frames(statuses[-1]), "a recorded teleop command"
            )


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_process_exits_with_0(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)

    def test_the_bag_is_closed_and_has_every_topic(self, mode, bag):
        metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
        message_counts = {
            entry["topic_metadata"]["name"]: entry["message_count"]
            for entry in metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
        }
        for topic in EXPECTED_TOPICS[mode]:
            self.assertGreater(message_counts.get(f"/sim/{topic}", 0), 0, topic)

"""For `launch_test`: a parent file with its own arguments includes two robots, which drive."""

import time
import unittest

import launch_testing
import rclpy
from ament_index_python import get_package_share_path
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    SetLaunchConfiguration,
)
from launch_ros.actions import PushRosNamespace
from nav_msgs.msg import Odometry

TIMEOUT = 60.0  # s
MIN_DISTANCE = 0.2  # m


def include_robot(namespace, mode, **arguments):
    file = get_package_share_path("robot_bringup") / "launch" / f"{mode}.launch.py"
    robot = IncludeLaunchDescription(str(file), launch_arguments=arguments.items())
    return GroupAction([PushRosNamespace(namespace), robot])


def generate_test_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("model", default_value="burger"),
            SetLaunchConfiguration("route", "black"),  # as an earlier include leaves it
            include_robot("one", "line", sim="true"),
            include_robot("two", "imitation", sim="true"),
            launch_testing.actions.ReadyToTest(),
        ]
    )


class TestWhileRunning(unittest.TestCase):
    def test_both_robots_drive(self):
        rclpy.init()
        self.addCleanup(rclpy.try_shutdown)
        node = rclpy.create_node("launch_test")
        self.addCleanup(node.destroy_node)
        names = [f"/{ns}/{name}" for ns in ("one", "two") for name in ("odom", "sim/ground_truth")]
        distances = dict.fromkeys(names, 0.0)
        for name in names:

            def record_distance(message, name=name):
                position = message.pose.pose.position
                distances[name] = max(distances[name], abs(complex(position.x, position.y)))

            node.create_subscription(Odometry, name, record_distance, 1)
        deadline = time.monotonic() + TIMEOUT
        while min(distances.values()) < MIN_DISTANCE:
            self.assertLess(time.monotonic(), deadline, distances)
            rclpy.spin_once(node, timeout_sec=0.1)


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_each_robot_was_one_process_that_exited_with_0(self, proc_info):
        self.assertEqual(len(proc_info.processes()), 2)
        launch_testing.asserts.assertExitCodes(proc_info)

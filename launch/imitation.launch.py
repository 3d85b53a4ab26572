"""Drives corridors with a trained policy."""

from launch import LaunchDescription

from robot_bringup.launch_description import describe_run


def generate_launch_description() -> LaunchDescription:
    return describe_run("imitation")

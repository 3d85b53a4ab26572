"""Lets a person drive, and record."""

from launch import LaunchDescription

from robot_bringup.launch_description import create_run_description


def generate_launch_description() -> LaunchDescription:
    return create_run_description("teleop")

"""Plays a bag's inputs through the nodes, with no bridge."""

from launch import LaunchDescription

from robot_bringup.launch_description import create_replay_description


def generate_launch_description() -> LaunchDescription:
    return create_replay_description()

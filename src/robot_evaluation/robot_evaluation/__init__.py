"""Closed-loop evaluation without ROS: the simulation runner, replay, tasks and data generation."""

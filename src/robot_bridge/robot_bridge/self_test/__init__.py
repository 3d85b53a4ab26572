"""The hardware checks of `rovuno doctor`. They need no ROS."""

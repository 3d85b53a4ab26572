"""The `state_publisher` node: what ROS tools expect of a robot, derived from its other topics."""

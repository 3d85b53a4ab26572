"""Records the topics of a robot to a rosbag2 bag, and plays bags."""

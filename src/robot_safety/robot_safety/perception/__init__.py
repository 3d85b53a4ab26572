"""The model of the robot's surroundings, built from sonar ranges and open-loop odometry."""

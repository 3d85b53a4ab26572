"""Estimation of the robot's pose and of the line's position, direction and curvature."""

"""Line following: line estimation, steering control, junction classification and routing."""

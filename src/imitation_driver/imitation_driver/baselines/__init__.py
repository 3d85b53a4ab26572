"""Controllers that do not imitate: edge detection, floor segmentation and sonar."""

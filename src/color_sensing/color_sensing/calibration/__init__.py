"""Two-point (white and black) calibration of the colour sensors."""

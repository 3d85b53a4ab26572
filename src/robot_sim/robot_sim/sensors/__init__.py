"""Models of the camera, the colour sensors and the sonars, with their errors."""

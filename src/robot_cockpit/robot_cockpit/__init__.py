"""The web page and server for teleoperation, monitoring and recording."""

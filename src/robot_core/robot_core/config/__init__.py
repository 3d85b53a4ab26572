"""Parameter declarations, the shared robot configuration and the parameter file."""

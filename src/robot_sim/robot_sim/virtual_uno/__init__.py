"""A model of the firmware, through which the real bridge drives a simulated robot."""

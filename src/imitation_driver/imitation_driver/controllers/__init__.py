"""The controller interface, its registry, and the controller that runs a learned policy."""

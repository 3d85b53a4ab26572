"""Simulated training data, and the training of the bundled models from it."""

"""Converts other programs' recordings to bags."""

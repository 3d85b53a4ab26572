"""Specifications of tape courses and buildings, and their seeded generators."""

"""Scored scenarios that run on the simulation runner."""

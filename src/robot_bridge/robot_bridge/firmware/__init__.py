"""Configures, compiles and uploads the Arduino sketch."""

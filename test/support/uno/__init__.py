"""The compiled sketch on an emulated ATmega328P, with models of the connected devices."""

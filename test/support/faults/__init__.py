"""Fault injection into the real nodes, which drive a stationary robot in real time."""

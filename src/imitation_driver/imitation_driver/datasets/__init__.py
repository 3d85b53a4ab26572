"""Reads bags as labelled frames, and inspects and trims them."""

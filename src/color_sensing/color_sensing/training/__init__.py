"""Training and evaluation of colour models."""

"""The measured drivetrain: its message, its file, and which values are in effect."""

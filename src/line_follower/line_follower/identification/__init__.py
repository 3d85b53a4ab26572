"""Identification of the drivetrain from pivots over a straight tape."""

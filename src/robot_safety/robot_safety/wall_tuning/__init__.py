"""Measures the drivetrain of a corridor robot against a wall, with its front sonar."""

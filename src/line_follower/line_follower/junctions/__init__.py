"""Junction classification by template matching, and the turn that leaves a junction."""

"""Furnished rooms drawn by MuJoCo. The modules that import it need the `mujoco` extra."""

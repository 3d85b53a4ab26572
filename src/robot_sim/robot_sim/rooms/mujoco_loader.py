"""Imports MuJoCo for rendering without a display, and explains what is missing if that fails."""

import functools
import os
import sys
from typing import Any

from robot_core.errors import UserError


@functools.cache
def load_mujoco() -> Any:
    """Return the `mujoco` module."""
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    try:
        import mujoco
    except ModuleNotFoundError:
        raise UserError("Rooms need MuJoCo; run `pip install 'rovuno[mujoco]'`.") from None
    except (ImportError, AttributeError, RuntimeError) as error:
        raise _create_opengl_error(error) from None
    return mujoco


@functools.cache
def get_opengl_context() -> Any:
    """Return this process's OpenGL context, which all scenes share."""
    try:
        return load_mujoco().GLContext(1, 1)
    except (ImportError, AttributeError, RuntimeError) as error:
        raise _create_opengl_error(error) from None


def _create_opengl_error(error: Exception) -> UserError:
    return UserError(
        f"MuJoCo cannot start OpenGL with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} ({error});"
        " on Debian or Ubuntu, install libegl1, libegl-mesa0, libgl1-mesa-dri and libopengl0."
    )

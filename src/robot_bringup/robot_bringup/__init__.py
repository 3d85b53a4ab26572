"""The `rovuno` command, the launch support, and ControlStack."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robot_bringup.control_stack import ControlStack

__all__ = ["ControlStack"]


def __getattr__(name: str) -> Any:
    """Import ControlStack on demand, since launch files import this package without NumPy."""
    if name != "ControlStack":
        raise AttributeError(name)
    from robot_bringup.control_stack import ControlStack

    return ControlStack

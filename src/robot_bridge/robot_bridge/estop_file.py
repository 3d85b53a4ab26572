"""Keeps a real robot's emergency stop across restarts, as an empty file that exists while set."""

from pathlib import Path

from robot_core.errors import UserError
from robot_core.file_io import atomic_write


def get_estop_path(state_directory: Path, namespace: str) -> Path:
    return state_directory / namespace.strip("/") / "emergency-stop"


class EstopFile:
    """The saved latch. With `path` None, nothing is saved.

    Attributes:
        error_message: Why the file does not match `is_latched`, or "".
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.error_message = ""
        try:
            self.is_latched = bool(path and path.exists())
        except OSError:
            self.is_latched = False

    def save(self, is_latched: bool) -> None:
        """Create or delete the file. A failure only sets `error_message`."""
        if self.path is None or is_latched == self.is_latched:
            return
        self.is_latched, self.error_message = is_latched, ""
        try:
            if is_latched:
                with atomic_write(self.path) as temporary_path:
                    temporary_path.touch()
            elif self.path.exists():
                self.path.unlink()
        except (OSError, UserError):
            outcome = "will not survive" if is_latched else "will return after"
            self.error_message = (
                f"Cannot write {self.path}, so the emergency stop {outcome} a restart."
            )

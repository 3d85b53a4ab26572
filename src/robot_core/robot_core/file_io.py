"""Size-limited reading of text files, and atomic writing."""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robot_core.errors import UserError

MEGABYTE = 1_000_000
DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def expand_path(path: str | Path) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, this accepts a name such as ~file."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_default_state_directory() -> Path:
    """Return the directory for state that outlasts a run, by the XDG base directory rules."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "rovuno"


def path_exists(path: Path) -> bool:
    """As `Path.exists`, but raise OSError if access is denied; Python 3.14 returns False there."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def check_exists(path: Path) -> None:
    if not path_exists(path):
        raise UserError(f"{path} does not exist; check the path.")


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """Return the content of a file. Raise UserError if it exceeds `limit_mb` megabytes."""
    limit = limit_mb * MEGABYTE
    try:
        with path.open("rb") as file:
            # A device or a pipe reports a size of 0, so the read has a limit too.
            if (
                os.fstat(file.fileno()).st_size <= limit
                and len(data := file.read(limit + 1)) <= limit
            ):
                return data
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}; check the path.") from None
    raise UserError(f"{path} is over the limit of {limit_mb} MB; split or shorten it.")


def read_text(path: Path, limit_mb: int) -> str:
    """Return the text of a UTF-8 file, with universal newlines and within `limit_mb` megabytes."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit_mb)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not UTF-8 text (byte {error.start}); save it again as UTF-8."
        ) from None


def check_writable(path: Path) -> None:
    """Raise UserError if `path` cannot be written. Call it before computing the output."""
    try:
        directory = next(filter(path_exists, path.absolute().parents), path)
        is_special_file = path_exists(path) and not (path.is_file() or path.is_dir())
    except OSError as error:
        raise _create_write_error(path, error.strerror) from None
    if not directory.is_dir():
        raise _create_write_error(path, f"{directory} is not a directory")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise _create_write_error(path, f"no write permission in {directory}")
    if is_special_file:
        raise _create_write_error(path, "it is a device or a pipe")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `path` on success.

    The data is synced before the rename, so a power cut leaves the old content or the new.
    """
    check_writable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_directory = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    except OSError as error:
        raise _create_write_error(path, error.strerror) from None
    temporary_path = temporary_directory / path.name
    try:
        yield temporary_path
        try:
            for entry in filter(Path.is_file, temporary_directory.rglob("*")):
                with entry.open("ab") as file:
                    os.fsync(file.fileno())
            temporary_path.replace(path)
            _sync_directory(path.parent)
        except OSError as error:
            raise _create_write_error(path, error.strerror) from None
    except OSError as error:
        if error.errno not in DISK_FULL_ERRORS:
            raise
        raise _create_write_error(path, error.strerror) from None
    finally:
        shutil.rmtree(temporary_directory)


def _sync_directory(directory: Path) -> None:
    """Make a rename in `directory` durable. Windows and some file systems cannot do this."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _create_write_error(path: Path, cause: str | None) -> UserError:
    return UserError(f"Cannot write {path}: {cause}; choose another path.")

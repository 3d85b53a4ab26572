"""Writes a command's result without destroying the file that is at its path."""

import filecmp
import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from robot_core.errors import UserError
from robot_core.file_io import atomic_write, check_writable
from robot_core.progress import log_progress


@dataclass(frozen=True)
class FileType:
    """A type of output file. `matches` tells whether an existing file is of this type."""

    description: str  # with its article, such as "a policy"
    matches: Callable[[Path], bool]


def has_prefix(path: Path, *prefixes: bytes) -> bool:
    """Return whether the file `path` starts with one of `prefixes`."""
    with path.open("rb") as file:
        return file.read(max(map(len, prefixes))).startswith(prefixes)


def check_output_path(path: Path, file_type: FileType) -> None:
    """Raise UserError if `path` is unwritable or holds another type of file.

    Call it before computing the output.
    """
    check_writable(path)
    if path.is_dir():
        raise UserError(f"{path} is a directory; give a file name for {file_type.description}.")
    if _has_content(path) and not file_type.matches(path):
        raise UserError(f"{path} exists and is not {file_type.description}; choose another name.")


@contextmanager
def write_output(path: Path, file_type: FileType) -> Iterator[Path]:
    """As `atomic_write`, but keep a different earlier file as `NAME.backupN.SUFFIX`."""
    check_output_path(path, file_type)
    with atomic_write(path) as temporary_path:
        yield temporary_path
        if _has_content(path) and not filecmp.cmp(path, temporary_path, shallow=False):
            backup_path = find_backup_path(path)
            with atomic_write(backup_path) as temporary_backup_path:
                shutil.copy2(path, temporary_backup_path)
            log_progress(f"Kept the earlier {path.name} as {backup_path}.")


def find_backup_path(path: Path) -> Path:
    """Return the unused path at which `write_output` would keep the file `path`."""
    candidates = (path.with_stem(f"{path.stem}.backup{index}") for index in itertools.count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0

"""Extracts a recording from a zip or tar archive."""

import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robot_core.bags.decompression import compute_expansion_limit
from robot_core.errors import UserError
from robot_core.file_io import DISK_FULL_ERRORS, MEGABYTE

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_EXTRACTED_SIZE_GB = 10
MIN_MEMBER_SIZE = 4096  # bytes counted for each member, since even an empty file takes a disk block
EXTRACTION_ERRORS = (
    OSError, EOFError, RuntimeError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@contextmanager
def extract_if_archive(path: Path) -> Iterator[Path]:
    """Yield a temporary directory with the archive's content, or `path` if it is no archive.

    Directories that only wrap one other directory are skipped.
    """
    if not (path.is_file() and path.name.lower().endswith(ARCHIVE_SUFFIXES)):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="rovuno-") as temporary_directory:
        directory = Path(temporary_directory)
        try:
            (_extract_zip if path.suffix.lower() == ".zip" else _extract_tar)(path, directory)
        except EXTRACTION_ERRORS as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL_ERRORS:
                raise UserError(
                    f"{directory.parent} has no space to extract {path}; extract it on another"
                    " disk and give the directory."
                ) from None
            raise UserError(
                f"Cannot extract {path}; extract it yourself or copy it again."
            ) from None
        while len(entries := list(directory.glob("[!._]*"))) == 1 and entries[0].is_dir():
            directory = entries[0]
        try:
            yield directory
        except UserError as error:  # the temporary path would not exist when the user reads this
            raise UserError(str(error).replace(str(directory), str(path))) from None


def _extract_zip(path: Path, output_directory: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        sizes = (max(member.file_size, MIN_MEMBER_SIZE) for member in archive.infolist())
        _check_extracted_size(path, sum(sizes))
        archive.extractall(output_directory)


def _extract_tar(path: Path, output_directory: Path) -> None:
    with tarfile.open(path) as archive:
        byte_count = 0
        for member in archive:
            byte_count += max(member.size, MIN_MEMBER_SIZE)
            _check_extracted_size(path, byte_count)
            archive.extract(member, output_directory, set_attrs=False, filter="data")


def _check_extracted_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_EXTRACTED_SIZE_GB * 1e9:
        raise UserError(
            f"{path} holds over {MAX_EXTRACTED_SIZE_GB} GB; extract it and give the directory."
        )
    if byte_count > (limit := compute_expansion_limit(path)):
        raise UserError(
            f"{path} expands to over {limit // MEGABYTE} MB, the limit for its size; extract it"
            " and give the directory."
        )

"""Time ranges of a bag that training skips. They are stored beside the bag, which is unchanged."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from robot_core.errors import UserError
from robot_core.file_io import atomic_write, read_text
from robot_core.stored_schema import StoredSchema, check_format_version

FILE_NAME = "excluded.json"
LIMIT_MB = 1


class TimeRange(StoredSchema):
    """A closed interval of recording time, in seconds."""

    start: float
    end: float


class ExclusionsV1(StoredSchema):
    version: Literal[1] = 1
    stretches: tuple[TimeRange, ...] = ()


class Exclusions:
    """`time in exclusions` is true if a message recorded at `time` is excluded.

    A bag directory has one `excluded.json`. A standalone storage file has its own
    `<file name>.excluded.json`, so that it does not affect the other files in its directory. Until
    that exists, the directory's file applies, which is where Rovuno 0.1 stored the ranges.

    Args:
        bag_path: A bag directory or a storage file.
    """

    def __init__(self, bag_path: Path) -> None:
        if bag_path.is_dir():
            self._path = bag_path / FILE_NAME
            self._per_file_paths = sorted(bag_path.glob(f"[!.]*.{FILE_NAME}"))
            sources = [self._path, *self._per_file_paths]
        else:
            directory_path = bag_path.with_name(FILE_NAME)
            own_path = bag_path.with_name(f"{bag_path.name}.{FILE_NAME}")
            self._path = directory_path if _is_in_bag_directory(bag_path) else own_path
            self._per_file_paths = []
            sources = [self._path if self._path.exists() else directory_path]
        self.time_ranges = [item for source in sources for item in _read_time_ranges(source)]

    def __contains__(self, time: float) -> bool:
        return any(time_range.start <= time <= time_range.end for time_range in self.time_ranges)

    def add(self, start: float, end: float) -> None:
        self.replace([*self.time_ranges, TimeRange(start=start, end=end)])

    def replace(self, time_ranges: list[TimeRange]) -> None:
        """Store `time_ranges` in place of the current ones."""
        stored = ExclusionsV1(stretches=tuple(time_ranges))
        with atomic_write(self._path) as temporary_path:
            temporary_path.write_text(stored.model_dump_json(indent=2))
        for path in self._per_file_paths:
            path.unlink(missing_ok=True)
        self.time_ranges = time_ranges


def _is_in_bag_directory(file: Path) -> bool:
    """rosbag2 names a storage file after its directory, and writes metadata.yaml when it ends."""
    directory = file.absolute().parent
    return file.name.startswith(f"{directory.name}_") or (directory / "metadata.yaml").exists()


def _read_time_ranges(path: Path) -> tuple[TimeRange, ...]:
    if not path.exists():
        return ()
    text = read_text(path, LIMIT_MB)
    check_format_version(path, text, latest_version=1)
    try:
        return ExclusionsV1.model_validate_json(text).stretches
    except ValidationError:
        raise UserError(
            f"{path} is not a version 1 list of time ranges; fix or delete it."
        ) from None

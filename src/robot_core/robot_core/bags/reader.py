"""Reads a bag from its storage files, since metadata.yaml can be missing or wrong."""

import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import zstandard

from robot_core import topics
from robot_core.bags.decompression import DecompressionBudget
from robot_core.bags.exclusions import Exclusions
from robot_core.bags.storage import BagMessage, Storage, open_storage
from robot_core.config.robot_info import RobotInfo
from robot_core.errors import UserError
from robot_core.file_io import check_exists
from robot_core.output_files import has_prefix
from robot_core.topics import Topic

STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
ROS1_MAGIC = b"#ROSBAG V"


def is_ros1_bag(path: Path) -> bool:
    return path.is_file() and has_prefix(path, ROS1_MAGIC)


def find_storage_files(path: Path) -> list[Path]:
    """Return the storage files of a bag directory, or the file itself; none for any other path."""
    return [
        file
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file.name.endswith(STORAGE_SUFFIXES)
        and not file.name.startswith(".")
        and file.is_file()
        # rosbag2 deletes the plain file only once its compressed copy is complete.
        and not (path.is_dir() and file.suffix == ".zstd" and file.with_suffix("").exists())
    ]


class Bag:
    """A bag directory or one storage file: MCAP or sqlite3, and split, compressed or truncated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.directory = path if path.is_dir() else path.parent
        check_exists(path)
        try:
            files = find_storage_files(path)
            storages = [open_storage(self._decompress(file), file) for file in files]
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}; check it.") from None
        if not storages and is_ros1_bag(path):
            raise UserError(f"{path} is a ROS 1 bag; convert it with `rovuno data import`.")
        if not storages:
            raise UserError(f"{path} is not a ROS 2 bag; give a directory of .mcap or .db3 files.")
        first_messages = [
            (next(storage.read_messages(None), None), storage) for storage in storages
        ]
        start_times = sorted(
            ((m.time, storage) for m, storage in first_messages if m), key=lambda pair: pair[0]
        )
        if not start_times:
            raise UserError(f"{path} holds no complete message; copy it again, or record another.")
        self._all_storages = storages
        self._storages: list[Storage] = [storage for _, storage in start_times]
        self.start = start_times[0][0]  # s; when the first message was recorded
        self.exclusions = Exclusions(path)

    @property
    def damaged(self) -> bool:
        """Whether reading so far has skipped a truncated or corrupt block."""
        return any(storage.damaged for storage in self._all_storages)

    @cached_property
    def topics(self) -> dict[str, str]:
        """The type of each topic that has messages, by full name."""
        return {
            name: message_type
            for storage in self._storages
            for name, message_type in storage.read_topic_types().items()
        }

    def find_topic(self, name: str, message_types: Collection[str] | None = None) -> str | None:
        """Return the full name of the topic `name` in any namespace, or None if it is absent.

        If `message_types` is given, topics of other types are ignored.
        """
        absolute_name = "/" + name.lstrip("/")
        # `state` must not match `line/state` as if `line` were a namespace.
        longer_names = tuple(
            f"/{topic.name}" for topic in topics.STATE_TOPICS if topic.name.endswith(absolute_name)
        )
        matches = [
            topic
            for topic, message_type in self.topics.items()
            if message_types is None or message_type in message_types
            if f"/{topic}".endswith(absolute_name) and not f"/{topic}".endswith(longer_names)
        ]
        if absolute_name in matches:
            return absolute_name
        if len(matches) > 1:
            raise UserError(
                f"{self.path} holds both {matches[0]} and {matches[1]}; give the topic's full name,"
                " or record one robot per bag."
            )
        return matches[0] if matches else None

    def read_messages(self, names: Collection[str] | None = None) -> Iterator[BagMessage]:
        """Yield the messages of the topics with these full names, in recording order."""
        for storage in self._storages:
            yield from storage.read_messages(names)

    def read_topic[T](self, topic: Topic[T]) -> Iterator[tuple[float, T]]:
        """Yield (recording time, decoded message) for `topic`. Corrupt messages are skipped."""
        name = self.find_topic(topic.name, [topic.codec.message_type])
        if name is None:
            return
        for message in self.read_messages([name]):
            try:
                yield message.time, topic.codec.decode(message.decode())
            except ValueError:
                continue

    def read_robot_info(self) -> RobotInfo | None:
        """Return the bag's first `robot_info`, or None if it has none."""
        info = next((info for _, info in self.read_topic(topics.ROBOT_INFO)), None)
        if info is None and self.find_topic(topics.ROBOT_INFO.name):
            raise UserError(f"{self.path} has a robot_info of an unknown format; upgrade Rovuno.")
        return info

    def _decompress(self, file: Path) -> Path:
        if file.suffix != ".zstd":
            return file
        temporary_directory = Path(tempfile.mkdtemp(prefix="rovuno-"))
        weakref.finalize(self, shutil.rmtree, temporary_directory)
        try:
            with file.open("rb") as source, (temporary_directory / file.stem).open("wb") as target:
                target.writelines(DecompressionBudget(file).decompress_zstd(source))
        except zstandard.ZstdError:
            raise UserError(f"{file} is not a zstd file; copy it from the robot again.") from None
        return temporary_directory / file.stem

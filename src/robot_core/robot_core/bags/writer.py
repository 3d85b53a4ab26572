"""Writes a standard rosbag2 MCAP bag that can be flushed, to limit data loss in a crash."""

import copy
import os
from pathlib import Path
from time import monotonic
from typing import Any, ClassVar, Final, Self

from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from robot_core.cdr import get_typestore_for
from robot_core.errors import UserError
from robot_core.serialization import convert_to_nanoseconds
from robot_core.topics import QosPreset, Topic

METADATA_VERSION: Final = 9  # the rosbag2 metadata version of ROS 2 Jazzy
METADATA_PERIOD = 10.0  # s between updates of an open bag's metadata.yaml
INFINITE_DURATION = QosTime(9223372036, 854775807)


class _FlushableMcap:
    """A storage plugin for rosbags, whose built-in MCAP plugin cannot flush."""

    def __init__(self, directory: Path, _compression: object) -> None:
        self.path = directory / f"{directory.name}_0.mcap"
        self._file = self.path.open("xb")
        self._mcap = McapWriter(self._file, compression=CompressionType.NONE)
        self._mcap.start(profile="ros2")
        self._schemas: dict[str, int] = {}
        self._channels: dict[int, int] = {}

    def add_msgtype(self, connection: Connection) -> None:
        self._schemas[connection.msgtype] = self._mcap.register_schema(
            connection.msgtype, "ros2msg", connection.msgdef.data.encode()
        )

    def add_connection(self, connection: Connection, offered_qos_profiles: str) -> None:
        metadata = {
            "offered_qos_profiles": offered_qos_profiles,
            "topic_type_hash": connection.digest,
        }
        self._channels[connection.id] = self._mcap.register_channel(
            connection.topic, "cdr", self._schemas[connection.msgtype], metadata
        )

    def write(self, connection: Connection, timestamp: int, data: bytes) -> None:
        self._mcap.add_message(self._channels[connection.id], timestamp, data, timestamp)

    def flush(self) -> None:
        self._mcap.flush()
        os.fsync(self._file.fileno())

    def close(self, _version: int, metadata: str) -> None:
        with self._file:
            self._mcap.add_metadata("rosbag2", {"serialized_metadata": metadata})
            self._mcap.finish()


class _UnclosedStorage:
    """Replaces the storage in a copy of a Writer, whose `close` then writes only metadata.yaml."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def close(self, _version: int, _metadata: str) -> None:
        pass


class _FlushableWriter(Writer):
    STORAGE_PLUGINS: ClassVar[Any] = {StoragePlugin.MCAP: _FlushableMcap}  # type: ignore[misc]


def check_new_bag_path(path: Path) -> None:
    """Raise UserError if `path` exists, or if metadata.yaml cannot hold its name."""
    if any("\ud800" <= character <= "\udfff" for character in path.name):  # undecodable bytes
        raise UserError(f"The bag name {os.fsencode(path.name)!r} is not UTF-8; choose another.")
    if path.exists():
        raise UserError(f"{path} already exists, and a bag is never overwritten; use a new name.")


class BagWriter:
    """Creates the bag directory `path`. Relative topic names are stored under `namespace`."""

    def __init__(self, path: Path, namespace: str = "") -> None:
        check_new_bag_path(path)
        self._namespace = f"/{namespace.strip('/')}/".replace("//", "/")
        self._connections: dict[str, Connection] = {}
        self._metadata_deadline = 0.0  # steady time
        self._bag: Any = _FlushableWriter(
            path, version=METADATA_VERSION, storage_plugin=StoragePlugin.MCAP
        )
        try:
            self._bag.open()
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}; record elsewhere.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write[T](self, topic: Topic[T], message: T, time: float) -> None:
        """Write `message` with the recording time `time`, in seconds. Call it in time order."""
        self.write_serialized(topic, topic.codec.serialize(message), time)

    def write_serialized(self, topic: Topic[Any], data: bytes, time: float) -> None:
        if topic.name not in self._connections:
            self._metadata_deadline = 0.0
            self._connections[topic.name] = self._bag.add_connection(
                topic.name if topic.name.startswith("/") else self._namespace + topic.name,
                topic.codec.message_type,
                typestore=get_typestore_for(topic.codec.message_type),
                offered_qos_profiles=[_create_offered_qos(topic.qos)],
            )
        self._bag.write(self._connections[topic.name], convert_to_nanoseconds(time), data)

    def flush(self) -> None:
        """Sync all messages to the disk, and keep the metadata that stock tools need."""
        self._bag.storage.flush()
        if self._connections and monotonic() >= self._metadata_deadline:
            self._metadata_deadline = monotonic() + METADATA_PERIOD
            snapshot = copy.copy(self._bag)
            snapshot.storage = _UnclosedStorage(self._bag.storage.path)
            snapshot.close()

    def close(self) -> None:
        self._bag.close()


def _create_offered_qos(preset: QosPreset) -> Qos:
    is_latched = preset is QosPreset.STATE
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=10,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if is_latched else QosDurability.VOLATILE,
        deadline=INFINITE_DURATION,
        lifespan=INFINITE_DURATION,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=INFINITE_DURATION,
        avoid_ros_namespace_conventions=False,
    )

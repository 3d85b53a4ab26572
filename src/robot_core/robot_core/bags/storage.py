"""Reads one MCAP or sqlite3 storage file of a bag, and skips truncated or corrupt data."""

import io
import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk

from robot_core.bags.decompression import DecompressionBudget
from robot_core.cdr import deserialize_message
from robot_core.errors import UserError
from robot_core.serialization import NANOSECONDS_PER_SECOND

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MCAP_MAGIC = b"\x89MCAP0\r\n"
SQLITE_MAGIC = b"SQLite format 3\0"
MAX_RECORD_SIZE = 512 * 2**20  # bytes
RECORD_PREFIX = struct.Struct("<BQ")  # opcode and length
# The start and end times, the uncompressed size and CRC, and the length of the compression's name.
CHUNK_PREFIX = struct.Struct("<QQQII")
CHUNK_DATA_LENGTH = struct.Struct("<Q")
MCAP_READ_ERRORS = (McapError, struct.error, zstandard.ZstdError, ValueError, RuntimeError, OSError,
               OverflowError, MemoryError, EOFError)  # fmt: skip


@dataclass(frozen=True, slots=True)
class BagMessage:
    topic: str
    message_type: str
    nanoseconds: int  # recording time
    data: bytes

    @property
    def time(self) -> float:
        return self.nanoseconds / NANOSECONDS_PER_SECOND

    def decode(self) -> Any:
        """Return the message for a codec's `decode`. Raise ValueError if it is corrupt."""
        return deserialize_message(self.data, self.message_type)


class Storage(Protocol):
    damaged: bool  # whether reading has skipped a truncated or corrupt block

    def read_topic_types(self) -> dict[str, str]:
        """Return the message type of each topic that has messages."""

    def read_messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]: ...


def open_storage(path: Path, display_path: Path) -> Storage:
    with path.open("rb") as file:
        start = file.read(len(SQLITE_MAGIC))
    if start == SQLITE_MAGIC:
        return SqliteStorage(path, display_path)
    if MCAP_MAGIC.startswith(start[: len(MCAP_MAGIC)]):  # a power cut can leave it empty
        return McapStorage(path, display_path)
    raise UserError(
        f"{display_path} is not a ROS 2 bag; give a bag directory, .mcap file or .db3 file."
    )


def _create_message(
    topic: str, type_name: str, nanoseconds: int, data: bytes, budget: DecompressionBudget
) -> BagMessage:
    if data.startswith(ZSTD_MAGIC):  # recorded with --compression-mode message
        with suppress(zstandard.ZstdError):  # `decode` then reports it as corrupt
            data = b"".join(budget.decompress_zstd(data))
    return BagMessage(topic, type_name, nanoseconds, data)


def _decompress_chunk(compression: str, data: bytes, budget: DecompressionBudget) -> bytes:
    """Return as much as decompresses. The mcap library would trust the size that `data` claims."""
    if compression == "zstd":
        return b"".join(budget.decompress_zstd(data))
    if compression != "lz4":
        return data
    blocks: list[bytes] = []
    with suppress(EOFError):
        blocks.extend(budget.read_blocks(lz4.frame.open(io.BytesIO(data))))
    return b"".join(blocks)


def _read_chunk(chunk: Chunk, budget: DecompressionBudget) -> list[Any]:
    data = _decompress_chunk(chunk.compression, chunk.data, budget)
    return breakup_chunk(replace(chunk, compression="", data=data), validate_crc=True)


def _read_truncated_chunk(file: BinaryIO, budget: DecompressionBudget) -> list[Any]:
    """Return the complete records of the chunk at the file's position, if the file ends in it."""
    opcode, length = RECORD_PREFIX.unpack(file.read(RECORD_PREFIX.size))
    if opcode != Opcode.CHUNK or length > MAX_RECORD_SIZE:
        return []
    content = file.read(length)
    data_length_offset = CHUNK_PREFIX.size + CHUNK_PREFIX.unpack_from(content)[-1]
    data_offset = data_length_offset + CHUNK_DATA_LENGTH.size
    [data_length] = CHUNK_DATA_LENGTH.unpack_from(content, data_length_offset)
    # The CRC cannot be checked, so a chunk that is corrupt and not just truncated is dropped.
    if len(content) == length or data_offset + data_length != length:
        return []
    compression = content[CHUNK_PREFIX.size : data_length_offset].decode()
    data, end = _decompress_chunk(compression, content[data_offset:], budget), 0
    while end + RECORD_PREFIX.size <= len(data):
        record_end = end + RECORD_PREFIX.size + RECORD_PREFIX.unpack_from(data, end)[1]
        if record_end > len(data):
            break
        end = record_end
    chunk = Chunk(
        compression="", data=data[:end], message_end_time=0, message_start_time=0,
        uncompressed_crc=0, uncompressed_size=end,
    )  # fmt: skip
    return breakup_chunk(chunk)


class McapStorage:
    """Reads sequentially, because a truncated file has no index."""

    def __init__(self, path: Path, display_path: Path) -> None:
        self._display_path = display_path
        self._path = path
        self.damaged = False

    def read_topic_types(self) -> dict[str, str]:
        try:
            with self._path.open("rb") as file:
                summary = SeekingReader(file, record_size_limit=MAX_RECORD_SIZE).get_summary()
        except MCAP_READ_ERRORS:
            summary = None
        if not (summary and summary.statistics and summary.channels):
            return {message.topic: message.message_type for message in self.read_messages(None)}
        return {
            channel.topic: summary.schemas[channel.schema_id].name
            for channel in summary.channels.values()
            if summary.statistics.channel_message_counts.get(channel.id)
            and channel.schema_id in summary.schemas
        }

    def read_messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        types: dict[int, str] = {}
        channels: dict[int, Channel] = {}
        budget = DecompressionBudget(self._display_path)
        try:
            for record in self._read_records(budget):
                if isinstance(record, Message):
                    if channel := channels.get(record.channel_id):
                        type_name = types.get(channel.schema_id, "")
                        yield _create_message(
                            channel.topic, type_name, record.log_time, record.data, budget
                        )
                elif isinstance(record, Schema):
                    types[record.id] = record.name
                elif isinstance(record, Channel) and (topics is None or record.topic in topics):
                    channels[record.id] = record
        except MCAP_READ_ERRORS:
            self.damaged = True

    def _read_records(self, budget: DecompressionBudget) -> Iterator[Any]:
        with self._path.open("rb") as file:
            reader = StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_SIZE)
            offset = len(MCAP_MAGIC)  # of the first record that has not been read intact
            try:
                for record in reader.records:
                    try:
                        yield from (
                            _read_chunk(record, budget) if isinstance(record, Chunk) else [record]
                        )
                        offset = file.tell()
                    except MCAP_READ_ERRORS:
                        self.damaged = True
            except MCAP_READ_ERRORS:
                self.damaged = True
                file.seek(offset)
                yield from _read_truncated_chunk(file, budget)


class SqliteStorage:
    def __init__(self, path: Path, display_path: Path) -> None:
        self._display_path = display_path
        # A crash leaves the newest messages in a write-ahead log, which `immutable` would ignore.
        has_write_ahead_log = path.with_name(f"{path.name}-wal").exists()
        self._uri = (
            f"{path.resolve().as_uri()}?{'mode=ro' if has_write_ahead_log else 'immutable=1'}"
        )
        self.damaged = False

    def read_topic_types(self) -> dict[str, str]:
        used_ids = {row[0] for row in self._query_rows("SELECT topic_id FROM messages")}
        return {
            name: message_type
            for topic_id, (name, message_type) in self._read_topic_table().items()
            if topic_id in used_ids
        }

    def read_messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        selected_topics = {
            topic_id: topic
            for topic_id, topic in self._read_topic_table().items()
            if topics is None or topic[0] in topics
        }
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY id"
        budget = DecompressionBudget(self._display_path)
        for topic_id, nanoseconds, data in self._query_rows(
            query.format(",".join("?" * len(selected_topics))), *selected_topics
        ):
            name, type_name = selected_topics[topic_id]
            yield _create_message(name, type_name, nanoseconds, data, budget)

    def _read_topic_table(self) -> dict[int, tuple[str, str]]:
        return {row[0]: row[1:] for row in self._query_rows("SELECT id, name, type FROM topics")}

    def _query_rows(self, query: str, *values: int) -> Iterator[Any]:
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # allows reading a truncated file
                yield from database.execute(query, values)
        except sqlite3.DatabaseError:
            self.damaged = True

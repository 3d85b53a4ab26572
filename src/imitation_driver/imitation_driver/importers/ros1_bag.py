"""Converts the frames and commands of a ROS 1 bag to a ROS 2 bag."""

import bz2
import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lz4.frame
from rosbags.rosbag1 import Reader, ReaderError
from rosbags.serde import SerdeError

from imitation_driver.datasets.topic_selection import COMMAND_TYPES, IMAGE_TYPES
from imitation_driver.importers.base import ImportOptions
from robot_core import topics
from robot_core.bags.decompression import DecompressionBudget
from robot_core.bags.storage import BagMessage
from robot_core.bags.writer import BagWriter
from robot_core.cdr import get_typestore_for
from robot_core.config.robot_info import RobotInfo
from robot_core.errors import UserError
from robot_core.file_io import atomic_write
from robot_core.progress import log_progress, track_progress
from robot_core.serialization import Codec
from robot_core.topics import QosPreset, Topic

BZ2_MAGIC, LZ4_MAGIC = b"BZh", b"\x04\x22\x4d\x18"
READ_ERRORS = (
    ReaderError, SerdeError, struct.error, AssertionError, EOFError, LookupError, OSError,
    RuntimeError, ValueError, OverflowError, MemoryError,
)  # fmt: skip


def convert_ros1_bag(path: Path, output_path: Path, options: ImportOptions) -> int:
    """Copy the image and command topics under their own names, and return the frame count."""
    if options.invert_steering or options.invert_throttle:
        raise UserError(
            f"{path} is a ROS 1 bag, whose commands are copied as they are; omit"
            " --invert-steering and --invert-throttle."
        )
    frame_count, is_empty = 0, True
    with atomic_write(output_path) as temporary_path, BagWriter(temporary_path) as bag:
        for message in track_progress(_read_messages(path), "Importing"):
            if is_empty and options.robot:
                robot_info = RobotInfo(simulated=False, robot=options.robot)
                bag.write(topics.ROBOT_INFO, robot_info, message.time)
            is_empty = False
            codec = Codec[Any](message.message_type, vars, lambda decoded: decoded)
            bag.write_serialized(
                Topic(message.topic, codec, QosPreset.SENSOR), message.data, message.time
            )
            frame_count += message.message_type in IMAGE_TYPES
        if not frame_count:
            raise UserError(f"{path} has no Image or CompressedImage messages; record the camera.")
    if not options.robot:
        log_progress(
            "A ROS 1 bag does not describe its robot; give --params here, or when you inspect and"
            " train."
        )
    return frame_count


def _read_messages(path: Path) -> Iterator[BagMessage]:
    """Yield the image and command messages in time order, serialized as CDR."""
    try:
        with Reader(path) as reader:
            # The library's own decompressors have no size limit.
            decompress = partial(_decompress_chunk, DecompressionBudget(path))
            reader.chunks = {
                offset: chunk._replace(decompressor=decompress)
                for offset, chunk in reader.chunks.items()
            }
            connections = [
                connection
                for connection in reader.connections
                if connection.msgtype in (*IMAGE_TYPES, *COMMAND_TYPES)
            ]
            # An empty list would select every connection.
            for connection, nanoseconds, data in (
                reader.messages(connections) if connections else ()
            ):
                cdr = get_typestore_for(connection.msgtype).ros1_to_cdr(data, connection.msgtype)
                topic_name = "/" + connection.topic.lstrip("/")
                yield BagMessage(topic_name, connection.msgtype, nanoseconds, bytes(cdr))
    except READ_ERRORS as error:
        raise UserError(
            f"Cannot read the ROS 1 bag {path} ({str(error)[:100].rstrip('.')}); repair it with"
            " `rosbag reindex`, or copy it again."
        ) from None


def _decompress_chunk(budget: DecompressionBudget, data: bytes) -> bytes:
    if data.startswith(LZ4_MAGIC):
        return b"".join(budget.read_blocks(lz4.frame.open(io.BytesIO(data))))
    if data.startswith(BZ2_MAGIC):
        return b"".join(budget.read_blocks(bz2.BZ2File(io.BytesIO(data))))
    return data

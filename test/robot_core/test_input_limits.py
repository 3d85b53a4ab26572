"""Small inputs that expand enormously are refused before they use much memory or disk."""

import struct
import tracemalloc
import zlib
from pathlib import Path

import pytest
import zstandard
from mcap.writer import CompressionType, Writer

from robot_bringup.registry import load_parameters
from robot_core.bags.reader import Bag
from robot_core.bags.storage import MCAP_MAGIC
from robot_core.data_types import CompressedFrame
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.images import DamagedImageError, decode_image

MEBIBYTE = 2**20


def create_png(side):
    """Return a black 1-bit PNG of `side` x `side` pixels."""

    def create_chunk(tag, data):
        return struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))

    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [
            create_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)),
            create_chunk(b"IDAT", zlib.compress(bytes((side // 8 + 1) * side), 1)),
            create_chunk(b"IEND", b""),
        ]
    )


def compress_zeros(mebibyte_count, prefix=b""):
    compressor = zstandard.ZstdCompressor().compressobj()
    blocks = [compressor.compress(prefix)]
    blocks += [compressor.compress(bytes(MEBIBYTE)) for _ in range(mebibyte_count)]
    return b"".join(blocks) + compressor.flush()


def write_mcap(path, payloads, compression):
    with path.open("wb") as file:
        writer = Writer(file, compression=compression)
        writer.start()
        schema_id = writer.register_schema("std_msgs/msg/String", "ros2msg", b"")
        channel_id = writer.register_channel("/text", "cdr", schema_id)
        for index, payload in enumerate(payloads):
            writer.add_message(channel_id, index, payload, index)
        writer.finish()
    return path


def test_a_frame_above_the_pixel_limit_is_refused():
    assert decode_image(CompressedFrame(0, create_png(64))).bgr.shape == (64, 64, 3)
    with pytest.raises(DamagedImageError, match=r"8000 x 8000.*limit"):
        decode_image(CompressedFrame(0, create_png(8000)))


def test_a_zstd_file_above_the_expansion_limit_is_refused(tmp_path):
    (tmp_path / "bag.mcap.zstd").write_bytes(compress_zeros(400, MCAP_MAGIC))
    with pytest.raises(UserError, match=r"bag\.mcap\.zstd.*limit"):
        Bag(tmp_path / "bag.mcap.zstd")


def test_zstd_chunks_above_the_expansion_limit_are_refused(tmp_path):
    payloads = (bytes(10 * MEBIBYTE) for _ in range(40))
    path = write_mcap(tmp_path / "bag.mcap", payloads, CompressionType.ZSTD)
    with pytest.raises(UserError, match=r"bag\.mcap.*limit"):
        sum(1 for _ in Bag(path).read_messages())


def test_a_zstd_message_above_the_expansion_limit_is_refused(tmp_path):
    path = write_mcap(tmp_path / "bag.mcap", [compress_zeros(2000)], CompressionType.NONE)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=r"bag\.mcap.*limit"):
            Bag(path)
        assert tracemalloc.get_traced_memory()[1] < 600 * MEBIBYTE
    finally:
        tracemalloc.stop()


def test_deeply_nested_yaml_is_refused(tmp_path):
    (tmp_path / "robot.yaml").write_text("[" * 600 + "]" * 600)
    with pytest.raises(UserError, match=r"line 1.*limit of 32 levels"):
        load_parameters(tmp_path / "robot.yaml")


def test_a_device_with_no_end_is_refused():
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_text(Path("/dev/zero"), limit_mb=1)

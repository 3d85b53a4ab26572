"""Bounds how far a storage file may expand, so that a small file cannot fill the memory or disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from robot_core.errors import UserError
from robot_core.file_io import MEGABYTE

BLOCK_SIZE = 2**17  # bytes
MAX_EXPANSION_RATIO = 200  # raw camera frames compress by less than 20
EXPANSION_ALLOWANCE = 256 * MEGABYTE  # bytes that any file may expand to, whatever its size


def compute_expansion_limit(path: Path) -> int:
    """Return the number of bytes that the compressed file `path` may expand to."""
    return max(EXPANSION_ALLOWANCE, MAX_EXPANSION_RATIO * path.stat().st_size)


class DecompressionBudget:
    """Counts the bytes that are decompressed in one pass over the storage file `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._limit = compute_expansion_limit(path)
        self._byte_count = 0

    def consume(self, byte_count: int) -> None:
        """Count `byte_count` more bytes. Raise UserError if the total exceeds the limit."""
        self._byte_count += byte_count
        if self._byte_count > self._limit:
            raise UserError(
                f"{self._path} expands to over {self._limit // MEGABYTE} MB, the limit for its"
                " size; if it is a real recording, decompress it with `ros2 bag convert`."
            )

    def decompress_zstd(self, source: bytes | BinaryIO) -> Iterator[bytes]:
        """Yield the decompressed blocks of `source`. Corrupt data raises zstandard.ZstdError."""
        reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
        return self.read_blocks(reader)

    def read_blocks(self, reader: Any) -> Iterator[bytes]:
        """Yield the blocks of a decompressing file object, and count them."""
        while block := reader.read(BLOCK_SIZE):
            self.consume(len(block))
            yield block

"""Converts between packets and frames: a header, a CRC-16, COBS encoding and zero delimiters."""

import struct
from binascii import crc_hqx
from collections.abc import Mapping
from dataclasses import dataclass

from cobs import cobs

from robot_bridge.protocol.messages import Packet

HEADER = struct.Struct("<BBH")  # packet type, sequence number, the Uno's time in ms
CRC_BYTES = 2
CRC_INITIAL_VALUE = 0xFFFF
DELIMITER = b"\0"
FRAME_OVERHEAD_BYTES = HEADER.size + CRC_BYTES + 3  # COBS adds one byte, and the delimiters two
MAX_CHUNK_BYTES = 255  # between delimiters; a chunk of this length or more is noise
COUNTER_MODULUS = 256
TIME_MODULUS = 65536  # ms


@dataclass(frozen=True, slots=True)
class DecodedFrame:
    time_ms: int  # from the Uno, its clock; from the host, the latest Uno timestamp received
    packet: Packet


class FrameEncoder:
    """Encodes the frames of one direction with consecutive sequence numbers."""

    def __init__(self) -> None:
        self.sequence = 0

    def encode(self, packet: Packet, time_ms: int) -> bytes:
        body = HEADER.pack(packet.TYPE_ID, self.sequence, time_ms % TIME_MODULUS) + packet.pack()
        self.sequence = (self.sequence + 1) % COUNTER_MODULUS
        crc = crc_hqx(body, CRC_INITIAL_VALUE).to_bytes(CRC_BYTES, "big")
        # The leading delimiter terminates any truncated frame before this one.
        return DELIMITER + cobs.encode(body + crc) + DELIMITER


class FrameDecoder:
    """Extracts the valid frames of one direction from a byte stream.

    Args:
        packet_types: The accepted packet classes, by type ID.

    Attributes:
        damaged_count: Frames dropped for a wrong encoding, checksum, type or length.
        lost_count: Frames missing from the sequence numbers.
    """

    def __init__(self, packet_types: Mapping[int, type[Packet]]) -> None:
        self._packet_types = packet_types
        self._partial_chunk = b""
        self._expected_sequence: int | None = None
        self.damaged_count = 0
        self.lost_count = 0

    def reset_sequence(self) -> None:
        """Accept any next sequence number without counting a loss. Call it on a sender restart."""
        self._expected_sequence = None

    def feed(self, data: bytes) -> list[DecodedFrame]:
        """Append `data` to the stream, and return the frames that it completes."""
        *chunks, partial_chunk = (self._partial_chunk + data).split(DELIMITER)
        self._partial_chunk = partial_chunk[:MAX_CHUNK_BYTES]
        frames = []
        for chunk in filter(None, chunks):
            try:
                frames.append(self._decode_chunk(chunk))
            except (cobs.DecodeError, struct.error, KeyError, ValueError):
                self.damaged_count += 1
        return frames

    def _decode_chunk(self, chunk: bytes) -> DecodedFrame:
        body = cobs.decode(chunk)
        if len(chunk) >= MAX_CHUNK_BYTES or crc_hqx(body, CRC_INITIAL_VALUE):
            raise ValueError("invalid frame length or checksum")
        type_id, sequence, time_ms = HEADER.unpack_from(body[:-CRC_BYTES])
        packet = self._packet_types[type_id].unpack(body[HEADER.size : -CRC_BYTES])
        if self._expected_sequence is not None:
            self.lost_count += (sequence - self._expected_sequence) % COUNTER_MODULUS
        self._expected_sequence = sequence + 1
        return DecodedFrame(time_ms, packet)

"""Sends corrupt frames in each direction of the link, each followed by a valid frame."""

import random
from binascii import crc_hqx
from dataclasses import dataclass
from itertools import pairwise

from cobs import cobs

from robot_bridge.protocol import messages, timing
from robot_bridge.protocol.connection import ProtocolConnection
from robot_bridge.protocol.framing import COUNTER_MODULUS, CRC_INITIAL_VALUE, HEADER, FrameEncoder
from robot_bridge.protocol.messages import ColorPacket, DrivePacket, HelloPacket, StatusPacket
from robot_core.data_types import MotorDuty
from support.uno.hosts import H_BRIDGE_CONFIG, START_TIME, TIME_STEP, RawHost, create_emulated_uno

FULL_FORWARD_PACKET = DrivePacket(255, 255)
FOREIGN_MESSAGES = (
    b"AT+GCAP\r",
    b"OK+CONN",
    b"$GPGGA,1,,,*66\r\n",
    b"m 255 255\r",
    b"\xff\xfe\0\0\xff\0\0\xff",
)
# The highest baud rate shortens the run, but leaves the Uno no time to read colour sensors.
FAST_LINK_CONFIG = H_BRIDGE_CONFIG.with_overrides({"baud": 500_000, "color.count": 0})
BATCH_SIZE = 20  # pairs of frames


@dataclass(frozen=True)
class NoiseResult:
    missed_count: int  # valid frames that were not accepted
    false_accept_count: int  # corrupt frames that moved a motor or were accepted as a reading
    reset_count: int


def corrupt_frame(frame, accepted_types, rng):
    """Return `frame` corrupted or truncated, or data that is not among `accepted_types`."""
    encoded = bytearray(frame[1:-1])
    offset, size = rng.randrange(len(encoded)), rng.randint(1, 4)
    match rng.randrange(8):
        case 0:
            for bit in rng.sample(range(8 * len(encoded)), size):
                encoded[bit // 8] ^= 1 << bit % 8
        case 1:
            encoded[offset : offset + size] = [
                byte ^ rng.randint(1, 255) for byte in encoded[offset : offset + size]
            ]
        case 2:
            del encoded[offset : offset + size]
        case 3:
            encoded.insert(max(offset, 1), rng.randrange(256))
        case 4:
            return frame[: 1 + max(offset, 1)]
        case 5:
            return rng.randbytes(300 if rng.random() < 0.01 else rng.randint(1, 24))
        case 6:
            return rng.choice(FOREIGN_MESSAGES)
        case 7:  # a valid checksum on a packet type that the receiver does not accept
            type_ids = (0, 1, 4, 6, 0x80, 0x83, 0xFF)
            type_id = rng.choice([value for value in type_ids if value not in accepted_types])
            body = bytes([type_id]) + cobs.decode(encoded)[1:-2]
            assert len(body) >= HEADER.size
            encoded = cobs.encode(body + crc_hqx(body, CRC_INITIAL_VALUE).to_bytes(2))
    return b"\0" + encoded + b"\0"


def measure_downlink(config, frame_count, seed):
    """Send the armed firmware `frame_count` corrupt copies of a fresh full-speed command.

    The valid frames are stale, so the Uno counts them without moving the motors.
    """
    rng, corrupt_encoder = random.Random(seed), FrameEncoder()
    host = RawHost(create_emulated_uno(config)).connect(armed=True)
    pending_time = 0.0
    for sent_count in range(0, frame_count, BATCH_SIZE):
        data = b""
        for _ in range(min(BATCH_SIZE, frame_count - sent_count)):
            drive_frame = corrupt_encoder.encode(
                FULL_FORWARD_PACKET, host.received_frames[-1].time_ms
            )
            data += corrupt_frame(drive_frame, messages.HOST_PACKET_TYPES, rng)
            data += host.encode_frame(FULL_FORWARD_PACKET, age=10)
        host.write(data)
        pending_time += len(data) * timing.BITS_PER_BYTE / config.baud
        host.run(duration := pending_time // TIME_STEP * TIME_STEP)
        pending_time -= duration
    host.run(0.1)
    uncounted = (frame_count - host.wait_for_packet(StatusPacket).stale_count) % COUNTER_MODULUS
    lost_counts = [0] + [status.lost_count for status in host.get_packets(StatusPacket)]
    missed_count = max(
        uncounted,
        sum((later - earlier) % COUNTER_MODULUS for earlier, later in pairwise(lost_counts)),
    )
    motion_count = sum(duty != MotorDuty() for _, duty in host.uno.history)
    host.send_packet(FULL_FORWARD_PACKET)
    assert host.run(0.02, lambda: host.uno.duty == MotorDuty(1, 1)), (
        "the Uno ignores a valid drive packet"
    )
    return NoiseResult(missed_count, motion_count, host.uno.chip.reset_count)


def measure_uplink(config, frame_count, seed):
    """Send the host `frame_count` corrupt colour frames, with the stream split at random."""
    rng, encoder, corrupt_encoder = random.Random(seed), FrameEncoder(), FrameEncoder()
    connection = ProtocolConnection(config, lambda _: None)
    sonar_mask = messages.encode_sonar_mask(config.sonar.fitted)
    hello = HelloPacket(
        is_virtual=True, color_sensor_count=config.color.count, sonar_mask=sonar_mask
    )
    connection.receive(
        encoder.encode(hello, 0) + encoder.encode(StatusPacket(4, 16), 0), START_TIME, START_TIME
    )
    missed_count = false_accept_count = 0
    for time_ms in range(frame_count):
        valid_counts, corrupt_counts = (rng.randbytes(8 * config.color.count) for _ in range(2))
        data = corrupt_frame(
            corrupt_encoder.encode(ColorPacket(corrupt_counts), time_ms),
            messages.UNO_PACKET_TYPES,
            rng,
        )
        data += encoder.encode(ColorPacket(valid_counts), time_ms)
        split_index, now = rng.randrange(len(data)), START_TIME + time_ms / 1000
        events = connection.receive(data[:split_index], now, now)
        events += connection.receive(data[split_index:], now, now)
        received_counts = [event.counts.tobytes() for event in events]
        missed_count += valid_counts not in received_counts
        false_accept_count += len(received_counts) - (valid_counts in received_counts)
    return NoiseResult(missed_count, false_accept_count, connection.connection_count - 1)

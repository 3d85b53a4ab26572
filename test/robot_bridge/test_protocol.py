"""Frame encoding, packet layouts, and the age estimate from the Uno's clock."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_bridge.protocol.clock import UnoClock
from robot_bridge.protocol.framing import DecodedFrame, FrameDecoder, FrameEncoder
from robot_bridge.protocol.messages import (
    HOST_PACKET_TYPES,
    UNO_PACKET_TYPES,
    ColorPacket,
    DrivePacket,
    HelloPacket,
    RangePacket,
    StatusPacket,
)
from robot_core.data_types import MotorDuty

uint8_values, uint16_values = st.integers(0, 255), st.integers(0, 65535)
uno_packets = st.one_of(
    st.builds(RangePacket, uint16_values),
    st.builds(
        StatusPacket,
        uint16_values,
        uint8_values,
        st.booleans(),
        uint8_values,
        bus_faults=uint8_values,
    ),
    st.integers(1, 8)
    .flatmap(lambda count: st.binary(min_size=8 * count, max_size=8 * count))
    .map(ColorPacket),
)


def test_the_documented_example_matches_the_encoded_bytes():
    frame = FrameEncoder().encode(DrivePacket(255, -51), 1000)
    assert frame.hex(" ") == "00 02 83 04 e8 03 ff 05 cd ff 59 39 00"


@given(st.lists(st.tuples(st.binary(max_size=300), uint16_values, uno_packets)), st.integers(1, 64))
def test_every_valid_frame_is_decoded_despite_noise_and_chunking(items, chunk_size):
    encoder, decoder = FrameEncoder(), FrameDecoder(UNO_PACKET_TYPES)
    stream = b"".join(noise + encoder.encode(packet, time_ms) for noise, time_ms, packet in items)
    chunks = (stream[start : start + chunk_size] for start in range(0, len(stream), chunk_size))
    decoded_frames = iter([packet for chunk in chunks for packet in decoder.feed(chunk)])
    assert all(DecodedFrame(time_ms, packet) in decoded_frames for _, time_ms, packet in items)


def test_every_single_bit_error_is_detected():
    frame = FrameEncoder().encode(DrivePacket(255, 255), 0)
    frame_bits = int.from_bytes(frame)
    for bit in range(8, 8 * len(frame) - 8):
        assert not FrameDecoder(HOST_PACKET_TYPES).feed(
            (frame_bits ^ 1 << bit).to_bytes(len(frame))
        )


def test_lost_frames_are_counted_across_a_sequence_wraparound():
    encoder, decoder = FrameEncoder(), FrameDecoder(UNO_PACKET_TYPES)
    frames = [encoder.encode(RangePacket(0), 0) for _ in range(300)]
    decoder.feed(b"".join(frames[:250] + frames[260:]))
    assert (decoder.lost_count, decoder.damaged_count) == (10, 0)


def test_the_version_is_parsed_from_a_hello_of_any_layout():
    assert HelloPacket.unpack(b"\x07any layout at all").version == 7


@pytest.mark.parametrize(
    ("distance", "expected"),
    [(1.2344, 1.234), (0.019, -math.inf), (4.001, math.inf), (math.nan, math.nan)],
)
def test_distances_follow_rep_117(distance, expected):
    packet = RangePacket.from_distance("rear", distance)
    assert (packet.name, packet.distance) == ("rear", pytest.approx(expected, nan_ok=True))


def test_duty_is_clamped_to_full_scale():
    assert DrivePacket.from_duty(MotorDuty(7.0, -7.0)) == DrivePacket(255, -255)


@pytest.mark.parametrize("clock_rate", [0.995, 1.005])
def test_ages_stay_accurate_across_wraparounds_of_a_drifting_clock(clock_rate):
    clock = UnoClock(0, 50.0)
    ages = [
        clock.estimate_age(int(index * 50 * clock_rate) % 65536, 50 + index * 0.05)
        for index in range(1, 4000)
    ]
    assert max(ages) < 0.002
    assert clock.estimate_age(int(200_000 * clock_rate) % 65536, 250.1) == pytest.approx(
        0.1, abs=0.003
    )

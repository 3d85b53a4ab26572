"""100,000 corrupt, truncated or foreign frames in each direction of the link."""

import pytest

from support.uno import noise
from support.uno.hosts import H_BRIDGE_CONFIG

NO_ERRORS = noise.NoiseResult(missed_count=0, false_accept_count=0, reset_count=0)


@pytest.mark.firmware
def test_uno_rejects_corrupt_frames_and_accepts_every_valid_frame():
    assert noise.measure_downlink(noise.FAST_LINK_CONFIG, 100_000, seed=1) == NO_ERRORS


@pytest.mark.firmware
def test_uno_tolerates_corrupt_frames_while_reading_all_sensors():
    assert noise.measure_downlink(H_BRIDGE_CONFIG, 2_000, seed=2) == NO_ERRORS


def test_host_accepts_every_valid_frame_between_corrupt_frames():
    result = noise.measure_uplink(H_BRIDGE_CONFIG, 100_000, seed=1)
    assert (result.missed_count, result.reset_count) == (0, 0)
    assert result.false_accept_count <= 2  # a CRC-16 accepts one random frame in 65,536

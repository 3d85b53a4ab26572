"""MCAP files that end within a chunk."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, Writer

from robot_core.bags.reader import Bag
from robot_core.errors import UserError

MESSAGE_SIZE = 20_000  # bytes; a compressed block holds up to 7 messages
PAYLOADS = [np.random.default_rng(seed).bytes(MESSAGE_SIZE) for seed in range(30)]


def create_mcap(compression, payloads):
    buffer = io.BytesIO()
    writer = Writer(buffer, compression=compression)
    writer.start()
    channel = writer.register_channel("/data", "cdr", writer.register_schema("Data", "", b""))
    for index, payload in enumerate(payloads):
        writer.add_message(channel, index, payload, index)
    writer.finish()
    return buffer.getvalue()


@pytest.mark.parametrize("compression", CompressionType)
@settings(max_examples=15)
@given(size=st.integers(150_000, 590_000))
def test_the_messages_before_the_end_are_read(tmp_path_factory, compression, size):
    path = tmp_path_factory.getbasetemp() / "truncated.mcap"
    path.write_bytes(create_mcap(compression, PAYLOADS)[:size])
    bag = Bag(path)
    payloads = [message.data for message in bag.read_messages()]
    assert payloads == PAYLOADS[: len(payloads)]
    assert len(payloads) >= size // MESSAGE_SIZE - (1 if compression is CompressionType.NONE else 7)
    assert bag.damaged


def test_lz4_chunks_above_the_expansion_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_core.bags.decompression.EXPANSION_ALLOWANCE", 10**6)
    (tmp_path / "a.mcap").write_bytes(create_mcap(CompressionType.LZ4, [bytes(10**7)]))
    with pytest.raises(UserError, match="expands to over"):
        Bag(tmp_path / "a.mcap")

"""The recorder's queue while the disk is stalled."""

import os
import threading

from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.data_types import STOP
from robot_recorder.async_writer import AsyncBagWriter
from support.waiting import DEFAULT_TIMEOUT

RAW_720P_FRAME = bytes(1280 * 720 * 3)


def test_a_stalled_disk_drops_frames_at_the_byte_limit_and_keeps_commands(tmp_path, monkeypatch):
    stalled, released = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), released.wait(DEFAULT_TIMEOUT)))
    writer = AsyncBagWriter(tmp_path / "bag", "")
    assert stalled.wait(DEFAULT_TIMEOUT)
    for index in range(40):
        writer.write(topics.IMAGE, RAW_720P_FRAME, index)
        writer.write(topics.CMD_VEL, topics.CMD_VEL.codec.serialize(STOP), index)
    released.set()
    writer.close()
    writer.join()
    topic_names = [message.topic for message in Bag(writer.path).read_messages()]
    frame_count = topic_names.count("/camera/image_raw")
    assert 50e6 < frame_count * len(RAW_720P_FRAME) <= 64e6
    assert writer.dropped_count == 40 - frame_count
    assert topic_names.count("/cmd_vel") == 40

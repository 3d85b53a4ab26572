"""Importing ROS 1 bags, as rosbags writes them with Noetic's message definitions."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.importers.base import ImportOptions
from imitation_driver.importers.episode_importer import import_episode
from robot_core.cdr import ACKERMANN_STAMPED_TYPE, ACKERMANN_TYPE, EXTRA_DEFINITIONS
from robot_core.errors import UserError
from support.drives import CAR_CONFIG, render_post_image

SAMPLE_PATH = Path(__file__).with_name("recordings") / "ros1.bag"


def write_ros1_bag(path, compression, images):
    typestore = get_typestore(Stores.ROS1_NOETIC)
    for name, definition in EXTRA_DEFINITIONS.items():
        typestore.register(get_types_from_msg(definition, name))
    types, writer = typestore.types, Writer(path)
    if compression:
        writer.set_compression(compression)
    with writer:
        connections = [
            writer.add_connection(topic, type_name, typestore=typestore)
            for topic, type_name in (
                ("/usb_cam/image_raw", "sensor_msgs/msg/Image"),
                ("teleop", ACKERMANN_STAMPED_TYPE),
            )
        ]
        for index, bgr in enumerate(images, 1):
            header = types["std_msgs/msg/Header"](
                index, types["builtin_interfaces/msg/Time"](index, 0), "camera"
            )
            height, width, _ = bgr.shape
            drive = types[ACKERMANN_TYPE](-CAR_CONFIG.chassis.max_steering / 2, 0, 0.25, 0, 0)
            messages = (
                types["sensor_msgs/msg/Image"](
                    header, height, width, "bgr8", 0, width * 3, bgr.ravel()
                ),
                types[ACKERMANN_STAMPED_TYPE](header, drive),
            )
            for connection, message in zip(connections, messages, strict=True):
                data = typestore.serialize_ros1(message, connection.msgtype)
                writer.write(connection, index * 10**9, data)
    return path


@pytest.mark.parametrize("compression", [None, *Writer.CompressionFormat])
def test_frames_and_commands_survive_the_conversion(tmp_path, compression):
    images = [render_post_image(0, seed) for seed in range(3)]
    source = write_ros1_bag(tmp_path / "a.bag", compression, images)
    assert import_episode(source, tmp_path / "out", ImportOptions(robot=CAR_CONFIG)) == 3
    frames = list(EpisodeReader(tmp_path / "out").read_labeled_frames())
    assert np.array_equal([frame.recorded_frame.frame.bgr for frame in frames], images)
    assert (frames[2].action.steer, frames[2].action.throttle) == pytest.approx((-0.5, 0.25))


def test_a_bag_above_the_expansion_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_core.bags.decompression.EXPANSION_ALLOWANCE", 10**6)
    images = [np.zeros((1000, 1000, 3), np.uint8)]
    source = write_ros1_bag(tmp_path / "a.bag", Writer.CompressionFormat.BZ2, images)
    with pytest.raises(UserError, match="expands to over"):
        import_episode(source, tmp_path / "out")


def test_a_truncated_bag_is_refused_with_the_repair_command(tmp_path):
    (tmp_path / "a.bag").write_bytes(SAMPLE_PATH.read_bytes()[:9000])
    with pytest.raises(UserError, match="rosbag reindex"):
        import_episode(tmp_path / "a.bag", tmp_path / "out")


@settings(max_examples=80)
@given(st.floats(0, 1), st.binary(min_size=1, max_size=8))
def test_a_corrupt_bag_is_imported_or_rejected(position, noise):
    content = bytearray(SAMPLE_PATH.read_bytes())
    offset = int(position * len(content))
    content[offset : offset + len(noise)] = noise
    with tempfile.TemporaryDirectory() as directory, contextlib.suppress(UserError):
        Path(directory, "a.bag").write_bytes(content)
        assert 1 <= import_episode(Path(directory, "a.bag"), Path(directory, "out")) <= 10

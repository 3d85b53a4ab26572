from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores

from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.bags.writer import BagWriter
from robot_core.cdr import get_message_typestore
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import (
    ColorReading,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.errors import UserError
from robot_core.status.bridge import create_bridge_status

COMMANDS = [VelocityStamped(100 + step / 4, Velocity(step / 1000, -0.5)) for step in range(400)]


def read_commands(path):
    return [command for _, command in Bag(path).read_topic(topics.CMD_TELEOP)]


def write_bag(path, commands=COMMANDS, namespace=""):
    with BagWriter(path, namespace) as bag:
        for count, command in enumerate(commands, 1):
            bag.write(topics.CMD_TELEOP, command, command.stamp)
            if count % 100 == 0:
                bag.flush()
    return next(path.glob("*.mcap"))


def write_bag_with_rosbags(path, plugin, mode=CompressionMode.NONE):
    writer = Writer(path, version=8, storage_plugin=plugin)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        codec = topics.CMD_TELEOP.codec
        connection = writer.add_connection(
            "/cmd_vel/person", codec.message_type, typestore=get_message_typestore()
        )
        for command in COMMANDS:
            writer.write(connection, int(command.stamp * 1e9), codec.serialize(command))


def test_rosbags_reads_a_written_bag_through_its_metadata(tmp_path):
    write_bag(tmp_path / "bag", namespace="sim")
    with AnyReader([tmp_path / "bag"]) as reader:
        messages = [
            (c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()
        ]
    assert {topic for topic, _ in messages} == {"/sim/cmd_vel/person"}
    assert [message.twist.linear.x for _, message in messages] == [
        c.velocity.linear for c in COMMANDS
    ]


@pytest.mark.parametrize("plugin", list(StoragePlugin))
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
def test_every_storage_format_is_readable_without_metadata(tmp_path, plugin, mode):
    write_bag_with_rosbags(tmp_path / "bag", plugin, CompressionMode[mode])
    (tmp_path / "bag/metadata.yaml").unlink()
    assert read_commands(tmp_path / "bag") == COMMANDS


def test_split_files_are_ordered_by_time_and_not_by_name(tmp_path):
    (tmp_path / "bag").mkdir()
    write_bag(tmp_path / "early", COMMANDS[:200]).rename(tmp_path / "bag/bag_2.mcap")
    write_bag(tmp_path / "late", COMMANDS[200:]).rename(tmp_path / "bag/bag_10.mcap")
    (tmp_path / "bag/._bag_2.mcap").write_bytes(b"left by macOS")
    assert read_commands(tmp_path / "bag") == COMMANDS


def test_a_truncated_mcap_file_yields_the_flushed_messages(tmp_path):
    file = write_bag(tmp_path / "bag")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    commands = read_commands(file)
    assert commands == COMMANDS[: max(len(commands), 200)]


def test_a_truncated_sqlite_file_gives_its_complete_pages(tmp_path):
    write_bag_with_rosbags(tmp_path / "bag", StoragePlugin.SQLITE3)
    file = next((tmp_path / "bag").glob("*.db3"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10 // 4096 * 4096])
    commands = read_commands(file)
    assert len(commands) > 100
    assert commands == COMMANDS[: len(commands)]


def test_a_corrupt_block_loses_only_its_messages(tmp_path):
    file = write_bag(tmp_path / "bag")
    data = bytearray(file.read_bytes())
    data[data.index(topics.CMD_TELEOP.codec.serialize(COMMANDS[150])) + 30] ^= 0xFF
    file.write_bytes(data)
    bag = Bag(file)
    assert [c for _, c in bag.read_topic(topics.CMD_TELEOP)] == COMMANDS[:100] + COMMANDS[200:]
    assert bag.damaged


@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(position=st.floats(0, 1), noise=st.binary(min_size=1, max_size=16))
def test_corruption_never_yields_a_message_that_was_not_written(tmp_path_factory, position, noise):
    file = write_bag(tmp_path_factory.mktemp("damage") / "bag", COMMANDS[:120])
    data = bytearray(file.read_bytes())
    start = 8 + int(position * (len(data) - 8))
    data[start : start + len(noise)] = noise
    file.write_bytes(data)
    with suppress(UserError):  # no complete message is left
        assert set(read_commands(file)) <= set(COMMANDS)


def test_messages_round_trip(tmp_path):
    info = RobotInfo(simulated=True, robot=RobotConfig().with_overrides({"sonar.front": True}))
    counts = np.uint16([[1, 2, 3, 65535], [0, 0, 0, 0]])
    messages = {
        topics.RANGE["left"]: RangeReading(5.5, "left", float("inf")),
        topics.BRIDGE_STATE: create_bridge_status(armed=False),
        topics.CMD_VEL: Velocity(0.25, -1.0),
    }
    with BagWriter(tmp_path / "bag") as writer:
        writer.write(topics.ROBOT_INFO, info, 5.0)
        writer.write(topics.COLOR_RAW, ColorReading(5.25, counts), 5.5)
        for topic, message in messages.items():
            writer.write(topic, message, 6.0)
    bag = Bag(tmp_path / "bag")
    assert (bag.start, bag.read_robot_info()) == (5.0, info)
    assert next(bag.read_topic(topics.COLOR_RAW))[1].counts.tolist() == counts.tolist()
    assert {topic: next(bag.read_topic(topic))[1] for topic in messages} == messages


def test_a_range_message_recorded_on_humble_is_readable(tmp_path):
    topic, reading = topics.RANGE["front"], RangeReading(1.0, "front", 0.5)
    humble = get_message_typestore(Stores.ROS2_HUMBLE)
    with BagWriter(tmp_path / "bag") as writer:
        data = humble.serialize_cdr(topic.codec.encode(reading), topic.codec.message_type)
        writer.write_serialized(topic, bytes(data), 1.0)
    assert list(Bag(tmp_path / "bag").read_topic(topic)) == [(1.0, reading)]


def test_a_recording_is_never_overwritten(tmp_path):
    write_bag(tmp_path / "bag")
    with pytest.raises(UserError, match="already exists"):
        BagWriter(tmp_path / "bag")
    assert read_commands(tmp_path / "bag") == COMMANDS


def test_a_non_bag_file_is_rejected_with_its_name_in_the_error(tmp_path):
    (tmp_path / "notes.mcap").write_text("shopping list")
    with pytest.raises(UserError, match=r"notes\.mcap is not a ROS 2 bag"):
        Bag(tmp_path)


def test_exclusions_persist_and_leave_the_storage_file_unchanged(tmp_path):
    file = write_bag(tmp_path / "bag")
    before = file.read_bytes()
    Bag(tmp_path / "bag").exclusions.add(110, 120)
    assert [time in Bag(file).exclusions for time in (109, 115, 121)] == [False, True, False]
    assert file.read_bytes() == before


def test_a_bag_truncated_before_its_first_message_is_rejected(tmp_path):
    file = write_bag(tmp_path / "bag")
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(UserError, match="no complete message"):
        Bag(file)


@pytest.fixture
def standalone_files(tmp_path):
    return [write_bag(tmp_path / f"bag_{name}").rename(tmp_path / f"{name}.mcap") for name in "ab"]


def test_standalone_files_in_one_directory_have_separate_exclusions(standalone_files):
    first, second = standalone_files
    Bag(first).exclusions.add(110, 120)
    Bag(second).exclusions.add(130, 140)
    assert [115 in Bag(file).exclusions for file in standalone_files] == [True, False]
    Bag(first).exclusions.replace([])
    assert (115 in Bag(first).exclusions, 135 in Bag(second).exclusions) == (False, True)


def test_a_standalone_file_inherits_the_directorys_exclusions(tmp_path, standalone_files):
    first, second = standalone_files
    directory_exclusions = '{"version": 1, "stretches": [{"start": 110, "end": 120}]}'
    (tmp_path / "excluded.json").write_text(directory_exclusions)
    assert 115 in Bag(first).exclusions
    Bag(first).exclusions.replace([])
    assert (115 in Bag(first).exclusions, 115 in Bag(second).exclusions) == (False, True)


def test_robot_info_ignores_unknown_keys():
    text = '{"version": 1, "simulated": false, "new": 1, "robot": {"chassis": {"radius": 0.03}}}'
    assert RobotInfo.from_json(text) == RobotInfo(simulated=False, robot=RobotConfig())


def test_a_bag_that_was_never_closed_has_metadata_with_its_topics(tmp_path):
    with BagWriter(tmp_path / "bag", "sim") as writer:
        for topic, message in ((topics.CMD_TELEOP, COMMANDS[0]), (topics.ESTOP, True)):
            writer.write(topic, message, 100.0)
            writer.flush()
            assert f"name: /sim/{topic.name}" in (tmp_path / "bag/metadata.yaml").read_text()
        writer.write(topics.CMD_TELEOP, COMMANDS[1], 101.0)
    assert read_commands(tmp_path / "bag") == COMMANDS[:2]

"""The recorder and the player, as ROS nodes and through `rovuno bag`."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.rosbag2 import Reader

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.datasets.topic_selection import ReaderOptions
from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.bags.writer import BagWriter
from robot_core.data_types import STOP, DiagnosticArray, Frame, Level, Velocity, VelocityStamped
from robot_core.errors import UserError
from robot_core.images import encode_jpeg
from robot_core.ros.runtime import RosRuntime
from robot_core.ros.service_client import (
    ClientNode,
    create_set_bool_request,
    create_trigger_request,
)
from robot_core.sectors import Sector, classify_sector
from robot_core.status.arbiter import ArbiterReason
from robot_recorder import player_node
from robot_recorder.recorder_node import RecorderNode
from support.drives import create_arbiter_status
from support.processes import get_rovuno_command, start_process
from support.waiting import DEFAULT_TIMEOUT, wait_until

NAMESPACE = "/lab"
FORWARD_COMMAND = VelocityStamped(0.0, Velocity(0.5, 0.0))
FRAME = Frame(1.0, np.full((12, 16, 3), 90, np.uint8))


class RecorderHarness:
    """A recorder, and a client node in its namespace that publishes and calls its services."""

    def __init__(self, runtime, output_directory):
        self.runtime = runtime
        self.recorder = runtime.add_node(RecorderNode, {"folder": str(output_directory)}, NAMESPACE)
        self.node = runtime.add_node(ClientNode, namespace=NAMESPACE)

    @property
    def frame_count(self):
        return self.recorder.get_status().frames

    @property
    def forward_frame_count(self):
        return self.recorder.get_status().sector_counts[Sector.FORWARD]

    def start_recording(self):
        self._call_service(create_set_bool_request(topics.RECORD, True))

    def stop_recording(self):
        """Stop, wait until the bag is finalized, and return it."""
        path = Path(self._call_service(create_set_bool_request(topics.RECORD, False)))
        self.spin_until(lambda: self.recorder._writers[-1].is_finished)
        return Bag(path)

    def discard_recent_data(self):
        self._call_service(create_trigger_request(topics.RECORD_DISCARD))

    def publish_periodically(self, topic, message):
        """Return the timer that publishes `message`."""
        publisher = self.node.create_typed_publisher(topic)
        return self.node.create_steady_timer(0.02, lambda: publisher.publish(message))

    def spin_until(self, condition):
        assert self.runtime.spin(condition, DEFAULT_TIMEOUT)

    def _call_service(self, request):
        return self.node.service_clients.call(self.runtime, request)


@pytest.fixture
def harness(runtime, tmp_path):
    return RecorderHarness(runtime, tmp_path)


def test_a_recording_is_a_standard_bag_with_the_robots_namespace(harness):
    harness.publish_periodically(topics.CMD_TELEOP, FORWARD_COMMAND)
    harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
    harness.start_recording()
    harness.spin_until(lambda: harness.forward_frame_count >= 5)
    bag = harness.stop_recording()
    assert {command for _, command in bag.read_topic(topics.CMD_TELEOP)} == {FORWARD_COMMAND}
    with Reader(bag.path) as reader:
        assert reader.topics["/lab/camera/image_raw/compressed"].msgcount == harness.frame_count


def test_a_recording_has_the_diagnostics(harness):
    harness.publish_periodically(topics.DIAGNOSTICS, DiagnosticArray(1.0, ()))
    harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
    harness.start_recording()
    harness.spin_until(lambda: harness.frame_count >= 20)
    assert "/diagnostics" in harness.stop_recording().topics


def test_the_published_status_has_the_path_and_the_frame_counts(harness):
    statuses = []
    harness.node.subscribe(topics.RECORDER_STATE, statuses.append)
    harness.publish_periodically(topics.CMD_TELEOP, FORWARD_COMMAND)
    harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
    harness.start_recording()
    harness.spin_until(lambda: statuses and statuses[-1].sector_counts[Sector.FORWARD])
    assert statuses[-1].recording is True
    bag = harness.stop_recording()
    harness.spin_until(lambda: not statuses[-1].recording)
    assert statuses[-1] == harness.recorder.get_status()
    assert statuses[-1].path == str(bag.path)


def test_raw_frames_are_recorded_only_if_no_compressed_frames_are_published(harness):
    harness.publish_periodically(topics.IMAGE, FRAME)
    harness.start_recording()
    harness.spin_until(lambda: harness.frame_count)
    assert harness.stop_recording().find_topic(topics.IMAGE.name)
    harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
    harness.start_recording()
    harness.spin_until(lambda: harness.frame_count > 40)
    assert not harness.stop_recording().find_topic(topics.IMAGE.name)


def test_raw_frames_are_recorded_if_their_compressed_copy_is_gray(harness):
    gray_copy = replace(encode_jpeg(FRAME), format="yuv422_yuy2; jpeg compressed mono8")
    harness.publish_periodically(topics.IMAGE, FRAME)
    harness.publish_periodically(topics.IMAGE_COMPRESSED, gray_copy)
    harness.start_recording()
    harness.spin_until(lambda: harness.frame_count > 60)
    assert harness.stop_recording().find_topic(topics.IMAGE.name)


def test_discard_excludes_the_last_seconds_and_deletes_no_message(harness):
    with pytest.raises(UserError, match="Nothing is being recorded"):
        harness.discard_recent_data()
    command_timer = harness.publish_periodically(topics.CMD_TELEOP, FORWARD_COMMAND)
    frame_timer = harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
    harness.start_recording()
    harness.spin_until(lambda: harness.forward_frame_count >= 3)
    command_timer.cancel()
    frame_timer.cancel()
    harness.runtime.spin(timeout=0.1)  # delivers the messages that are still queued
    count_before_discard = harness.forward_frame_count
    harness.discard_recent_data()
    assert harness.forward_frame_count < count_before_discard
    bag = harness.stop_recording()
    frame_times = [time for time, _ in bag.read_topic(topics.IMAGE_COMPRESSED)]
    assert len(frame_times) == harness.frame_count
    assert frame_times[-1] in bag.exclusions


def test_bag_record_stores_what_bag_play_publishes(domain, rovuno, tmp_path):
    velocities = [Velocity(index / 100, 0.0) for index in range(50)]
    with BagWriter(tmp_path / "source", NAMESPACE) as writer:
        for index, velocity in enumerate(velocities):
            writer.write(topics.CMD_VEL, velocity, 100 + index / 100)
    copy_path = tmp_path / "copy"
    record_command = get_rovuno_command("bag", "record", "--namespace", "lab", "-o", copy_path)
    with start_process(record_command) as record_process:
        wait_until(copy_path.exists)
        assert rovuno("bag", "play", "source").stdout == "Played 50 messages.\n"
    assert record_process.returncode == 0
    assert [velocity for _, velocity in Bag(copy_path).read_topic(topics.CMD_VEL)] == velocities
    assert "never overwritten" in rovuno("bag", "record", "-o", copy_path, status=2).stderr


def test_a_run_that_fails_to_start_removes_its_empty_bag(domain, rovuno, tmp_path):
    rovuno("run", "imitation", "--sim", "--driver", "polcy", "--record", "hall", status=2)
    assert not (tmp_path / "hall").exists()


def test_bag_record_fails_if_it_receives_no_message(domain, rovuno):
    result = rovuno("bag", "record", "--namespace", "absent", "--duration", 0.1, status=2)
    assert "No message was received from a robot at /absent" in result.stderr


def test_the_player_waits_for_an_awaited_publisher_and_not_for_a_subscriber(
    harness, tmp_path, monkeypatch
):
    monkeypatch.setattr(player_node, "START_DELAY", 0.0)
    monkeypatch.setattr(player_node, "AWAITED_PUBLISHER_TIMEOUT", 10 * DEFAULT_TIMEOUT)
    with BagWriter(tmp_path / "source") as writer:
        writer.write(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME), 1.0)
    harness.start_recording()
    values = {"path": str(tmp_path / "source"), "inputs_only": True, "awaited": "cmd_vel/policy"}
    player = harness.runtime.add_node(player_node.PlayerNode, values, NAMESPACE)
    assert not harness.runtime.spin(lambda: player.published_count, 0.5)
    harness.node.create_typed_publisher(topics.CMD_POLICY)
    harness.spin_until(lambda: player.published_count)


@pytest.mark.realtime
def test_the_sector_counts_equal_the_labels_that_training_uses(harness):
    publishers = {
        topic: harness.node.create_typed_publisher(topic)
        for topic in (topics.ARBITER_STATE, topics.CMD_TELEOP, topics.IMAGE_COMPRESSED)
    }
    harness.start_recording()
    harness.spin_until(lambda: all(publisher.has_subscribers for publisher in publishers.values()))
    for velocity, fields in [
        (STOP, {}),
        (Velocity(0.5, 0.0), {"armed": False}),
        (Velocity(0.5, 0.0), {"reason_code": ArbiterReason.BLOCKED}),
        (Velocity(-0.5, 0.0), {}),
    ]:
        publishers[topics.ARBITER_STATE].publish(create_arbiter_status(**fields))
        publishers[topics.CMD_TELEOP].publish(VelocityStamped(0.0, velocity))
        harness.runtime.spin(timeout=0.02)  # delivers both before the frame
        publishers[topics.IMAGE_COMPRESSED].publish(encode_jpeg(Frame(0.0, FRAME.bgr)))
        frame_count = harness.frame_count
        harness.spin_until(lambda count=frame_count: harness.frame_count > count)
        harness.runtime.spin(timeout=0.15)  # the next command must be too late for this frame
    options = ReaderOptions(chassis=harness.recorder.config.chassis)
    frames = EpisodeReader(harness.stop_recording().path, options).read_labeled_frames()
    sectors = Counter(classify_sector(frame.action) for frame in frames if frame.action)
    assert sectors == {Sector.BACK: 1}
    assert harness.recorder.get_status().sector_counts == tuple(sectors[key] for key in Sector)


def record_until_the_disk_is_full(output_directory, monkeypatch):
    with RosRuntime() as runtime:
        harness = RecorderHarness(runtime, output_directory)
        harness.publish_periodically(topics.IMAGE_COMPRESSED, encode_jpeg(FRAME))
        harness.start_recording()
        harness.spin_until(lambda: harness.frame_count)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=199_000_000))
        harness.spin_until(lambda: not harness.recorder.is_recording)
        assert harness.recorder.get_status().level is Level.ERROR


def test_a_recording_ends_at_the_disk_reserve_and_fails_the_run(domain, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"failed .the disk has less than 200 MB free"):
        record_until_the_disk_is_full(tmp_path, monkeypatch)
    [path] = tmp_path.iterdir()
    assert list(Bag(path).read_topic(topics.IMAGE_COMPRESSED))
    assert not Bag(path).damaged


def test_a_recording_does_not_start_within_the_disk_reserve(runtime, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=199_000_000))
    with pytest.raises(UserError, match="MB free; free some space"):
        runtime.add_node(RecorderNode, {"path": str(tmp_path / "bag")})
    assert not list(tmp_path.iterdir())

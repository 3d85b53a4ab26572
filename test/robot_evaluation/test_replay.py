"""Offline replay gives the commands of the recorded drive, and always the same ones."""

from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np

from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.bags.writer import BagWriter
from robot_core.config.parameter_file import save_parameter_file
from robot_recorder.bag_contents import INPUT_TOPICS, OUTPUT_TOPICS, PARAMETER_FILE_NAME

LINE_BAG = Path(__file__).parents[1] / "released/0.1/line_bag"


def read_velocities(path, topic):
    return [command.velocity for _, command in Bag(path).read_topic(topic)]


def record_corridor_drive(path, duration):
    trial = load_corridor_trial(sonar=False)
    with BagWriter(path) as writer:
        listeners = {
            topic: partial(writer.write, topic) for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS)
        }
        trial.create_runner(trial.create_backend(0), 0, listeners).step(duration)
    parameters = trial.parameters.with_node_overrides("arbiter", {"mode": "imitation"})
    save_parameter_file(parameters, path / PARAMETER_FILE_NAME)


def test_the_replay_of_a_corridor_drive_equals_its_recording(rovuno_without_ros, tmp_path):
    record_corridor_drive(tmp_path / "first", duration=3.0)
    rovuno_without_ros("bag", "replay", "first", "--record", "second")
    recorded = read_velocities(tmp_path / "first", topics.CMD_POLICY)
    assert sum(velocity.linear > 0 for velocity in recorded) > 30
    replayed = read_velocities(tmp_path / "second", topics.CMD_POLICY)
    # The bag rounds the simulator's stamps to nanoseconds.
    np.testing.assert_allclose([*map(astuple, replayed)], [*map(astuple, recorded)], atol=1e-6)
    rovuno_without_ros("bag", "replay", "second", "--record", "third")
    assert read_velocities(tmp_path / "third", topics.CMD_POLICY) == replayed


def test_the_replay_of_a_replay_equals_it(rovuno_without_ros, tmp_path):
    rovuno_without_ros("bag", "replay", LINE_BAG, "--record", "first")
    rovuno_without_ros("bag", "replay", "first", "--record", "second")
    assert len(set(read_velocities(tmp_path / "first", topics.CMD_SAFE))) > 300
    first, second = (list(Bag(tmp_path / name).read_messages()) for name in ("first", "second"))
    for topic in (topics.COLOR_CLASSES, topics.CMD_LINE, topics.CMD_SAFE, topics.LINE_STATE):
        name = f"/replay/{topic.name}"
        assert [item for item in second if item.topic == name] == [
            item for item in first if item.topic == name
        ]


def test_another_route_changes_the_replayed_commands(rovuno_without_ros, tmp_path):
    rovuno_without_ros("bag", "replay", LINE_BAG, "--record", "first")
    rovuno_without_ros("bag", "replay", LINE_BAG, "--record", "second", "--route", "blue")
    first, second = (read_velocities(tmp_path / n, topics.CMD_LINE) for n in ("first", "second"))
    assert first != second


def test_without_record_a_replay_runs_live_and_ends_by_itself(domain, rovuno):
    assert "Playing" in rovuno("bag", "replay", LINE_BAG).stderr

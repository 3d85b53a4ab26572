"""Files of released versions open completely, and give the results that were stored with them."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from color_sensing.calibration.correction import load_calibration, save_calibration
from color_sensing.model import load_model, save_model
from robot_bringup import ControlStack
from robot_bringup.registry import load_parameters
from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.config.base import flatten_dict
from robot_core.images import decode_image
from robot_recorder.bag_contents import INPUT_TOPICS, OUTPUT_TOPICS

RELEASED = Path(__file__).with_name("0.1")


def parse_csv(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)


@pytest.mark.parametrize("name", ["policy_v1", "policy", "policy_with_memory"])
def test_a_policy_gives_its_stored_predictions(rovuno_without_ros, name):
    model, bag = RELEASED / f"{name}.tflite", RELEASED / "corridor_bag"
    output = rovuno_without_ros("policy", "predict", model, bag).stdout
    expected = (RELEASED / f"{name}_predictions.csv").read_text()
    assert output.splitlines()[0] == expected.splitlines()[0]
    # LiteRT's kernels differ between processors in the last digits.
    np.testing.assert_allclose(parse_csv(output), parse_csv(expected), rtol=0, atol=1e-3)


def test_the_color_model_gives_its_stored_predictions(rovuno_without_ros):
    samples = RELEASED / "color_samples/green-1.csv"
    output = rovuno_without_ros("color", "predict", RELEASED / "colors.json", samples).stdout
    assert output == (RELEASED / "green_predictions.txt").read_text()


def test_the_color_samples_train_a_model_of_the_same_colors(rovuno_without_ros, tmp_path):
    rovuno_without_ros("color", "train", RELEASED / "color_samples", "-o", "colors.json")
    assert load_model(tmp_path / "colors.json").names == load_model(RELEASED / "colors.json").names


@pytest.mark.parametrize(
    ("name", "load", "save"),
    [
        ("colors.json", load_model, save_model),
        ("calibration.json", load_calibration, save_calibration),
    ],
)
def test_a_json_file_is_saved_again_with_the_same_content(tmp_path, name, load, save):
    save(load(RELEASED / name), tmp_path / name)
    assert json.loads((tmp_path / name).read_text()) == json.loads((RELEASED / name).read_text())


def test_the_floor_model_drives():
    no_sonar = {f"sonar.{name}": False for name in ("front", "left", "right")}
    overrides = {"policy.driver": "floor", **no_sonar}
    stack = ControlStack("imitation", overrides=overrides, model=RELEASED / "floor.tflite")
    stack.arm(0.0)
    duties = []
    for time, frame in Bag(RELEASED / "corridor_bag").read_topic(topics.IMAGE_COMPRESSED):
        stack.update_image(time, frame.stamp, decode_image(frame).bgr)
        duties.append(stack.compute_duty(time))
    assert max(drive for drive, _ in duties) > 0.2


def test_the_parameter_file_keeps_its_values():
    parameters = load_parameters(RELEASED / "robot.yaml")
    assert parameters.robot.chassis.track == 0.13
    assert parameters.sections["classifier"] == {"model": str(RELEASED / "colors.json")}
    assert parameters.sections["follower"] == {"grip": 4.0, "speed": 0.7}
    assert parameters.sections["policy"] == {"patience": 2.0}


@pytest.mark.parametrize("name", ["line_bag", "corridor_bag"])
def test_every_message_of_a_bag_decodes(name):
    bag = Bag(RELEASED / name)
    decoded_count = sum(
        len(list(bag.read_topic(topic))) for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS)
    )
    assert decoded_count == len(list(bag.read_messages())) > 100
    (message,) = bag.read_messages([bag.find_topic("robot_info")])
    stored_values = flatten_dict(json.loads(message.decode().data))
    rewritten_values = flatten_dict(json.loads(bag.read_robot_info().to_json()))
    assert rewritten_values.items() >= stored_values.items()


def test_the_exclusions_apply():
    exclusions = Bag(RELEASED / "corridor_bag").exclusions
    assert [time in exclusions for time in (2.9, 3.5, 4.1)] == [False, True, False]


def test_the_line_bag_replays_with_the_files_stored_in_it(rovuno_without_ros, tmp_path):
    shutil.copytree(RELEASED / "line_bag", tmp_path / "first")
    rovuno_without_ros("bag", "replay", "first", "--record", "second")
    first, second = (Bag(tmp_path / name) for name in ("first", "second"))
    recorded = {item.stamp: item.labels for _, item in first.read_topic(topics.COLOR_CLASSES)}
    replayed = {item.stamp: item.labels for _, item in second.read_topic(topics.COLOR_CLASSES)}
    assert np.mean([replayed.get(stamp) == recorded[stamp] for stamp in recorded]) > 0.99
    assert any(command.velocity.linear for _, command in second.read_topic(topics.CMD_SAFE))

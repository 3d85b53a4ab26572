"""The edges, floor and sonar controllers, from the command line to the simulated motors."""

import json
import zipfile
from dataclasses import replace
from statistics import fmean

import cv2
import numpy as np
import pytest

from imitation_driver.baselines.segmentation.inference import FloorSegmenter, compute_iou
from imitation_driver.baselines.segmentation.model_file import load_floor_model
from robot_bringup import resources
from robot_bringup.run_options import RunOptions
from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import Frame, Level
from robot_core.status.policy import PolicyReason
from robot_evaluation.data_generation.segmentation_data import generate_labeled_images
from support.drives import create_slalom_actions, write_episode_bag
from support.waiting import DEFAULT_TIMEOUT


def read_stored_metadata(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("rovuno_floor_model.json"))


@pytest.mark.parametrize(
    ("driver", "chassis", "sonar"),
    [("edges", "car", False), ("floor", "differential", False), ("sonar", "car", True)],
)
def test_each_controller_succeeds_in_one_of_three_buildings(driver, chassis, sonar):
    trial = replace(load_corridor_trial(chassis, driver=driver, sonar=sonar), duration=30.0)
    assert any(trial(seed).succeeded for seed in range(3))


def test_bundled_model_segments_the_floor_of_test_buildings():
    segmenter = FloorSegmenter(load_floor_model(resources.FLOOR_MODEL))
    scores = [
        compute_iou(segmenter.predict_mask(image.bgr, (160, 120)), image.mask)
        for image in generate_labeled_images(range(2000, 2008), 5)
    ]
    assert fmean(scores) > 0.95


def test_saved_floor_model_keeps_the_stored_keys(tmp_path):
    load_floor_model(resources.FLOOR_MODEL).save(tmp_path / "copy.tflite")
    expected = read_stored_metadata(resources.FLOOR_MODEL)
    assert read_stored_metadata(tmp_path / "copy.tflite") == expected


def test_model_trained_on_color_masks_is_not_simulation_only(rovuno, tmp_path):
    pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install '.[train]'")
    for index, boundary_ends in enumerate(np.random.default_rng(0).uniform(30, 100, (20, 2))):
        is_floor = (np.arange(120)[:, None] > np.linspace(*boundary_ends, 160))[..., None]
        image = np.where(is_floor, (60, 90, 120), (200, 190, 170))
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), np.uint8(image))
        color_mask = np.where(is_floor, (0, 0, 255), (255, 0, 0))
        cv2.imwrite(str(tmp_path / f"{index}_mask.png"), np.uint8(color_mask))
    stdout = rovuno("floor", "train", ".", "--sim", "2", "--steps", 100, "-o", "m.tflite").stdout
    assert float(stdout.split("IoU is ")[1].split()[0]) > 0.9
    metadata = load_floor_model(tmp_path / "m.tflite").metadata
    assert (metadata.simulated, metadata.image_count) == (False, 31)


def test_draw_writes_one_row_for_each_time_in_the_bag(rovuno, tmp_path):
    bag = write_episode_bag(tmp_path / "episode", create_slalom_actions(40))
    rovuno("floor", "draw", bag)
    assert cv2.imread(str(tmp_path / "views.png")).shape == (8 * 240, 3 * 320, 3)
    stdout = rovuno("floor", "draw", bag, "--at", 1, "--at", 99, "-o", "one.png").stdout
    assert "no frame at 99 s" in stdout
    assert len(cv2.imread(str(tmp_path / "one.png"))) == 240


@pytest.mark.parametrize(
    ("argument", "expected_error"), [(".", "no labels"), ("--sim=0:1001", "test buildings")]
)
def test_training_rejects_an_empty_directory_and_test_buildings(rovuno, argument, expected_error):
    assert expected_error in rovuno("floor", "train", argument, "-o", "m.tflite", status=2).stderr


def test_bundled_floor_model_does_not_drive_a_real_robot(runtime):
    from imitation_driver.policy_node import PolicyNode
    from robot_core.ros.service_client import ClientNode

    runtime.add_node(PolicyNode, {"driver": "floor", "model": str(resources.FLOOR_MODEL)})
    client, statuses, commands = runtime.add_node(ClientNode), [], []
    client.subscribe(topics.POLICY_STATE, statuses.append)
    client.subscribe(topics.CMD_POLICY, commands.append)
    info_publisher = client.create_typed_publisher(topics.ROBOT_INFO)
    frame_publisher = client.create_typed_publisher(topics.IMAGE)
    bgr = next(generate_labeled_images([1])).bgr
    client.create_steady_timer(
        0.05, lambda: frame_publisher.publish(Frame(client.get_stamp(), bgr))
    )
    info_publisher.publish(RobotInfo(simulated=False, robot=RobotConfig()))
    assert runtime.spin(lambda: statuses and statuses[-1].level == Level.ERROR, DEFAULT_TIMEOUT)
    assert statuses[-1].reason_code is PolicyReason.SIMULATION_ONLY_MODEL
    assert "rovuno floor train" in statuses[-1].message
    assert not runtime.spin(lambda: commands, 0.5)
    info_publisher.publish(RobotInfo(simulated=True, robot=RobotConfig()))
    assert runtime.spin(lambda: commands, DEFAULT_TIMEOUT)


@pytest.mark.parametrize("driver", ["floor", "sonar"])
def test_run_drives_the_simulated_robot_and_publishes_a_debug_image(domain, driver):
    from robot_bringup.single_process import run_in_process
    from robot_core.ros.service_client import ClientNode

    options = RunOptions(sim=True, driver=driver, without="cockpit")
    with run_in_process(["imitation"], options) as running_nodes:
        runtime = running_nodes.runtime
        client = runtime.add_node(ClientNode, namespace=running_nodes.run_config.namespace)
        commands, debug_frames = [], []
        client.subscribe(topics.CMD_SAFE, commands.append)
        client.subscribe(topics.POLICY_INPUT, debug_frames.append)
        assert runtime.spin(
            lambda: debug_frames and any(command.velocity.linear > 0 for command in commands),
            2 * DEFAULT_TIMEOUT,
        )
    assert debug_frames[0].bgr.shape == (240, 320, 3)

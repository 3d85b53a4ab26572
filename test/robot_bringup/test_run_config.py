from pathlib import Path

import numpy as np
import pytest

from color_sensing.calibration.correction import (
    compute_calibration,
    get_calibration_path,
    load_calibration,
    save_calibration,
)
from robot_bringup import resources
from robot_bringup.registry import NODES, load_parameters
from robot_bringup.run_config import create_replay_config, create_run_config
from robot_bringup.run_options import RunOptions
from robot_core import topics
from robot_core.bags.writer import BagWriter
from robot_core.errors import UserError
from robot_core.file_io import get_default_state_directory
from robot_recorder.bag_contents import save_parameters_to_bag

COLOR_MODEL = str(resources.MODEL_DIRECTORY / "sim_line.json")
COMMON_NODES = {"bridge", "arbiter", "recorder", "state_publisher", "cockpit"}


@pytest.fixture
def configure(tmp_path):
    return lambda *modes, **options: create_run_config(modes, RunOptions(**options), tmp_path)


@pytest.mark.parametrize(
    ("mode", "options", "extra_nodes"),
    [
        ("line", {"model": COLOR_MODEL}, {"classifier", "follower"}),
        ("line", {"sim": True}, {"classifier", "follower", "simulator"}),
        ("imitation", {"sim": True}, {"policy", "simulator"}),
        ("teleop", {}, {"camera"}),
        ("teleop", {"camera": "none"}, set()),
        ("teleop", {"params": "blog"}, {"classifier"}),
    ],
)
def test_a_mode_starts_the_nodes_it_needs(configure, mode, options, extra_nodes):
    assert set(configure(mode, **options).nodes) == COMMON_NODES | extra_nodes


def test_a_simulation_has_its_own_namespace(configure):
    assert configure("teleop").namespace == "/"
    assert configure("teleop", sim=True).namespace == "/sim"
    assert configure("teleop", sim=True, namespace="/lab/two/").namespace == "/lab/two"


def test_a_simulation_never_opens_a_real_robots_port(configure, tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text("/**/bridge:\n  ros__parameters:\n    port: /dev/ttyACM0\n")
    nodes = configure("teleop", sim=True, params=str(path)).nodes
    assert nodes["bridge"]["port"] == nodes["simulator"]["port"] != "/dev/ttyACM0"


def test_a_parameter_file_cannot_open_the_cockpit_to_the_network(configure, tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text("/**/cockpit:\n  ros__parameters:\n    network: true\n")
    assert configure("teleop", params=str(path)).nodes["cockpit"]["network"] is False
    assert configure("teleop", network=True).nodes["cockpit"]["network"] is True


def test_only_and_without_split_a_mode_between_two_machines(configure):
    robot = configure("teleop", only="bridge, arbiter").nodes
    laptop = configure("teleop", without="bridge,arbiter").nodes
    assert set(robot) == {"bridge", "arbiter"}
    assert set(laptop) == set(configure("teleop").nodes) - set(robot)


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("lien", {}, "line"),
        ("line", {}, "rovuno color train"),
        ("imitation", {}, "rovuno policy train"),
        ("line", {"model": "nowhere.json"}, "nowhere.json does not exist"),
        ("line", {"model": "~slip.json"}, "~slip.json does not exist"),
        ("line", {"params": "paper", "model": COLOR_MODEL}, "needs colour sensors"),
        ("line", {"sim": True, "route": "black,purple"}, "'purple', which is not a tape"),
        ("line", {"model": str(resources.MODEL_DIRECTORY / "sim_car.tflite")}, "a camera model"),
        ("teleop", {"model": COLOR_MODEL}, "line or imitation mode"),
        ("imitation", {"sim": True, "route": "red"}, "needs line mode"),
        ("teleop", {"sim": True, "port": "/dev/ttyACM0"}, "no port"),
        ("teleop", {"namespace": "my robot"}, "not a ROS namespace"),
        ("teleop", {"only": "brigde"}, "bridge"),
        ("teleop", {"record": "."}, "never overwritten"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_starts(configure, mode, options, message):
    with pytest.raises(UserError, match=message):
        configure(mode, **options)


def test_a_replay_has_no_bridge_and_needs_the_robots_parameters(tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        bag.write(topics.ESTOP, True, 1.0)
    with pytest.raises(UserError, match="give the robot's parameter file"):
        create_replay_config(tmp_path / "bag", RunOptions())
    replay = create_replay_config(tmp_path / "bag", RunOptions(params="paper"))
    assert (replay.namespace, set(replay.nodes)) == (
        "/replay",
        {"player", "arbiter", "recorder", "state_publisher"},
    )


def test_a_parameter_file_may_be_under_a_tilde(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "robot.yaml").write_text("/**:\n  ros__parameters:\n    chassis.track: 0.5\n")
    assert configure("teleop", params="~/robot.yaml").robot.chassis.track == 0.5


def test_a_real_robots_drive_replays_with_the_calibration_that_was_in_effect(configure, tmp_path):
    run = configure("line", model=COLOR_MODEL)

    def get_replay_calibration(name):
        with BagWriter(tmp_path / name) as bag:
            bag.write(topics.ESTOP, True, 1.0)
        save_parameters_to_bag(load_parameters(run.nodes["recorder"]["setup"]), tmp_path / name)
        return create_replay_config(tmp_path / name, RunOptions()).nodes["classifier"][
            "calibration"
        ]

    assert get_replay_calibration("uncalibrated") == ""
    calibration = compute_calibration(
        np.full((1, 3, 4), 900), np.full((1, 3, 4), 100), run.robot.color, simulated=False
    )
    save_calibration(calibration, get_calibration_path(get_default_state_directory(), False, "/"))
    copied_path = Path(get_replay_calibration("calibrated"))
    assert (copied_path.parent.name, load_calibration(copied_path)) == ("calibrated", calibration)


@pytest.mark.parametrize("modes", [("teleop", "imitation"), ("imitation", "teleop")])
def test_the_model_reaches_the_policy_in_any_order_of_modes(configure, modes):
    model = str(resources.MODEL_DIRECTORY / "sim_differential.tflite")
    options = {"sim": True, "params": "sim_differential", "model": model}
    assert configure(*modes, **options).nodes["policy"]["model"] == model


def test_with_both_behaviors_the_file_type_selects_the_node(configure, tmp_path):
    path, policy = tmp_path / "robot.yaml", str(resources.MODEL_DIRECTORY / "sim_car.tflite")
    path.write_text(f"/**/classifier:\n  ros__parameters:\n    model: {COLOR_MODEL}\n")
    nodes = configure("line", "imitation", params=str(path), model=policy).nodes
    assert (nodes["classifier"]["model"], nodes["policy"]["model"]) == (COLOR_MODEL, policy)


def test_the_simulated_tape_has_the_followers_width(configure, tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text("/**/follower:\n  ros__parameters:\n    tape_width: 0.038\n")
    assert configure("line", sim=True, params=str(path)).nodes["simulator"]["tape_width"] == 0.038


def test_only_the_bridge_can_change_the_sensor_settings_at_run_time():
    owners = {
        name
        for name, node in NODES.items()
        for declaration in node.load_config_class().get_declarations()
        if declaration.name in ("color.gain", "color.integration") and declaration.live
    }
    assert owners == {"bridge"}

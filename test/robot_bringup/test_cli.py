import subprocess
import sys

import pytest
import typer

from robot_bringup import resources
from robot_bringup.cli import main

HEAVY_MODULES = {"numpy", "cv2", "pydantic", "rclpy", "tensorflow", "aiohttp"}


def list_commands(command, path=()):
    yield pytest.param(command, " ".join(("rovuno", *path)), id=" ".join(path))
    for name, child in getattr(command, "commands", {}).items():
        yield from list_commands(child, (*path, name))


@pytest.mark.parametrize(
    ("command", "command_line"), [*list_commands(typer.main.get_command(main.create_app()))]
)
def test_every_command_has_help_with_an_example_of_itself(command, command_line):
    assert command.help
    assert command_line in (command.epilog or "")


def test_help_loads_no_heavy_library():
    code = "import sys; from robot_bringup.cli import main; main.create_app(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not HEAVY_MODULES & set(loaded.stdout.split())


@pytest.mark.parametrize("command_line", ["run teleop --sim", "arm", "stop", "bag record"])
def test_a_command_that_needs_ros_says_how_to_get_it(rovuno_without_ros, command_line):
    assert rovuno_without_ros(*command_line.split(), status=2).stderr.strip() == main.NO_ROS_ERROR


@pytest.mark.parametrize("command_line", ["arm", "stop", "bag record"])
def test_a_namespace_that_is_invalid_in_ros_is_refused(domain, rovuno, command_line):
    result = rovuno(*command_line.split(), "--namespace", "my-robot", status=2)
    assert "not a ROS namespace" in result.stderr


def test_an_unexpanded_tilde_is_the_home_directory(rovuno, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    model = resources.MODEL_DIRECTORY / "sim_line.json"
    rovuno("color", "export", model, "--output=~/colors.h")
    assert (tmp_path / "home/colors.h").exists()


def test_a_path_that_the_system_refuses_gets_an_error_message(rovuno):
    assert "too long" in rovuno("data", "exclude", "x" * 300, status=2).stderr


def test_an_output_name_that_the_system_refuses_is_refused_before_the_work(rovuno):
    result = rovuno("policy", "train", "nowhere", "-o", "x" * 300 + ".tflite", status=2)
    assert "too long" in result.stderr


def test_an_unwritable_output_is_refused_before_the_bags_are_read(rovuno, tmp_path):
    (tmp_path / "file").touch()
    result = rovuno("policy", "train", "nowhere", "-o", "file/hall.tflite", status=2)
    assert "is not a directory" in result.stderr

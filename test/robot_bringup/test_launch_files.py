"""The launch files, through ROS's own `launch_test` and `ros2 launch`."""

import subprocess
from pathlib import Path

import pytest

from robot_core import topics
from robot_core.bags.reader import Bag

pytestmark = pytest.mark.launch

LAUNCHES = Path(__file__).parent.parent / "launches"
LINE_BAG = Path(__file__).parent.parent / "released/0.1/line_bag"


@pytest.fixture
def run_ros_command(domain, tmp_path):
    pytest.importorskip("launch_ros", reason="needs a full ROS 2 install")
    from ament_index_python import has_resource

    if not has_resource("packages", "robot_bringup"):
        pytest.skip("needs a colcon build: run `colcon test`")

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return result.returncode, result.stdout + result.stderr

    return run


def test_each_mode_drives_its_simulated_robot_and_ends_cleanly(run_ros_command):
    status, output = run_ros_command("launch_test", LAUNCHES / "modes.py")
    assert status == 0, output


def test_a_parent_file_includes_two_robots(run_ros_command):
    status, output = run_ros_command("launch_test", LAUNCHES / "two_robots.py")
    assert status == 0, output


def test_replay_publishes_commands_and_ends_by_itself(run_ros_command, tmp_path):
    arguments = (f"bag:={LINE_BAG}", "record:=again")
    status, output = run_ros_command(
        "ros2", "launch", "robot_bringup", "replay.launch.py", *arguments
    )
    assert (status, "process has died" in output) == (0, False), output
    commands = Bag(tmp_path / "again").read_topic(topics.CMD_LINE)
    assert any(command.velocity.linear for _, command in commands)


def test_a_bad_argument_starts_no_node(run_ros_command):
    status, output = run_ros_command(
        "ros2", "launch", "robot_bringup", "teleop.launch.py", "params:=papr"
    )
    assert status != 0
    assert "paper" in output
    assert "process started" not in output

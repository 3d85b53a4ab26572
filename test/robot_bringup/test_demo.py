import cv2

from robot_core import topics
from robot_core.bags.reader import Bag


def check_outputs(result, tmp_path):
    assert result.stdout.endswith("The demo passed.\n")
    (directory,) = (tmp_path / "runs").glob("demo_*")
    for name in ("line", "corridor"):
        assert cv2.imread(str(directory / f"{name}.png")).std() > 10
    return directory


def test_the_demo_drives_the_real_nodes_and_saves_images_and_bags(domain, rovuno, tmp_path):
    result = rovuno("demo")
    directory = check_outputs(result, tmp_path)
    assert "http://" in result.stderr
    assert len(list(Bag(directory / "line").read_topic(topics.CMD_LINE))) > 200
    assert len(list(Bag(directory / "corridor").read_topic(topics.CMD_POLICY))) > 100


def test_without_ros_the_demo_runs_as_trials_and_says_so(rovuno_without_ros, tmp_path):
    result = rovuno_without_ros("demo")
    check_outputs(result, tmp_path)
    assert "no ROS here" in result.stderr

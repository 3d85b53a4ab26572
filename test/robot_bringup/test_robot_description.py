from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML

from robot_bringup import resources
from robot_bringup.registry import load_parameters
from robot_core import topics
from robot_core.serialization import BASE_FRAME, CAMERA_FRAME, SONAR_FRAME_PREFIX


@pytest.mark.parametrize(("name", "wheel_count"), [("sim_car", 4), ("sim_differential", 2)])
def test_every_frame_that_a_message_names_is_a_child_of_the_base(rovuno, name, wheel_count):
    robot = load_parameters(name).robot
    tree = ElementTree.fromstring(rovuno("urdf", name).stdout)
    joints = {joint.find("child").get("link"): joint for joint in tree.iter("joint")}
    assert {link.get("name") for link in tree.iter("link")} == {BASE_FRAME, *joints}
    assert sum(child.endswith("wheel") for child in joints) == wheel_count
    assert CAMERA_FRAME in joints
    for sonar in robot.sonar.fitted:
        origin, pose = (
            joints[SONAR_FRAME_PREFIX + sonar].find("origin"),
            robot.get_sonar_pose(sonar),
        )
        x, y, _ = map(float, origin.get("xyz").split())
        heading = float(origin.get("rpy").split()[2])
        assert (x, y, heading) == pytest.approx((pose.x, pose.y, pose.heading), abs=1e-3)


def test_the_rviz_layout_shows_our_topics_with_stock_displays():
    displays = YAML().load(resources.CONFIG_DIRECTORY / "rovuno.rviz")["Visualization Manager"][
        "Displays"
    ]
    known_topics = [*vars(topics).values(), *topics.RANGE.values()]
    shown = {display["Topic"]["Value"] for display in displays if "Topic" in display}
    assert shown
    assert shown <= {topic.name for topic in known_topics if isinstance(topic, topics.Topic)}
    assert all(display["Class"].startswith("rviz_default_plugins/") for display in displays)

"""A file of a later format version gets the advice to upgrade, whatever else has changed in it."""

import pytest

from robot_bringup.registry import load_parameters
from robot_core import topics
from robot_core.bags.exclusions import Exclusions
from robot_core.bags.reader import Bag
from robot_core.bags.writer import BagWriter
from robot_core.errors import UserError
from robot_core.serialization import STRING

UPGRADE = "(?i)upgrade Rovuno"


def test_a_parameter_file_with_a_new_section(tmp_path):
    text = "/**/lidar: {rate: 5}\n/**: {ros__parameters: {format_version: 2}}"
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(UserError, match=UPGRADE):
        load_parameters(tmp_path / "robot.yaml")


def test_exclusions(tmp_path):
    (tmp_path / "excluded.json").write_text('{"version": 2, "stretches": "all"}')
    with pytest.raises(UserError, match=UPGRADE):
        Exclusions(tmp_path)


def test_robot_info(tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        writer.write_serialized(topics.ROBOT_INFO, STRING.serialize('{"version": 2}'), 1.0)
    with pytest.raises(UserError, match=UPGRADE):
        Bag(tmp_path / "bag").read_robot_info()

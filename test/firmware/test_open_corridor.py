"""Sonars that are slow or wrong after a ping with no echo, through the firmware and the arbiter."""

import pytest

from robot_bridge.config import BridgeConfig
from robot_bringup.registry import load_parameters
from robot_core.data_types import Pose
from robot_sim.sensors.sonar_timing import SonarModule
from robot_sim.worlds.building import Box
from support.uno.corridor import SPEED, START_POSE, WARM_UP_TIME, drive_open_corridor

pytestmark = pytest.mark.firmware

PAPER_CONFIG = load_parameters("paper").get_config("bridge", BridgeConfig)
FOUR_SONAR_USB_CONFIG = PAPER_CONFIG.with_overrides(
    {"sonar.rear": True, "firmware.ble": False, "baud": 115200}
)
SLOW_MODULE = SonarModule(hold_time=0.2)
FALSE_ECHO_MODULE = SonarModule(hold_time=0.2, has_false_echo=True)
DURATION = 4.0  # s


@pytest.mark.parametrize(
    ("config", "module"),
    [
        pytest.param(PAPER_CONFIG, SLOW_MODULE, id="paper"),
        pytest.param(PAPER_CONFIG, FALSE_ECHO_MODULE, id="paper with false echoes"),
        pytest.param(FOUR_SONAR_USB_CONFIG, SLOW_MODULE, id="four sonars over USB"),
    ],
)
def test_the_car_drives_an_open_corridor_without_pausing(config, module):
    result = drive_open_corridor(config, module, DURATION)
    assert result.powered_fraction == 1
    assert result.distance > 0.8 * SPEED * (DURATION - WARM_UP_TIME)
    assert result.contact_count == 0


def test_the_car_does_not_hit_a_wall_across_the_corridor():
    wall = Box(Pose(START_POSE.x + 1.5, 0.0, 0.0), width=2.3)
    result = drive_open_corridor(PAPER_CONFIG, FALSE_ECHO_MODULE, DURATION, boxes=(wall,))
    assert result.distance > 0.3
    assert result.contact_count == 0

"""The firmware drives a simulated tape course to its end."""

import pytest

from robot_sim.drivetrains import TT_L298N_DYNAMICS
from support.system_packages import require_packages
from support.uno import course

pytestmark = pytest.mark.firmware


def test_course_is_completed_over_usb():
    result, range_count = course.run_over_usb(1, course.create_short_course())
    assert result.succeeded, result
    assert range_count > 30 * result.duration


def test_tt_motors_on_an_l298n_are_tuned_and_complete_a_course():
    result, _ = course.run_over_usb(1, course.create_short_course(), TT_L298N_DYNAMICS)
    assert result.succeeded, result


def test_course_is_completed_over_ble_at_9600_baud_with_sonar():
    require_packages("dbus-daemon")
    result, range_count = course.run_over_ble(1, course.create_short_course())
    assert result.succeeded, result
    assert range_count > 10 * result.duration

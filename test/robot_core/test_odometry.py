import math

import pytest

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import Velocity
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.odometry import OpenLoopOdometry


def create_odometry(velocity, **chassis_values):
    odometry = OpenLoopOdometry(ChassisConfig(**chassis_values))
    odometry.update(0.0)
    odometry.command = velocity
    return odometry


@pytest.mark.parametrize("kind", ["differential", "steered"])
def test_a_constant_command_drives_a_circle(kind):
    odometry = create_odometry(Velocity(0.5, 0.5), kind=kind)
    step_index = 0
    while odometry.heading < math.pi:
        step_index += 1
        odometry.update(step_index * 0.005)
    assert odometry.position == pytest.approx(2j, abs=0.03)
    assert odometry.total_distance == pytest.approx(math.pi, abs=0.03)


def test_after_a_process_stall_the_robot_has_moved_for_the_motor_timeout_only():
    odometry = create_odometry(Velocity(1.0, 0.0))
    odometry.update(5.0)
    assert odometry.position.real == pytest.approx(MOTOR_TIMEOUT)
    assert odometry.linear_speed == pytest.approx(0.0)


@pytest.mark.parametrize("kind", ["differential", "steered"])
@pytest.mark.parametrize(("command", "expected_speed"), [(0.1, 0.5), (-0.5, 0.5), (0.0, 0.0)])
def test_a_coasting_chassis_brakes_only_at_zero_duty(kind, command, expected_speed):
    odometry = OpenLoopOdometry(ChassisConfig(kind=kind, lag=0.05, coast_deceleration=1.0))
    odometry.linear_speed, odometry.command = 0.8, Velocity(command)
    for step in range(31):
        odometry.update(step * 0.01)
    assert odometry.linear_speed == pytest.approx(expected_speed, abs=0.01)

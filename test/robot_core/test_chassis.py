import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import JoystickCommand, Velocity
from robot_core.sectors import classify_sector

CAR = ChassisConfig(kind="steered")
AXIS_VALUES = st.integers(-100, 100).map(lambda percent: percent / 100)


@given(chassis=st.sampled_from([ChassisConfig(), CAR]), steer=AXIS_VALUES, throttle=AXIS_VALUES)
def test_a_joystick_command_round_trips_through_a_velocity(chassis, steer, throttle):
    joystick = chassis.velocity_to_joystick(
        chassis.joystick_to_velocity(JoystickCommand(steer, throttle))
    )
    assert (joystick.steer, joystick.throttle) == pytest.approx((steer, throttle))


def test_a_car_reversing_with_its_wheels_left_turns_clockwise():
    assert CAR.joystick_to_velocity(JoystickCommand(steer=1, throttle=0.5)).angular > 0
    assert CAR.joystick_to_velocity(JoystickCommand(steer=1, throttle=-0.5)).angular < 0


def test_a_velocity_above_the_limits_clamps_to_full_deflection():
    assert ChassisConfig().velocity_to_joystick(Velocity(-50, 50)) == JoystickCommand(
        steer=1, throttle=-1
    )


@pytest.mark.parametrize(
    ("steer", "throttle", "sector"),
    [
        (0.8, -0.8, 0), (0, -0.8, 1), (-0.8, -0.8, 2),
        (0.3, 0.3, 3), (0.01, -0.01, 4), (-0.3, -0.3, 5),
        (0.8, 0.8, 6), (0.3, 0.4, 7), (-0.8, 0.8, 8),
        (0.4, 0.1, 6), (1, 0, 6), (-1, 0, 8),
    ],
)  # fmt: skip
def test_a_joystick_command_maps_to_its_sector(steer, throttle, sector):
    assert classify_sector(JoystickCommand(steer, throttle)) == sector

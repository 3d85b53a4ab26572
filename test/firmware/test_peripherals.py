"""Each peripheral's normal operation and faults, on the emulated firmware with the real bridge."""

import math
from itertools import pairwise

import numpy as np
import pytest

from robot_bridge.config import BridgeConfig
from robot_bringup.registry import load_parameters
from robot_core.data_types import (
    STOP,
    ColorReading,
    MotorDuty,
    RangeReading,
    Velocity,
)
from robot_core.status.classifier import CalibrationState
from robot_sim.sensors.sonar_timing import SonarModule
from support.uno.chip import FLOATING
from support.uno.drivers import get_servo_pulse_width
from support.uno.hosts import H_BRIDGE_CONFIG, SHIELD_CONFIG, BridgeHost, create_emulated_uno
from support.uno.statuses import create_classifier_status

pytestmark = pytest.mark.firmware

FULL_SPEED, FULL_FORWARD_DUTY = Velocity(0.8), MotorDuty(1, 1)
both_drivers = pytest.mark.parametrize(
    "config", [H_BRIDGE_CONFIG, SHIELD_CONFIG], ids=["direct", "shield"]
)


def create_driving_host(config, velocity=FULL_SPEED):
    return BridgeHost(create_emulated_uno(config), config).start_driving(velocity)


def measure_stopping_time(host, timeout=0.3):
    start_time = host.now
    assert host.run(timeout, lambda: host.uno.duty == MotorDuty())
    return host.now - start_time


def collect_sensor_activity(host):
    """Run for 0.15 s, and return whether each colour sensor's latest counts are nonzero."""
    return host.collect_events(ColorReading, 0.15)[-1].counts.any(axis=1).tolist()


@both_drivers
def test_wheels_turn_both_ways_and_brake_at_zero(config):
    host = create_driving_host(config, Velocity(0.0, 6.0))
    assert (host.uno.duty.first, host.uno.duty.second) == pytest.approx((-0.549, 0.549), abs=0.003)
    host.velocity = STOP
    host.run(0.06)
    assert all(host.uno.driver.get_channel(index).is_braking for index in range(2))


@both_drivers
def test_the_motors_stop_within_200_ms_of_the_last_command(config):
    host = create_driving_host(config)
    host.velocity = None
    host.send_command(FULL_SPEED)
    assert 0.15 < measure_stopping_time(host) < 0.2


@both_drivers
def test_the_watchdog_stops_the_motors_of_a_hung_processor(config):
    host = create_driving_host(config)
    host.uno.chip.hang()
    assert measure_stopping_time(host) < 0.05
    host.run(0.3)
    assert "was reset" in host.status_message
    assert host.uno.duty == MotorDuty()


def test_shield_outputs_persist_through_a_reset_until_the_sketch_starts():
    host = create_driving_host(SHIELD_CONFIG)
    host.uno.reset()
    assert not host.run(0.3, lambda: host.uno.duty != FULL_FORWARD_DUTY)
    measure_stopping_time(host, timeout=1.3)
    host.run(0.3)
    assert host.uno_status
    assert not host.bridge.armed


def test_shield_ignores_the_multiplexer_address_even_after_a_brown_out():
    host = create_driving_host(SHIELD_CONFIG)
    assert not host.uno.driver.responds_to(0x70)
    host.uno.driver.brown_out()
    host.run(0.12)
    assert not host.uno.driver.responds_to(0x70)
    assert host.uno.duty == FULL_FORWARD_DUTY


def test_an_unresponsive_shield_is_reported_and_disarms():
    host = create_driving_host(SHIELD_CONFIG)
    host.uno.driver.plugged = False
    assert host.run(0.4, lambda: not host.bridge.armed)
    assert "motor shield does not respond" in host.status_message
    host.uno.driver.plugged = True
    assert measure_stopping_time(host) < 0.01


@both_drivers
def test_a_hung_bus_is_cleared_and_the_motors_stop_first(config):
    host = create_driving_host(config)
    host.velocity = None
    host.send_command(FULL_SPEED)
    host.run(0.005)
    host.uno.hang_bus(clocks=9)
    assert measure_stopping_time(host) < 0.015
    host.velocity = FULL_SPEED
    assert collect_sensor_activity(host) == [True] * 3
    assert "I2C bus hung and was recovered" in host.status_message
    assert (host.uno.duty, host.uno.chip.reset_count) == (FULL_FORWARD_DUTY, 0)


def test_a_reset_in_the_middle_of_a_transfer_still_stops_the_shield():
    host = create_driving_host(SHIELD_CONFIG)
    host.uno.hang_bus()
    host.uno.chip.reset(by_pin=False)
    assert measure_stopping_time(host) < 0.005


def test_a_permanently_stuck_bus_is_reported_and_a_direct_h_bridge_still_follows_commands():
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.hang_bus(math.inf)
    assert collect_sensor_activity(host) == [False] * 3
    assert "I2C bus is held low" in host.status_message
    host.velocity = STOP
    assert measure_stopping_time(host) < 0.06
    host.uno.hang_bus(0)
    host.run(0.1)
    assert (collect_sensor_activity(host), host.uno.chip.reset_count) == ([True] * 3, 0)


def test_an_unplugged_sensor_is_reported_reads_zero_and_recovers():
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.colors[1].plugged = False
    assert collect_sensor_activity(host) == [True, False, True]
    assert "colour sensor 1 does not respond" in host.status_message
    host.uno.colors[1].plugged = True
    host.uno.colors[1].brown_out()
    assert collect_sensor_activity(host) == [True] * 3
    assert host.status_message == "Armed."


def test_a_browned_out_sensor_is_reported_and_reconfigured():
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.colors[2].brown_out()
    assert host.run(0.06, lambda: "colour sensor 2 stopped sampling" in host.status_message)
    assert collect_sensor_activity(host) == [True] * 3
    assert (host.uno.colors[2].steps, host.uno.colors[2].gain) == (4, 16)


def test_the_int_pin_stays_idle_unless_a_clone_needs_it_enabled():
    uno = create_emulated_uno(H_BRIDGE_CONFIG)
    uno.colors[2].needs_interrupt_enable = True
    host = BridgeHost(uno, H_BRIDGE_CONFIG).start_driving(STOP)
    assert collect_sensor_activity(host) == [True] * 3
    assert [sensor.interrupt_count > 0 for sensor in uno.colors] == [False, False, True]


def test_a_frozen_sensor_always_reads_zero():
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.colors[0].frozen = True
    host.run(0.02)
    readings = host.collect_events(ColorReading, 0.5)
    assert len(readings) > 30
    assert not any(reading.counts[0].any() for reading in readings)


@pytest.mark.parametrize("level", [1, 0, FLOATING], ids=["high", "low", "unplugged"])
def test_a_stuck_echo_pin_is_reported_and_does_not_delay_other_sensors(level):
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.sonars["left"].force(level)
    host.run(0.4)
    latest_distances = {
        reading.name: reading.distance for reading in host.collect_events(RangeReading, 0.13)
    }
    assert latest_distances == pytest.approx(
        {"front": 2, "left": math.nan, "right": 2}, 0.01, nan_ok=True
    )
    assert "left sonar's echo pin is stuck" in host.status_message
    assert len(host.collect_events(ColorReading, 0.12)) == 10
    host.uno.sonars["left"].force(None)
    assert host.run(0.3, lambda: host.status_message == "Armed.")


def test_a_sonar_with_a_long_echo_timeout_is_not_reported_as_stuck():
    host = create_driving_host(H_BRIDGE_CONFIG)
    host.uno.sonars["front"].module = SonarModule(hold_time=0.2)
    host.uno.backend.distances["front"] = math.inf
    host.run(0.15)
    front_distances = {
        reading.distance
        for reading in host.collect_events(RangeReading, 0.8)
        if reading.name == "front"
    }
    assert front_distances == {math.inf}


def test_eight_sensors_four_sonars_and_a_servo_work_and_leave_30_percent_of_ram():
    config = H_BRIDGE_CONFIG.with_overrides(
        {"color.count": 8, "sonar.rear": True, "chassis.kind": "steered", "firmware.servo": True}
    )
    host = create_driving_host(config, Velocity(0.8, 10.0))
    events = host.collect_events(object, 1.0)
    readings = [event for event in events if isinstance(event, ColorReading)]
    assert len(readings) >= 80
    np.testing.assert_array_equal(readings[-1].counts, host.uno.backend.counts)
    assert {event.name for event in events if isinstance(event, RangeReading)} == set(
        config.sonar.fitted
    )
    for sonar in host.uno.sonars.values():
        assert min(later - earlier for earlier, later in pairwise(sonar.trigger_times)) >= 0.0599
    assert (host.uno.duty.first, get_servo_pulse_width(host.uno.chip)) == (1, 1900)
    assert host.uno.chip.get_unused_ram_fraction() >= 0.3


def test_single_sensor_build_drives_no_output_pin():
    disabled_parts = dict.fromkeys(
        ["firmware.multiplexer", "firmware.button", "firmware.led"], False
    )
    config = BridgeConfig.from_flat_dict(
        {"color.count": 1, "firmware.motors": "none", **disabled_parts}
    )
    host = create_driving_host(config)
    assert collect_sensor_activity(host) == [True]
    assert not any(host.uno.chip.get_output_level(pin) is not None for pin in range(2, 18))


def test_paper_robot_drives_two_motors_and_its_steering_motor_coasts_at_zero():
    config = load_parameters("paper").get_config("bridge", BridgeConfig)
    host = create_driving_host(config, Velocity(1.0, -10.0))
    shield = host.uno.driver
    assert [shield.get_terminal(number).duty for number in (1, 2, 3, 4)] == [0, 1, -1, 1]
    host.velocity = STOP
    host.run(0.1)
    assert [shield.get_terminal(number).is_braking for number in (2, 3, 4)] == [True, False, True]


def test_the_led_shows_the_state():
    host = BridgeHost(create_emulated_uno(H_BRIDGE_CONFIG), H_BRIDGE_CONFIG)

    def count_led_on_bits():
        host.run(0.05)
        return sum(host.run(0.128) or host.uno.led for _ in range(8))

    host.start_driving(STOP)
    assert count_led_on_bits() == 8
    host.bridge.set_armed(False, host.now)
    assert count_led_on_bits() == 4
    classifier_status = create_classifier_status(CalibrationState.AWAIT_BLACK)
    host.bridge.handle_classifier_status(classifier_status, host.now)
    assert count_led_on_bits() == 2
    host.downlink = lambda *_: b""
    host.run(2.0)
    assert count_led_on_bits() == 1


def test_button_is_debounced():
    host = create_driving_host(H_BRIDGE_CONFIG)
    for level in [0, FLOATING] * 3 + [0] * 40 + [FLOATING, 0] * 3 + [FLOATING] * 40:
        host.uno.chip.drive(2, level)
        host.run(0.002)
    assert (host.uno_status.button_event_count, host.bridge.armed) == (1, False)

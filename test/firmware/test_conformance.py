"""Protocol conformance tests, run on both the compiled firmware and the virtual Uno."""

import math
from collections import Counter

import numpy as np
import pytest

from robot_bridge.protocol import timing
from robot_bridge.protocol.framing import FRAME_OVERHEAD_BYTES
from robot_bridge.protocol.messages import (
    ButtonEvent,
    ColorPacket,
    DrivePacket,
    HeartbeatPacket,
    HelloPacket,
    IdentifyPacket,
    MotorDriver,
    RangePacket,
    SettingsPacket,
    StatusPacket,
)
from robot_core.data_types import MotorDuty
from robot_sim.sensors.sonar_timing import SonarModule
from support.uno.hosts import (
    BLE_CONFIG,
    H_BRIDGE_CONFIG,
    RawHost,
    create_emulated_uno,
    create_virtual_uno,
    set_sonar_module,
)

ARMED, DISARMED = SettingsPacket(4, 16, armed=True), SettingsPacket(4, 16)
DRIVE_PACKET, DRIVE_DUTY, ZERO_DUTY = DrivePacket(255, -51), MotorDuty(1.0, -0.2), MotorDuty()


@pytest.fixture(
    params=[create_virtual_uno, pytest.param(create_emulated_uno, marks=pytest.mark.firmware)]
)
def create_host(request):
    return lambda config=H_BRIDGE_CONFIG: RawHost(request.param(config))


@pytest.fixture
def host(create_host):
    return create_host().connect(armed=True)


def send_and_get_duty(host, *packets, age=0.0):
    """Send `packets`, and return the motor duty after they have arrived."""
    for packet in packets:
        host.send_packet(packet, age)
    host.run(0.015)
    return host.uno.backend.duty


def test_only_hello_is_sent_until_settings_arrive(create_host):
    host = create_host()
    hellos = host.collect_packets(object, 0.35)
    is_virtual = hellos[0].is_virtual
    assert is_virtual != hasattr(host.uno, "chip")
    assert hellos == 4 * [
        HelloPacket(1, is_virtual, False, MotorDriver.H_BRIDGE, 3, 0b111, True, True, 10368)
    ]


def test_uno_boots_disarmed_and_the_first_settings_cannot_arm(create_host):
    host = create_host()
    host.wait_for_packet(HelloPacket)
    assert send_and_get_duty(host, ARMED, DRIVE_PACKET) == ZERO_DUTY
    assert send_and_get_duty(host, DISARMED, DRIVE_PACKET) == ZERO_DUTY
    assert send_and_get_duty(host, ARMED, DRIVE_PACKET) == DRIVE_DUTY


def test_the_motors_time_out_without_disarming(host):
    assert send_and_get_duty(host, DRIVE_PACKET) == DRIVE_DUTY
    assert not host.run(timing.MOTOR_TIMEOUT - 0.02, lambda: host.uno.backend.duty == ZERO_DUTY)
    assert host.run(0.015, lambda: host.uno.backend.duty == ZERO_DUTY)
    assert send_and_get_duty(host, DRIVE_PACKET) == DRIVE_DUTY


def test_only_a_valid_drive_packet_resets_the_motor_timeout(host):
    send_and_get_duty(host, DRIVE_PACKET)
    for _ in range(12):
        send_and_get_duty(host, ARMED, DrivePacket(256, 0))
    assert host.uno.backend.duty == ZERO_DUTY


@pytest.mark.parametrize("age", [0.26, 30.0, -0.1], ids=["old", "very old", "from the future"])
def test_drive_packet_with_a_stale_timestamp_is_rejected_and_counted(host, age):
    assert send_and_get_duty(host, DRIVE_PACKET, age=age) == ZERO_DUTY
    assert host.wait_for_packet(StatusPacket).stale_count == 1
    assert send_and_get_duty(host, DRIVE_PACKET, age=0.2) == DRIVE_DUTY


def test_stale_settings_can_disarm_but_not_arm(host):
    assert send_and_get_duty(host, DRIVE_PACKET) == DRIVE_DUTY
    assert send_and_get_duty(host, DISARMED, age=1.0) == ZERO_DUTY
    send_and_get_duty(host, ARMED, age=1.0)
    assert send_and_get_duty(host, DRIVE_PACKET) == ZERO_DUTY


def test_identify_stops_and_disarms(host):
    assert send_and_get_duty(host, DRIVE_PACKET, IdentifyPacket()) == ZERO_DUTY
    host.wait_for_packet(HelloPacket)
    assert send_and_get_duty(host, ARMED, DRIVE_PACKET) == ZERO_DUTY


def test_a_reset_stops_and_disarms(host):
    send_and_get_duty(host, DRIVE_PACKET)
    host.uno.reset()
    host.run(0.003)
    assert host.uno.backend.duty == ZERO_DUTY
    host.wait_for_packet(HelloPacket, timeout=2)
    assert send_and_get_duty(host, ARMED, DRIVE_PACKET) == ZERO_DUTY


def test_button_stops_immediately_and_rearming_requires_disarmed_settings_first(host):
    send_and_get_duty(host, DRIVE_PACKET)
    host.uno.press_button()
    status = host.wait_for_packet(StatusPacket, timeout=0.05)
    assert (status.last_button_event, status.button_event_count, status.armed) == (
        ButtonEvent.STOP,
        1,
        False,
    )
    assert host.uno.backend.duty == ZERO_DUTY
    host.run(0.2)
    assert send_and_get_duty(host, ARMED, DRIVE_PACKET) == ZERO_DUTY
    assert send_and_get_duty(host, DISARMED, ARMED, DRIVE_PACKET) == DRIVE_DUTY


@pytest.mark.parametrize(("hold", "event"), [(False, ButtonEvent.START), (True, ButtonEvent.HOLD)])
def test_button_only_reports_an_event_while_disarmed(create_host, hold, event):
    host = create_host().connect()
    host.run(0.05)
    host.uno.press_button(hold)
    status = host.collect_packets(StatusPacket, 2.0 if hold else 0.3)[-1]
    assert (status.last_button_event, status.button_event_count, status.armed) == (event, 1, False)


@pytest.mark.parametrize(
    "settings", [SettingsPacket(0, 16), SettingsPacket(257, 16), SettingsPacket(4, 5)]
)
def test_unsupported_sensor_settings_are_ignored(create_host, settings):
    host = create_host().connect()
    host.send_packet(settings)
    assert host.wait_for_packet(StatusPacket).settings == DISARMED


def test_color_counts_arrive_in_sensor_order_at_the_configured_rate(host):
    host.apply_settings(SettingsPacket(20, 4))
    host.run(0.15)
    color_packets = host.collect_packets(ColorPacket, 0.504)
    assert len(color_packets) == 10
    assert (host.uno.backend.color_config.steps, host.uno.backend.color_config.gain) == (20, 4)
    np.testing.assert_array_equal(
        np.frombuffer(color_packets[0].counts, "<u2"), host.uno.backend.counts.flat
    )


def test_front_sonar_uses_every_second_time_slot(host):
    host.uno.backend.distances = {"front": 0.5, "left": math.inf, "right": 0.01}
    host.run(0.25)
    range_packets = host.collect_packets(RangePacket, 0.6)
    assert Counter(packet.name for packet in range_packets) == {"front": 10, "left": 5, "right": 5}
    latest_distances = {packet.name: packet.distance for packet in range_packets}
    assert latest_distances == pytest.approx(
        {"front": 0.5, "left": math.inf, "right": -math.inf}, abs=0.004
    )


@pytest.mark.parametrize("front_distance", [2.0, math.inf])
def test_a_sonar_that_holds_its_pin_fires_again_soon_after_releasing_it(
    create_host, front_distance
):
    host = create_host(H_BRIDGE_CONFIG.with_overrides({"sonar.rear": True}))
    distances = host.uno.backend.distances
    distances.update(dict.fromkeys(distances, math.inf), front=front_distance)
    set_sonar_module(host.uno, SonarModule(hold_time=0.2))
    host.connect().run(1.2)
    for name in ("left", "right", "rear"):
        times_ms = [
            frame.time_ms
            for frame in host.received_frames
            if isinstance(frame.packet, RangePacket) and frame.packet.name == name
        ]
        assert len(times_ms) >= 4
        assert 200 < np.diff(times_ms).min() <= np.diff(times_ms).max() < 245
    assert not any(status.stuck_sonar_mask for status in host.get_packets(StatusPacket))


def test_an_armed_uno_restarts_the_handshake_after_2_s_without_a_valid_frame(create_host):
    host = create_host().connect(armed=True)
    assert not host.collect_packets(HelloPacket, timing.HOST_TIMEOUT - 0.1)
    host.wait_for_packet(HelloPacket, timeout=0.15)
    host.send_packet(ARMED)
    host.send_packet(DRIVE_PACKET)
    assert not host.run(0.05, lambda: host.uno.duty != ZERO_DUTY)


def test_heartbeats_are_sent_while_there_are_no_readings(create_host):
    host = create_host(
        H_BRIDGE_CONFIG.with_overrides(
            {f"sonar.{name}": False for name in H_BRIDGE_CONFIG.sonar.fitted}
        )
    )
    host.connect(integration_steps=256)
    assert len(host.collect_packets(HeartbeatPacket, 0.4)) >= 7
    assert host.received_frames[-1].time_ms - host.received_frames[-2].time_ms == pytest.approx(
        50, abs=2
    )
    assert host.decoder.lost_count == host.decoder.damaged_count == 0


def test_truncated_frame_is_counted_and_the_next_is_accepted(host):
    host.write(host.encode_frame(DrivePacket(9, 9))[:-4])
    assert send_and_get_duty(host, DRIVE_PACKET) == DRIVE_DUTY
    status = host.wait_for_packet(StatusPacket)
    assert (status.damaged_count, status.lost_count) == (1, 1)


def test_looped_back_uno_packets_count_as_damaged(host):
    assert send_and_get_duty(host, RangePacket(7), HeartbeatPacket(), HelloPacket()) == ZERO_DUTY
    assert host.wait_for_packet(StatusPacket).damaged_count == 3


def test_range_packets_have_priority_over_color_packets_on_a_slow_link(create_host):
    host = create_host(BLE_CONFIG).connect()
    host.run(0.2)
    packets = host.collect_packets(object, 3.0)
    type_counts = Counter(type(packet) for packet in packets)
    assert 98 <= type_counts[RangePacket] <= 101
    assert 15 <= type_counts[ColorPacket] <= 19
    assert sum(FRAME_OVERHEAD_BYTES + len(packet.pack()) for packet in packets) <= 3 * 600 + 33


def test_color_packets_pause_while_echoed_timestamps_indicate_congestion(host):
    send_and_get_duty(host, DrivePacket(), age=0.22)
    assert not host.collect_packets(ColorPacket, 0.3)
    send_and_get_duty(host, DrivePacket())
    assert host.collect_packets(ColorPacket, 0.03)

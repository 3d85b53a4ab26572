"""The bridge's arming, interlocks and status, against the virtual Uno on a simulated clock."""

import math
from dataclasses import replace

import pytest

from robot_bridge import status_led
from robot_bridge.config import BridgeConfig
from robot_bridge.protocol.diagnostics import describe_firmware_mismatch
from robot_bridge.protocol.framing import FrameDecoder, FrameEncoder
from robot_bridge.protocol.messages import (
    UNO_PACKET_TYPES,
    BusFault,
    ButtonEvent,
    HelloPacket,
    MotorDriver,
    StatusPacket,
)
from robot_core.data_types import (
    ColorReading,
    Level,
    MotorDuty,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.errors import UserError
from robot_core.kinematics import compute_motor_duty
from robot_core.status.arbiter import ArbiterStatus, CommandSource, Mode
from robot_core.status.bridge import BridgeReason
from robot_core.status.classifier import CalibrationState
from robot_core.status.follower import FollowerState
from support.uno.hosts import (
    BLE_CONFIG,
    H_BRIDGE_CONFIG,
    SHIELD_CONFIG,
    BridgeHost,
    create_virtual_uno,
)
from support.uno.radio import RadioChannel
from support.uno.statuses import create_classifier_status, create_follower_status

FULL_SPEED, FULL_DUTY, ZERO_DUTY = Velocity(0.8), MotorDuty(1, 1), MotorDuty()


def drop_all_bytes(*_):
    return b""


def pass_all_bytes(data, _):
    return data


def create_packet_modifier(packet_type, **changes):
    """Return an uplink filter that sets the fields `changes` in each packet of `packet_type`."""
    decoder, encoder = FrameDecoder(UNO_PACKET_TYPES), FrameEncoder()

    def modify_packet(packet):
        return replace(packet, **changes) if isinstance(packet, packet_type) else packet

    return lambda data, _: b"".join(
        encoder.encode(modify_packet(frame.packet), frame.time_ms) for frame in decoder.feed(data)
    )


def create_host(config=H_BRIDGE_CONFIG, **uno_options):
    return BridgeHost(create_virtual_uno(config, **uno_options), config)


@pytest.fixture
def host():
    """A host whose robot is armed and driving at full speed."""
    host = create_host().start_driving(FULL_SPEED)
    assert host.uno.duty == FULL_DUTY
    return host


def get_reason(host):
    return host.bridge.get_status().reason_code


def assert_stopped_until_armed(host, expected_text):
    host.run(0.02)
    assert not host.run(1.0, lambda: host.uno.duty != ZERO_DUTY)
    assert get_reason(host) is BridgeReason.DISARMED
    assert expected_text in host.status_message
    assert "`rovuno arm`" in host.status_message
    host.bridge.set_armed(True, host.now)
    assert host.run(0.1, lambda: host.uno.duty == FULL_DUTY)
    assert get_reason(host) is BridgeReason.ARMED


def test_real_hardware_is_never_armed_automatically():
    host = create_host(is_virtual=False)
    host.velocity = FULL_SPEED
    assert_stopped_until_armed(host, "Disarmed")
    assert not host.bridge.get_robot_info().simulated


def test_a_conflicting_publisher_disarms_and_blocks_arming_until_it_exits(host):
    host.bridge.set_conflicting_publisher("color/raw", host.now)
    assert host.run(0.003, lambda: host.uno.duty == ZERO_DUTY)
    assert get_reason(host) is BridgeReason.CONFLICTING_PUBLISHER
    with pytest.raises(UserError, match="second node publishes color/raw"):
        host.bridge.set_armed(True, host.now)
    host.uno.press_button()
    host.run(0.1)
    host.bridge.set_conflicting_publisher("", host.now)
    assert_stopped_until_armed(host, "second node")


def test_a_reconnection_disarms(host):
    host.bridge.handle_port_error("The port was unplugged.", host.now)
    assert get_reason(host) is BridgeReason.NOT_CONNECTED
    host.bridge.handle_port_opened(host.now)
    assert_stopped_until_armed(host, "unplugged")


def test_a_reset_disarms(host):
    host.uno.reset()
    assert_stopped_until_armed(host, "was reset")


def test_an_arbiter_timeout_disarms(host):
    host.velocity = None
    assert host.run(0.17, lambda: host.uno.duty == ZERO_DUTY)
    host.run(1.1)
    assert host.bridge.armed
    host.run(0.4)
    assert get_reason(host) is BridgeReason.ARBITER_TIMEOUT
    host.velocity = FULL_SPEED
    assert_stopped_until_armed(host, "start the arbiter")


def test_a_missing_arbiter_is_reported_only_after_the_startup_timeout():
    host = create_host()
    host.run(1.0)
    assert (get_reason(host), host.bridge.armed) == (BridgeReason.WAITING_FOR_ARBITER, False)
    host.run(4.2)
    assert get_reason(host) is BridgeReason.ARBITER_TIMEOUT
    assert "start the arbiter" in host.status_message


def test_a_suspended_bridge_process_resumes_disarmed(host):
    host.now += 1.7
    host.send_command(FULL_SPEED)
    assert not host.bridge.armed


def test_a_stale_or_non_finite_command_does_not_move_the_motors(host):
    host.velocity = None
    host.run(0.5)
    host.bridge.handle_command(VelocityStamped(host.now - 0.4, FULL_SPEED), host.now)
    assert not host.run(0.02, lambda: host.uno.duty != ZERO_DUTY)
    assert compute_motor_duty(H_BRIDGE_CONFIG.chassis, Velocity(math.nan, 1.0)) == ZERO_DUTY


def test_an_emergency_stop_ignores_the_button_and_names_the_release_command(host):
    host.bridge.engage_estop(host.now)
    host.run(0.01)
    host.uno.press_button()
    host.run(0.1)
    assert get_reason(host) is BridgeReason.ESTOP
    assert "`rovuno arm --release`" in host.status_message
    host.bridge.release_estop(host.now)
    assert_stopped_until_armed(host, "Disarmed")


def test_holding_the_button_releases_an_emergency_stop_without_arming_or_calibrating(host):
    host.bridge.engage_estop(host.now)
    host.run(0.01)
    host.uno.press_button(hold=True)
    assert host.collect_events(ButtonEvent, 0.1) == []
    assert_stopped_until_armed(host, "Disarmed")


def start_host_with_estop_file(path, is_virtual=False):
    uno = create_virtual_uno(H_BRIDGE_CONFIG, is_virtual=is_virtual)
    host = BridgeHost(uno, H_BRIDGE_CONFIG, estop_path=path)
    host.velocity = FULL_SPEED
    host.run(0.3)
    return host


def test_a_real_robots_emergency_stop_survives_restarts_until_it_is_released(tmp_path):
    path = tmp_path / "state/latch"
    host = start_host_with_estop_file(path)
    host.bridge.engage_estop(host.now)
    host = start_host_with_estop_file(path)
    host.uno.press_button()
    assert not host.run(0.2, lambda: host.uno.duty != ZERO_DUTY)
    assert get_reason(host) is BridgeReason.ESTOP
    host.bridge.release_estop(host.now)
    assert_stopped_until_armed(start_host_with_estop_file(path), "Disarmed")


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_simulated_robot_neither_reads_nor_changes_the_saved_emergency_stop(tmp_path, is_saved):
    path = tmp_path / "latch"
    if is_saved:
        path.touch()
    host = start_host_with_estop_file(path, is_virtual=True)
    assert host.bridge.armed
    for change_latch in (host.bridge.engage_estop, host.bridge.release_estop):
        change_latch(host.now)
        assert path.exists() == is_saved


def test_an_emergency_stop_that_cannot_be_saved_still_latches_and_is_reported(tmp_path):
    (tmp_path / "file").touch()
    host = start_host_with_estop_file(tmp_path / "file/latch").start_driving(FULL_SPEED)
    host.bridge.engage_estop(host.now)
    assert host.run(0.003, lambda: host.uno.duty == ZERO_DUTY)
    assert "will not survive a restart" in host.status_message
    host.bridge.release_estop(host.now)
    assert host.bridge.get_status().detail == ""


def test_the_detail_holds_the_stop_cause_and_the_faults_without_the_arming_hint(host):
    assert host.bridge.get_status().detail == ""
    host.uno.reset()
    host.uplink = create_packet_modifier(StatusPacket, absent_color_mask=0b10)
    host.run(0.2)
    detail = host.bridge.get_status().detail
    assert detail.startswith("Stopped earlier: The Uno was reset")
    assert detail.endswith("Faults: colour sensor 1 does not respond.")
    assert "rovuno arm" not in detail


def test_an_unresponsive_motor_shield_disarms(host):
    host.uplink = create_packet_modifier(StatusPacket, bus_faults=BusFault.SHIELD_UNRESPONSIVE)
    assert host.run(0.6, lambda: host.uno.duty == ZERO_DUTY)
    status = host.bridge.get_status()
    assert (status.reason_code, status.level) == (BridgeReason.MOTOR_SHIELD_FAULT, Level.ERROR)
    assert status.detail == status.message


@pytest.mark.parametrize(("stall_duration", "stays_armed"), [(0.8, True), (2.5, False)])
def test_a_short_link_stall_pauses_and_a_long_one_disarms(host, stall_duration, stays_armed):
    host.uplink = host.downlink = drop_all_bytes
    host.run(stall_duration)
    assert host.uno.duty == ZERO_DUTY
    host.uplink = host.downlink = pass_all_bytes
    assert host.run(1.0, lambda: host.uno.duty == FULL_DUTY) == stays_armed


def test_a_long_outage_of_only_the_link_to_the_uno_disarms(host):
    host.downlink = drop_all_bytes
    host.run(2.5)
    host.downlink = pass_all_bytes
    assert_stopped_until_armed(host, "received nothing for 2 s")


def test_a_button_stop_disarms_even_if_its_status_packet_is_lost(host):
    host.uplink = drop_all_bytes
    for _ in range(2):
        host.uno.press_button()
        host.run(0.05)
    host.uplink = pass_all_bytes
    host.run(0.6)
    assert_stopped_until_armed(host, "Disarmed")


def test_after_a_ble_stall_stale_frames_are_dropped_and_the_queues_drain():
    host = create_host(BLE_CONFIG)
    host.uplink, host.downlink = RadioChannel(), RadioChannel()
    host.start_driving(FULL_SPEED)
    host.uplink.stalled = host.downlink.stalled = True
    host.run(1.0)
    host.velocity = Velocity(-0.8)
    host.uplink.stalled = host.downlink.stalled = False
    ages = []
    host.on_event = lambda event: ages.append(host.now - event.stamp)
    assert not host.run(5.0, lambda: host.uno.duty == FULL_DUTY)
    assert host.uno.duty == MotorDuty(-1, -1)
    assert max(ages) < 0.26
    assert max(len(host.uplink.queue), len(host.downlink.queue)) < 60


def test_delayed_readings_are_stamped_with_their_measurement_time(host):
    delayed_data = bytearray()
    host.uplink = lambda data, _: delayed_data.extend(data)
    start_time = host.now
    host.run(0.2)
    events = host.bridge.receive(bytes(delayed_data), host.now, host.now)
    for event_type, period in ((ColorReading, 0.012), (RangeReading, 0.03)):
        stamps = [event.stamp - start_time for event in events if isinstance(event, event_type)]
        assert -0.01 < stamps[0] < period
        expected = [stamps[0] + index * period for index in range(len(stamps))]
        assert stamps == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(
    ("state", "expected_pattern"),
    [
        (FollowerState.FOLLOWING, status_led.DRIVING_PATTERN),
        (FollowerState.FINISHED, status_led.STOPPED_PATTERN),
        (FollowerState.LOST, status_led.LOST_PATTERN),
    ],
)
def test_the_led_shows_the_follower_state(host, state, expected_pattern):
    host.bridge.handle_follower_status(create_follower_status(state), host.now)
    host.run(0.01)
    assert host.uno_status.led_pattern == expected_pattern


def test_the_led_shows_an_arbiter_warning(host):
    status = ArbiterStatus(
        level=Level.WARN, message="", armed=True, estop=False, suspended=False,
        driver=CommandSource.NONE, mode=Mode.LINE, top_speed=0.0,
    )  # fmt: skip
    host.bridge.handle_arbiter_status(status, host.now)
    host.run(0.01)
    assert host.uno.get_report().led_pattern == status_led.STOPPED_PATTERN


def test_the_led_shows_a_classifier_error(host):
    host.bridge.set_armed(False, host.now)
    host.bridge.handle_classifier_status(create_classifier_status(level=Level.ERROR), host.now)
    host.run(0.01)
    assert host.uno_status.led_pattern == status_led.FAULT_PATTERN


@pytest.mark.parametrize(
    ("changes", "expected_reason", "expected_pattern"),
    [
        *(
            ({"calibration": state}, "calibrating", pattern)
            for state, pattern in status_led.CALIBRATION_PATTERNS.items()
        ),
        ({"collecting": "red"}, "collecting", status_led.READY_PATTERN),
    ],
)
@pytest.mark.parametrize("classifier_exits", [False, True])
def test_a_calibration_or_collection_disarms_and_blocks_arming_until_it_ends(
    host, changes, expected_reason, expected_pattern, classifier_exits
):
    idle_status = create_classifier_status()
    host.bridge.handle_classifier_status(idle_status.model_copy(update=changes), host.now)
    assert host.run(0.003, lambda: host.uno.duty == ZERO_DUTY)
    with pytest.raises(UserError, match="to arm"):
        host.bridge.set_armed(True, host.now)
    assert (get_reason(host), host.bridge.get_status().level) == (expected_reason, Level.WARN)
    assert host.uno.get_report().led_pattern == expected_pattern
    if classifier_exits:
        host.bridge.handle_classifier_exit(host.now)
    else:
        host.bridge.handle_classifier_status(idle_status, host.now)
    assert_stopped_until_armed(host, "Disarmed")


@pytest.mark.parametrize("state", CalibrationState)
def test_the_button_arms_unless_a_calibration_is_in_progress(host, state):
    host.bridge.set_armed(False, host.now)
    host.bridge.handle_classifier_status(create_classifier_status(state), host.now)
    host.run(0.01)
    host.uno.press_button()
    host.run(0.01)
    assert host.bridge.armed == (state in (CalibrationState.IDLE, CalibrationState.FAILED))


def test_the_colour_sensor_settings_are_the_only_live_parameters():
    live_names = {item.name for item in BridgeConfig.get_declarations() if item.live}
    assert {"color.gain", "color.integration"} == live_names


@pytest.mark.parametrize(
    ("received_data", "expected_text"),
    [
        (b"", "sends no data"),
        (b"R: 12 G: 40\r\n", "another sketch"),
        (b"\xf8\x80\x00\xe6", "baud rate mismatch"),
    ],
)
def test_a_port_without_valid_frames_is_diagnosed_and_not_written_to(received_data, expected_text):
    host = create_host()
    written_data = bytearray()
    host.uplink = lambda *_: received_data
    host.downlink = lambda data, _: written_data.extend(data) or b""
    host.velocity = FULL_SPEED
    host.run(3.2)
    assert expected_text in host.status_message
    assert not written_data


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"version": 2}, "uses protocol version 2"),
        ({"color_sensor_count": 1}, "built for 1 colour sensor, but the parameters specify 3"),
        ({"sonar_mask": 0}, "built for no sonar"),
        ({"is_steered": True}, "built for a steered chassis"),
        (
            {"motor_driver": MotorDriver.H_BRIDGE},
            "H-bridge, but the parameters specify a motor shield",
        ),
        ({"has_button": False}, "built for no button"),
    ],
)
def test_firmware_that_differs_from_the_parameters_cannot_be_armed(changes, expected_message):
    matching_hello = HelloPacket(
        motor_driver=MotorDriver.SHIELD,
        color_sensor_count=3,
        sonar_mask=0b111,
        has_button=True,
        has_led=True,
    )
    assert not describe_firmware_mismatch(matching_hello, SHIELD_CONFIG)
    host = create_host(SHIELD_CONFIG)
    host.uplink = create_packet_modifier(HelloPacket, **vars(matching_hello) | changes)
    host.velocity = FULL_SPEED
    host.run(0.3)
    with pytest.raises(UserError, match=expected_message):
        host.bridge.set_armed(True, host.now)

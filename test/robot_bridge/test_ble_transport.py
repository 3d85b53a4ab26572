"""The BLE transport: the real bleak library against a fake BlueZ."""

import contextlib

import pytest

from robot_bridge.transport import ble
from robot_bridge.transport.factory import open_transport
from robot_core.data_types import ColorReading, MotorDuty, RangeReading, Velocity
from robot_core.errors import UserError
from robot_core.status.bridge import BridgeReason
from support.bluez import FakeBleModule, FakeBluez
from support.system_packages import require_packages
from support.uno.hosts import BLE_CONFIG, create_emulated_uno, create_virtual_uno
from support.uno.transport_host import TransportHost
from support.waiting import wait_until

FULL_DUTY = MotorDuty(1, 1)


@pytest.fixture(autouse=True)
def shorten_scans(monkeypatch):
    require_packages("dbus-daemon")
    monkeypatch.setattr(ble, "SCAN_DURATION", 0.8)


def get_events(host, event_type):
    return [event for event in host.events if isinstance(event, event_type)]


@pytest.mark.firmware
def test_bleak_drives_the_firmware_at_9600_baud_and_reconnects_disarmed():
    uno = create_emulated_uno(BLE_CONFIG)
    module = FakeBleModule(uno)
    # The bridge uses the emulator's clock, so that CPU load only slows the test down.
    host = TransportHost(BLE_CONFIG, "ble:Rovuno", get_time=lambda: 1 + uno.chip.time)
    with FakeBluez(module), host:
        host.velocity = Velocity(0.8)
        host.run_until(lambda: host.get_status().reason_code is BridgeReason.DISARMED)
        host.set_armed(True)
        host.run_until(lambda: uno.duty == FULL_DUTY)
        host.run_until(lambda: len(get_events(host, RangeReading)) >= 40)
        host.run_until(lambda: len(get_events(host, ColorReading)) >= 5)
        assert {reading.name for reading in get_events(host, RangeReading)} == set(uno.sonars)
        module.in_range = False
        host.run_until(lambda: uno.duty == MotorDuty() and not host.uno_status)
        module.in_range = True
        host.run_until(lambda: host.uno_status)
        assert not host.bridge.armed
        assert not host.uno_status.armed
        host.set_armed(True)
        host.run_until(lambda: uno.duty == FULL_DUTY)


def test_an_hm10_is_found_by_its_address():
    uno = create_virtual_uno(BLE_CONFIG)
    module = FakeBleModule(uno, "HMSoft", service=ble.HM10_UART)
    with FakeBluez(module), TransportHost(BLE_CONFIG, f"ble:{module.address.lower()}") as host:
        host.velocity = Velocity(0.8)
        host.run_until(lambda: uno.duty == FULL_DUTY and get_events(host, ColorReading))
    assert not module.connected


@pytest.mark.parametrize("name", ["Rovuno", "c0:ff:ee:00:00:01"])
def test_a_module_that_a_killed_process_left_connected_is_found_and_not_shared(name):
    module = FakeBleModule(create_virtual_uno(BLE_CONFIG))
    module.connected = True  # so it does not advertise
    with FakeBluez(module):
        with contextlib.closing(open_transport(f"ble:{name}", 9600)) as transport:
            assert wait_until(transport.read)
            assert [device.address for device in ble.scan_uart_modules()] == [module.address]
            with pytest.raises(UserError, match="is in use"):
                open_transport(f"ble:{name}", 9600)
            assert module.connected
        assert not module.connected


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("Absent", "No BLE module 'Absent' is in range"),
        ("HMSoft", "give --port ble:C0:FF:EE:00:00:01 or ble:C0:FF:EE:00:00:02"),
        ("Lamp", "has no UART service"),
    ],
)
def test_an_absent_ambiguous_or_unsupported_module_is_rejected(name, expected_message):
    duplicates = [
        FakeBleModule(None, "HMSoft", f"C0:FF:EE:00:00:0{index}", ble.HM10_UART) for index in (1, 2)
    ]
    other_uuids = [f"0000aa0{index}-0000-1000-8000-00805f9b34fb" for index in range(3)]
    lamp = FakeBleModule(None, "Lamp", "C0:FF:EE:00:00:03", ble.UartService(*other_uuids))
    with FakeBluez(*duplicates, lamp), pytest.raises(UserError, match=expected_message):
        open_transport(f"ble:{name}", 9600)


def test_unavailable_bluetooth_has_its_own_error_message(monkeypatch, tmp_path):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no_bus")
    with pytest.raises(UserError, match="Bluetooth does not respond"):
        open_transport("ble:Rovuno", 9600)

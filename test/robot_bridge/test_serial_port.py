"""The serial transport on pseudo-terminals, and the error message of each failure."""

import contextlib
import errno
import fcntl
import os
import termios

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from robot_bridge.transport import serial_port
from robot_bridge.transport.serial_port import SerialTransport
from robot_core.errors import UserError

SERIAL_STRUCT_FLAGS_INDEX, ASYNC_LOW_LATENCY = 4, 1 << 13  # from linux/serial.h and tty_flags.h


@pytest.fixture
def pty_pair():
    """The board's end of a pseudo-terminal, and a SerialTransport on the other end."""
    master, slave = os.openpty()
    with (
        os.fdopen(master, "r+b", buffering=0) as board,
        os.fdopen(slave, "rb"),
        contextlib.closing(SerialTransport(os.ttyname(slave), 115200)) as transport,
    ):
        yield board, transport


def set_usb_ports(monkeypatch, **vendor_ids):
    ports = [ListPortInfo(name) for name in vendor_ids]
    for port in ports:
        port.vid = vendor_ids[port.device]
    monkeypatch.setattr(serial_port.list_ports, "comports", lambda: ports)


def test_the_only_board_is_found_among_other_ports(monkeypatch):
    set_usb_ports(monkeypatch, builtin=None, modem=0x12D1, clone=0x1A86)
    assert serial_port.resolve_device("auto") == "clone"


@pytest.mark.parametrize(
    ("vendor_ids", "expected_message"),
    [({}, "data cable"), ({"a": 0x2341, "b": 0x1A86}, "choose with --port")],
)
def test_no_board_or_several_boards_are_an_error(monkeypatch, vendor_ids, expected_message):
    set_usb_ports(monkeypatch, **vendor_ids)
    with pytest.raises(UserError, match=expected_message):
        serial_port.resolve_device("auto")


@pytest.mark.parametrize("product_id", [0x0069, 0x0369, 0x1002, 0x006D])
def test_an_uno_r4_is_refused_by_name_and_skipped_beside_an_r3(monkeypatch, tmp_path, product_id):
    r4, r3 = ListPortInfo(str(tmp_path / "r4")), ListPortInfo(str(tmp_path / "r3"))
    (r4.vid, r4.pid), (r3.vid, r3.pid) = (0x2341, product_id), (0x2341, 0x0043)
    (tmp_path / "by-id").symlink_to(r4.device)
    ports = [r4]
    monkeypatch.setattr(serial_port.list_ports, "comports", lambda: ports)
    for port in ("auto", r4.device, str(tmp_path / "by-id")):
        with pytest.raises(UserError, match=r"is an Arduino Uno R4.*use an Uno R3"):
            SerialTransport(port, 115200)
    ports.append(r3)
    assert serial_port.resolve_device("auto") == r3.device


def test_low_latency_mode_is_requested_from_the_driver(monkeypatch, request):
    requested_flags, ioctl = [], fcntl.ioctl

    def emulate_usb_serial_driver(descriptor, operation, argument):
        if operation == termios.TIOCSSERIAL:
            requested_flags.append(argument[SERIAL_STRUCT_FLAGS_INDEX])
        elif operation != termios.TIOCGSERIAL:
            ioctl(descriptor, operation, argument)

    monkeypatch.setattr(fcntl, "ioctl", emulate_usb_serial_driver)
    request.getfixturevalue("pty_pair")
    assert requested_flags == [ASYNC_LOW_LATENCY]


def test_a_missing_port_and_a_regular_file_have_different_errors(tmp_path):
    with pytest.raises(UserError, match="does not exist; plug the Uno in"):
        SerialTransport(str(tmp_path / "uno"), 115200)
    (tmp_path / "uno").touch()
    with pytest.raises(UserError, match="cannot be used as a serial port"):
        SerialTransport(str(tmp_path / "uno"), 115200)


def test_a_busy_port_error_names_the_likely_programs(pty_pair):
    with pytest.raises(UserError, match="is in use; close the serial monitor"):
        SerialTransport(pty_pair[1].name, 115200)


def test_a_permission_error_names_the_dialout_group(monkeypatch, tmp_path):
    def deny_access(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    # File permissions do not restrict root, and CI may run as root.
    with monkeypatch.context() as patch, pytest.raises(UserError, match="usermod -aG dialout"):
        patch.setattr(serial.serialposix.os, "open", deny_access)
        SerialTransport(str(tmp_path / "uno"), 115200)


def test_a_disconnection_is_reported_by_read_and_not_by_write(pty_pair):
    board, transport = pty_pair
    board.close()
    transport.write(b"late")
    with pytest.raises(UserError, match="was unplugged"):
        transport.read()


@pytest.mark.timeout(60)
def test_a_full_output_buffer_does_not_block_the_writer(pty_pair):
    board, transport = pty_pair
    for _ in range(100):
        transport.write(bytes(4096))
    assert len(board.read(409600)) < 409600

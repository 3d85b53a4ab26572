"""The serial transport, and the discovery of USB boards."""

import contextlib
import errno
import os

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from robot_bridge.transport.base import READ_TIMEOUT
from robot_core.errors import UserError

AUTO_PORT = "auto"
WRITE_TIMEOUT = 0.002  # s; with zero, pyserial busy-waits while the output buffer is full
ARDUINO_VENDOR_IDS = (0x2341, 0x2A03)
# The other USB vendors are WCH, FTDI and Silicon Labs, whose chips are on clones.
BOARD_VENDOR_IDS = (*ARDUINO_VENDOR_IDS, 0x1A86, 0x0403, 0x10C4)
# Arduino boards without an ATmega328P, by name, with their USB product IDs.
UNSUPPORTED_PRODUCT_IDS = {
    "Uno R4": (0x0069, 0x0369, 0x1002, 0x006D),
    "Mega": (0x0010, 0x0042, 0x0210, 0x0242),
    "Leonardo": (0x0036, 0x8036),
    "Micro": (0x0037, 0x8037, 0x0237, 0x8237),
}

PORT_BUSY_HINT = (
    "is in use; close the serial monitor or the other rovuno process, or wait 20 s for ModemManager"
)
HINTS_BY_ERRNO = {
    errno.ENOENT: "does not exist; plug the Uno in, or list the ports with `rovuno doctor`",
    errno.EACCES: "cannot be opened (permission denied); run `sudo usermod -aG dialout $USER`"
    " and log in again",
    errno.EBUSY: PORT_BUSY_HINT,
    errno.EAGAIN: PORT_BUSY_HINT,
}


def list_boards() -> list[ListPortInfo]:
    """Return the USB serial ports that may be an Uno."""
    return sorted(port for port in list_ports.comports() if port.vid in BOARD_VENDOR_IDS)


def describe_unsupported_board(board: ListPortInfo) -> str:
    """Return an error message if `board` is known not to run the firmware, or else ""."""
    for name, product_ids in UNSUPPORTED_PRODUCT_IDS.items():
        if board.vid in ARDUINO_VENDOR_IDS and board.pid in product_ids:
            return (
                f"{board.device} is an Arduino {name}, which cannot run the firmware; use an Uno R3"
                " or another ATmega328P board."
            )
    return ""


def resolve_device(port: str) -> str:
    """Return `port`, or for `auto` the only supported board.

    Raise UserError if there is none, if there are several, or if `port` is an unsupported board.
    """
    boards = list_boards()
    if port != AUTO_PORT:
        boards = [board for board in boards if board.device in (port, os.path.realpath(port))]
    devices = [board.device for board in boards if not describe_unsupported_board(board)]
    if boards and not devices:
        raise UserError(describe_unsupported_board(boards[0]))
    if port != AUTO_PORT:
        return port
    if not devices:
        raise UserError(
            "No Uno is on USB; plug it in with a data cable (if a clone's port disappears, remove"
            " brltty), or give --port."
        )
    if len(devices) > 1:
        raise UserError(f"Several boards are on USB ({', '.join(devices)}); choose with --port.")
    return devices[0]


class SerialTransport:
    """A Transport that opens the serial device `port`, or `auto`, for exclusive use."""

    def __init__(self, port: str, baud: int) -> None:
        self.name = resolve_device(port)
        try:
            self._port = serial.Serial(
                self.name, baud, timeout=READ_TIMEOUT, write_timeout=WRITE_TIMEOUT, exclusive=True
            )
        except OSError as error:
            default_hint = f"cannot be used as a serial port ({error}); `rovuno doctor` lists ports"
            hint = HINTS_BY_ERRNO.get(error.errno or 0, default_hint)
            raise UserError(f"{self.name} {hint}.") from None
        # An FTDI chip otherwise buffers for 16 ms. Only Linux has the mode, and not every driver.
        with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
            self._port.set_low_latency_mode(True)

    def read(self) -> bytes:
        try:
            first_byte = self._port.read(1)
            return first_byte and first_byte + self._port.read(self._port.in_waiting)
        except OSError:
            raise UserError(f"{self.name} was unplugged; check the cable.") from None

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # the buffer is full, or `read` reports a lost port
            self._port.write(data)

    def close(self) -> None:
        self._port.close()

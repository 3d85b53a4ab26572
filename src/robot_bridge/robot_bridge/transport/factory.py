"""Selects the transport for a `port` value."""

from robot_bridge.transport.base import BLE_PREFIX, Transport
from robot_bridge.transport.serial_port import SerialTransport


def open_transport(port: str, baud: int) -> Transport:
    """Open a serial device, `auto`, `ble:NAME` or `ble:ADDRESS`. Raise UserError on failure."""
    if port.startswith(BLE_PREFIX):
        from robot_bridge.transport.ble import BleTransport  # a USB robot need not load bleak

        return BleTransport(port.removeprefix(BLE_PREFIX))
    return SerialTransport(port, baud)

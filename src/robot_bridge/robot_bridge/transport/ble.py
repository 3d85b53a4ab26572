"""The transport over a BLE UART module, with the Nordic UART or the HM-10 service."""

import asyncio
import contextlib
import os
import queue
import re
import threading
from collections import deque
from dataclasses import dataclass

from bleak import BleakAdapter, BleakClient, BleakScanner
from bleak.backends.characteristic import BleakGATTCharacteristic
from bleak.backends.device import BLEDevice
from bleak.exc import BleakError
from bleak.uuids import normalize_uuid_16

from robot_bridge.protocol.timing import BLE_PACKET_BYTES
from robot_bridge.transport.base import BLE_PREFIX, READ_TIMEOUT
from robot_core.errors import UserError
from robot_core.process_lock import acquire_process_lock

SCAN_DURATION = 2.0  # s
CLOSE_TIMEOUT = 3.0  # s
MAX_QUEUED_FRAMES = 3  # while the radio stalls, the oldest frames are dropped
ADDRESS_PATTERN = re.compile(r"([0-9A-F]{2}:){5}[0-9A-F]{2}", re.IGNORECASE)
BLUETOOTH_ERRORS = (BleakError, OSError, EOFError)
NO_BLUETOOTH_MESSAGE = "Bluetooth does not respond ({}); switch it on with `bluetoothctl power on`."


@dataclass(frozen=True)
class UartService:
    """The UUIDs of a GATT service, and of its characteristics to and from the module."""

    uuid: str
    write_uuid: str
    notify_uuid: str


NORDIC_UART = UartService(*(f"6e40000{digit}-b5a3-f393-e0a9-e50e24dcca9e" for digit in (1, 2, 3)))
HM10_UART = UartService(*map(normalize_uuid_16, (0xFFE0, 0xFFE1, 0xFFE1)))
UART_SERVICES = (NORDIC_UART, HM10_UART)
UART_UUIDS = [service.uuid for service in UART_SERVICES]


def scan_uart_modules() -> list[BLEDevice]:
    """Return the devices that have a UART service. Raise UserError if Bluetooth fails."""

    async def find_modules() -> list[BLEDevice]:
        devices = await BleakScanner.discover(SCAN_DURATION, service_uuids=UART_UUIDS)
        return _remove_duplicates(devices + await _get_connected_modules())

    try:
        return asyncio.run(find_modules())
    except BLUETOOTH_ERRORS as error:
        raise UserError(NO_BLUETOOTH_MESSAGE.format(error)) from None


async def _get_connected_modules() -> list[BLEDevice]:
    """Return the UART modules that are connected to this machine, and so do not advertise.

    BlueZ keeps the connection of a process that was killed.
    """
    adapter = await BleakAdapter.get()
    return await adapter.get_connected_devices(UART_UUIDS)


def _remove_duplicates(devices: list[BLEDevice]) -> list[BLEDevice]:
    return list({device.address: device for device in devices}.values())


def _lock_module(device: BLEDevice) -> contextlib.ExitStack:
    """Lock `device`, because BlueZ would share its connection between two processes."""
    return acquire_process_lock(
        f"ble {os.environ.get('DBUS_SYSTEM_BUS_ADDRESS', '')} {device.address}",
        f"{BLE_PREFIX}{device.address} is in use; end the other rovuno process on this machine.",
    )


async def _find_device(name: str) -> BLEDevice:
    """Return the one device with the name or address `name`, or raise UserError."""
    try:
        matches = [
            device
            for device in await _get_connected_modules()
            if name == device.name or name.upper() == device.address.upper()
        ]
        if not ADDRESS_PATTERN.fullmatch(name):
            # A full scan detects duplicates: all modules of one model have the same default name.
            scan_results = await BleakScanner.discover(SCAN_DURATION, return_adv=True)
            matches += [
                device
                for device, advertisement in scan_results.values()
                if name in (device.address, device.name, advertisement.local_name)
            ]
        elif not matches:
            device = await BleakScanner.find_device_by_address(name, SCAN_DURATION)
            matches = [device] if device else []
    except BLUETOOTH_ERRORS as error:
        raise UserError(NO_BLUETOOTH_MESSAGE.format(error)) from None
    if not matches:
        raise UserError(
            f"No BLE module '{name}' is in range; switch it on, disconnect other apps from it,"
            " or list the modules with `rovuno doctor`."
        )
    if len(matches := _remove_duplicates(matches)) > 1:
        ports = " or ".join(sorted(BLE_PREFIX + device.address for device in matches))
        raise UserError(f"Several BLE modules are called '{name}'; give --port {ports}.")
    return matches[0]


class BleTransport:
    """A Transport that runs bleak on its own thread. The constructor blocks until connected."""

    def __init__(self, name: str) -> None:
        self.name = BLE_PREFIX + name
        self._incoming: queue.SimpleQueue[bytes | UserError] = queue.SimpleQueue()
        self._outgoing: deque[bytes] = deque(maxlen=MAX_QUEUED_FRAMES)
        self._wakeup_event = asyncio.Event()
        self._is_closing = False
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._run_connection(name)), daemon=True
        )
        self._thread.start()
        self._dequeue_incoming(timeout=None)

    def read(self) -> bytes:
        try:
            return self._dequeue_incoming(READ_TIMEOUT)
        except queue.Empty:
            return b""

    def write(self, data: bytes) -> None:
        self._outgoing.append(data)
        with contextlib.suppress(RuntimeError):  # the event loop has ended; `read` reports why
            self._loop.call_soon_threadsafe(self._wakeup_event.set)

    def close(self) -> None:
        self._is_closing = True
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._wakeup_event.set)
        self._thread.join(CLOSE_TIMEOUT)

    def _dequeue_incoming(self, timeout: float | None) -> bytes:
        if isinstance(item := self._incoming.get(timeout=timeout), UserError):
            raise item
        return item

    async def _run_connection(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        final_error = UserError(
            f"{self.name} disconnected; bring the robot closer, or check its power."
        )
        try:
            device = await _find_device(name)
            with _lock_module(device):
                async with BleakClient(device, lambda _: self._wakeup_event.set()) as client:
                    await self._write_loop(client, await self._start_notifications(client))
        except UserError as error:
            final_error = error
        except BLUETOOTH_ERRORS as error:
            cause = str(error) or type(error).__name__
            final_error = UserError(f"The link to {self.name} failed ({cause}); bring it closer.")
        finally:
            self._incoming.put(final_error)

    async def _start_notifications(self, client: BleakClient) -> BleakGATTCharacteristic:
        """Subscribe to the module's data, and return the characteristic to write to."""
        for service in UART_SERVICES:
            if write_characteristic := client.services.get_characteristic(service.write_uuid):
                await client.start_notify(
                    service.notify_uuid, lambda _, data: self._incoming.put(bytes(data))
                )
                self._incoming.put(b"")  # unblocks the constructor
                return write_characteristic
        raise UserError(f"{self.name} has no UART service; use a Nordic UART or HM-10 module.")

    async def _write_loop(
        self, client: BleakClient, write_characteristic: BleakGATTCharacteristic
    ) -> None:
        needs_response = "write-without-response" not in write_characteristic.properties
        while client.is_connected and (self._outgoing or not self._is_closing):
            if not self._outgoing:
                await self._wakeup_event.wait()
                self._wakeup_event.clear()
                continue
            data = b"".join(self._outgoing.popleft() for _ in range(len(self._outgoing)))
            for start in range(0, len(data), BLE_PACKET_BYTES):
                packet = data[start : start + BLE_PACKET_BYTES]
                await client.write_gatt_char(write_characteristic, packet, response=needs_response)

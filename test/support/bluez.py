"""A fake BlueZ on a private D-Bus, against which the real bleak runs with no radio."""

import asyncio
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from robot_bridge.protocol.timing import BLE_PACKET_BYTES
from robot_bridge.transport.ble import NORDIC_UART
from support.uno.radio import RadioChannel
from support.waiting import DEFAULT_TIMEOUT

BUS_ADDRESS_VARIABLE = "DBUS_SYSTEM_BUS_ADDRESS"
ADAPTER_PATH = "/org/bluez/hci0"
DEVICE_INTERFACE, CHARACTERISTIC_INTERFACE = "org.bluez.Device1", "org.bluez.GattCharacteristic1"
POLL_PERIOD = 0.005  # s
ADVERTISING_PERIOD = 0.1  # s
DBUS_SIGNATURES = {bool: "b", int: "n", str: "s", list: "as", bytes: "ay"}
BUS_CONFIG_TEMPLATE = """<busconfig><listen>unix:path={}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow own="*"/><allow send_destination="*"/>
<allow receive_sender="*"/></policy></busconfig>"""


def to_variants(**values):
    """Return `values` with each one wrapped in a D-Bus Variant."""
    return {
        name: value if isinstance(value, Variant) else Variant(DBUS_SIGNATURES[type(value)], value)
        for name, value in values.items()
    }


class FakeBleModule:
    """A UART module on a virtual or emulated Uno. It transfers 20 bytes per 30 ms each way.

    To inject faults, set `in_range`, `uplink.stalled` or `downlink.stalled`. Hold `lock` to access
    the Uno.
    """

    def __init__(self, uno, name="Rovuno", address="C0:FF:EE:00:00:01", service=NORDIC_UART):
        self.uno, self.name, self.address, self.service = uno, name, address, service
        self.lock = threading.Lock()
        self.in_range = True
        self.connected = self.notifying = False
        self.uplink, self.downlink = RadioChannel(), RadioChannel()
        self.path = f"{ADAPTER_PATH}/dev_{address.replace(':', '_')}"
        self.notify_path = self._get_characteristic_path(service.notify_uuid)

    def get_dbus_objects(self):
        """Return the properties of the device and its GATT objects, by path and interface."""
        service = f"{self.path}/service0001"
        device = to_variants(
            Address=self.address, AddressType="random", Name=self.name, Alias=self.name,
            Adapter=Variant("o", ADAPTER_PATH), UUIDs=[self.service.uuid], Paired=False,
            Connected=self.connected, ServicesResolved=self.connected,
        )  # fmt: skip
        gatt = to_variants(UUID=self.service.uuid, Device=Variant("o", self.path), Primary=True)
        objects = {self.path: {DEVICE_INTERFACE: device}, service: {"org.bluez.GattService1": gatt}}
        for uuid in {self.service.write_uuid, self.service.notify_uuid}:
            flags = ["write-without-response"] * (uuid == self.service.write_uuid)
            flags += ["notify"] * (uuid == self.service.notify_uuid)
            values = to_variants(UUID=uuid, Service=Variant("o", service), Flags=flags, Value=b"")
            objects[self._get_characteristic_path(uuid)] = {CHARACTERISTIC_INTERFACE: values}
        return objects

    def _get_characteristic_path(self, uuid):
        return f"{self.path}/service0001/char000{2 + (uuid == self.service.notify_uuid)}"


class FakeBluez:
    """A context manager in which this process and its children discover only `modules`."""

    def __init__(self, *modules):
        self.modules = modules
        self._is_scanning = self._is_closing = False

    def __enter__(self):
        self._temporary_directory = tempfile.TemporaryDirectory()
        config = Path(self._temporary_directory.name, "bus.conf")
        config.write_text(BUS_CONFIG_TEMPLATE.format(config.with_name("bus")))
        command = ["dbus-daemon", f"--config-file={config}", "--nofork", "--print-address"]
        self._daemon = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.address = self._daemon.stdout.readline().strip()
        assert self.address, "dbus-daemon did not start"
        self._previous_address = os.environ.get(BUS_ADDRESS_VARIABLE)
        os.environ[BUS_ADDRESS_VARIABLE] = self.address
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(DEFAULT_TIMEOUT)
        return self

    def __exit__(self, *_):
        self._is_closing = True
        self._thread.join()
        self._daemon.terminate()
        self._daemon.communicate()
        self._temporary_directory.cleanup()
        # A transport that is still reconnecting must not fall back to the system's real BlueZ.
        os.environ[BUS_ADDRESS_VARIABLE] = self._previous_address or self.address

    async def _serve(self, ready):
        self._bus = await MessageBus(bus_address=self.address).connect()
        self._bus.add_message_handler(self._on_message)
        await self._bus.request_name("org.bluez")
        ready.set()
        last_advertisement_time = 0.0
        while not self._is_closing:
            await asyncio.sleep(POLL_PERIOD)
            for module in self.modules:
                self._transfer_bytes(module, time.monotonic())
            if (
                self._is_scanning
                and time.monotonic() - last_advertisement_time > ADVERTISING_PERIOD
            ):
                last_advertisement_time = time.monotonic()
                for module in self.modules:
                    if module.in_range and not module.connected:
                        self._emit_properties_changed(module.path, DEVICE_INTERFACE, RSSI=-50)
        self._bus.disconnect()

    def _transfer_bytes(self, module, now):
        if module.connected and not module.in_range:
            self._set_connected(module, False)
        with module.lock:
            uno_output = module.uno.exchange(module.downlink(b"", now), now) if module.uno else b""
        if module.notifying and (packet := module.uplink(uno_output, now)):
            self._emit_properties_changed(
                module.notify_path, CHARACTERISTIC_INTERFACE, Value=packet
            )

    def _set_connected(self, module, connected):
        module.connected, module.notifying = connected, False
        module.uplink.queue.clear()
        self._emit_properties_changed(
            module.path, DEVICE_INTERFACE, Connected=connected, ServicesResolved=connected
        )

    def _emit_properties_changed(self, path, interface, **values):
        body = [interface, to_variants(**values), []]
        name = "org.freedesktop.DBus.Properties", "PropertiesChanged"
        self._bus.send(Message.new_signal(path, *name, "sa{sv}as", body))

    def _on_message(self, call):
        if call.message_type is not MessageType.METHOD_CALL:
            return None
        if call.member == "GetManagedObjects":
            adapter = to_variants(Address="00:00:00:00:00:01", Powered=True, Roles=["central"])
            objects = {ADAPTER_PATH: {"org.bluez.Adapter1": adapter}}
            for module in self.modules:
                objects |= module.get_dbus_objects()
            return Message.new_method_return(call, "a{oa{sa{sv}}}", [objects])
        if call.member in ("StartDiscovery", "StopDiscovery"):
            self._is_scanning = call.member == "StartDiscovery"
        for module in self.modules:
            if call.path.startswith(module.path) and (
                error_message := self._handle_device_call(module, call)
            ):
                return Message.new_error(call, "org.bluez.Error.Failed", error_message)
        return Message.new_method_return(call)

    def _handle_device_call(self, module, call):
        """Apply a D-Bus method call to `module`, and return an error message or None."""
        if call.member in ("Connect", "Disconnect"):
            if call.member == "Connect" and not module.in_range:
                return "Out of range"
            self._set_connected(module, call.member == "Connect")
        elif not module.connected:
            return "Not connected"
        elif call.member == "StartNotify":
            module.notifying = call.path == module.notify_path
        elif call.member == "WriteValue":
            if len(call.body[0]) > BLE_PACKET_BYTES:
                return "Invalid length"
            module.downlink.queue += call.body[0]
        return None

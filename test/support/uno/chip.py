"""An Uno with its bootloader: a clock, pins by their Arduino numbers, a UART and an I2C bus."""

import ctypes
import functools
import heapq
import itertools
import weakref
from collections import defaultdict
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint8, c_uint64, c_void_p

from support.uno import builds

CPU_FREQUENCY = 16e6  # Hz
FIRST_PINS = (8, 14, 0)  # of ports B, C and D
PINS = {first + bit: (port, bit) for port, first in enumerate(FIRST_PINS) for bit in range(8)}
PINS |= {14: (1, 0), 15: (1, 1)}  # port B's top two bits are the crystal
A0, SDA, SCL = 14, 18, 19
RAM_ADDRESSES = range(0x100, 0x900)
RAM_FILL_BYTE = 0xA5  # the shim's initial value of every RAM byte
MAX_TRANSFER_BYTES = 32
FLOATING = -1


class Hooks(ctypes.Structure):
    _fields_ = (
        ("select", CFUNCTYPE(c_int, c_int, c_void_p)),
        ("deliver", CFUNCTYPE(None, c_void_p, c_int)),
        ("pins", CFUNCTYPE(None, c_int, c_int, c_int)),
        ("reset", CFUNCTYPE(None)),
    )


@functools.cache
def load_shim():
    # PyDLL keeps the GIL, which each I2C callback would otherwise wait for.
    shim = ctypes.PyDLL(builds.build_shim())
    shim.uno_new.restype = c_void_p
    shim.uno_run.restype = c_uint64
    shim.uno_memory.restype = POINTER(c_uint8 * RAM_ADDRESSES.stop)
    return shim


class Chip:
    """Runs `hex_path`. `get_i2c_devices(address)` returns devices with `read` and `write`."""

    def __init__(self, hex_path, get_i2c_devices):
        self.time = 0.0
        self.reset_count = 0
        self._get_i2c_devices = get_i2c_devices
        self._selected_devices = []
        self._outputs = {}  # the level of each pin that the chip drives
        self._watchers = defaultdict(list)
        self._event_queue, self._event_counter = [], itertools.count()
        self._read_buffer = ctypes.create_string_buffer(1 << 16)
        handlers = (self._select_devices, self._deliver_bytes, self._on_pins, self._on_reset)
        hook_types = (hook_type for _, hook_type in Hooks._fields_)
        self._hooks = Hooks(
            *(hook_type(handler) for hook_type, handler in zip(hook_types, handlers, strict=True))
        )
        self._shim = load_shim()
        self._uno = c_void_p(self._shim.uno_new(ctypes.byref(self._hooks)))
        weakref.finalize(self, self._shim.uno_free, self._uno).atexit = False
        self.memory = self._shim.uno_memory(self._uno).contents
        for path in filter(None, (builds.build_bootloader(), hex_path)):
            assert self._shim.uno_load(self._uno, c_char_p(bytes(path)))
        self.reset(by_pin=False)
        self.reset_count = 0

    def run(self, end_time):
        while self.time < end_time:
            stop = min(end_time, self._event_queue[0][0]) if self._event_queue else end_time
            cycle = self._shim.uno_run(self._uno, c_uint64(int(stop * CPU_FREQUENCY) + 1))
            assert cycle, "the processor crashed"
            self.time = cycle / CPU_FREQUENCY
            while self._event_queue and self._event_queue[0][0] <= self.time:
                heapq.heappop(self._event_queue)[2]()

    def schedule(self, delay, callback):
        heapq.heappush(self._event_queue, (self.time + delay, next(self._event_counter), callback))

    def reset(self, by_pin=True):
        """Reset by the pin (as DTR does), after which the bootloader waits, or by a power cycle."""
        self._shim.uno_reset(self._uno, by_pin)

    def hang(self):
        self._shim.uno_hang(self._uno)

    def write(self, data):
        self._shim.uno_write(self._uno, bytes(data), len(data))

    def read(self):
        return ctypes.string_at(
            self._read_buffer, self._shim.uno_read(self._uno, self._read_buffer)
        )

    def get_output_level(self, pin):
        """Return the level that the chip drives `pin` to, or None if it is an input."""
        return self._outputs.get(pin)

    def watch(self, pin, callback):
        """Call `callback(level)` immediately after each change of the output `pin`."""
        self._watchers[pin].append(callback)

    def drive(self, pin, level):
        self._shim.uno_drive(self._uno, *PINS[pin], int(level))

    def hold_bus(self, held):
        self._shim.uno_hold_bus(self._uno, held)
        self.drive(SDA, not held)

    def get_unused_ram_fraction(self):
        """Return the fraction of RAM that neither variables nor the stack have ever written."""
        runs = itertools.groupby(self.memory[RAM_ADDRESSES.start : RAM_ADDRESSES.stop])
        return max(len(list(run)) for value, run in runs if value == RAM_FILL_BYTE) / len(
            RAM_ADDRESSES
        )

    def _select_devices(self, address_byte, reply):
        self._selected_devices = self._get_i2c_devices(address_byte >> 1)
        if address_byte & 1 and self._selected_devices:
            ctypes.memmove(
                reply,
                self._selected_devices[0].read().ljust(MAX_TRANSFER_BYTES),
                MAX_TRANSFER_BYTES,
            )
        return bool(self._selected_devices)

    def _deliver_bytes(self, data, size):
        for device in self._selected_devices:
            device.write(ctypes.string_at(data, size))

    def _on_pins(self, port, outputs, levels):
        for bit in range(8 if FIRST_PINS[port] == 0 else 6):
            self._set_output_level(
                FIRST_PINS[port] + bit, levels >> bit & 1 if outputs >> bit & 1 else None
            )

    def _on_reset(self):
        self.reset_count += 1
        for pin in list(self._outputs):
            self._set_output_level(pin, None)

    def _set_output_level(self, pin, level):
        if self._outputs.get(pin) != level:
            self._outputs[pin] = level
            for callback in self._watchers[pin]:
                self.schedule(0, functools.partial(callback, level))

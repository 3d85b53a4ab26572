"""Models of the sensors and the multiplexer, written from their data sheets."""

import math
import struct
from itertools import cycle

from robot_sim.sensors.sonar_timing import FALSE_ECHO_DISTANCES, NOMINAL_MODULE
from support.uno.chip import FLOATING

INTEGRATION_STEP = 0.0024  # s
GAINS = (1, 4, 16, 60)


class ColorSensor:
    """A TCS34725. `get_counts(cycle_number)` returns the R, G, B and C counts of that cycle.

    To inject a fault, clear `plugged`, set `frozen` (it responds but completes no cycle), or call
    `brown_out`. `needs_interrupt_enable` models a clone whose interrupt flag depends on AIEN.
    `interrupt_count` counts the pulses of the INT pin, each of which turns off an LED wired to it.
    """

    ADDRESS = 0x29
    ENABLE, ATIME, PERSISTENCE, CONTROL, ID, STATUS, DATA = 0, 1, 0x0C, 0x0F, 0x12, 0x13, 0x14
    RUNNING, INTERRUPTS, VALID, CLEAR_INTERRUPT = 0x03, 0x10, 0x01, 0xE6

    def __init__(self, get_time, get_counts):
        self.get_counts = get_counts
        self.period_scale = 1.0  # of its oscillator's nominal period
        self.plugged = True
        self.frozen = False
        self.needs_interrupt_enable = False
        self.completed_cycles = self.interrupt_count = 0
        self._get_time = get_time
        self.brown_out()

    def brown_out(self):
        self._registers = bytearray(0x20)
        self._registers[self.ATIME], self._registers[self.ID] = 0xFF, 0x44
        self._register_pointer = 0
        self._cycle_end_time = math.inf

    @property
    def steps(self):
        return 256 - self._registers[self.ATIME]

    @property
    def gain(self):
        return GAINS[self._registers[self.CONTROL] & 3]

    def write(self, data):
        self._update_registers()
        if data[0] == self.CLEAR_INTERRUPT:
            self._registers[self.STATUS] &= ~self.INTERRUPTS
        elif data[0] & 0x80:
            start = self._register_pointer = data[0] & 0x1F
            self._registers[start : start + len(data) - 1] = data[1:]
        if self._registers[self.ENABLE] & self.RUNNING != self.RUNNING:
            self._cycle_end_time = math.inf
        elif self._cycle_end_time == math.inf:
            self._cycle_end_time = self._get_time() + self._get_cycle_period()

    def read(self):
        self._update_registers()
        return bytes(self._registers[self._register_pointer :])

    def _get_cycle_period(self):
        return (self.steps + 1) * INTEGRATION_STEP * self.period_scale

    def _update_registers(self):
        if (overdue_time := self._get_time() - self._cycle_end_time) < 0:
            return
        cycle_count = 1 + int(overdue_time / self._get_cycle_period())
        self._cycle_end_time += cycle_count * self._get_cycle_period()
        if self.frozen:
            return
        self.completed_cycles += cycle_count
        red, green, blue, clear = self.get_counts(self.completed_cycles)
        struct.pack_into("<4H", self._registers, self.DATA, clear, red, green, blue)
        self._registers[self.STATUS] |= self.VALID
        is_pin_enabled = bool(self._registers[self.ENABLE] & self.INTERRUPTS)
        if self._registers[self.PERSISTENCE] == 0:
            self.interrupt_count += is_pin_enabled
            if is_pin_enabled or not self.needs_interrupt_enable:
                self._registers[self.STATUS] |= self.INTERRUPTS


class Multiplexer:
    """A TCA9548A."""

    ADDRESS = 0x70

    def __init__(self):
        self.channels = 0

    def write(self, data):
        self.channels = data[-1]

    def read(self):
        return bytes([self.channels])


class Sonar:
    """An HC-SR04. `get_distance()` returns metres, or NaN for no echo pulse at all."""

    MIN_TRIGGER_PULSE = 10e-6  # s
    BURST_DURATION = 0.0005  # s from the trigger until the echo pin rises
    ECHO_SECONDS_PER_METER = 0.0058
    MAX_ECHO_DISTANCE = 4.5  # m

    def __init__(self, chip, trigger_pin, echo_pin, get_distance):
        self.module = NOMINAL_MODULE
        self._had_echo, self._false_distances = True, cycle(FALSE_ECHO_DISTANCES)
        self.trigger_times = []
        self._chip, self._echo_pin, self._get_distance = chip, echo_pin, get_distance
        self._trigger_start_time = math.inf
        self._is_echo_high = False
        self._forced_level = None
        chip.watch(trigger_pin, self._on_trigger)
        self._set_echo(False)

    def force(self, level):
        """Hold the echo pin at `level`: 0, 1 or FLOATING (unplugged). None clears the fault."""
        assert level in (0, 1, FLOATING, None)
        self._forced_level = level
        self._set_echo(False)

    def _set_echo(self, is_high):
        self._is_echo_high = is_high
        self._chip.drive(
            self._echo_pin, is_high if self._forced_level is None else self._forced_level
        )

    def _on_trigger(self, level):
        now, distance = self._chip.time, self._get_distance()
        if level:
            self._trigger_start_time = now
        elif now - self._trigger_start_time >= self.MIN_TRIGGER_PULSE and not self._is_echo_high:
            self._trigger_start_time = math.inf
            self.trigger_times.append(now)
            if not math.isnan(distance):
                if self.module.has_false_echo and not self._had_echo:
                    distance = next(self._false_distances)
                self._had_echo = distance <= self.MAX_ECHO_DISTANCE
                width = max(distance, 0.005) * self.ECHO_SECONDS_PER_METER
                width = width if self._had_echo else self.module.hold_time
                self._chip.schedule(self.BURST_DURATION, lambda: self._set_echo(True))
                self._chip.schedule(self.BURST_DURATION + width, lambda: self._set_echo(False))

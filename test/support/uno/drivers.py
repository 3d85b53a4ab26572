"""Models of the motor drivers, wired as in docs/hardware.md."""

import struct
from dataclasses import dataclass

TCCR0A, OCR0A, OCR0B, TCCR1A, ICR1, OCR1A = 0x44, 0x47, 0x48, 0x80, 0x86, 0x88


@dataclass(frozen=True)
class HBridgeInputs:
    """The inputs of one H-bridge, each from 0 to 1."""

    in1: float
    in2: float
    pwm: float

    @property
    def duty(self):
        return (self.in1 - self.in2) * self.pwm

    @property
    def is_braking(self):
        """Whether these inputs brake both a TB6612 and an L298N."""
        return self.in1 == self.in2 == self.pwm == 1


class DirectHBridges:
    """An L298N or TB6612 on the Uno's pins, with pull-downs. The duty is read from the timer."""

    # Per channel: the IN1, IN2 and enable pins, the PWM bit of TCCR0A, and the compare register.
    CHANNELS = ((4, 7, 5, 0x20, OCR0B), (8, 9, 6, 0x80, OCR0A))

    def __init__(self, chip, on_change):
        self._chip = chip
        for pin in range(4, 10):
            chip.watch(pin, lambda _: on_change())

    def get_channel(self, index):
        in1, in2, enable, pwm_enable_bit, compare_register = self.CHANNELS[index]
        get_level, memory = self._chip.get_output_level, self._chip.memory
        is_modulated = get_level(enable) is not None and memory[TCCR0A] & pwm_enable_bit
        pwm = memory[compare_register] / 255 if is_modulated else get_level(enable) or 0
        return HBridgeInputs(get_level(in1) or 0, get_level(in2) or 0, pwm)


def get_servo_pulse_width(chip):
    """Return the width in microseconds of the 50 Hz pulses on D9, or None if there are none."""
    period, width = struct.unpack_from("<2H", chip.memory, ICR1)
    return width / 2 if chip.memory[TCCR1A] & 0x80 and period == 39999 else None


class MotorShield:
    """Motor Shield V2's PCA9685. Only a loss of its own power resets it."""

    ADDRESS, ALL_CALL_ADDRESS = 0x60, 0x70
    MODE1, CHANNEL_0, ALL_CHANNELS, PRESCALE = 0x00, 0x06, 0xFA, 0xFE
    AUTO_INCREMENT, SLEEP, ALL_CALL, FULL_ON_OFF_BIT = 0x20, 0x10, 0x01, 0x1000
    TERMINALS = ((10, 9, 8), (11, 12, 13), (4, 3, 2), (5, 6, 7))  # IN1, IN2 and PWM of M1 to M4

    def __init__(self, terminals, on_change):
        self.plugged = True
        self._terminals = terminals
        self._on_change = on_change
        self.brown_out()

    def brown_out(self):
        self.registers = bytearray(256)
        self.registers[self.MODE1] = self.SLEEP | self.ALL_CALL
        self._write_register(self.ALL_CHANNELS + 3, self.FULL_ON_OFF_BIT >> 8)
        self._register_pointer = 0

    def responds_to(self, address):
        is_all_call = (
            address == self.ALL_CALL_ADDRESS and self.registers[self.MODE1] & self.ALL_CALL
        )
        return self.plugged and (address == self.ADDRESS or is_all_call)

    def write(self, data):
        self._register_pointer = data[0]
        for value in data[1:]:
            self._write_register(self._register_pointer, value)
            if self.registers[self.MODE1] & self.AUTO_INCREMENT:
                self._register_pointer = (self._register_pointer + 1) % 256
        self._on_change()

    def read(self):
        return bytes(self.registers[self._register_pointer :])

    def get_channel(self, index):
        return self.get_terminal(self._terminals[index])

    def get_terminal(self, number):
        return HBridgeInputs(*map(self._get_channel_level, self.TERMINALS[number - 1]))

    def _write_register(self, register, value):
        if self.ALL_CHANNELS <= register < self.PRESCALE:
            first_register = self.CHANNEL_0 + register - self.ALL_CHANNELS
            self.registers[first_register : first_register + 64 : 4] = bytes([value] * 16)
        elif register != self.PRESCALE or self.registers[self.MODE1] & self.SLEEP:
            self.registers[register] = value

    def _get_channel_level(self, channel):
        on, off = struct.unpack_from("<2H", self.registers, self.CHANNEL_0 + 4 * channel)
        if off & self.FULL_ON_OFF_BIT or self.registers[self.MODE1] & self.SLEEP:
            return 0
        return 1 if on & self.FULL_ON_OFF_BIT else (off - on) % 4096 / 4095

"""The packets, which are the payloads of frames. The firmware declares the same layouts.

The order of a packet's fields is their order on the wire.
"""

import math
import struct
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import ClassVar, Self

from robot_core.config.robot import SONAR_MAX_RANGE, SONAR_MIN_RANGE, SONAR_NAMES
from robot_core.data_types import MotorDuty
from robot_core.geometry import clamp

PROTOCOL_VERSION = 1
MAX_DUTY = 255
COLOR_GAINS = (1, 4, 16, 60)
MAX_INTEGRATION_STEPS = 256
BYTES_PER_COLOR_SENSOR = 8


class MotorDriver(IntEnum):
    NONE = 0
    H_BRIDGE = 1
    SHIELD = 2


class BusFault(IntFlag):
    """Faults of the I2C bus."""

    STUCK = 1
    CLEARED = 2  # it hung and was cleared within the last second
    SHIELD_UNRESPONSIVE = 4


class ButtonEvent(IntEnum):
    NONE = 0
    START = 1  # a press while disarmed
    STOP = 2  # a press while armed
    HOLD = 3  # a long press while disarmed


def encode_sonar_mask(names: tuple[str, ...]) -> int:
    """Return the bit mask of the sonars `names`. Bit i is SONAR_NAMES[i]."""
    return sum(1 << SONAR_NAMES.index(name) for name in names)


def decode_sonar_mask(mask: int) -> tuple[str, ...]:
    """Return the names of the sonars whose bits are set in `mask`."""
    return tuple(name for index, name in enumerate(SONAR_NAMES) if mask >> index & 1)


@dataclass(frozen=True)
class Packet:
    TYPE_ID: ClassVar[int]
    STRUCT_FORMAT: ClassVar[str] = ""

    def pack(self) -> bytes:
        return struct.pack(self.STRUCT_FORMAT, *vars(self).values())

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        """Parse `payload`. Raise struct.error if it has the wrong length."""
        return cls(*struct.unpack(cls.STRUCT_FORMAT, payload))


@dataclass(frozen=True)
class HelloPacket(Packet):
    """The hardware that the firmware was built for. It repeats until the host sends settings."""

    TYPE_ID, STRUCT_FORMAT = 0x01, "<B??BBB??H"
    version: int = PROTOCOL_VERSION
    is_virtual: bool = False
    is_steered: bool = False
    motor_driver: int = MotorDriver.NONE
    color_sensor_count: int = 0
    sonar_mask: int = 0
    has_button: bool = False
    has_led: bool = False
    link_rate: int = 0  # bytes/s; the rate limit of each direction

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        # In every protocol version the first byte is the version, whatever layout follows.
        if payload and payload[0] != PROTOCOL_VERSION:
            return cls(version=payload[0])
        return super().unpack(payload)


@dataclass(frozen=True)
class SettingsPacket(Packet):
    """The settings that the host requests. Each StatusPacket holds those in effect."""

    TYPE_ID, STRUCT_FORMAT = 0x82, "<HB?B"
    integration_steps: int
    gain: int
    armed: bool = False
    led_pattern: int = 0  # one bit per eighth of a second


@dataclass(frozen=True)
class StatusPacket(Packet):
    """The Uno's state (Report in docs/protocol.md).

    It is sent in response to settings, on a fault change or a button event, and twice a second.
    """

    TYPE_ID, STRUCT_FORMAT = 0x02, "<HB?B9B"
    integration_steps: int
    gain: int
    armed: bool = False
    led_pattern: int = 0
    absent_color_mask: int = 0  # one bit per colour sensor
    stalled_color_mask: int = 0
    stuck_sonar_mask: int = 0
    bus_faults: int = 0  # BusFault flags
    last_button_event: int = ButtonEvent.NONE
    button_event_count: int = 0  # this and the frame counts below wrap at 256
    damaged_count: int = 0
    lost_count: int = 0
    stale_count: int = 0

    @property
    def settings(self) -> SettingsPacket:
        return SettingsPacket(self.integration_steps, self.gain, self.armed, self.led_pattern)

    @property
    def has_fault(self) -> bool:
        sensor_faults = self.absent_color_mask | self.stalled_color_mask | self.stuck_sonar_mask
        return bool(sensor_faults or self.bus_faults)


@dataclass(frozen=True)
class HeartbeatPacket(Packet):
    """Gives the host a recent timestamp to echo on an idle link (Tick in docs/protocol.md)."""

    TYPE_ID = 0x03


@dataclass(frozen=True)
class ColorPacket(Packet):
    """One reading of all the colour sensors (Colors in docs/protocol.md)."""

    TYPE_ID = 0x04
    counts: bytes  # R, G, B and C of each sensor, as little-endian uint16

    def pack(self) -> bytes:
        return self.counts

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        if not payload or len(payload) % BYTES_PER_COLOR_SENSOR:
            raise struct.error(f"{len(payload)} bytes are not a whole number of sensors")
        return cls(payload)


@dataclass(frozen=True)
class RangePacket(Packet):
    """One sonar measurement (Echo in docs/protocol.md)."""

    TYPE_ID, STRUCT_FORMAT = 0x05, "<H"
    TOO_NEAR, NO_ECHO, FAULT = 0, 0x3FFE, 0x3FFF
    RANGE_MASK, SONAR_INDEX_SHIFT = 0x3FFF, 14
    packed_value: int  # the sonar index in the top two bits; below them, mm or a special code

    @classmethod
    def from_distance(cls, name: str, distance: float) -> Self:
        """Encode `distance` in m, measured by the sonar `name`."""
        if math.isnan(distance):
            code = cls.FAULT
        elif distance > SONAR_MAX_RANGE:
            code = cls.NO_ECHO
        else:
            code = cls.TOO_NEAR if distance < SONAR_MIN_RANGE else round(distance * 1000)
        return cls(SONAR_NAMES.index(name) << cls.SONAR_INDEX_SHIFT | code)

    @property
    def name(self) -> str:
        return SONAR_NAMES[self.packed_value >> self.SONAR_INDEX_SHIFT]

    @property
    def distance(self) -> float:
        """The distance in m, with the special values of REP 117."""
        code = self.packed_value & self.RANGE_MASK
        special_values = {self.TOO_NEAR: -math.inf, self.NO_ECHO: math.inf, self.FAULT: math.nan}
        return special_values.get(code, code / 1000)


@dataclass(frozen=True)
class IdentifyPacket(Packet):
    """Makes the Uno disarm and restart the handshake, as after a reset."""

    TYPE_ID = 0x81


@dataclass(frozen=True)
class DrivePacket(Packet):
    """The duty of the two motor channels, each in -MAX_DUTY..MAX_DUTY."""

    TYPE_ID, STRUCT_FORMAT = 0x83, "<hh"
    first: int = 0
    second: int = 0

    @classmethod
    def from_duty(cls, duty: MotorDuty) -> Self:
        return cls(round(clamp(duty.first) * MAX_DUTY), round(clamp(duty.second) * MAX_DUTY))

    @property
    def duty(self) -> MotorDuty:
        return MotorDuty(self.first / MAX_DUTY, self.second / MAX_DUTY)


def _index_by_type_id(*packet_types: type[Packet]) -> dict[int, type[Packet]]:
    return {packet_type.TYPE_ID: packet_type for packet_type in packet_types}


UNO_PACKET_TYPES = _index_by_type_id(
    HelloPacket, StatusPacket, HeartbeatPacket, ColorPacket, RangePacket
)
HOST_PACKET_TYPES = _index_by_type_id(IdentifyPacket, SettingsPacket, DrivePacket)

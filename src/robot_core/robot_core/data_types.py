"""Values that cross package boundaries. Units are SI, axes follow REP 103, stamps are seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

MIN_LABEL_COVERAGE = 0.5  # fraction of a sensor's spot that a colour must exceed to be its label
UNSURE_LABEL = "unsure"


@dataclass(frozen=True, slots=True)
class Velocity:
    linear: float = 0.0  # m/s, positive forward
    angular: float = 0.0  # rad/s, positive left


STOP = Velocity()


@dataclass(frozen=True, slots=True)
class VelocityStamped:
    """A velocity command with the stamp of the sensor data that caused it (0 if unstamped)."""

    stamp: float
    velocity: Velocity


@dataclass(frozen=True, slots=True)
class JoystickCommand:
    steer: float = 0.0  # -1..1, positive left
    throttle: float = 0.0  # -1..1, positive forward


@dataclass(frozen=True, slots=True)
class MotorDuty:
    """Two outputs in -1..1: left and right wheels, or drive and steering (positive left)."""

    first: float = 0.0
    second: float = 0.0


@dataclass(frozen=True, slots=True)
class Pose:
    """The pose of the midpoint of the driven axle, which is the rear axle on a car."""

    x: float
    y: float
    heading: float  # rad


@dataclass(frozen=True, slots=True)
class ColorReading:
    stamp: float
    counts: NDArray[np.uint16]  # (sensors left to right, RGBC); an all-zero row is a failed sensor


@dataclass(frozen=True, slots=True)
class ColorClasses:
    """The classification of one colour reading.

    A row of `coverage` holds the fraction of the sensor's spot that each colour covers, so a
    reading on a tape edge is split between two colours. The remainder to 1 is an unknown surface.
    The row of a failed sensor is NaN.
    """

    stamp: float
    names: tuple[str, ...]
    coverage: NDArray[np.float32]  # (sensors, names)
    positions: NDArray[np.float32]  # (sensors, xy) in m from the axle
    rgb: NDArray[np.uint8]  # (sensors, RGB), for display

    @property
    def labels(self) -> list[str]:
        """For each sensor, the colour that covers most of its spot, or UNSURE_LABEL."""
        return [
            self.names[row.argmax()] if row.max() > MIN_LABEL_COVERAGE else UNSURE_LABEL
            for row in self.coverage
        ]


@dataclass(frozen=True, slots=True)
class RangeReading:
    stamp: float
    name: str  # front, left, right or rear
    distance: float  # m. REP 117: +inf is no echo, -inf is below the minimum range, NaN a fault


@dataclass(frozen=True, slots=True)
class Frame:
    stamp: float
    bgr: NDArray[np.uint8]


@dataclass(frozen=True, slots=True)
class CompressedFrame:
    """A camera frame encoded as JPEG or PNG."""

    stamp: float
    data: bytes
    format: str = "jpeg"


SensorData = ColorReading | RangeReading | Frame


class Level(IntEnum):
    """The levels of diagnostic_msgs/DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


@dataclass(frozen=True, slots=True)
class DiagnosticStatus:
    """An untyped status, for display. Control logic uses the records in `robot_core.status`."""

    name: str
    level: Level
    message: str
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class DiagnosticArray:
    stamp: float
    statuses: tuple[DiagnosticStatus, ...]

"""Codecs between Rovuno's data types and standard ROS messages."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_core.cdr import RANGE_TYPE, create_message, deserialize_message, get_message_typestore
from robot_core.config.robot import SONAR_FIELD_OF_VIEW, SONAR_MAX_RANGE, SONAR_MIN_RANGE
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import (
    ColorClasses,
    ColorReading,
    CompressedFrame,
    DiagnosticArray,
    DiagnosticStatus,
    Frame,
    Level,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.drivetrain.report import TuningReportV1
from robot_core.status.base import NodeStatus

BASE_FRAME = "base_link"
CAMERA_FRAME = "camera"
NANOSECONDS_PER_SECOND = 1_000_000_000
FLOAT32 = 7  # sensor_msgs/PointField
ULTRASOUND = 0  # sensor_msgs/Range
COVERAGE_FIELD_PREFIX = "p_"


@dataclass(frozen=True)
class Codec[T]:
    """A ROS message type, with the conversions from a T to its fields and from a message to T."""

    message_type: str
    get_fields: Callable[[T], dict[str, Any]]
    decode: Callable[[Any], T]

    def encode(self, record: T) -> Any:
        return get_message_typestore().types[self.message_type](**self.get_fields(record))

    def serialize(self, record: T) -> bytes:
        return bytes(get_message_typestore().serialize_cdr(self.encode(record), self.message_type))

    def deserialize(self, data: bytes) -> T:
        """Decode CDR bytes. Raise ValueError if they are not a valid message of this type."""
        return self.decode(deserialize_message(data, self.message_type))


def convert_to_nanoseconds(seconds: float) -> int:
    """Round a time to nanoseconds. One multiplication would lose digits of a Unix time."""
    whole_seconds = math.floor(seconds)
    fraction = round((seconds - whole_seconds) * NANOSECONDS_PER_SECOND)
    return whole_seconds * NANOSECONDS_PER_SECOND + fraction


def create_header(stamp: float, frame: str = BASE_FRAME) -> Any:
    # Under sim time a stamp can be negative; divmod keeps the nanoseconds positive.
    seconds, nanoseconds = divmod(convert_to_nanoseconds(stamp), NANOSECONDS_PER_SECOND)
    types: Any = get_message_typestore().types
    time = types["builtin_interfaces/msg/Time"](seconds, nanoseconds)
    return types["std_msgs/msg/Header"](time, frame)


def _view_as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.ravel().view(np.uint8)


def get_stamp(message: Any) -> float:
    stamp = message.header.stamp
    return stamp.sec + stamp.nanosec / NANOSECONDS_PER_SECOND


def _encode_data(value: Any) -> dict[str, Any]:
    return {"data": value}


BOOL = Codec[bool]("std_msgs/msg/Bool", _encode_data, lambda message: message.data)
FLOAT = Codec[float]("std_msgs/msg/Float32", _encode_data, lambda message: message.data)
STRING = Codec[str]("std_msgs/msg/String", _encode_data, lambda message: message.data)
FLOATS = Codec[NDArray[np.float32]](
    "std_msgs/msg/Float32MultiArray",
    lambda values: {
        "layout": create_message("std_msgs/msg/MultiArrayLayout", dim=[], data_offset=0),
        "data": np.ascontiguousarray(values, np.float32),
    },
    lambda message: np.asarray(message.data, np.float32),
)
RGBC = Codec[list[float]](
    "std_msgs/msg/ColorRGBA",
    lambda counts: dict(zip("rgba", map(float, counts), strict=True)),
    lambda message: [message.r, message.g, message.b, message.a],
)
DRIVETRAIN = Codec[DrivetrainMeasurement](
    STRING.message_type,
    lambda measurement: {"data": measurement.to_json()},
    lambda message: DrivetrainMeasurement.from_json(message.data),
)
TUNING_REPORT = Codec[TuningReportV1](
    STRING.message_type,
    lambda report: {"data": report.model_dump_json()},
    lambda message: TuningReportV1.model_validate_json(message.data),
)
ROBOT_INFO = Codec[RobotInfo](
    STRING.message_type,
    lambda info: {"data": info.to_json()},
    lambda message: RobotInfo.from_json(message.data),
)


def _encode_twist(velocity: Velocity) -> dict[str, Any]:
    vector: Any = get_message_typestore().types["geometry_msgs/msg/Vector3"]
    return {
        "linear": vector(float(velocity.linear), 0.0, 0.0),
        "angular": vector(0.0, 0.0, float(velocity.angular)),
    }


TWIST = Codec[Velocity](
    "geometry_msgs/msg/Twist",
    _encode_twist,
    lambda twist: Velocity(twist.linear.x, twist.angular.z),
)
VELOCITY_STAMPED = Codec[VelocityStamped](
    "geometry_msgs/msg/TwistStamped",
    lambda command: {
        "header": create_header(command.stamp),
        "twist": TWIST.encode(command.velocity),
    },
    lambda message: VelocityStamped(get_stamp(message), TWIST.decode(message.twist)),
)


def _encode_image(header: Any, pixels: NDArray[Any], encoding: str) -> dict[str, Any]:
    return {
        "header": header,
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "is_bigendian": 0,
        "step": pixels.nbytes // pixels.shape[0],
        "data": _view_as_bytes(pixels),
    }


def _decode_color_reading(message: Any) -> ColorReading:
    if message.encoding != "rgba16":
        raise ValueError(f"colour readings are rgba16, not {message.encoding}")
    counts = np.frombuffer(message.data, ">u2" if message.is_bigendian else "<u2")
    return ColorReading(get_stamp(message), counts.astype(np.uint16).reshape(-1, 4))


def _decode_frame(message: Any) -> Frame:
    from robot_core.images import convert_to_bgr  # OpenCV loads only where frames are read

    return Frame(get_stamp(message), convert_to_bgr(message))


COLOR_READING = Codec[ColorReading](
    "sensor_msgs/msg/Image",
    lambda reading: _encode_image(
        create_header(reading.stamp), reading.counts.astype("<u2")[None], "rgba16"
    ),
    _decode_color_reading,
)
FRAME = Codec[Frame](
    "sensor_msgs/msg/Image",
    lambda frame: _encode_image(
        create_header(frame.stamp, CAMERA_FRAME),
        frame.bgr,
        "bgr8" if frame.bgr.ndim == 3 else "mono8",
    ),
    _decode_frame,
)
COMPRESSED_FRAME = Codec[CompressedFrame](
    "sensor_msgs/msg/CompressedImage",
    lambda frame: {
        "header": create_header(frame.stamp, CAMERA_FRAME),
        "format": frame.format,
        "data": np.frombuffer(frame.data, np.uint8),
    },
    lambda message: CompressedFrame(get_stamp(message), bytes(message.data), message.format),
)


@cache
def _create_point_fields(colors: tuple[str, ...]) -> list[Any]:
    names = ["x", "y", "z", "rgb", *(COVERAGE_FIELD_PREFIX + name for name in colors)]
    return [
        create_message(
            "sensor_msgs/msg/PointField", name=name, offset=4 * index, datatype=FLOAT32, count=1
        )
        for index, name in enumerate(names)
    ]


def _encode_point_cloud(classes: ColorClasses) -> dict[str, Any]:
    fields = _create_point_fields(classes.names)
    points = np.zeros((len(classes.coverage), len(fields)), "<f4")
    points[:, :2] = classes.positions
    points.view(np.uint8)[:, 12:15] = classes.rgb[:, ::-1]  # packed as RViz expects: 0x00RRGGBB
    points[:, 4:] = classes.coverage
    return {
        "header": create_header(classes.stamp),
        "height": 1,
        "width": len(points),
        "fields": fields,
        "is_bigendian": False,
        "point_step": 4 * len(fields),
        "row_step": points.nbytes,
        "data": _view_as_bytes(points),
        "is_dense": False,
    }


@lru_cache
def _parse_color_names(field_names: tuple[str, ...]) -> tuple[str, ...]:
    if not (field_names and all(name.startswith(COVERAGE_FIELD_PREFIX) for name in field_names)):
        raise ValueError(f"expected the fields x, y, z, rgb and {COVERAGE_FIELD_PREFIX}<colour>")
    return tuple(name.removeprefix(COVERAGE_FIELD_PREFIX) for name in field_names)


def _decode_point_cloud(message: Any) -> ColorClasses:
    names = _parse_color_names(tuple([field.name for field in message.fields[4:]]))
    points = np.frombuffer(message.data, "<f4").reshape(-1, 4 + len(names))
    rgb = points.view(np.uint8)[:, 14:11:-1]
    return ColorClasses(get_stamp(message), names, points[:, 4:], points[:, :2], rgb)


COLOR_CLASSES = Codec[ColorClasses](
    "sensor_msgs/msg/PointCloud2", _encode_point_cloud, _decode_point_cloud
)

SONAR_FRAME_PREFIX = "sonar_"
RANGE = Codec[RangeReading](
    RANGE_TYPE,
    lambda reading: {
        "header": create_header(reading.stamp, SONAR_FRAME_PREFIX + reading.name),
        "radiation_type": ULTRASOUND,
        "field_of_view": SONAR_FIELD_OF_VIEW,
        "min_range": SONAR_MIN_RANGE,
        "max_range": SONAR_MAX_RANGE,
        "range": float(reading.distance),
        "variance": 0.0,
    },
    lambda message: RangeReading(
        get_stamp(message), message.header.frame_id.removeprefix(SONAR_FRAME_PREFIX), message.range
    ),
)


def _encode_status(status: DiagnosticStatus) -> dict[str, Any]:
    key_value = partial(create_message, "diagnostic_msgs/msg/KeyValue")
    return {
        "level": int(status.level),
        "name": status.name,
        "message": status.message,
        "hardware_id": "rovuno",
        "values": [key_value(key=key, value=value) for key, value in status.values.items()],
    }


def _decode_status(message: Any) -> DiagnosticStatus:
    values = {key_value.key: key_value.value for key_value in message.values}
    return DiagnosticStatus(message.name, Level(message.level), message.message, values)


DIAGNOSTIC_STATUS = Codec[DiagnosticStatus](
    "diagnostic_msgs/msg/DiagnosticStatus", _encode_status, _decode_status
)
DIAGNOSTICS = Codec[DiagnosticArray](
    "diagnostic_msgs/msg/DiagnosticArray",
    lambda report: {
        "header": create_header(report.stamp, ""),
        "status": [DIAGNOSTIC_STATUS.encode(status) for status in report.statuses],
    },
    lambda message: DiagnosticArray(get_stamp(message), tuple(map(_decode_status, message.status))),
)


def create_status_codec[S: NodeStatus](status_class: type[S]) -> Codec[S]:
    """Return the codec that carries `status_class` in a diagnostic_msgs/DiagnosticStatus."""
    return Codec(
        DIAGNOSTIC_STATUS.message_type,
        lambda status: _encode_status(status.to_diagnostic()),
        lambda message: status_class.from_diagnostic(_decode_status(message)),
    )

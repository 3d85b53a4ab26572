"""Nodes publish and receive serialized bytes, so the codecs must agree with rclpy's serializer."""

import numpy as np
import pytest

from robot_core import data_types, serialization, topics

COVERAGE = np.float32([[0.25, 0.75], [1, 0]])
STATUS = data_types.DiagnosticStatus(
    "bridge", data_types.Level.WARN, "Überlast", {"armed": "false"}
)
EXAMPLES = [
    (serialization.BOOL, True),
    (serialization.FLOAT, 0.5),
    (serialization.STRING, "hold"),
    (serialization.FLOATS, COVERAGE[0]),
    (serialization.RGBC, [1.0, 2.0, 3.0, 65535.0]),
    (serialization.TWIST, data_types.Velocity(0.5, -1.0)),
    (
        serialization.VELOCITY_STAMPED,
        data_types.VelocityStamped(12.25, data_types.Velocity(0.5, -1.0)),
    ),
    (serialization.COLOR_READING, data_types.ColorReading(1.0, np.uint16([[1, 2, 3, 40000]]))),
    (
        serialization.FRAME,
        data_types.Frame(1.0, np.arange(45, dtype=np.uint8).reshape(3, 5, 3)[:, ::-1]),
    ),
    (serialization.COMPRESSED_FRAME, data_types.CompressedFrame(1.0, b"odd")),
    (
        serialization.COLOR_CLASSES,
        data_types.ColorClasses(
            1.0, ("red", "blue"), COVERAGE, COVERAGE / 8, np.uint8([[1, 2, 3]] * 2)
        ),
    ),
    (serialization.RANGE, data_types.RangeReading(1.0, "left", np.inf)),
    (serialization.DIAGNOSTIC_STATUS, STATUS),
    (serialization.DIAGNOSTICS, data_types.DiagnosticArray(1.0, (STATUS,))),
]


@pytest.mark.parametrize(
    ("codec", "message"), EXAMPLES, ids=[codec.message_type for codec, _ in EXAMPLES]
)
def test_a_message_passes_through_rclpy_unchanged(codec, message):
    rclpy_serialization = pytest.importorskip("rclpy.serialization", reason="needs ROS 2")
    from robot_core.ros.node import get_message_class

    rclpy_message = rclpy_serialization.deserialize_message(
        codec.serialize(message), get_message_class(codec.message_type)
    )
    assert repr(codec.deserialize(rclpy_serialization.serialize_message(rclpy_message))) == repr(
        message
    )


def test_the_per_sensor_topic_has_its_documented_name():
    assert topics.get_rgbc_topic(1).name == "color/sensor1/rgbc"


def test_a_reading_from_just_before_sim_time_zero_keeps_its_stamp():
    data = serialization.RANGE.serialize(data_types.RangeReading(-0.25, "left", 1.0))
    assert serialization.RANGE.deserialize(data).stamp == -0.25


def test_a_point_cloud_without_coverage_fields_is_rejected():
    no_colors = data_types.ColorClasses(
        1.0, (), COVERAGE[:, :0], COVERAGE, np.zeros((2, 3), np.uint8)
    )
    with pytest.raises(ValueError, match="p_<colour>"):
        serialization.COLOR_CLASSES.deserialize(serialization.COLOR_CLASSES.serialize(no_colors))

"""Our images through the real cv_bridge, which only a full ROS install has."""

import numpy as np
import pytest

from robot_core import serialization
from robot_core.data_types import ColorReading, Frame
from robot_core.images import decode_image, encode_jpeg

pytestmark = pytest.mark.launch

BGR = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)


@pytest.fixture
def bridge():
    return pytest.importorskip("cv_bridge", reason="needs a full ROS install").CvBridge()


def convert_to_rclpy(codec, message):
    """Return `message` as an ordinary rclpy subscriber receives it."""
    from rclpy.serialization import deserialize_message

    from robot_core.ros.node import get_message_class

    return deserialize_message(codec.serialize(message), get_message_class(codec.message_type))


def test_a_frame_round_trips_through_cv_bridge(bridge):
    converted = bridge.imgmsg_to_cv2(
        convert_to_rclpy(serialization.FRAME, Frame(1.0, BGR)), "passthrough"
    )
    np.testing.assert_array_equal(converted, BGR)
    np.testing.assert_array_equal(
        serialization.FRAME.decode(bridge.cv2_to_imgmsg(converted, "bgr8")).bgr, BGR
    )


def test_cv_bridge_reads_a_compressed_frame(bridge):
    compressed = encode_jpeg(Frame(1.0, BGR))
    converted = bridge.compressed_imgmsg_to_cv2(
        convert_to_rclpy(serialization.COMPRESSED_FRAME, compressed)
    )
    np.testing.assert_array_equal(converted, decode_image(compressed).bgr)


def test_cv_bridge_reads_all_16_bits_of_color_counts(bridge):
    counts = np.uint16([[1, 2, 3, 65535], [40000, 5, 6, 7]])
    converted = bridge.imgmsg_to_cv2(
        convert_to_rclpy(serialization.COLOR_READING, ColorReading(1.0, counts))
    )
    np.testing.assert_array_equal(converted, counts[None])

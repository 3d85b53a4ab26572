"""CDR serialization of standard ROS messages, without a ROS installation.

Nodes also publish and receive serialized bytes, which is faster than rclpy's conversion.
"""

import functools
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

RANGE_TYPE = "sensor_msgs/msg/Range"
ACKERMANN_TYPE = "ackermann_msgs/msg/AckermannDrive"
ACKERMANN_STAMPED_TYPE = "ackermann_msgs/msg/AckermannDriveStamped"
# Types that rosbags does not bundle. They are parsed when first used, to keep start-up short.
EXTRA_DEFINITIONS = {
    ACKERMANN_TYPE: "float32 steering_angle\nfloat32 steering_angle_velocity\nfloat32 speed\n"
    "float32 acceleration\nfloat32 jerk",
    ACKERMANN_STAMPED_TYPE: "std_msgs/Header header\nackermann_msgs/AckermannDrive drive",
}


@functools.cache
def get_message_typestore(release: Stores = Stores.ROS2_JAZZY) -> Typestore:
    return get_typestore(release)


def get_typestore_for(type_name: str, release: Stores = Stores.ROS2_JAZZY) -> Typestore:
    """Return the typestore of `release`, with `type_name` added if it is in EXTRA_DEFINITIONS."""
    typestore = get_message_typestore(release)
    if type_name in EXTRA_DEFINITIONS and type_name not in typestore.types:
        for name, definition in EXTRA_DEFINITIONS.items():
            typestore.register(get_types_from_msg(definition, name))
    return typestore


def create_message(type_name: str, /, **fields: Any) -> Any:
    """Return a message of a type such as "std_msgs/msg/Header"."""
    return get_message_typestore().types[type_name](**fields)


def deserialize_message(data: bytes, type_name: str) -> Any:
    """Return the message in `data`. Raise ValueError for corrupt bytes or an unknown type."""
    # Humble's Range lacks the last field of later releases.
    for release in (Stores.ROS2_JAZZY, Stores.ROS2_HUMBLE)[: 2 if type_name == RANGE_TYPE else 1]:
        try:
            return get_typestore_for(type_name, release).deserialize_cdr(
                memoryview(data), type_name
            )
        except (SerdeError, AssertionError, KeyError, IndexError, ValueError):
            continue
    raise ValueError(f"not a valid {type_name}")

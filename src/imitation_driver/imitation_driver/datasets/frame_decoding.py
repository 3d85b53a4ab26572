"""Decodes the raw or compressed image messages of a bag."""

from robot_core import serialization
from robot_core.bags.storage import BagMessage
from robot_core.data_types import Frame
from robot_core.images import decode_image


def decode_frame(message: BagMessage) -> Frame:
    """Return the frame, stamped with its recording time if it has no stamp.

    Raise ValueError if the message or its image is damaged.
    """
    if message.message_type == serialization.FRAME.message_type:
        frame = serialization.FRAME.decode(message.decode())
    else:
        frame = decode_image(serialization.COMPRESSED_FRAME.decode(message.decode()))
    return Frame(frame.stamp or message.time, frame.bgr)

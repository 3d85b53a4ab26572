"""Reads image files, with a size limit and with errors that name the file."""

from pathlib import Path

from imitation_driver.policy.preprocessing import Image
from robot_core.data_types import CompressedFrame
from robot_core.errors import UserError
from robot_core.file_io import read_bytes
from robot_core.images import DamagedImageError, decode_image

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
MAX_FILE_SIZE_MB = 50  # of an image or a LabelMe file


def read_image(path: Path) -> Image:
    return decode_image_bytes(read_bytes(path, MAX_FILE_SIZE_MB), str(path))


def decode_image_bytes(data: bytes, description: str) -> Image:
    """Return the BGR pixels of `data`. `description` is the subject of the error message."""
    try:
        return decode_image(CompressedFrame(0.0, data)).bgr
    except DamagedImageError as error:
        raise UserError(
            f"{description} is not a complete image within the limits ({error}); save it again"
            " as PNG or JPEG."
        ) from None

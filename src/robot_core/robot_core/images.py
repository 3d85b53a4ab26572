"""Converts between image messages, JPEG bytes and BGR arrays, with rosbags-image for cv_bridge."""

import io
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import imagesize
import numpy as np
from numpy.typing import NDArray
from rosbags.image import ImageConversionError, ImageFormatError, image_to_cvimage
from rosbags.image.image import to_cvtype

from robot_core.data_types import CompressedFrame, Frame
from robot_core.errors import InvalidMessageError
from robot_core.output_files import FileType, write_output

MAX_PIXEL_COUNT = 4096 * 4096
IMAGE_FILE_TYPE = FileType("an image", lambda path: cv2.haveImageReader(str(path)))
SEMI_PLANAR_CONVERSIONS = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
ENCODING_ALIASES = {"8UC1": "mono8"}


class DamagedImageError(InvalidMessageError):
    """The bytes cannot be decoded as an image."""


class UnsupportedEncodingError(DamagedImageError):
    """A raw frame has an encoding that cannot be converted to BGR."""


def encode_jpeg(frame: Frame, quality: int = 90) -> CompressedFrame:
    _, data = cv2.imencode(".jpg", frame.bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return CompressedFrame(frame.stamp, data.tobytes())


def decode_image(compressed: CompressedFrame) -> Frame:
    """Decode a frame of at most MAX_PIXEL_COUNT pixels, or raise DamagedImageError."""
    width, height = imagesize.get(io.BytesIO(compressed.data), exif_rotation=False)
    if width * height > MAX_PIXEL_COUNT:
        raise DamagedImageError(
            f"the frame has {width} x {height} pixels, over the limit of {MAX_PIXEL_COUNT}"
        )
    data = np.frombuffer(compressed.data, np.uint8)
    bgr: Any = cv2.imdecode(data, cv2.IMREAD_COLOR) if min(width, height) > 0 else None
    if bgr is None:
        raise DamagedImageError("the frame is not a complete JPEG or PNG")
    return Frame(compressed.stamp, bgr)


def save_image(bgr: NDArray[np.uint8], path: Path) -> None:
    """Write `bgr` to `path` in the format of its file extension. An earlier image is kept."""
    with write_output(path, IMAGE_FILE_TYPE) as temporary_path:
        temporary_path.write_bytes(cv2.imencode(path.suffix, bgr)[1].tobytes())


def convert_to_bgr(message: Any) -> NDArray[np.uint8]:
    """Return the pixels of a sensor_msgs/Image in any common encoding, with or without padding."""
    encoding = ENCODING_ALIASES.get(message.encoding, message.encoding)
    try:
        if encoding.lower() in SEMI_PLANAR_CONVERSIONS:
            conversion = SEMI_PLANAR_CONVERSIONS[encoding.lower()]
            bgr: Any = cv2.cvtColor(_get_semi_planar_rows(message), conversion)
        else:
            bits, _, _, channels = to_cvtype(encoding)
            rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
            unpadded: Any = SimpleNamespace(
                encoding=encoding,
                height=message.height,
                width=message.width,
                is_bigendian=message.is_bigendian,
                data=np.ascontiguousarray(rows[:, : message.width * channels * bits // 8]),
            )
            bgr = image_to_cvimage(unpadded, "bgr8")
    except (ImageFormatError, ImageConversionError):
        raise UnsupportedEncodingError(
            f"the encoding {message.encoding!r} is not supported; use RGB, BGR, mono, Bayer, YUYV,"
            " UYVY, NV12 or NV21"
        ) from None
    except (TypeError, ValueError, cv2.error) as error:
        raise DamagedImageError(f"cannot read a {message.encoding!r} frame: {error}") from None
    if not bgr.size:
        raise DamagedImageError("the frame has no pixels")
    return bgr


def _get_semi_planar_rows(message: Any) -> NDArray[np.uint8]:
    """Return the luma rows of an NV12 or NV21 frame and then its chroma rows, without padding.

    The data is 1.5 times `height * step`, unless the driver has scaled one of those two to match.
    """
    data = np.frombuffer(message.data, np.uint8)
    row_count, step = message.height * 3 // 2, message.step
    if len(data) == message.height * step:
        is_step_scaled = 2 * step == 3 * message.width
        row_count, step = (row_count, message.width) if is_step_scaled else (message.height, step)
    return data[: row_count * step].reshape(row_count, step)[:, : message.width]

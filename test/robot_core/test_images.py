from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from robot_core.data_types import CompressedFrame, Frame
from robot_core.images import DamagedImageError, convert_to_bgr, decode_image, encode_jpeg

BGR = np.full((4, 6, 3), (40, 120, 200), np.uint8)


def create_image_message(pixels, encoding, padding=0):
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return SimpleNamespace(
        encoding=encoding,
        height=4,
        width=6,
        step=rows.shape[1],
        is_bigendian=0,
        data=rows.tobytes(),
    )


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("bgr8", BGR),
        ("rgb8", cv2.cvtColor(BGR, cv2.COLOR_BGR2RGB)),
        ("rgba8", cv2.cvtColor(BGR, cv2.COLOR_BGR2RGBA)),
        ("bgr16", BGR.astype(np.uint16) * 257),
        ("yuv422_yuy2", cv2.cvtColor(BGR, cv2.COLOR_BGR2YUV_YUYV)),
        ("yuv422", cv2.cvtColor(BGR, cv2.COLOR_BGR2YUV_UYVY)),
    ],
)
def test_each_encoding_gives_the_same_image(encoding, pixels, padding):
    np.testing.assert_allclose(
        convert_to_bgr(create_image_message(pixels, encoding, padding)).astype(int), BGR, atol=2
    )


@pytest.mark.parametrize("damage", [{"data": b"short"}, {"encoding": "h264"}, {"step": 3}])
def test_a_damaged_raw_frame_raises_an_error(damage):
    with pytest.raises(DamagedImageError):
        convert_to_bgr(SimpleNamespace(**vars(create_image_message(BGR, "bgr8")) | damage))


def test_a_compressed_frame_decodes_with_its_stamp():
    frame = decode_image(encode_jpeg(Frame(2.5, BGR)))
    assert frame.stamp == 2.5
    np.testing.assert_allclose(frame.bgr.astype(int), BGR, atol=2)


@pytest.mark.parametrize("data", [b"", b"not a picture"])
def test_bytes_that_are_not_an_image_raise_an_error(data):
    with pytest.raises(DamagedImageError):
        decode_image(CompressedFrame(0, data))


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", [208, 93]), ("nv21", [93, 208])])
@pytest.mark.parametrize(
    ("height", "step", "row_size"),
    [(4, 8, 8), (4, 16, 16), (6, 8, 8), (4, 12, 8)],
    ids=["standard", "padded", "chroma in height", "chroma in step"],
)
def test_a_semi_planar_frame_keeps_its_color(encoding, chroma, height, step, row_size):
    rows = np.zeros((6, row_size), np.uint8)
    rows[:4, :8], rows[4:, :8] = 71, chroma * 4  # BT.601
    message = SimpleNamespace(
        encoding=encoding, height=height, width=8, step=step, is_bigendian=0, data=rows.ravel()
    )
    assert convert_to_bgr(message) == pytest.approx(np.full((4, 8, 3), [225, 61, 8]), abs=2)

import base64
import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imitation_driver.baselines.segmentation.annotations.color_masks import read_color_mask
from imitation_driver.baselines.segmentation.annotations.labelme import read_labelme
from imitation_driver.baselines.segmentation.annotations.loader import load_annotations
from robot_core.errors import UserError

IMAGE = np.random.default_rng(0).integers(60, 200, (120, 160, 3), np.uint8)
FLOOR_MASK = np.zeros((120, 160), bool)
FLOOR_MASK[80:] = True
LOWER_THIRD = [[0, 80], [159, 80], [159, 119], [0, 119]]
RED, BLUE = (0, 0, 255), (255, 0, 0)


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def encode_base64_png(image):
    return base64.b64encode(cv2.imencode(".png", image)[1]).decode()


def create_shape(label="floor", points=LOWER_THIRD, shape_type="polygon", **extra_fields):
    return {"label": label, "points": points, "shape_type": shape_type, **extra_fields}


def write_labelme(directory, *shapes, **fields):
    write_image(directory / "a.png", IMAGE)
    content = {"version": "5.5.0", "shapes": shapes, "imagePath": "a.png", "imageData": None}
    (directory / "a.json").write_text(json.dumps(content | fields))
    return directory / "a.json"


def create_color_mask(floor_color=RED, wall_color=BLUE):
    return np.where(FLOOR_MASK[..., None], floor_color, wall_color).astype(np.uint8)


@pytest.mark.parametrize(
    ("floor_shape", "fields"),
    [
        (create_shape(), {}),
        (create_shape(" Floor "), {}),
        (create_shape(shape_type=None), {}),
        (create_shape(points=[[159.2, 119.4], [0.1, 79.8]], shape_type="rectangle"), {}),
        (create_shape(points=[[-30, 80], [300, 80], [300, 200], [-30, 200]]), {}),
        (
            create_shape(
                points=LOWER_THIRD[::2],
                shape_type="mask",
                mask=encode_base64_png(np.ones((40, 160), np.uint8)),
            ),
            {},
        ),
        (create_shape(), {"imagePath": "C:\\Users\\me\\hall\\a.png"}),
        (create_shape(), {"imagePath": "missing.png", "imageData": encode_base64_png(IMAGE)}),
    ],
)
def test_every_labelme_floor_encoding_gives_the_same_mask(tmp_path, floor_shape, fields):
    labeled_image = read_labelme(write_labelme(tmp_path, floor_shape, **fields), ["floor"])
    assert np.array_equal(labeled_image.mask, FLOOR_MASK)
    assert np.array_equal(labeled_image.bgr, IMAGE)


def test_later_shape_overwrites_the_floor_but_a_line_does_not(tmp_path):
    circle, line = (
        create_shape("bin", [[80, 100], [90, 100]], "circle"),
        create_shape("door", [[0, 90], [9, 90]], "line"),
    )
    mask = read_labelme(write_labelme(tmp_path, create_shape(), circle, line), ["floor"]).mask
    assert not mask[100, 72:89].any()
    assert mask[100, :68].all()
    assert mask[90, :10].all()


@pytest.mark.parametrize(
    ("floor_shape", "fields", "expected_error"),
    [
        (create_shape("flor"), {}, r"shape 1 \('flor'\) is nearly 'floor'"),
        (create_shape("ground"), {}, "if 'ground' is floor.*--label"),
        (create_shape("wall"), {}, "No image .* has any floor"),
        (create_shape(shape_type="linestrip"), {}, "encloses no area"),
        (create_shape(points=[[0, "x"]]), {}, "shapes.0.points.0.1"),
        (create_shape(), {"imagePath": "missing.png"}, "missing.png"),
        (create_shape(), {"imageWidth": 640, "imageHeight": 480}, "640 x 480"),
    ],
)
def test_invalid_labelme_file_is_rejected_with_the_reason(
    tmp_path, floor_shape, fields, expected_error
):
    write_labelme(tmp_path, floor_shape, **fields)
    with pytest.raises(UserError, match=expected_error):
        load_annotations([tmp_path])


def test_custom_floor_label_is_accepted(tmp_path):
    write_labelme(tmp_path, create_shape("Boden"))
    assert load_annotations([tmp_path], ["boden"]).masks.mean() / 255 == pytest.approx(
        1 / 3, abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("m.png", create_color_mask()),
        ("m.jpg", create_color_mask()),
        (
            "m.png",
            create_color_mask((36, 28, 237), (204, 72, 63)),
        ),  # Microsoft Paint's red and indigo
        ("m.png", create_color_mask((0, 0, 128), (0, 0, 0))),
        ("m.png", create_color_mask((255, 255, 255), (0, 0, 0))),
        ("m.jpg", create_color_mask((255, 255, 255), (0, 0, 0))),
        ("m.png", create_color_mask((1, 1, 1), (0, 0, 0))[..., 0]),
        ("m.png", create_color_mask(wall_color=(255, 255, 255))),
        ("m.png", cv2.resize(create_color_mask(), None, fx=4, fy=4)),
    ],
)
def test_every_color_mask_variant_gives_the_same_mask(tmp_path, name, mask):
    labeled_image = read_color_mask(
        write_image(tmp_path / "a.png", IMAGE), write_image(tmp_path / name, mask)
    )
    assert np.array_equal(labeled_image.mask, FLOOR_MASK)


@pytest.mark.parametrize(
    ("mask", "expected_error"),
    [
        (create_color_mask(BLUE, RED), "mostly at the top"),
        (create_color_mask((0, 0, 0), (255, 255, 255)), "mostly at the top"),
        (create_color_mask((2, 2, 2), (1, 1, 1)), "class indices"),
        (IMAGE, "not a red and blue mask"),
        (create_color_mask()[40:], "160 x 80"),
    ],
)
def test_invalid_color_mask_is_rejected_with_the_reason(tmp_path, mask, expected_error):
    write_image(tmp_path / "a.png", IMAGE)
    write_image(tmp_path / "a_mask.png", mask)
    with pytest.raises(UserError, match=expected_error):
        load_annotations([tmp_path])


def test_masks_are_paired_in_every_layout_and_other_files_are_ignored(tmp_path):
    pairs = {
        "hall/1.JPG": "hall/1_mask.png",
        "stairs/1.png": "stairs/masks/1.png",
        "yard/images/1.png": "yard/Masks/1.png",
    }
    for index, (image_path, mask_path) in enumerate(pairs.items()):
        write_image(tmp_path / image_path, np.full_like(IMAGE, 50 * index))
        write_image(tmp_path / mask_path, create_color_mask())
    write_image(tmp_path / "hall/unlabeled.png", IMAGE)
    (tmp_path / "hall/._1_mask.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "yard/data.json").write_text("[]")
    dataset = load_annotations([tmp_path, tmp_path / "hall"])
    assert dataset.images.mean(axis=(1, 2, 3)).tolist() == [0, 50, 100]
    assert not dataset.simulated


def test_white_is_not_floor_among_red_and_blue_masks(tmp_path):
    for name, mask in (("a", create_color_mask()), ("b", np.full_like(IMAGE, 255))):
        write_image(tmp_path / f"{name}.png", IMAGE)
        write_image(tmp_path / f"{name}_mask.png", mask)
    with pytest.raises(UserError, match="one style of mask"):
        load_annotations([tmp_path])


def test_mask_without_an_image_is_rejected(tmp_path):
    write_image(tmp_path / "a_mask.png", create_color_mask())
    with pytest.raises(UserError, match=r"a_mask\.png has no image"):
        load_annotations([tmp_path])


SCALARS = st.none() | st.integers() | st.floats() | st.text(max_size=8)
POINTS = st.lists(
    st.lists(st.integers(-(10**5), 10**5) | st.floats(), min_size=2, max_size=2), max_size=4
)
SHAPE_TYPES = st.sampled_from(["polygon", "rectangle", "circle", "mask", "line", "cube", None])
SHAPES = st.builds(
    create_shape, st.just("floor") | SCALARS, POINTS | SCALARS, SHAPE_TYPES, mask=SCALARS
)
FIELDS = st.dictionaries(st.sampled_from(["imagePath", "imageData", "imageWidth"]), SCALARS)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(SHAPES, min_size=1, max_size=2), FIELDS)
def test_any_labelme_file_is_read_or_rejected(tmp_path_factory, shapes, fields):
    path = write_labelme(tmp_path_factory.getbasetemp() / "fuzzed", *shapes, **fields)
    try:
        assert read_labelme(path, ["floor"]).mask.shape == FLOOR_MASK.shape
    except UserError as error:
        assert "a.json" in str(error)

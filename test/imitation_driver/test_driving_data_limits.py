"""A small or endless model, archive, video or annotation cannot exhaust the memory or disk."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from imitation_driver.baselines.segmentation.annotations.image_files import read_image
from imitation_driver.baselines.segmentation.annotations.labelme import read_labelme
from imitation_driver.baselines.segmentation.model_file import FloorModelMetadata, load_floor_model
from imitation_driver.camera.video_file import open_video
from imitation_driver.importers.base import read_image_file
from robot_bringup import resources
from robot_core.errors import UserError

ENDLESS_FILE = Path("/dev/zero")


@pytest.mark.parametrize(
    "command_line",
    [
        "policy predict ZERO BAG",
        "policy train BAG -o m.tflite --from ZERO",
        "floor draw BAG --model ZERO",
        "floor train ZERO -o m.tflite",
        "data inspect ZERO",
        "data import ZERO -o out",
        "data import zero.zip -o out",
        "data import zero.mp4 --commands log.csv -o out",
        "data import log.csv --commands ZERO -o out",
    ],
)
def test_an_endless_file_is_refused(run_cli, slalom_bag, command_line):
    for name in ("zero.zip", "zero.mp4"):
        Path(name).symlink_to(ENDLESS_FILE)
    Path("log.csv").write_text("time,steer,throttle\n0,0,1\n")
    paths = {"ZERO": ENDLESS_FILE, "BAG": slalom_bag}
    assert "zero" in run_cli(*(paths.get(word, word) for word in command_line.split()), status=2)


def test_an_endless_image_is_damaged_or_refused():
    assert read_image_file(0.0, ENDLESS_FILE).data == b""
    with pytest.raises(UserError, match="limit of 50 MB"):
        read_image(ENDLESS_FILE)


def test_a_model_with_compressed_weights_is_refused(tmp_path):
    weights = io.BytesIO()
    np.savez_compressed(weights, np.zeros(1000, np.float16))
    model = replace(load_floor_model(resources.FLOOR_MODEL), packed_weights=weights.getvalue())
    model.save(tmp_path / "m.tflite")
    with pytest.raises(UserError, match="not a complete Rovuno floor model"):
        load_floor_model(tmp_path / "m.tflite")


def test_a_model_of_a_later_format_needs_an_upgrade_whatever_its_layout(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.tflite", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(FloorModelMetadata.ARCHIVE_ENTRY, '{"version": 99}')
    with pytest.raises(UserError, match="format version 99; upgrade Rovuno"):
        load_floor_model(tmp_path / "m.tflite")


def test_an_archive_above_the_expansion_limit_is_refused(run_cli):
    with (
        zipfile.ZipFile("tub.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("0.jpg", "w") as member,
    ):
        member.writelines([bytes(10**6)] * 260)
    assert "expands to over 256 MB" in run_cli("data", "import", "tub.zip", "-o", "out", status=2)


def test_a_video_above_the_pixel_limit_is_refused(tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (4112, 4096)
    )
    video.write(np.zeros((4096, 4112, 3), np.uint8))
    video.release()
    with pytest.raises(UserError, match="4112 x 4096 pixels"):
        open_video(tmp_path / "v.avi")


def test_an_annotation_above_the_shape_limit_is_refused(tmp_path):
    shape = {"label": "floor", "points": [[0, 0], [9, 0], [0, 9]]}
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [shape] * 1001}))
    with pytest.raises(UserError, match="1001 shapes"):
        read_labelme(tmp_path / "a.json", ["floor"])

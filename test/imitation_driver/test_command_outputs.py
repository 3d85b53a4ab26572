"""The `policy`, `data` and `floor` commands destroy no file, and leave no temporary one."""

import shutil
import signal
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from imitation_driver.baselines.segmentation.model_file import load_floor_model
from imitation_driver.policy.metadata import load_policy_file
from robot_bringup import resources
from support.drives import render_post_image
from support.processes import get_rovuno_command
from support.tubs import write_v2_tub
from support.waiting import DEFAULT_TIMEOUT, wait_until

FAST_TRAINING_OPTIONS = ("--set", "epochs=1", "--set", "epoch_frames=99")


@pytest.mark.parametrize(
    ("command_line", "file_name"),
    [
        ("policy train BAG --set epochs=1 -o mine.tflite", "mine.tflite"),
        ("policy train BAG --set epochs=1 -o index.tflite", "index.html"),
        ("policy test MODEL BAG --report index.html", "index.html"),
        ("policy explain MODEL BAG -o notes.png", "notes.png"),
        ("data inspect BAG --sheet notes.jpg", "notes.jpg"),
        ("floor draw BAG -o notes.png", "notes.png"),
        ("floor train LABELS --steps 10 -o mine.tflite", "mine.tflite"),
    ],
)
def test_a_file_of_another_type_is_refused(
    run_cli, slalom_bag, slalom_policy_path, tmp_path_factory, command_line, file_name
):
    labels = tmp_path_factory.mktemp("labels")
    mask = np.zeros((120, 160, 3), np.uint8)
    mask[60:, :, 2] = 255
    for index in range(5):
        cv2.imwrite(str(labels / f"{index}.png"), render_post_image(0))
        cv2.imwrite(str(labels / f"{index}_mask.png"), mask)
    Path(file_name).write_text("<!doctype html>My notes")
    paths = {"BAG": slalom_bag, "MODEL": slalom_policy_path, "LABELS": labels}
    message = run_cli(*(paths.get(word, word) for word in command_line.split()), status=2)
    assert f"{file_name} exists and is not" in message
    assert "Training" not in message
    assert [path.read_text() for path in Path().iterdir()] == ["<!doctype html>My notes"]


def test_a_floor_model_is_not_replaced_by_a_policy(run_cli, slalom_bag):
    shutil.copy(resources.FLOOR_MODEL, "m.tflite")
    arguments = ("policy", "train", slalom_bag, "-o", "m.tflite", *FAST_TRAINING_OPTIONS)
    assert "not a Rovuno policy" in run_cli(*arguments, status=2)
    assert load_floor_model(Path("m.tflite")).flatbuffer


def test_an_earlier_policy_and_its_report_are_kept(run_cli, slalom_bag, slalom_policy_path):
    shutil.copy(slalom_policy_path, "mine.tflite")
    run_cli("policy", "test", "mine.tflite", slalom_bag, "--report", "mine.html")
    earlier_report = Path("mine.html").read_bytes()
    run_cli("policy", "train", slalom_bag, "-o", "mine.tflite", *FAST_TRAINING_OPTIONS)
    assert Path("mine.backup1.tflite").read_bytes() == slalom_policy_path.read_bytes()
    assert Path("mine.backup1.html").read_bytes() == earlier_report
    assert load_policy_file(Path("mine.tflite")).metadata.training_config.epochs == 1


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_import_leaves_no_file(tmp_path, monkeypatch, signal_number):
    catalog = write_v2_tub(tmp_path / "tub", [1000]) / "catalog_0.catalog"
    catalog.write_text(catalog.read_text() * 30_000)
    archive = shutil.make_archive(tmp_path / "tub", "gztar", tmp_path, "tub")
    temporary_directory, output_directory = tmp_path / "tmp", tmp_path / "runs"
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    command = get_rovuno_command("data", "import", archive, "-o", output_directory / "bag")
    with subprocess.Popen(command) as process:
        wait_until(lambda: list(output_directory.glob(".bag.*/bag/*.mcap")))
        assert list(temporary_directory.iterdir())
        process.send_signal(signal_number)
        assert process.wait(DEFAULT_TIMEOUT) == 128 + signal_number
    assert [*temporary_directory.iterdir(), *output_directory.iterdir()] == []

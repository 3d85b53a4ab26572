"""The `rovuno data` and `rovuno policy` commands."""

import csv
import io
import shutil

import cv2
import pytest

from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.training.recipes import DEFAULT_RECIPE
from robot_core.data_types import JoystickCommand
from support.drives import create_slalom_actions, render_post_image, write_episode_bag
from support.tubs import write_v2_tub


def test_a_tub_is_imported_trimmed_and_inspected(run_cli, tmp_path):
    tub = write_v2_tub(tmp_path / "tub", range(1000, 2200, 100))
    assert "12 frames" in run_cli("data", "import", tub, "-o", "bag")
    assert "0.0:0.4" in run_cli("data", "exclude", "bag", ":0.35999")
    summary = run_cli("data", "inspect", "bag", "--sheet", "sheet.png")
    assert "8 demonstrations, 4 excluded" in summary
    assert "Record more right turns" in summary
    assert cv2.imread("sheet.png").any()
    assert "Nothing" in run_cli("data", "exclude", "bag", "--clear")


def test_fine_tuning_lowers_the_learning_rate_keeps_the_recipe_and_writes_a_report(
    run_cli, slalom_policy_path, tmp_path
):
    bag = write_episode_bag(tmp_path / "more", create_slalom_actions(120), seed=700)
    options = [
        "--from",
        slalom_policy_path,
        "--set",
        "epochs=1",
        "--set",
        "epoch_frames=99",
        "--seed",
        4,
    ]
    summary = run_cli("policy", "train", bag, "-o", "new.tflite", *options)
    assert "constant steering" in summary
    assert "forgotten" in summary
    metadata = load_policy_file(tmp_path / "new.tflite").metadata
    recipe = DEFAULT_RECIPE.with_overrides(
        {"epochs": 1, "epoch_frames": 99, "learning_rate": 0.0005}
    )
    assert (metadata.training_config, metadata.seed) == (recipe, 4)
    assert "Worst frames" in (tmp_path / "new.html").read_text(encoding="utf-8")


def test_the_recipes_parameters_are_listed(run_cli):
    assert "split (blocks or paper): default blocks, paper paper" in run_cli("policy", "recipes")


def test_scoring_on_a_training_bag_warns_of_data_leakage(
    run_cli, slalom_policy_path, slalom_bag, tmp_path
):
    other_bag = write_episode_bag(tmp_path / "other_bag", create_slalom_actions(40), seed=5000)
    assert "Data leakage" in run_cli("policy", "test", slalom_policy_path, slalom_bag)
    assert "Data leakage" not in run_cli(
        "policy", "test", slalom_policy_path, other_bag, "--report", "test.html"
    )
    assert "Confusion matrix" in (tmp_path / "test.html").read_text(encoding="utf-8")


def test_predict_prints_a_row_for_every_frame_even_with_no_command(
    rovuno, slalom_policy_path, tmp_path
):
    bag = write_episode_bag(
        tmp_path / "bag", [JoystickCommand(0.8, 0.5), None, JoystickCommand(-0.8, 0)]
    )
    rows = list(
        csv.DictReader(io.StringIO(rovuno("policy", "predict", slalom_policy_path, bag).stdout))
    )
    assert list(rows[0]) == ["stamp", "sector", "steer", "throttle"]
    assert [(float(row["stamp"]), row["sector"]) for row in rows] == [
        (1000.0, "6"), (1000.1, "7"), (1000.2, "8"),
    ]  # fmt: skip


def test_explain_uses_the_frame_at_the_given_time(run_cli, slalom_policy_path, tmp_path):
    bag = write_episode_bag(
        tmp_path / "bag", [JoystickCommand(0.8, 0.5), JoystickCommand(-0.8, 0.5)]
    )
    assert "forward right" in run_cli("policy", "explain", slalom_policy_path, bag, "--at", 0.05)
    assert cv2.imread("explanation.png").std() > 0
    cv2.imwrite("view.png", render_post_image(0.8))
    assert "forward left" in run_cli("policy", "explain", slalom_policy_path, "view.png")


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("policy train nowhere -o m.tflite", "nowhere does not exist"),
        ("policy train BAG -o m.h5", "name a .tflite file"),
        ("policy train BAG -o m.tflite --recipe papre", "did you mean 'paper'"),
        ("policy train BAG -o m.tflite --set epochs=0", "--set epochs=0"),
        ("policy train BAG -o m.tflite --set input.width=16", "input.width"),
        ("policy train BAG -o m.tflite --from MODEL --recipe paper", "cannot change"),
        ("policy predict BAG BAG", "Cannot read"),
        ("policy explain MODEL BAG --at 999", "earlier --at"),
        ("data import BAG -o copy", "a bag already"),
        ("data inspect MODEL", "not a ROS 2 bag"),
    ],
)
def test_invalid_input_gives_a_one_line_error_and_leaves_no_file(
    run_cli, slalom_policy_path, slalom_bag, tmp_path, command_line, cause
):
    paths = {"BAG": slalom_bag, "MODEL": slalom_policy_path}
    [message] = run_cli(
        *(paths.get(word, word) for word in command_line.split()), status=2
    ).splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())


@pytest.fixture
def storage_files(tmp_path):
    """Two standalone .mcap files with the same times, in one directory."""
    directory = tmp_path / "recordings"
    directory.mkdir()
    [source] = write_episode_bag(tmp_path / "bag", create_slalom_actions(10)).glob("*.mcap")
    return [shutil.copy(source, directory / name) for name in ("a.mcap", "b.mcap")]


def test_an_exclusion_applies_only_to_the_named_storage_file(run_cli, storage_files):
    first, second = storage_files
    assert run_cli("data", "exclude", first, ":0.38") == "Excluded: 0.0:0.4\n"
    assert run_cli("data", "exclude", second) == "Nothing is excluded.\n"
    assert "4 excluded" in run_cli("data", "inspect", first)
    assert "10 frames: 10 demonstrations" in run_cli("data", "inspect", second)


def test_clear_keeps_the_exclusions_of_other_storage_files(run_cli, storage_files):
    first, second = storage_files
    run_cli("data", "exclude", first, ":0.3")
    run_cli("data", "exclude", second, "0.5:0.7")
    run_cli("data", "exclude", first, "--clear")
    assert run_cli("data", "exclude", first) == "Nothing is excluded.\n"
    assert run_cli("data", "exclude", second) == "Excluded: 0.5:0.7\n"

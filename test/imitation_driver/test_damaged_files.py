"""Fuzz tests: a damaged input file either gives valid data or raises UserError."""

import contextlib
import json
import math
import shutil
import struct
import tempfile
from pathlib import Path

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imitation_driver import Policy
from imitation_driver.datasets.episode_reader import EpisodeReader, LabelStatus
from imitation_driver.importers.base import ImportOptions
from imitation_driver.importers.command_log import read_command_log
from imitation_driver.importers.episode_importer import import_episode
from robot_core.errors import UserError
from support.drives import CAR_CONFIG, create_slalom_actions, render_post_image, write_episode_bag
from support.tubs import write_v2_tub

fuzz_settings = settings(max_examples=60, deadline=None, derandomize=True, database=None)
EDGE_CASE_STRINGS = [
    "", " ", "\n", "\r", "\0", '"', ",", ";", "#", "-", "1e999", "NaN", "1e300", "-1e300",
    "null", "[", "{}", "../", "9" * 30, "0001-01-01 00:00:00+23:00", "\ufeff",
]  # fmt: skip
insertions = st.sampled_from(EDGE_CASE_STRINGS).map(str.encode) | st.binary(max_size=4)
mutation_lists = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), insertions), min_size=1, max_size=3
)
json_values = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(EDGE_CASE_STRINGS)
)
PAPER_ROW = {"Filename": "01_04_19_00_00_00_5000", "Forward": "255", "Speed": "75",
             "Data Time": "01:04:19:00:00:00:4900"}  # fmt: skip


def apply_mutations(content, mutations):
    """Apply each mutation: (relative position, number of bytes to delete, bytes to insert)."""
    for position, deleted_count, inserted_bytes in mutations:
        offset = int(position * len(content))
        content = content[:offset] + inserted_bytes + content[offset + deleted_count :]
    return content


@contextlib.contextmanager
def create_temporary_copy(directory):
    """Yield a temporary copy of `directory`, and suppress a UserError from the block."""
    with tempfile.TemporaryDirectory() as temporary_directory, contextlib.suppress(UserError):
        yield Path(shutil.copytree(directory, Path(temporary_directory, "copy")))


def check_labels(bag):
    for frame in EpisodeReader(bag).read_labeled_frames():
        assert not frame.action or max(abs(frame.action.steer), abs(frame.action.throttle)) <= 1


def check_import(directory):
    import_episode(directory, directory.with_name("bag"))
    check_labels(directory.with_name("bag"))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    write_v2_tub(directory / "tub", [1000, 1050, 1100])
    write_episode_bag(directory / "bag", create_slalom_actions(3))
    (directory / "paper" / "images").mkdir(parents=True)
    cv2.imwrite(
        str(directory / "paper" / "images" / f"{PAPER_ROW['Filename']}.jpg"), render_post_image(0)
    )
    return directory


@settings(fuzz_settings, max_examples=300)
@given(mutation_lists)
def test_a_mutated_command_log_gives_valid_commands_or_is_rejected(samples, mutations):
    log = samples / "log.csv"
    log.write_bytes(
        apply_mutations(b"time,steer,throttle\n1.5,0.25,-1\n00:00:02,0,0.5\n", mutations)
    )
    with contextlib.suppress(UserError):
        for command in read_command_log(log, ImportOptions(robot=CAR_CONFIG)):
            assert math.isfinite((command.time or 0) + command.velocity.angular)
            assert abs(command.velocity.linear) <= CAR_CONFIG.chassis.max_speed


@fuzz_settings
@given(st.sampled_from(["manifest.json", "catalog_0.catalog", "images/1_cam.jpg"]), mutation_lists)
def test_a_tub_with_a_mutated_file_gives_valid_labels_or_is_rejected(samples, name, mutations):
    with create_temporary_copy(samples / "tub") as tub:
        (tub / name).write_bytes(apply_mutations((tub / name).read_bytes(), mutations))
        check_import(tub)


@fuzz_settings
@given(
    st.sampled_from(
        ["_timestamp_ms", "timestamp", "cam/image_array", "user/angle", "user/throttle"]
    ),
    json_values,
)
def test_a_tub_with_an_arbitrary_value_gives_valid_labels_or_is_rejected(samples, field, value):
    with create_temporary_copy(samples / "tub") as tub:
        first_line, other_lines = (tub / "catalog_0.catalog").read_text().split("\n", 1)
        mutated_line = json.dumps({**json.loads(first_line), field: value})
        (tub / "catalog_0.catalog").write_text(f"{mutated_line}\n{other_lines}")
        check_import(tub)


@fuzz_settings
@given(st.dictionaries(st.sampled_from(list(PAPER_ROW)), json_values), st.just([]) | mutation_lists)
def test_a_mutated_paper_dataset_gives_valid_labels_or_is_rejected(samples, fields, mutations):
    with create_temporary_copy(samples / "paper") as directory:
        rows = json.dumps([{**PAPER_ROW, **fields}])
        (directory / "data.json").write_bytes(apply_mutations(rows.encode(), mutations))
        check_import(directory)


@pytest.mark.parametrize(
    ("recording", "name"),
    [
        ("udacity", "driving_log.csv"),
        ("openbot", "sensor_data/ctrlLog.txt"),
        ("openbot", "sensor_data/rgbFrames.txt"),
    ],
)
@fuzz_settings
@given(mutations=mutation_lists)
def test_a_mutated_image_log_gives_valid_labels_or_is_rejected(recording, name, mutations):
    with create_temporary_copy(Path(__file__).with_name("recordings") / recording) as directory:
        (directory / name).write_bytes(apply_mutations((directory / name).read_bytes(), mutations))
        check_import(directory)


@fuzz_settings
@given(mutation_lists)
def test_a_mutated_bag_gives_valid_labels_or_is_rejected(samples, mutations):
    with create_temporary_copy(samples / "bag") as bag:
        [file] = bag.glob("*.mcap")
        file.write_bytes(apply_mutations(file.read_bytes(), mutations))
        check_labels(bag)


@fuzz_settings
@given(st.sampled_from([200, 2000, 10**7]), mutation_lists)
def test_a_mutated_model_is_rejected_or_steers_as_before(
    samples, slalom_policy_path, tail_size, mutations
):
    content = slalom_policy_path.read_bytes()
    (samples / "m.tflite").write_bytes(
        content[:-tail_size] + apply_mutations(content[-tail_size:], mutations)
    )
    with contextlib.suppress(UserError):
        steer = Policy(samples / "m.tflite").decide(render_post_image(0.5)).steer
        assert steer == Policy(slalom_policy_path).decide(render_post_image(0.5)).steer


@pytest.mark.parametrize("damage", ["truncated", "oversized dimensions"])
def test_a_damaged_image_is_counted(tmp_path, damage):
    image = write_v2_tub(tmp_path / "tub", [1000, 1050]) / "images" / "0_cam.jpg"
    jpeg = image.read_bytes()
    oversized = jpeg.replace(struct.pack(">HH", 120, 160), struct.pack(">HH", 60000, 60000), 1)
    image.write_bytes(jpeg[: len(jpeg) // 2] if damage == "truncated" else oversized)
    import_episode(tmp_path / "tub", tmp_path / "bag")
    statuses = [frame.status for frame in EpisodeReader(tmp_path / "bag").read_labeled_frames()]
    assert statuses == [LabelStatus.DAMAGED, LabelStatus.DEMONSTRATION]

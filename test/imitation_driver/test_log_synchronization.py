"""Pairing the rows of a log with images or a video's frames, and reading their times."""

import csv
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.importers.base import ImportOptions
from imitation_driver.importers.command_log import read_command_log
from imitation_driver.importers.episode_importer import import_episode
from imitation_driver.importers.timestamps import compute_stamps, parse_name_time
from robot_core.errors import UserError
from support.drives import CAR_CONFIG, write_video
from support.tubs import create_tub_record, write_v2_tub

FRAME_COUNT = 12
UNIX_TIME = 1_700_000_000


def create_image(index):
    """Return a uniform image whose level encodes `index`."""
    return np.full((120, 160, 3), 20 * index, np.uint8)


def write_images(directory, name_template):
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(FRAME_COUNT):
        cv2.imwrite(str(directory / expand(name_template, index)), create_image(index))


def expand(template, index):
    return template.format(
        i=index, n=index + 1, s=index / 20, minus_s=-index / 20, degrees=index * 1.25,
        t=index / 10, ms=UNIX_TIME * 1000 + index * 100,
    )  # fmt: skip


def write_log(path, header, row_template, indices=range(FRAME_COUNT)):
    path.write_text(header + "".join(expand(row_template, index) + "\n" for index in indices))
    return path


def import_frames(source, **options):
    """Return (index in the image, index in the steering label, time from the start) per frame."""
    bag = source.parent / "bag"
    import_episode(source, bag, ImportOptions(**options))
    reader = EpisodeReader(bag)
    return [
        (
            round(labeled.recorded_frame.frame.bgr.mean() / 20),
            labeled.action and round(labeled.action.steer * 20),
            round(labeled.recorded_frame.recording_time - reader.bag.start, 3),
        )
        for labeled in reader.read_labeled_frames()
    ]


def get_expected_frames(period):
    return [(index, index, round(index * period, 3)) for index in range(FRAME_COUNT)]


@pytest.mark.parametrize(
    ("image_name", "header", "row", "options", "period"),
    [
        ("{i}.jpg", "image,steering,throttle\n", "{i}.jpg,{s},0.5", {}, 0.05),
        ("{i}.png", "Time (s);Datei;Angle;Throttle\n", r"{t};C:\me\IMG\{i}.png;{s};0.5", {}, 0.1),
        ("{i}.jpg", "timestamp,path,steer,throttle\n", "{ms},/home/me/{i}.jpg,{s},1", {}, 0.1),
        ("{ms}.jpg", "file,steer,throttle\n", "{ms}.jpg,{s},0.5", {}, 0.1),
        ("{ms}.jpg", "time_ms,steer,throttle\n", "{ms},{s},0.5", {}, 0.1),
        ("frame_{n:04}.jpg", "frame,steer,throttle\n", "{n},{s},0.5", {"frame_rate": 10}, 0.1),
        ("{i}.jpg", "steer,throttle\n", "{s},0.5", {}, 0.05),
        ("{i}.jpg", "", r"D:\IMG\{i}.jpg, D:\l.jpg, D:\r.jpg, {minus_s},1,0,30.2", {}, 0.05),
        (
            "{i}.jpg", "center,left,right,steering,throttle,brake,speed\n",
            "IMG/{i}.jpg, IMG/l.jpg, IMG/r.jpg, {minus_s}, 1, 0, 30", {}, 0.05,
        ),
        ("{i}.jpg", "f,steer,throttle\n", "{i}.jpg,{minus_s},1", {"invert_steering": True}, 0.05),
        ("{i}.jpg", "f,angle\n", "{i}.jpg,{degrees}", {"full_steering": 25, "throttle": 1}, 0.05),
    ],
)  # fmt: skip
def test_each_image_gets_its_own_row(tmp_path, image_name, header, row, options, period):
    write_images(tmp_path / "drive/IMG", image_name)
    write_log(tmp_path / "drive/log.csv", header, row)
    assert import_frames(tmp_path / "drive", **options) == get_expected_frames(period)


def test_shuffled_rows_are_ordered_by_time(tmp_path):
    write_images(tmp_path / "drive", "{i}.jpg")
    indices = np.random.default_rng(0).permutation(FRAME_COUNT).tolist()
    header = "time,image,steer,throttle\n"
    log = write_log(tmp_path / "drive/log.csv", header, "{t},{i}.jpg,{s},1", indices)
    assert import_frames(log) == get_expected_frames(0.1)


@pytest.mark.parametrize(
    ("header", "row", "row_count", "cause"),
    [
        ("steer,throttle\n", "{s},1", 11, "11 rows for 12 images"),
        ("frame,steer,throttle\n", "{i},{s},1", 12, "counts frames from 0"),
        ("image,steer,speed\n", "{n}.jpg,{s},1", 12, "no 'throttle' column among image, steer, sp"),
        ("image,steer,throttle\n", "{n}.jpg,{degrees},1", 12, "line 3: .* --full-steering"),
        ("time,image,steer,throttle\n", "{i}00,{n}.jpg,0,1", 12, "100 s apart"),
        ("a,b,steer,throttle\n", "{n}.jpg,{n}.jpg,0,1", 12, "'a' and 'b' both hold the image"),
        ("", "{n}.jpg,l.jpg,r.jpg,0,25,1,0,30", 12, "line 1: .* decimal points"),
        ("image,steer,throttle\n", "other{n}.jpg,0,1", 12, "has no images"),
    ],
)
def test_an_ambiguous_image_log_is_rejected_with_its_cause(tmp_path, header, row, row_count, cause):
    write_images(tmp_path / "drive", "{n}.jpg")
    write_log(tmp_path / "drive/log.csv", header, row, range(row_count))
    with pytest.raises(UserError, match=cause):
        import_frames(tmp_path / "drive")


@pytest.fixture
def video(tmp_path):
    """A video whose header says 30 frames per second, although its logs run at 10."""
    return write_video(tmp_path / "v.avi", map(create_image, range(FRAME_COUNT)), 30)


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("time,frame,steer,throttle\n", "{t},{i},{s},1", {}),
        ("timestamp,frame_id,steer,throttle\n", "{ms},{n},{s},1", {}),
        ("frame,steer,throttle\n", "{i},{s},1", {"frame_rate": 10}),
        ("steer,throttle\n", "{s},1", {"frame_rate": 10}),
        ("time,frame_id,steer,throttle\n", "{t},base_link,{s},1", {"frame_rate": 10}),
    ],
)
def test_each_video_frame_gets_its_own_row(video, header, row, options):
    log = write_log(video.with_name("log.csv"), header, row)
    assert import_frames(video, command_log=log, **options) == get_expected_frames(0.1)


@pytest.mark.parametrize(
    ("header", "row", "row_count", "cause"),
    [
        ("time,steer,throttle\n", "{t},0,1", 12, "--rate 10 if they ended together"),
        ("time,steer,throttle\n", "{s},0,1", 23, "--rate 10 if they ended together"),
        ("frame,steer,throttle\n", "{i},0,1", 20, "names frame 19, but the video has 12"),
        ("steer,throttle\n", "0,1", 20, "20 rows for 12 frames"),
    ],
)
def test_a_log_of_another_length_than_the_video_is_rejected(video, header, row, row_count, cause):
    log = write_log(video.with_name("log.csv"), header, row, range(row_count))
    with pytest.raises(UserError, match=cause):
        import_frames(video, command_log=log)


@pytest.mark.parametrize(
    "get_fields",
    [
        lambda time: {"timestamp": UNIX_TIME + time},
        lambda time: {"timestamp": round((UNIX_TIME + time) * 1000)},
        lambda time: {"timestamp": f"2020-01-01T12:00:{time:06.3f}Z"},
        lambda time: {"timestamp": f"2020-01-01 12:00:{int(time):02}"},
        lambda time: {"milliseconds": None if time == 0.5 else time * 1000},
        lambda time: {"_timestamp_ms": 5000 + time * 4, "milliseconds": time * 1000},
    ],
    ids=["unix", "unix ms", "iso", "whole seconds", "one missing", "converted tub"],
)
def test_every_form_of_a_tubs_capture_times_is_used(tmp_path, get_fields):
    for index in range(FRAME_COUNT):
        record = create_tub_record(tmp_path / "tub", index, **get_fields(index / 4))
        (tmp_path / "tub" / f"record_{index}.json").write_text(record)
    times = [time for *_, time in import_frames(tmp_path / "tub")]
    assert times == [index / 4 for index in range(FRAME_COUNT)]


def test_a_tubs_unreadable_timestamps_are_ignored_only_with_a_frame_rate(tmp_path):
    record = create_tub_record(tmp_path / "tub", 0, timestamp="01/02/2020 12:00:00")
    (tmp_path / "tub/record_0.json").write_text(record)
    with pytest.raises(UserError, match="'01/02/2020 12:00:00' of 0_cam"):
        import_frames(tmp_path / "tub")
    assert len(import_frames(tmp_path / "tub", frame_rate=10)) == 1


def test_a_tub_with_no_steering_key_is_rejected(tmp_path):
    record = json.loads(create_tub_record(tmp_path / "tub", 0))
    del record["user/angle"]
    (tmp_path / "tub/record_0.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match="has 'user/angle'"):
        import_frames(tmp_path / "tub")


def test_nested_tubs_in_an_archive_are_joined_in_numeric_order_without_empty_ones(tmp_path):
    write_v2_tub(tmp_path / "data/day/tub_10", [1000, 1100, 1200], deleted_indices=[0, 1])
    write_v2_tub(tmp_path / "data/day/tub_9", [9000, 9100])
    write_v2_tub(tmp_path / "data/tub_11", [1000], deleted_indices=[0])
    archive = Path(shutil.make_archive(tmp_path / "data", "zip", tmp_path, "data"))
    assert [frame[1:] for frame in import_frames(archive)] == [(0, 0), (1, 0.1), (2, 2.1)]


def test_an_openbot_control_holds_until_the_next_one(tmp_path):
    write_images(tmp_path / "session/images", "{i}_preview.jpeg")
    logs = tmp_path / "session/sensor_data"
    logs.mkdir()
    write_log(logs / "rgbFrames.txt", "timestamp[ns],frame\n", "{n}00000000,{i}")
    # As the iOS app writes it, and truncated in the last number
    (logs / "ctrlLog.txt").write_text(
        "timestamp[ns], leftCtrl, rightCtrl\n150000000 192.0 192.0\n990000000 192.0 0.0\n"
        "1150000000 192.0 1"
    )
    steer_indices = [steer_index for _, steer_index, _ in import_frames(tmp_path / "session")]
    assert steer_indices[2:] == [0] * 7 + [-20] * 3


@pytest.mark.parametrize("time", [1, 10**15])
def test_openbot_logs_of_different_sessions_are_rejected(tmp_path, time):
    session = shutil.copytree(Path(__file__).with_name("recordings") / "openbot", tmp_path / "s")
    (session / "sensor_data/ctrlLog.txt").write_text(
        f"timestamp[ns],leftCtrl,rightCtrl\n{time},9,9"
    )
    with pytest.raises(UserError, match="logs of one session"):
        import_frames(session)


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 10**6), st.integers(-100, 100), st.integers(1, 100)),
        min_size=1,
        max_size=5,
    ),
    column_order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t|"),
    decimal_mark=st.sampled_from(".,"),
    time_column=st.sampled_from([("Time (s)", 1000), ("time_ms", 1), ("millis", 1)]),
    title=st.sampled_from(["", "Steering test, run 2\n\n", "# throttle limited\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_log_gives_the_values_that_were_written_in_any_layout(
    tmp_path_factory, *, rows, column_order, delimiter, decimal_mark, time_column, title, quoting
):
    time_name, unit_ms = time_column
    table = [[time_name, "Steering", "throttle", "battery"]]
    for time_ms, steer, throttle in rows:
        values = (time_ms / unit_ms, steer / 100, throttle / 100, 7.4)
        table.append([str(value).replace(".", decimal_mark) for value in values])
    path = tmp_path_factory.getbasetemp() / "layout.csv"
    with path.open("w", newline="") as file:
        file.write(title)
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([row[index] for index in column_order] for row in table)
    for row, expected in zip(read_command_log(path, ImportOptions()), rows, strict=True):
        action = CAR_CONFIG.chassis.velocity_to_joystick(row.velocity)
        values = (row.time * 1000, action.steer * 100, action.throttle * 100)
        assert values == pytest.approx(expected, abs=1e-6)


@given(
    st.integers(10**12, 2 * 10**12),
    st.sampled_from(["center_%Y_%m_%d_%H_%M_%S_%f", "IMG_%Y%m%d_%H%M%S%f", "%Y-%m-%dT%H-%M-%S.%f"]),
)
def test_a_time_in_a_file_name_is_read_in_any_form(time_ms, date_format):
    date_name = datetime.fromtimestamp(time_ms / 1000, UTC).strftime(date_format)[:-3]
    for name in (date_name, f"cam0_{time_ms}", f"{time_ms}000000", f"{time_ms / 1000:.3f}"):
        assert parse_name_time(name) == pytest.approx(time_ms / 1000, abs=2e-3)


@given(st.lists(st.none() | st.floats(0, 20), min_size=1, max_size=12))
def test_stamps_increase_for_any_times(times):
    stamps = compute_stamps(Path("tub"), [times], 20.0)
    assert len(stamps) == len(times)
    assert (np.diff(stamps) > 0).all()

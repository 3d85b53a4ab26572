"""Importing Donkeycar tubs, the paper's dataset, and videos with command logs."""

import json
import shutil
import tarfile

import cv2
import pytest

from imitation_driver.datasets.episode_reader import EpisodeReader, LabelStatus
from imitation_driver.importers.base import ImportOptions
from imitation_driver.importers.command_log import read_command_log
from imitation_driver.importers.episode_importer import import_episode
from imitation_driver.importers.timestamps import parse_time
from robot_core.errors import UserError
from support.drives import CAR_CONFIG, render_post_image, write_video
from support.tubs import STEER_VALUES, create_tub_record, write_v2_tub


def import_and_read(source, **options):
    """Import `source` to a bag beside it, and return its labelled frames."""
    bag = source.parent / "bag"
    import_episode(source, bag, ImportOptions(**options))
    return list(EpisodeReader(bag).read_labeled_frames())


def get_steer_labels(frames):
    return [frame.action and round(frame.action.steer, 3) for frame in frames]


def test_a_version_1_tub_is_read_in_numeric_order_with_left_positive(tmp_path):
    for index in range(12):
        line = create_tub_record(tmp_path / "tub", index)
        (tmp_path / "tub" / f"record_{index}.json").write_text(line)
    (tmp_path / "tub" / "exclude.json").write_text("[0]")
    assert get_steer_labels(import_and_read(tmp_path / "tub")) == STEER_VALUES[1:]


def test_deleted_records_are_dropped_and_autopilot_records_get_no_label(tmp_path):
    tub = write_v2_tub(
        tmp_path / "tub", [1000, 2000, 3000, 4000], deleted_indices=[1], modes={2: "local"}
    )
    assert get_steer_labels(import_and_read(tub)) == [0, None, STEER_VALUES[3]]


@pytest.mark.parametrize(
    ("times", "stamps"),
    [
        ([5000, 5100, 5200, 9000], [5, 5.1, 5.2, 9]),
        ([5000, 5003, 5006, 5009], [1, 1.05, 1.1, 1.15]),
        ([5000, 5100, 1000, 1100], [5, 5.1, 7.1, 7.2]),
    ],
    ids=["capture times", "conversion times", "clock set back"],
)
def test_a_tubs_times_are_kept_only_if_they_are_plausible(tmp_path, times, stamps):
    frames = import_and_read(write_v2_tub(tmp_path / "tub", times))
    assert [frame.recorded_frame.frame.stamp for frame in frames] == pytest.approx(stamps)
    assert get_steer_labels(frames) == STEER_VALUES[:4]


def test_a_tub_truncated_by_a_power_failure_keeps_its_intact_records(tmp_path, capsys):
    tub = write_v2_tub(tmp_path / "tub", [1000, 1100, 1200])
    catalog = tub / "catalog_0.catalog"
    catalog.write_text(catalog.read_text()[:-20])
    (tub / "images" / "0_cam.jpg").unlink()
    assert [frame.status for frame in import_and_read(tub)] == [
        LabelStatus.DAMAGED,
        LabelStatus.DEMONSTRATION,
    ]
    assert "line 3" in capsys.readouterr().err


@pytest.mark.parametrize("archive_format", ["zip", "gztar"])
def test_an_archived_tub_is_extracted(tmp_path, archive_format):
    write_v2_tub(tmp_path / "tub", [1000, 1100])
    archive = shutil.make_archive(tmp_path / "packed", archive_format, tmp_path, "tub")
    assert get_steer_labels(import_and_read(tmp_path / archive)) == STEER_VALUES[:2]


def test_an_archive_over_the_size_limit_is_rejected_before_extraction(tmp_path):
    member = tarfile.TarInfo("tub/huge.jpg")
    member.size = 11 * 10**9
    (tmp_path / "tub.tar").write_bytes(member.tobuf())
    with pytest.raises(UserError, match="over 10 GB"):
        import_and_read(tmp_path / "tub.tar")


def test_an_existing_bag_is_never_overwritten(tmp_path):
    tub = write_v2_tub(tmp_path / "tub", [1000, 1100])
    import_and_read(tub)
    with pytest.raises(UserError, match="already exists"):
        import_and_read(tub)


def test_the_paper_dataset_is_ordered_by_date_and_labeled_by_the_nearest_row(tmp_path):
    names = ["31_03_19_23_59_59_5000", "01_04_19_00_00_00_5000", "01_04_19_00_00_05_0000"]
    (tmp_path / "data" / "images").mkdir(parents=True)
    for name in names:
        cv2.imwrite(str(tmp_path / "data" / "images" / f"{name}.jpg"), render_post_image(0))
    rows = [
        {"Filename": name, "Forward": forward, "Speed": "75", "State": "8", "Data Time": time}
        for name, forward, time in [
            (names[0], "255", "31:03:19:23:59:59:5100"),
            (names[1], "255", "01:04:19:00:00:00:3000"),
            (names[1], "-51", "01:04:19:00:00:00:4900"),
        ]
    ]
    (tmp_path / "data" / "data.json").write_text(json.dumps(rows))
    frames = import_and_read(tmp_path / "data")
    assert get_steer_labels(frames) == [1, -0.2, None]
    assert frames[0].action.throttle == 0.5


@pytest.fixture
def video_and_log(tmp_path):
    """The paths of a 0.5 s video, and of a log that starts at 100 s, 0.2 s before it."""
    rows = [f"{100 + index / 10},{steer},0.5" for index, steer in enumerate(STEER_VALUES)]
    (tmp_path / "log.csv").write_text("\n".join(["time,steer,throttle", *rows]))
    return write_video(tmp_path / "drive.avi", [render_post_image(0)] * 5, 10), tmp_path / "log.csv"


def test_a_video_is_synchronized_with_its_log_by_the_offset(video_and_log):
    assert (
        get_steer_labels(
            import_and_read(video_and_log[0], command_log=video_and_log[1], offset="100.2")
        )
        == STEER_VALUES[2:7]
    )


def test_a_log_that_does_not_overlap_the_video_is_rejected_and_leaves_no_bag(
    video_and_log, tmp_path
):
    with pytest.raises(UserError, match="--offset"):
        import_and_read(video_and_log[0], command_log=video_and_log[1])
    assert sorted(tmp_path.iterdir()) == sorted(video_and_log)


def parse_log(tmp_path, text, has_chassis_limits=True):
    (tmp_path / "log.csv").write_text(text, newline="")
    options = ImportOptions(robot=CAR_CONFIG if has_chassis_limits else None)
    return read_command_log(tmp_path / "log.csv", options)


@pytest.mark.parametrize(
    "text",
    [
        "time,steer,throttle\n1.5,0,-0.25\n",
        "\ufeffHall run\r\n\r\nTime (s);Steering;Throttle;\r\n1,5;0;-0,25;\r\n;;;\r\n",
        "# time steer throttle\n1.5   0  -.25\n# the end\n",
        'note\tthrottle\tsteer\ttime_ms\n"a\tb"\t-2.5E-01\t0\t1500\n',
        "timestamp[ns],linear.x,angular.z\n1500000000,-0.25,0\n",
        "time,steer,throttle\n1970/01/01 00:00:01.5,0,-0.25\n",
        "time,steer,throttle\n00:00:01.5,0,-0.25\n",
        "time,steer,throttle\n1970-01-01T01:00:01.5+01:00,0,-0.25\n",
    ],
)
def test_every_supported_log_format_gives_the_same_command(tmp_path, text):
    [command] = parse_log(tmp_path, text)
    assert (command.time, command.velocity.linear) == pytest.approx((1.5, -0.25))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0,0\n", "no header"),
        ("time,steer,throttle\n", "no rows"),
        ("time,steer,throttle\n1,0\n", "line 2: 'throttle' is empty"),
        ("time,steer,throttle\n1,nan,0\n", "line 2: 'nan'"),
        ("time,steer,throttle\n#REF!,0,0\n1,0,0\n", "line 2: '#REF!'"),
        ("time,steer,throttle\n1,255,0\n", r"line 2: .* within -1\.\.1"),
        ("time,steer,throttle\n1,5,0,0,25\n", "line 2: .* decimal points"),
        ("time,steer,throttle\n01/02/2024 10:00,0,0\n", "line 2: .* not a time"),
        ("time,stamp,steer,throttle\n1,2,0,0\n", "two columns"),
        ("time,linear,angular\n1,0,0\n", "--params"),
    ],
)
def test_an_invalid_log_is_rejected_with_its_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        parse_log(tmp_path, text, has_chassis_limits=False)


def test_a_date_with_no_time_zone_is_in_utc():
    assert parse_time("1970-01-02 00:00:00.25") == 86400.25


def test_a_video_with_no_robot_parameters_is_assumed_to_be_of_a_car(video_and_log, tmp_path):
    video, log = video_and_log
    import_episode(video, tmp_path / "bag", ImportOptions(command_log=log, offset="100.2"))
    assert EpisodeReader(tmp_path / "bag").chassis.steered


def test_an_error_names_the_archive_and_not_its_temporary_copy(tmp_path):
    (write_v2_tub(tmp_path / "tub", [1000]) / "manifest.json").write_text("")
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "tub")
    with pytest.raises(UserError, match=r"packed\.zip/manifest\.json"):
        import_and_read(tmp_path / archive)

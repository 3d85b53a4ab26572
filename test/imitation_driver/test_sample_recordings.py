"""Small recordings in other programs' formats, read through the commands that users run."""

from collections import Counter
from pathlib import Path

import pytest

from imitation_driver.baselines.segmentation.annotations.loader import load_annotations
from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.datasets.topic_selection import ReaderOptions
from robot_bringup.registry import load_parameters
from robot_core.sectors import Sector, classify_sector

SAMPLES = Path(__file__).with_name("recordings")


def read_frames(bag_path="out", preset=None):
    chassis = load_parameters(preset).robot.chassis if preset else None
    return list(EpisodeReader(Path(bag_path), ReaderOptions(chassis=chassis)).read_labeled_frames())


def count_sectors(frames):
    return Counter(frame.action and classify_sector(frame.action) for frame in frames)


def get_times(frames):
    times = [frame.recorded_frame.recording_time for frame in frames]
    return [round(time - times[0], 3) for time in times]


def test_a_tubs_iso_timestamps_give_its_frame_rate_and_its_pause(run_cli):
    run_cli("data", "import", SAMPLES / "iso_timestamp_tub", "-o", "out")
    summary = run_cli("data", "inspect", "out")
    assert "601.9 s, 20 frames" in summary
    assert "gaps over 1 s: 1 (longest: 0.9-601.0 s)" in summary


@pytest.mark.parametrize("options", [[], ["--rate", 20]])
def test_a_logs_frame_column_overrides_a_videos_wrong_frame_rate(run_cli, options):
    video, log = (SAMPLES / "wrong_rate_video" / name for name in ("drive.avi", "commands.csv"))
    run_cli("data", "import", video, "--commands", log, "-o", "out", *options)
    assert count_sectors(read_frames()) == {Sector.FORWARD: 40, Sector.FORWARD_LEFT: 20}
    assert get_times(read_frames())[-1] == 2.95


def test_a_video_and_a_log_of_different_lengths_need_the_rate(run_cli):
    lines = (SAMPLES / "wrong_rate_video/commands.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines]
    Path("log.csv").write_text("\n".join(",".join([row[0], *row[2:]]) for row in rows))
    arguments = ("data", "import", SAMPLES / "wrong_rate_video/drive.avi", "--commands", "log.csv")
    assert "Give --rate 20 if they ended together" in run_cli(*arguments, "-o", "out", status=2)
    run_cli(*arguments, "-o", "out", "--rate", 20)
    assert count_sectors(read_frames()) == {Sector.FORWARD: 40, Sector.FORWARD_LEFT: 20}


def test_the_color_topic_is_preferred_to_its_gray_compressed_copy():
    bgr = read_frames(SAMPLES / "gray_copy_bag", "blog")[0].recorded_frame.frame.bgr
    assert bgr[2, 16].tolist() == pytest.approx([200, 60, 20], abs=4)


def test_an_inverted_throttle_is_reported_and_can_be_corrected(run_cli):
    run_cli("data", "import", SAMPLES / "inverted_throttle_tub", "-o", "reverse")
    assert "100% of the driving is in reverse" in run_cli("data", "inspect", "reverse")
    run_cli("data", "import", SAMPLES / "inverted_throttle_tub", "-o", "out", "--invert-throttle")
    assert "reverse" not in run_cli("data", "inspect", "out")
    action = read_frames()[0].action
    assert (action.steer, action.throttle) == pytest.approx((0.8, 0.7))


def test_udacitys_log_is_read_with_its_times_and_right_positive(run_cli):
    run_cli("data", "import", SAMPLES / "udacity", "-o", "out")
    frames = read_frames()
    assert [frame.action.steer for frame in frames] == pytest.approx([0, -0.1, -0.2, -0.3, -0.4])
    assert {frame.action.throttle for frame in frames} == {0.5}
    assert get_times(frames) == [0, 0.1, 0.2, 0.3, 0.4]


def test_an_openbot_session_with_a_faster_right_wheel_turns_left(run_cli):
    run_cli("data", "import", SAMPLES / "openbot", "-o", "out")
    actions = [frame.action for frame in read_frames()]
    assert [action.throttle for action in actions] == pytest.approx([170 / 255] * 5)
    # 40 / 255 of 0.8 m/s over a track of 0.13 m, where 3 rad/s is full steering
    assert [action.steer for action in actions] == pytest.approx([0.322] * 5, abs=0.001)
    assert not EpisodeReader(Path("out")).chassis.steered


def test_a_directory_of_tubs_is_joined_with_a_gap(run_cli):
    assert "6 frames" in run_cli("data", "import", SAMPLES / "two_tubs", "-o", "out")
    assert get_times(read_frames()) == [0, 0.05, 0.1, 2.1, 2.15, 2.2]
    assert count_sectors(read_frames()) == {Sector.FORWARD: 6}


def test_a_ros1_bag_is_imported(run_cli):
    assert "rovuno data import" in run_cli("data", "inspect", SAMPLES / "ros1.bag", status=2)
    assert "10 frames" in run_cli("data", "import", SAMPLES / "ros1.bag", "-o", "out")
    assert "10 demonstrations" in run_cli("data", "inspect", "out", "--params", "blog")
    run_cli("data", "import", SAMPLES / "ros1.bag", "-o", "described", "--params", "blog")
    assert "10 demonstrations" in run_cli("data", "inspect", "described")


def test_ackermann_commands_are_scaled_by_the_cars_limits(run_cli):
    arguments = ("data", "inspect", SAMPLES / "ackermann_bag", "--commands", "/drive", "--params")
    assert "30 demonstrations" in run_cli(*arguments, "paper")
    assert "chassis.kind is differential" in run_cli(*arguments, "blog", status=2)
    chassis = load_parameters("paper").robot.chassis
    action = read_frames(SAMPLES / "ackermann_bag", "paper")[0].action
    expected = (0.3 / chassis.max_steering, 0.5 / chassis.max_speed)
    assert (action.steer, action.throttle) == pytest.approx(expected)


def test_nv21_frames_are_read(run_cli):
    summary = run_cli("data", "inspect", SAMPLES / "nv21_bag", "--params", "blog")
    assert "30 frames: 30 demonstrations" in summary


def test_the_complete_frames_of_a_truncated_chunk_are_read(capsys):
    frames = read_frames(SAMPLES / "truncated_chunk_bag", "blog")
    assert len(frames) >= 21
    assert all(frame.recorded_frame.frame for frame in frames)
    assert "cut short" in capsys.readouterr().err


def test_white_is_floor_in_black_and_white_masks():
    dataset = load_annotations([SAMPLES / "binary_masks"])
    assert len(dataset) == 6
    assert (dataset.masks[:, 0].max(), dataset.masks[:, -1].min()) == (0, 255)

"""Labelling a bag's frames with the operator's commands, exclusions, and inspection."""

import math

import numpy as np
import pytest

from imitation_driver.datasets import exclusions, inspection
from imitation_driver.datasets.contact_sheet import ContactSheet
from imitation_driver.datasets.episode_reader import EpisodeReader, LabelStatus, load_dataset
from imitation_driver.datasets.topic_selection import JOY_MESSAGE_TYPE, ReaderOptions
from imitation_driver.training.recipes import DEFAULT_RECIPE
from robot_core import serialization, topics
from robot_core.bags.writer import BagWriter
from robot_core.data_types import (
    CompressedFrame,
    Frame,
    JoystickCommand,
    RangeReading,
    Velocity,
    VelocityStamped,
)
from robot_core.errors import UserError
from robot_core.images import encode_jpeg
from robot_core.status.arbiter import ArbiterReason
from robot_core.topics import QosPreset, Topic
from support.drives import (
    CAR_CONFIG,
    START_TIME,
    create_arbiter_status,
    create_slalom_actions,
    render_post_image,
    write_episode_bag,
)

FORWARD_ACTION, STOP_ACTION = JoystickCommand(0.0, 0.5), JoystickCommand()
CAR_OPTIONS = ReaderOptions(chassis=CAR_CONFIG.chassis)
JOY_CODEC = serialization.Codec(
    JOY_MESSAGE_TYPE,
    lambda axes: {
        "header": serialization.create_header(0),
        "axes": np.float32(axes),
        "buttons": np.int32([]),
    },
    list,
)


@pytest.fixture
def write_bag(tmp_path):
    """A function that writes (seconds after START_TIME, topic, record) rows to a bag."""

    def write_rows(*rows):
        with BagWriter(tmp_path / "bag") as writer:
            for time, topic, record in sorted(rows, key=lambda row: row[0]):
                writer.write(topic, record, START_TIME + time)
        return tmp_path / "bag"

    return write_rows


def create_frame_row(time, stamp=None, topic=topics.IMAGE):
    return time, topic, Frame(START_TIME + time if stamp is None else stamp, render_post_image(0))


def create_command_row(time, steer, stamp=None, topic=topics.CMD_TELEOP):
    velocity = CAR_CONFIG.chassis.joystick_to_velocity(JoystickCommand(steer, 0.5))
    return time, topic, VelocityStamped(START_TIME + time if stamp is None else stamp, velocity)


def create_topic(name, codec):
    return Topic(name, codec, QosPreset.SENSOR)


def read_statuses(path, options=CAR_OPTIONS):
    return [labeled.status for labeled in EpisodeReader(path, options).read_labeled_frames()]


def read_steer_labels(path, options=CAR_OPTIONS):
    return [
        labeled.action and round(labeled.action.steer, 3)
        for labeled in EpisodeReader(path, options).read_labeled_frames()
    ]


def test_a_late_frame_gets_the_command_at_its_exposure_time(write_bag):
    path = write_bag(
        create_command_row(0, 0.5),
        create_command_row(0.3, -0.5),
        create_frame_row(0.3, START_TIME),
    )
    assert read_steer_labels(path) == [0.5]


@pytest.mark.parametrize("stamp", [0.0, 7.0, START_TIME + 3600])
def test_a_stamp_from_another_clock_is_replaced_by_the_recording_time(write_bag, stamp):
    path = write_bag(
        create_command_row(0, 0.5, 0.0),
        create_command_row(0.3, -0.5, 0.0),
        create_frame_row(0.3, stamp),
    )
    assert read_steer_labels(path) == [-0.5]


def test_stamps_on_a_shared_second_clock_are_used(write_bag):
    path = write_bag(
        create_command_row(0, 0.5, 7.0),
        create_command_row(0.3, -0.5, 7.3),
        create_frame_row(0.3, 7.0),
    )
    assert read_steer_labels(path) == [0.5]


def test_a_frame_with_no_recent_command_has_no_label(write_bag):
    path = write_bag(
        create_frame_row(0),
        create_command_row(0.2, 0.5),
        create_frame_row(0.4),
        create_frame_row(0.5),
    )
    assert read_steer_labels(path) == [None, 0.5, None]
    options = ReaderOptions(chassis=CAR_CONFIG.chassis, max_command_age=1)
    assert read_steer_labels(path, options) == [None, 0.5, 0.5]


def test_stopping_is_labeled_and_idling_is_not(tmp_path):
    statuses = read_statuses(
        write_episode_bag(
            tmp_path / "bag", [STOP_ACTION] * 3 + [FORWARD_ACTION] * 2 + [JoystickCommand(1, 0)] * 9
        )
    )
    assert statuses[:9] == [LabelStatus.IDLE] * 3 + [LabelStatus.DEMONSTRATION] * 6
    assert statuses[-3:] == [LabelStatus.IDLE] * 3


def test_only_the_takeover_of_an_autonomous_run_is_labeled(write_bag):
    autonomous = [
        create_command_row(time, 1, topic=topic)
        for time in (0, 1, 2)
        for topic in (topics.CMD_POLICY, topics.CMD_SAFE)
    ]
    path = write_bag(
        *autonomous,
        create_command_row(1, -0.5),
        create_frame_row(0),
        create_frame_row(1),
        create_frame_row(2),
    )
    assert read_statuses(path) == [
        LabelStatus.NO_COMMAND,
        LabelStatus.CORRECTION,
        LabelStatus.NO_COMMAND,
    ]
    assert read_steer_labels(path) == [None, -0.5, None]


def test_releasing_the_joystick_after_a_takeover_is_not_labeled_as_a_stop(write_bag):
    release = (0.2, topics.CMD_TELEOP, VelocityStamped(START_TIME + 0.2, Velocity()))
    autonomous = create_command_row(0, 1, topic=topics.CMD_POLICY)
    path = write_bag(
        autonomous, create_command_row(0, -0.5), release, create_frame_row(0), create_frame_row(0.2)
    )
    assert read_statuses(path) == [LabelStatus.CORRECTION, LabelStatus.IDLE]


@pytest.mark.parametrize("topic", [topics.CMD_POLICY, topics.CMD_SAFE, topics.CMD_LINE])
def test_the_robots_own_commands_are_never_labels(tmp_path, topic):
    path = write_episode_bag(tmp_path / "bag", [FORWARD_ACTION] * 3, topic=topic)
    with pytest.raises(UserError, match="No frame"):
        load_dataset([path], DEFAULT_RECIPE.input)
    with pytest.raises(UserError, match="robot's own commands"):
        load_dataset([path], DEFAULT_RECIPE.input, ReaderOptions(command_topic=topic.name))


def test_a_plain_twist_and_a_camera_under_other_names_are_found(write_bag):
    twist = (
        0,
        create_topic("/teleop/out", serialization.TWIST),
        CAR_CONFIG.chassis.joystick_to_velocity(JoystickCommand(0.25, -0.5)),
    )
    path = write_bag(
        twist, create_frame_row(0, topic=create_topic("/usb_cam/image", serialization.FRAME))
    )
    assert read_steer_labels(path) == [0.25]


def test_two_unknown_camera_topics_require_the_camera_option(write_bag):
    path = write_bag(
        *(
            create_frame_row(0, topic=create_topic(name, serialization.FRAME))
            for name in ("/left", "/right")
        )
    )
    with pytest.raises(UserError, match="--camera"):
        EpisodeReader(path)
    assert len(list(EpisodeReader(path, ReaderOptions(camera_topic="left")).read_frames())) == 1


def test_joy_messages_need_no_chassis(write_bag):
    path = write_bag((0, create_topic("joy", JOY_CODEC), [0.5, 1.0, -0.25]), create_frame_row(0))
    assert read_steer_labels(path, ReaderOptions()) == [0.5]
    assert load_dataset([path], DEFAULT_RECIPE.input).chassis.steered
    assert read_steer_labels(path, ReaderOptions(steer_axis=2)) == [-0.25]
    with pytest.raises(UserError, match="no axis 5"):
        read_steer_labels(path, ReaderOptions(throttle_axis=5))


def test_velocities_with_no_known_chassis_are_rejected(write_bag):
    with pytest.raises(UserError, match="--params"):
        read_steer_labels(
            write_bag(create_command_row(0, 0.5), create_frame_row(0)), ReaderOptions()
        )


def test_a_nan_command_gives_no_label(write_bag):
    assert read_steer_labels(
        write_bag((0, topics.CMD_VEL, Velocity(math.nan, 0)), create_frame_row(0))
    ) == [None]


def test_a_damaged_frame_is_skipped_and_counted(write_bag):
    damaged = (0, topics.IMAGE_COMPRESSED, CompressedFrame(START_TIME, b"\xff\xd8 not an image"))
    assert read_statuses(write_bag(create_command_row(0, 0), damaged)) == [LabelStatus.DAMAGED]


def test_sonar_ranges_are_stored_in_the_dataset(write_bag):
    path = write_bag(
        create_command_row(0, 0),
        (0, topics.RANGE["left"], RangeReading(START_TIME, "left", 1)),
        create_frame_row(0),
    )
    dataset = load_dataset(
        [path], DEFAULT_RECIPE.input.with_overrides({"sonar": True}), CAR_OPTIONS
    )
    assert dataset.proximities.tolist() == [[0, 0.75, 0, 0]]


def test_an_excluded_time_range_has_no_labels_and_the_recording_is_unchanged(tmp_path):
    path = write_episode_bag(tmp_path / "bag", [FORWARD_ACTION] * 10)
    original_contents = {file: file.read_bytes() for file in path.iterdir()}
    listing = exclusions.update_exclusions(path, ["0.14:0.34", "0.84:"], clear=False)
    assert listing == "Excluded: 0.1:0.3\nExcluded: 0.8:0.9"
    assert [
        index for index, status in enumerate(read_statuses(path)) if status is LabelStatus.EXCLUDED
    ] == [2, 3, 9]
    assert all(file.read_bytes() == content for file, content in original_contents.items())
    exclusions.update_exclusions(path, [], clear=True)
    assert LabelStatus.EXCLUDED not in read_statuses(path)


@pytest.mark.parametrize("text", ["5:9", "0.5:0.2", "0.5", "1:02:03", "a:b"])
def test_an_invalid_time_range_is_rejected(tmp_path, text):
    with pytest.raises(UserError, match="FROM:TO"):
        exclusions.update_exclusions(
            write_episode_bag(tmp_path / "bag", [FORWARD_ACTION] * 10), [text], clear=False
        )


def test_inspection_finds_gaps_duplicates_and_the_missing_turn(write_bag):
    path = write_bag(
        *(
            row
            for time in (0, 0.1, 3)
            for row in (create_frame_row(time), create_command_row(time, 0.9))
        )
    )
    text = inspection.format_statistics(
        inspection.inspect_episodes([EpisodeReader(path, CAR_OPTIONS)], ContactSheet())
    )
    assert "duplicate frames: 2" in text
    assert "0.1-3.0 s" in text
    assert "more right turns" in text
    assert "more left turns" not in text


def test_a_bag_named_twice_is_read_once(tmp_path):
    path = write_episode_bag(tmp_path / "bag", create_slalom_actions(5))
    assert len(load_dataset([path, path / ".." / "bag"], DEFAULT_RECIPE.input)) == 5


@pytest.mark.parametrize(
    "fields",
    [
        {"armed": False},
        {"estop": True},
        {"reason_code": ArbiterReason.BLOCKED},
        {"reason_code": ArbiterReason.STALE_COMMAND},
        {"message": "stopped for an obstacle"},  # as Rovuno 0.1 recorded it
    ],
)
def test_a_command_that_the_arbiter_did_not_execute_is_not_a_label(write_bag, fields):
    path = write_bag(
        (0, topics.ARBITER_STATE, create_arbiter_status(reason_code=ArbiterReason.SLOWDOWN)),
        (0.5, topics.ARBITER_STATE, create_arbiter_status(**fields)),
        (2.5, topics.ARBITER_STATE, create_arbiter_status(message="the person is driving")),
        *(create_frame_row(time) for time in range(4)),
        *(create_command_row(time, 0.5) for time in range(4)),
    )
    assert read_steer_labels(path) == [0.5, None, None, 0.5]
    assert read_statuses(path).count(LabelStatus.INHIBITED) == 2


def test_state_topics_of_other_programs_are_ignored(write_bag):
    states = [(0, create_topic(f"/{name}/state", serialization.STRING), "on") for name in "ab"]
    path = write_bag(*states, create_command_row(0, 0.5), create_frame_row(0))
    assert read_steer_labels(path) == [0.5]


COLOR_FRAME = Frame(0.0, np.full((12, 16, 3), (200, 60, 20), np.uint8))
GRAY_FRAME = Frame(0.0, np.full((12, 16), 64, np.uint8))


@pytest.mark.parametrize(
    ("good_topic", "bad_topic", "bad_record", "bad_count"),
    [
        ("camera/image_raw", "camera/image_raw/compressed", CompressedFrame(0.0, b"h264"), 4),
        ("camera/image_raw", "camera/image_raw/compressed", encode_jpeg(COLOR_FRAME), 1),
        ("camera/image_color", "camera/image_raw", GRAY_FRAME, 4),
        ("usb_cam/image", "usb_cam/image/compressed", encode_jpeg(GRAY_FRAME), 4),
    ],
    ids=["undecodable", "incomplete", "gray original", "gray copy"],
)
def test_a_degraded_topic_of_the_camera_is_not_used(
    write_bag, good_topic, bad_topic, bad_record, bad_count
):
    is_raw = isinstance(bad_record, Frame)
    bad = create_topic(bad_topic, serialization.FRAME if is_raw else serialization.COMPRESSED_FRAME)
    path = write_bag(
        *((time, create_topic(good_topic, serialization.FRAME), COLOR_FRAME) for time in range(4)),
        *((time, bad, bad_record) for time in range(bad_count)),
    )
    images = [recorded.frame.bgr for recorded in EpisodeReader(path).read_frames()]
    assert np.array_equal(images, [COLOR_FRAME.bgr] * 4)


def test_an_unsupported_encoding_is_named(write_bag):
    def get_fields(frame):
        return serialization.FRAME.get_fields(frame) | {"encoding": "h264"}

    codec = serialization.Codec(serialization.FRAME.message_type, get_fields, list)
    with pytest.raises(UserError, match="/camera/image_raw: the encoding 'h264' is not supported"):
        read_statuses(write_bag((0, create_topic("camera/image_raw", codec), COLOR_FRAME)))


def test_a_command_topic_of_an_unread_type_is_named_with_its_type(write_bag):
    path = write_bag(create_frame_row(0), (0, create_topic("steer", serialization.FLOAT), 0.5))
    with pytest.raises(UserError, match="is a std_msgs/msg/Float32, which is not read"):
        read_statuses(path, ReaderOptions(command_topic="steer"))


def test_commands_above_the_chassis_limit_are_reported(write_bag, capsys):
    read_statuses(write_bag(create_frame_row(0), (0, topics.CMD_VEL, Velocity(3.0, 0.0))))
    assert "1 of 1 commands exceed chassis.max_speed" in capsys.readouterr().err

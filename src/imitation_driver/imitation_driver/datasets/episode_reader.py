"""Reads a bag as an episode: each frame, labelled with the operator's action at that time."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from imitation_driver.datasets.dataset import DEFAULT_CAR, Dataset, DatasetBuilder
from imitation_driver.datasets.frame_decoding import decode_frame
from imitation_driver.datasets.plausibility import LabelSignChecker
from imitation_driver.datasets.synchronization import (
    CommandSample,
    OperatorCommands,
    read_operator_commands,
)
from imitation_driver.datasets.timeline import Timeline, estimate_message_time
from imitation_driver.datasets.topic_selection import ReaderOptions, select_camera_topic
from imitation_driver.policy.preprocessing import PreprocessingConfig
from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.data_types import Frame, JoystickCommand
from robot_core.errors import UserError
from robot_core.images import UnsupportedEncodingError
from robot_core.labeling import TAKEOVER_WINDOW, is_motion_inhibited, is_takeover_release
from robot_core.progress import log_progress, track_progress

MAX_RANGE_AGE = 0.5  # s for which a sonar reading stays valid


class LabelStatus(StrEnum):
    """The source of a frame's label, or the reason that it has none. Values follow a count."""

    DEMONSTRATION = "demonstrations"
    CORRECTION = "corrections"
    NO_COMMAND = "with no recent command"
    IDLE = "waiting at a standstill"
    INHIBITED = "while disarmed, stopped or blocked"
    EXCLUDED = "excluded"
    DAMAGED = "damaged"


@dataclass(frozen=True, slots=True)
class RecordedFrame:
    recording_time: float  # s, on the recorder's clock
    frame: Frame | None  # None if it is damaged; a missing stamp is set to `recording_time`


@dataclass(frozen=True, slots=True)
class LabeledFrame:
    recorded_frame: RecordedFrame
    status: LabelStatus
    action: JoystickCommand | None = None  # None unless the frame is usable for training


class EpisodeReader:
    """Reads the frames, operator commands and sonar ranges of the bag at `path`."""

    def __init__(self, path: Path, options: ReaderOptions | None = None) -> None:
        self.bag = Bag(path)
        self._options = options or ReaderOptions()
        self._camera_topic = select_camera_topic(self.bag, self._options.camera_topic)
        robot_info = self.bag.read_robot_info()
        self.simulated = bool(robot_info and robot_info.simulated)
        self.chassis = self._options.chassis or (robot_info.robot.chassis if robot_info else None)

    def read_frames(self) -> Iterator[RecordedFrame]:
        """Yield every frame, in recording order."""
        messages = self.bag.read_messages([self._camera_topic])
        first_error, has_intact_frame = None, False
        for message in track_progress(messages, f"Reading {self.bag.path.name}"):
            try:
                frame, has_intact_frame = decode_frame(message), True
            except ValueError as error:
                frame, first_error = None, first_error or error
            yield RecordedFrame(message.time, frame)
        location = f"{self.bag.path}, topic {self._camera_topic}"
        if isinstance(first_error, UnsupportedEncodingError) and not has_intact_frame:
            raise UserError(f"{location}: {first_error}.")
        if first_error:
            log_progress(f"{location}, first damaged frame: {first_error}.")
        if self.bag.damaged:
            log_progress(f"{self.bag.path} is cut short or damaged; its intact parts were read.")

    def read_labeled_frames(self) -> Iterator[LabeledFrame]:
        """Yield every frame, with its label or the reason that it has none."""
        commands = self._operator_commands
        policy_activity = Timeline(
            (time, True) for time, _ in self.bag.read_topic(topics.CMD_POLICY)
        )
        inhibition = Timeline(
            (time, is_motion_inhibited(status))
            for time, status in self.bag.read_topic(topics.ARBITER_STATE)
        )
        for recorded in self.read_frames():
            if recorded.frame is None:
                yield LabeledFrame(recorded, LabelStatus.DAMAGED)
                continue
            time = estimate_message_time(
                recorded.frame.stamp, recorded.recording_time, commands.clock_offset
            )
            sample = commands.timeline.find_nearest(time, self._options.max_command_age)
            if recorded.recording_time in self.bag.exclusions:
                yield LabeledFrame(recorded, LabelStatus.EXCLUDED)
            elif sample is None:
                yield LabeledFrame(recorded, LabelStatus.NO_COMMAND)
            elif not sample.is_idle and inhibition.find_current(time):
                yield LabeledFrame(recorded, LabelStatus.INHIBITED)
            else:
                is_takeover = bool(policy_activity.find_nearest(time, TAKEOVER_WINDOW))
                yield _label_frame(recorded, sample, is_takeover=is_takeover)

    def read_frames_at(self, times: Collection[float]) -> dict[float, Frame]:
        """Decode only the frames recorded at exactly `times`, in s from the start of the bag."""
        frames = {}
        for message in self.bag.read_messages([self._camera_topic]):
            time = message.time - self.bag.start
            if time in times:
                with suppress(ValueError):
                    frames[time] = decode_frame(message)
        return frames

    def get_ranges(self, recorded_frame: RecordedFrame) -> dict[str, float]:
        """Return each sonar's distance in m when the frame was recorded, if it has a recent one."""
        distances = {
            name: timeline.find_nearest(recorded_frame.recording_time, MAX_RANGE_AGE)
            for name, timeline in self._range_timelines.items()
        }
        return {name: distance for name, distance in distances.items() if distance is not None}

    @cached_property
    def _operator_commands(self) -> OperatorCommands:
        return read_operator_commands(self.bag, self._options, self.chassis)

    @cached_property
    def _range_timelines(self) -> dict[str, Timeline[float]]:
        return {
            name: Timeline((time, reading.distance) for time, reading in self.bag.read_topic(topic))
            for name, topic in topics.RANGE.items()
        }


def load_dataset(
    paths: Sequence[Path], preprocessing: PreprocessingConfig, options: ReaderOptions | None = None
) -> Dataset:
    """Load the labelled frames of the bags at `paths`. Each bag is one episode."""
    readers = open_episodes(paths, options)
    simulated = all(reader.simulated for reader in readers)
    builder = DatasetBuilder(preprocessing, readers[0].chassis or DEFAULT_CAR.chassis, simulated)
    for reader in readers:
        label_counts: Counter[LabelStatus] = Counter()
        sign_checker = LabelSignChecker()
        for labeled in reader.read_labeled_frames():
            label_counts[labeled.status] += 1
            recorded = labeled.recorded_frame
            if recorded.frame:
                sign_checker.add_frame(recorded.frame.bgr, labeled.action)
            if labeled.action and recorded.frame:
                ranges = reader.get_ranges(recorded) if preprocessing.sonar else None
                time = recorded.recording_time - reader.bag.start
                builder.add_frame(Frame(time, recorded.frame.bgr), labeled.action, ranges)
        builder.end_episode(str(reader.bag.path))
        log_progress(f"{reader.bag.path}: {format_label_counts(label_counts)}.")
        if warning := sign_checker.get_warning():
            log_progress(f"{reader.bag.path}: {warning}")
    dataset = builder.build()
    if not len(dataset):
        raise UserError(
            f"No frame of {paths[0]} has an operator's command; record while someone drives the"
            " armed robot, or name their topic with --commands."
        )
    return dataset


def open_episodes(paths: Sequence[Path], options: ReaderOptions | None) -> list[EpisodeReader]:
    """Open each distinct bag once. A repeated bag would be on both sides of the data split."""
    distinct_paths = {path.resolve(): path for path in paths}.values()
    return [EpisodeReader(path, options) for path in distinct_paths]


def format_label_counts(counts: Counter[LabelStatus]) -> str:
    details = ", ".join(f"{counts[status]} {status}" for status in LabelStatus if counts[status])
    return f"{counts.total()} frames: {details}"


def _label_frame(
    recorded: RecordedFrame, sample: CommandSample, *, is_takeover: bool
) -> LabeledFrame:
    if sample.is_idle or is_takeover_release(sample.action, is_takeover=is_takeover):
        return LabeledFrame(recorded, LabelStatus.IDLE)
    status = LabelStatus.CORRECTION if is_takeover else LabelStatus.DEMONSTRATION
    return LabeledFrame(recorded, status, sample.action)

"""The `recorder` node: writes the robot's topics to a rosbag2 MCAP bag."""

import functools
import re
import shutil
from pathlib import Path
from typing import Any

from robot_core import topics
from robot_core.bags.exclusions import Exclusions
from robot_core.config.parameter_file import load_parameter_file
from robot_core.data_types import Level, Velocity
from robot_core.errors import UserError
from robot_core.file_io import expand_path
from robot_core.ros.node import RobotNode, create_qos_profile, get_message_class
from robot_core.ros.runtime import run_node
from robot_core.status.recorder import RecorderStatus
from robot_core.topics import Topic
from robot_recorder.async_writer import AsyncBagWriter, create_timestamped_path
from robot_recorder.bag_contents import INPUT_TOPICS, OUTPUT_TOPICS, save_parameters_to_bag
from robot_recorder.config import RecorderConfig
from robot_recorder.sector_counter import SectorCounter

SUBSCRIPTION_DEPTH = 100  # messages that DDS may buffer per topic
MONITOR_PERIOD = 0.5  # s between checks of the writer and of the camera topics
# The `format` that compressed_image_transport gives a colour encoding that it compressed as gray.
GRAY_COPY_FORMAT_PATTERN = re.compile(rb"(yuv|yuyv|uyvy|nv)\w*; \w+ compressed mono8")
MAX_FORMAT_OFFSET = 256  # bytes of a CompressedImage in which its `format` is searched for


class RecorderNode(RobotNode[RecorderConfig]):
    """Records topics to a bag. It subscribes to them only while recording."""

    def __init__(self, **options: Any) -> None:
        super().__init__("recorder", RecorderConfig, **options)
        self.is_recording = False
        self._writers: list[AsyncBagWriter] = []  # the last is current; others: closing or failed
        self._sector_counter = SectorCounter(self.config.chassis)
        self._is_compressed_gray = False
        self._bag_subscriptions: dict[Topic[Any], Any] = {}
        self._counter_subscriptions: list[Any] = []
        self._status_publisher = self.create_typed_publisher(topics.RECORDER_STATE)
        self.create_set_bool_service(topics.RECORD, self._set_recording)
        self.create_trigger_service(topics.RECORD_DISCARD, self._discard_recent_data)
        self.create_steady_timer(MONITOR_PERIOD, self._monitor_recording)
        if self.config.path:
            self._start_recording(expand_path(self.config.path))
        self._status_publisher.publish(self.get_status())

    def close(self) -> None:
        """Finalize the bags. Raise UserError if a recording failed, for the exit status."""
        if self.is_recording:
            self._stop_recording()
        for writer in self._writers:
            writer.join()
            if writer.is_empty:  # the run failed to start; free the path for the next attempt
                shutil.rmtree(writer.path, ignore_errors=True)
        if errors := [_format_error(writer) for writer in self._writers if writer.error_message]:
            raise UserError("\n".join(errors))

    def get_status(self) -> RecorderStatus:
        """Return the status of the current recording, or of the last one."""
        writer = self._writers[-1] if self._writers else None
        level, message = Level.OK, "recording" if self.is_recording else "not recording"
        if writer and writer.error_message:
            level, message = Level.ERROR, _format_error(writer)
        elif writer and writer.dropped_count:
            level = Level.WARN
            message = f"The disk is too slow: {writer.dropped_count} messages dropped."
        return RecorderStatus(
            level=level,
            message=message,
            recording=self.is_recording,
            path=str(writer.path) if writer else "",
            frames=self._sector_counter.frame_count,
            sector_counts=tuple(self._sector_counter.sector_counts),
        )

    def _set_recording(self, enabled: bool) -> str:
        """Start or stop recording, and return the bag's path as the response text."""
        if enabled and not self.is_recording:
            self._start_recording(create_timestamped_path(expand_path(self.config.folder)))
        elif self.is_recording and not enabled:
            self._stop_recording()
        status = self.get_status()
        self._status_publisher.publish(status)
        return status.path or "Nothing has been recorded."

    def _start_recording(self, path: Path) -> None:
        new_writer = AsyncBagWriter(path, self.get_namespace())
        self._writers = [
            writer for writer in self._writers if writer.error_message or not writer.is_finished
        ]
        self._writers.append(new_writer)
        self._sector_counter = SectorCounter(self.config.chassis)
        self.is_recording = True
        for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS, topics.DIAGNOSTICS):
            if topic is not topics.IMAGE:
                self._subscribe_serialized(topic)
        self._counter_subscriptions = [
            self.subscribe(topics.CMD_VEL, self._on_command),
            self.subscribe(topics.CMD_TELEOP, lambda command: self._on_command(command.velocity)),
            self.subscribe(topics.ARBITER_STATE, self._sector_counter.update_arbiter_status),
        ]
        self.get_logger().info(f"Recording to {path}")
        if self.config.setup:
            try:
                save_parameters_to_bag(load_parameter_file(expand_path(self.config.setup)), path)
            except (OSError, UserError) as error:
                self.get_logger().warning(f"Cannot copy the replay parameters to {path}: {error}")

    def _stop_recording(self) -> None:
        self.is_recording = False
        for subscription in (*self._bag_subscriptions.values(), *self._counter_subscriptions):
            self.destroy_subscription(subscription)
        self._bag_subscriptions.clear()
        writer = self._writers[-1]
        writer.close()
        if writer.dropped_count and not writer.error_message:
            self.get_logger().warning(f"{writer.path}: {self.get_status().message}")

    def _discard_recent_data(self) -> str:
        """Exclude the last `config.discard` seconds from training. No message is deleted."""
        if not self.is_recording:
            raise UserError("Nothing is being recorded.")
        duration, stamp = self.config.discard, self.get_stamp()
        try:
            Exclusions(self._writers[-1].path).add(stamp - duration, stamp)
        except OSError as error:
            raise UserError(f"Cannot save the excluded time range: {error.strerror}.") from None
        self._sector_counter.discard_since(self.get_steady_time() - duration)
        return f"The last {duration:g} s will be left out of training."

    def _subscribe_serialized(self, topic: Topic[Any]) -> None:
        qos = create_qos_profile(topic.qos, subscribing=True)
        qos.depth = SUBSCRIPTION_DEPTH
        callback = functools.partial(self._on_message, topic)
        self._bag_subscriptions[topic] = self.create_subscription(
            get_message_class(topic.codec.message_type), topic.name, callback, qos, raw=True
        )

    def _on_message(self, topic: Topic[Any], data: bytes) -> None:
        if topic is topics.DIAGNOSTICS and self._writers[-1].is_empty:
            return  # /diagnostics is global, so it must not mark this robot's bag as non-empty
        if not self._writers[-1].write(topic, data, self.get_stamp()):
            return
        if topic is topics.IMAGE_COMPRESSED:
            match = GRAY_COPY_FORMAT_PATTERN.search(data, 0, MAX_FORMAT_OFFSET)
            self._is_compressed_gray = match is not None
        is_raw = topics.IMAGE in self._bag_subscriptions
        if topic is (topics.IMAGE if is_raw else topics.IMAGE_COMPRESSED):
            self._sector_counter.count_frame(self.get_steady_time())
        elif topic is topics.CMD_POLICY:
            self._sector_counter.update_policy_activity(self.get_steady_time())

    def _on_command(self, velocity: Velocity) -> None:
        self._sector_counter.update_command(velocity, self.get_steady_time())

    def _monitor_recording(self) -> None:
        if not self.is_recording:
            return
        if self._writers[-1].error_message:
            self._stop_recording()
            self.get_logger().error(self.get_status().message)
        else:
            self._update_raw_image_subscription()
        self._status_publisher.publish(self.get_status())

    def _update_raw_image_subscription(self) -> None:
        """Subscribe to raw frames only while the compressed topic has no publisher, or is gray."""
        has_raw = self.count_publishers(topics.IMAGE.name) > 0
        has_compressed = self.count_publishers(topics.IMAGE_COMPRESSED.name) > 0
        is_needed = has_raw and (self._is_compressed_gray or not has_compressed)
        if is_needed and topics.IMAGE not in self._bag_subscriptions:
            self._subscribe_serialized(topics.IMAGE)
        elif not is_needed and topics.IMAGE in self._bag_subscriptions:
            self.destroy_subscription(self._bag_subscriptions.pop(topics.IMAGE))


def _format_error(writer: AsyncBagWriter) -> str:
    return (
        f"Writing {writer.path} failed ({writer.error_message});"
        " the messages written before the error are kept."
    )


def main() -> int:
    return run_node(RecorderNode)

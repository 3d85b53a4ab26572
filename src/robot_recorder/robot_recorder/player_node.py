"""The `player` node: publishes a bag's messages with their recorded timing, then exits."""

import threading
from typing import Any

from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.errors import UserError
from robot_core.file_io import expand_path
from robot_core.ros.node import RobotNode, create_qos_profile, get_message_class
from robot_core.ros.runtime import run_node
from robot_recorder.config import PlayerConfig
from robot_recorder.playback import (
    get_interlock_topics,
    get_playback_qos,
    get_topic_remapping,
    schedule_messages,
)

START_DELAY = 2.0  # s for subscribers to discover the player, and for any bridge to disarm
EXIT_DELAY = 0.5  # s for the last messages to be delivered
AWAITED_PUBLISHER_TIMEOUT = 20.0  # s for the publishers of `config.awaited` to appear
DISCOVERY_POLL_PERIOD = 0.1  # s


class PlayerNode(RobotNode[PlayerConfig]):
    """Publishes on a background thread. `published_count` is the number of messages sent."""

    def __init__(self, **options: Any) -> None:
        super().__init__("player", PlayerConfig, **options)
        self.published_count = 0
        self._bag = Bag(expand_path(self.config.path))
        self._bag_publishers: dict[str, Any] = {}  # by recorded topic name
        remapping = get_topic_remapping(self._bag, self.config.inputs_only)
        for recorded_name, name in remapping.items():
            try:
                message_class = get_message_class(self._bag.topics[recorded_name])
            except (ImportError, AttributeError, ValueError):
                self.get_logger().warning(f"Skipping {recorded_name}: its type is not installed.")
                continue
            qos = create_qos_profile(get_playback_qos(name), subscribing=False)
            self._bag_publishers[recorded_name] = self.create_publisher(message_class, name, qos)
        if not self._bag_publishers:
            raise UserError(f"{self._bag.path} has no message that can be played here.")
        published_names = set(remapping.values())
        for name in get_interlock_topics(published_names) - published_names:
            self.create_publisher(get_message_class(topics.CMD_SAFE.codec.message_type), name, 1)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._play_bag, name="player")
        self._thread.start()

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def _play_bag(self) -> None:
        try:
            self._wait_for_awaited_publishers()
            start_time = self.get_steady_time() + START_DELAY
            messages = schedule_messages(self._bag, self._bag_publishers, self.config.rate)
            for time_offset, message in messages:
                delay = start_time + time_offset - self.get_steady_time()
                if self._stop_event.wait(max(0.0, delay)):
                    return
                self._bag_publishers[message.topic].publish(message.data)
                self.published_count += 1
            if self._bag.damaged:
                self.get_logger().warning(f"Skipped the damaged part of {self._bag.path}.")
            self._stop_event.wait(EXIT_DELAY)
        finally:
            self.finished = True

    def _wait_for_awaited_publishers(self) -> None:
        """Wait until each topic in `config.awaited` has a publisher, or until the timeout."""
        topic_names = [name for name in self.config.awaited.split(",") if name]
        deadline = self.get_steady_time() + AWAITED_PUBLISHER_TIMEOUT
        while not all(map(self.count_publishers, topic_names)):
            if self._stop_event.wait(DISCOVERY_POLL_PERIOD) or self.get_steady_time() > deadline:
                return


def main() -> int:
    return run_node(PlayerNode)

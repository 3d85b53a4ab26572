"""Caches the latest message of each displayed topic, and subscribes only while that is needed.

The executor's thread only stores the serialized message. The thread that reads it deserializes it.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

from robot_cockpit.telemetry import TELEMETRY_TOPICS
from robot_core import topics
from robot_core.data_types import CompressedFrame, DiagnosticArray, DiagnosticStatus, Frame
from robot_core.ros.node import RobotNode, create_qos_profile, get_message_class
from robot_core.topics import Topic

MAX_DIAGNOSTIC_AGE = 3.5  # s; older diagnostics are not displayed
JPEG_QUALITY = 75
IMAGE_STREAM_TOPICS: dict[str, tuple[Topic[Any], ...]] = {  # the first with a publisher is used
    "camera": (topics.IMAGE_COMPRESSED, topics.IMAGE),
    "map": (topics.SIM_MAP,),
}


@dataclass(frozen=True)
class _CacheEntry:
    topic: Topic[Any]
    data: bytes
    receive_time: float  # s, on the steady clock

    @functools.cached_property
    def message(self) -> Any:
        """The deserialized message, or None if `data` is malformed."""
        try:
            return self.topic.codec.deserialize(self.data)
        except ValueError:
            return None

    @functools.cached_property
    def encoded_image(self) -> bytes:
        """The message as JPEG or PNG, or b"" if it is not an image."""
        if isinstance(self.message, Frame):
            from robot_core.images import encode_jpeg

            return encode_jpeg(self.message, JPEG_QUALITY).data
        return self.message.data if isinstance(self.message, CompressedFrame) else b""


class SubscriptionCache:
    """Call `update_subscriptions` on the executor's thread. The getters are thread-safe."""

    def __init__(self, node: RobotNode[Any]) -> None:
        self._node = node
        self._subscriptions: dict[Topic[Any], Any] = {}
        self._entries: dict[Topic[Any], _CacheEntry] = {}
        self._diagnostics: dict[str, tuple[float, DiagnosticStatus]] = {}  # with the receive time
        self._image_topics: dict[str, Topic[Any]] = {}  # by stream name

    def update_subscriptions(self, enabled: bool) -> bool:
        """Create or destroy at most one subscription, as each is slow. Return whether it did.

        If `enabled`, the target is every displayed topic that has a publisher; otherwise none.
        """
        self._image_topics = {
            name: topic
            for name, candidates in IMAGE_STREAM_TOPICS.items()
            if enabled and (topic := next(filter(self._has_publisher, candidates), None))
        }
        required_topics: list[Topic[Any]] = []
        if enabled:
            required_topics += filter(self._has_publisher, TELEMETRY_TOPICS)
            required_topics += [topics.DIAGNOSTICS, *self._image_topics.values()]
        for topic in required_topics:
            if topic not in self._subscriptions:
                self._subscriptions[topic] = self._subscribe(topic)
                return True
        for topic in self._subscriptions.keys() - required_topics:
            self._node.destroy_subscription(self._subscriptions.pop(topic))
            self._entries.pop(topic, None)
            return True
        return False

    def get_latest[T](self, topic: Topic[T], since: float = -math.inf) -> T | None:
        """Return the latest message on `topic`, or None if none arrived at or after `since`."""
        entry = self._entries.get(topic)
        return entry.message if entry and entry.receive_time >= since else None

    def get_diagnostics(self, now: float) -> dict[str, DiagnosticStatus]:
        """Return the recent diagnostics of the nodes in this namespace, by node name."""
        return {
            node_name: status
            for node_name, (receive_time, status) in self._diagnostics.copy().items()
            if now - receive_time < MAX_DIAGNOSTIC_AGE
        }

    def get_image_stream_names(self) -> list[str]:
        return list(self._image_topics)

    def get_image(self, stream_name: str) -> bytes:
        """Return the latest JPEG or PNG, or b"". It is the same object until a new one arrives."""
        topic = self._image_topics.get(stream_name)
        entry = self._entries.get(topic) if topic else None
        return entry.encoded_image if entry else b""

    def _has_publisher(self, topic: Topic[Any]) -> bool:
        return self._node.count_publishers(topic.name) > 0

    def _subscribe(self, topic: Topic[Any]) -> Any:
        if topic is topics.DIAGNOSTICS:
            return self._node.subscribe(topic, self._on_diagnostics)

        def store_message(data: bytes) -> None:
            self._entries[topic] = _CacheEntry(topic, data, self._node.get_steady_time())

        qos = create_qos_profile(topic.qos, subscribing=True)
        message_class = get_message_class(topic.codec.message_type)
        return self._node.create_subscription(
            message_class, topic.name, store_message, qos, raw=True
        )

    def _on_diagnostics(self, diagnostics: DiagnosticArray) -> None:
        """Keep the statuses of this namespace. All robots share the topic, with full node names."""
        for status in diagnostics.statuses:
            namespace, separator, node_name = status.name.rpartition("/")
            if separator and (namespace or "/") == self._node.get_namespace():
                self._diagnostics[node_name] = self._node.get_steady_time(), status

"""Replays a bag's inputs through components, deterministically and without ROS."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from robot_core.bags.reader import Bag
from robot_core.component import Component
from robot_core.component_graph import ComponentGraph
from robot_core.errors import UserError
from robot_core.topics import Topic
from robot_recorder.bag_contents import INPUT_TOPICS, OUTPUT_TOPICS


@dataclass(frozen=True, slots=True)
class ReplayedMessage:
    time: float  # s, on the bag's recording clock
    topic: Topic[Any]
    message: Any


def replay_offline(bag: Bag, components: Sequence[Component[Any]]) -> Iterator[ReplayedMessage]:
    """Yield the bag's inputs and the components' outputs, in order of time.

    The recording times are the components' clock, so the result depends only on the bag. A corrupt
    message is skipped.
    """
    input_topics = {name: topic for topic in INPUT_TOPICS if (name := bag.find_topic(topic.name))}
    if not input_topics:
        raise UserError(f"{bag.path} has no sensor or teleop topic to replay.")
    pending: list[ReplayedMessage] = []

    def append_message(topic: Topic[Any], message: Any, now: float) -> None:
        pending.append(ReplayedMessage(now, topic, message))

    graph = ComponentGraph(components)
    for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS):
        graph.subscribe(topic, partial(append_message, topic))
    previous_time: float | None = None
    time_offset = 0.0  # s; cancels backward steps of the recording clock
    for recorded in bag.read_messages(input_topics):
        if previous_time is None:
            graph.start(recorded.time)
        else:
            time_offset += max(0.0, previous_time - recorded.time)
        previous_time = recorded.time
        now, topic = recorded.time + time_offset, input_topics[recorded.topic]
        graph.run_timers_until(now)
        try:
            message = topic.codec.deserialize(recorded.data)
        except ValueError:
            continue
        graph.publish(topic, message, now)
        yield from pending
        pending.clear()

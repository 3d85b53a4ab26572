"""Selects the topic names, QoS and publication times for playing a bag."""

from collections.abc import Collection, Iterator

from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.bags.storage import BagMessage
from robot_core.topics import QosPreset
from robot_recorder.bag_contents import INPUT_TOPICS, OUTPUT_TOPICS

LATCHED_BASE_NAMES = (
    topics.ARBITER_STATE.name, topics.ROBOT_INFO.name, topics.DRIVETRAIN.name, "tf_static",
)  # fmt: skip


def get_topic_remapping(bag: Bag, inputs_only: bool) -> dict[str, str]:
    """Map the recorded name of each topic to play to the name that it is published under.

    With `inputs_only`, select only INPUT_TOPICS and publish them under relative names.
    """
    if not inputs_only:
        return {name: name for name in bag.topics}
    return {name: topic.name for topic in INPUT_TOPICS if (name := bag.find_topic(topic.name))}


def get_playback_qos(topic_name: str) -> QosPreset:
    """Return the QoS for `topic_name`. State topics are latched, as they were when recorded."""
    is_latched = topic_name.rpartition("/")[2] in LATCHED_BASE_NAMES
    return QosPreset.STATE if is_latched else QosPreset.EVENT


def get_interlock_topics(topic_names: Collection[str]) -> set[str]:
    """Return the `cmd_vel/safe` topic of each robot that messages on `topic_names` could affect.

    A bridge disarms when that topic has a second publisher, so the player advertises it.
    """
    return {
        name.removesuffix(topic.name) + topics.CMD_SAFE.name
        for name in topic_names
        for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS)
        if f"/{name}".endswith(f"/{topic.name}")
    }


def schedule_messages(
    bag: Bag, topic_names: Collection[str], rate: float
) -> Iterator[tuple[float, BagMessage]]:
    """Yield (seconds since the start of playback, message) at `rate` times real time.

    A backward jump in the recording time counts as an interval of zero.
    """
    time_offset, previous_time = 0.0, bag.start
    for message in bag.read_messages(topic_names):
        time_offset += max(0.0, message.time - previous_time) / rate
        previous_time = message.time
        yield time_offset, message

"""Detects a publisher that would mix its messages into the robot's, such as a bag player."""

from collections.abc import Callable, Collection, Mapping

from robot_core import topics

BAG_PLAYER_NAME = "rosbag2_player"  # the node of `ros2 bag play`
UNKNOWN_NODE_NAME = "_NODE_NAME_UNKNOWN_"  # ROS's name for a node that it is still discovering
# These have one source. After a crash its old publisher remains in DDS, under the same node name.
SINGLE_SOURCE_TOPICS = (
    topics.IMAGE, topics.IMAGE_COMPRESSED, topics.COLOR_CLASSES, topics.CMD_LINE, topics.CMD_POLICY,
    topics.CMD_TUNING,
)  # fmt: skip
TELEOP_TOPICS = (topics.CMD_VEL, topics.CMD_TELEOP)


class PublisherConflictDetector:
    """Checks the publishers of every topic that can move the robot.

    Args:
        sonar_names: The fitted sonars.
        count_publishers: Returns the number of publishers of a topic.
        get_node_names: Returns the node name of each publisher of a topic. It is slower.
    """

    def __init__(
        self,
        sonar_names: Collection[str],
        count_publishers: Callable[[str], int],
        get_node_names: Callable[[str], Collection[str]],
    ) -> None:
        self._count_publishers, self._get_node_names = count_publishers, get_node_names
        self._max_counts: Mapping[str, int] = {
            **{topic.name: 1 for topic in (topics.CMD_SAFE, topics.COLOR_RAW, topics.ROBOT_INFO)},
            **{topic.name: int(name in sonar_names) for name, topic in topics.RANGE.items()},
        }
        self._node_names: dict[str, Collection[str]] = {}  # by topic name

    def find_conflicting_topic(self) -> str:
        """Return the name of a topic that has a conflicting publisher, or ""."""
        for topic_name, max_count in self._max_counts.items():
            if self._count_publishers(topic_name) > max_count:
                return topic_name
        for topic in (*SINGLE_SOURCE_TOPICS, *TELEOP_TOPICS):
            node_names = set(self._get_cached_node_names(topic.name)) - {UNKNOWN_NODE_NAME}
            if BAG_PLAYER_NAME in node_names or (
                len(node_names) > 1 and topic not in TELEOP_TOPICS
            ):
                return topic.name
        return ""

    def _get_cached_node_names(self, topic_name: str) -> Collection[str]:
        names = self._node_names.get(topic_name, ())
        if len(names) != self._count_publishers(topic_name) or UNKNOWN_NODE_NAME in names:
            names = self._node_names[topic_name] = self._get_node_names(topic_name)
        return names

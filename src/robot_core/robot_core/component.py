"""The interface of the nodes that do no I/O: classifier, follower, policy and arbiter.

A component declares its topics, services and timer once. `robot_core.ros.component_node` runs it as
a ROS node, and `robot_core.component_graph` runs it on a caller's clock. In every method, `now` is
a steady time in seconds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from robot_core.config.base import Config, ParameterValue
from robot_core.data_types import Level
from robot_core.status.base import NodeStatus
from robot_core.topics import Topic


class Publication(NamedTuple):
    """A message to publish."""

    topic: Topic[Any]
    message: Any


@dataclass(frozen=True)
class ParameterRequest:
    """A request to set parameters of another node in the same namespace."""

    node_name: str
    values: Mapping[str, ParameterValue]


Output = Publication | ParameterRequest
MessageHandler = Callable[[Any, float], Sequence[Output]]  # (message, now)


@dataclass(frozen=True)
class ServiceResult:
    """The response text of a successful service call. A handler raises UserError to fail."""

    message: str
    outputs: Sequence[Output] = ()


@dataclass(frozen=True)
class LogEntry:
    level: Level
    text: str


@dataclass(frozen=True)
class ComponentContext:
    """What a component needs from its host. The defaults suit a simulated clock.

    Attributes:
        namespace: The robot's ROS namespace.
        state_directory: Where to keep state between runs, such as a calibration. None keeps none.
        get_stamp: Converts `now` to a message stamp.
        get_clock_skew: Returns the stamp clock minus the steady clock, in seconds.
        allow_simulation_models: Accept a model trained only in simulation on any robot.
    """

    namespace: str = "/"
    state_directory: Path | None = None
    get_stamp: Callable[[float], float] = float
    get_clock_skew: Callable[[], float] = float
    allow_simulation_models: bool = False


DEFAULT_CONTEXT = ComponentContext()


class Component[C: Config](ABC):
    """A node's logic, without I/O. A subclass sets the handler mappings in its constructor.

    The host publishes `get_status()` on `status_topic` whenever it changes.

    Attributes:
        publications: The topics that handlers publish on.
        subscriptions: The handler of each subscribed topic.
        fallback_topics: Maps a subscribed topic to a preferred one. A ROS node subscribes to the
            first only while the second has no publisher.
        status_neutral_topics: Frequent topics after whose messages the host does not poll the
            status. A status change that they cause is published after the next poll.
        trigger_services: Handlers `(now)` of std_srvs/Trigger services, by service name.
        set_bool_services: Handlers `(value, now)` of std_srvs/SetBool services, by service name.
        debug_outputs: Getters of optional topics, which a ROS node calls only while the topic has
            subscribers, after each message handler that returned an output. It skips None values.
        debug_trigger_topics: Topics whose messages trigger `debug_outputs` even with no output.
        timer_period: Seconds between calls of `on_timer`, or None for no timer.
        heartbeat_topic: A publication on this topic restarts the timer.
    """

    name: ClassVar[str]
    status_topic: ClassVar[Topic[Any]]
    timer_period: float | None = None
    heartbeat_topic: Topic[Any] | None = None

    def __init__(self, config: C, context: ComponentContext = DEFAULT_CONTEXT) -> None:
        self.config = config
        self.context = context
        self.publications: Collection[Topic[Any]] = ()
        self.subscriptions: Mapping[Topic[Any], MessageHandler] = {}
        self.fallback_topics: Mapping[Topic[Any], Topic[Any]] = {}
        self.status_neutral_topics: Collection[Topic[Any]] = ()
        self.trigger_services: Mapping[str, Callable[[float], ServiceResult]] = {}
        self.set_bool_services: Mapping[str, Callable[[bool, float], ServiceResult]] = {}
        self.debug_outputs: Mapping[Topic[Any], Callable[[], Any]] = {}
        self.debug_trigger_topics: Collection[Topic[Any]] = ()

    @abstractmethod
    def get_status(self, now: float) -> NodeStatus:
        """Return the current status. It is called after most events, so it must be cheap."""

    def on_timer(self, now: float) -> Sequence[Output]:
        """Called once at start-up, and then every `timer_period` seconds."""
        return ()

    def apply_config(self, config: C, now: float) -> Sequence[Output]:
        """Apply changed live parameters. Raise UserError to reject the change."""
        self.config = config
        return ()

    def close(self, now: float) -> Sequence[Output]:
        """Called once at shutdown, while publishing still works."""
        return ()

    def get_log_entry(self, status: Any) -> LogEntry | None:
        """Return what a ROS node logs for `status`. It logs an entry only when that changes."""
        return LogEntry(status.level, status.message)

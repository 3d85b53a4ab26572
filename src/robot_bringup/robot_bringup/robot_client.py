"""Finds the running robots, and arms or stops them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from robot_bringup.run_options import normalize_namespace
from robot_core import topics
from robot_core.errors import UserError
from robot_core.ros import service_client
from robot_core.ros.runtime import RosRuntime
from robot_core.ros.service_client import ClientNode
from robot_core.status.bridge import BridgeStatus

DISCOVERY_SETTLING_TIME = 1.0  # s without a new node, after which discovery counts as complete
CONFIRMATION_TIMEOUT = 4.0  # s from finding a robot until its stop counts as unconfirmed
ESTOP_PERIOD = 0.05  # s
NO_ROBOT_ERROR = (
    "No running robot was found; start one with `rovuno run`, or give its --namespace, and"
    " --network if it is on another machine."
)
NOTHING_STOPPED_ERROR = (
    "No running robot was found, so nothing was stopped. If one is moving, press its button or cut"
    " its power. Check ROS_DOMAIN_ID and --namespace, and give --network for another machine."
)
UNCONFIRMED_STOP_ERROR = (
    "The robot at {} did not confirm the stop; if it is moving, press its button or cut its power."
    " Its nodes that received the stop repeat it until it is latched."
)


@contextmanager
def connect_to_robot(namespace: str, network: bool) -> Iterator[tuple[RosRuntime, ClientNode]]:
    """Yield a runtime and a node in the namespace of the robot that `namespace` selects."""
    with RosRuntime(network=network, is_client=True) as runtime:
        robot_namespace = find_robot_namespace(runtime, namespace)
        yield runtime, runtime.add_node(ClientNode, namespace=robot_namespace)


def find_robot_namespace(runtime: RosRuntime, namespace: str) -> str:
    """Return the namespace of the robot at `namespace`, or if that is empty, of the only robot.

    Raise UserError if there is no such robot, or if there are several.
    """
    finder = RobotFinder(runtime, namespace)
    finder.wait_for_discovery(finder.find_bridges)
    if not (namespaces := sorted(finder.find_bridges())):
        raise UserError(NO_ROBOT_ERROR)
    if len(namespaces) > 1:
        choices = " or ".join(f"--namespace {name}" for name in namespaces)
        raise UserError(f"{len(namespaces)} robots are running; choose one with {choices}.")
    return namespaces[0]


def arm_robot(namespace: str, network: bool, release: bool) -> str:
    """Arm the robot and resume its behaviour. With `release`, release the emergency stop first."""
    requests = [service_client.create_trigger_request(topics.ESTOP_RELEASE)] if release else []
    requests += [
        service_client.create_set_bool_request(topics.ARM, True),
        service_client.create_trigger_request(topics.RESUME),
    ]
    with connect_to_robot(namespace, network) as (runtime, node):
        for request in requests:
            node.service_clients.call(runtime, request)
        return f"Armed the robot at {node.get_namespace()}."


def stop_robots(namespace: str, network: bool) -> str:
    """Latch the emergency stop of the robot at `namespace`, or if that is empty, of every robot.

    Raise UserError if no robot is found, or if one does not confirm.
    """
    with RosRuntime(network=network, is_client=True) as runtime:
        finder = RobotFinder(runtime, namespace)
        sender = EstopSender(finder)
        finder.wait_for_discovery(lambda: sender.namespaces)
        runtime.spin_or_interrupt(lambda: sender.namespaces <= sender.stopped, CONFIRMATION_TIMEOUT)
    if not sender.namespaces:
        raise UserError(NOTHING_STOPPED_ERROR)
    lines = [f"Stopped the robot at {name}." for name in sorted(sender.stopped)]
    if unconfirmed := sorted(sender.namespaces - sender.stopped):
        raise UserError("\n".join([*lines, *map(UNCONFIRMED_STOP_ERROR.format, unconfirmed)]))
    return "\n".join(lines)


class RobotFinder:
    """Searches the ROS graph for robots: at `namespace`, or if that is empty, in every one."""

    def __init__(self, runtime: RosRuntime, namespace: str) -> None:
        self._namespace = namespace and normalize_namespace(namespace)
        self._runtime = runtime
        self.node = runtime.add_node(ClientNode)

    def find_bridges(self) -> set[str]:
        """Return the namespaces with a bridge. A played bag has its topics, but no service."""
        return {
            namespace
            for namespace in self._find_candidates()
            if self.node.count_services(join_name(namespace, topics.ESTOP_RELEASE))
        }

    def find_estop_relays(self) -> set[str]:
        """Return the namespaces whose nodes take an emergency stop, but have no bridge in reach."""
        return {
            namespace
            for namespace in self._find_candidates()
            if self.node.count_subscribers(join_name(namespace, topics.ESTOP.name))
            and not self.node.count_publishers(join_name(namespace, topics.BRIDGE_STATE.name))
        }

    def wait_for_discovery(self, get_robots: Callable[[], set[str]]) -> None:
        """Spin until `get_robots()` is not empty and no further robot is expected, or time out."""
        known_nodes: set[tuple[str, str]] = set()
        last_discovery_time = time.monotonic()

        def is_complete() -> bool:
            nonlocal last_discovery_time
            if new_nodes := set(self.node.get_node_names_and_namespaces()) - known_nodes:
                known_nodes.update(new_nodes)
                last_discovery_time = time.monotonic()
            is_settled = time.monotonic() - last_discovery_time > DISCOVERY_SETTLING_TIME
            return bool((self._namespace or is_settled) and get_robots())

        self._runtime.spin_or_interrupt(is_complete, service_client.DISCOVERY_TIMEOUT)

    def _find_candidates(self) -> list[str]:
        if self._namespace:
            return [self._namespace]
        suffix = f"/{topics.BRIDGE_STATE.name}"
        names = (name for name, _ in self.node.get_topic_names_and_types())
        return [name.removesuffix(suffix) or "/" for name in names if name.endswith(suffix)]


class EstopSender:
    """Repeats the emergency stop to each robot from the moment that `finder` finds it.

    Attributes:
        namespaces: The namespaces of the robots that are in reach, or have been stopped.
        stopped: The namespaces whose bridge has reported the latch.
    """

    def __init__(self, finder: RobotFinder) -> None:
        self.namespaces: set[str] = set()
        self.stopped: set[str] = set()
        self._finder = finder
        self._publish_functions: dict[str, Callable[[bool], None]] = {}
        finder.node.create_steady_timer(ESTOP_PERIOD, self._on_timer)

    def _on_timer(self) -> None:
        finder = self._finder
        self.namespaces = finder.find_bridges() | finder.find_estop_relays() | self.stopped
        for namespace in self.namespaces - self.stopped:
            if namespace not in self._publish_functions:
                self._add_robot(namespace)
            self._publish_functions[namespace](True)

    def _add_robot(self, namespace: str) -> None:
        def handle_status(status: BridgeStatus) -> None:
            if status.estop:
                self.stopped.add(namespace)

        node = self._finder.node
        estop_topic = replace(topics.ESTOP, name=join_name(namespace, topics.ESTOP.name))
        status_name = join_name(namespace, topics.BRIDGE_STATE.name)
        self._publish_functions[namespace] = node.create_typed_publisher(estop_topic).publish
        node.subscribe(replace(topics.BRIDGE_STATE, name=status_name), handle_status)


def join_name(namespace: str, relative_name: str) -> str:
    return f"{namespace.rstrip('/')}/{relative_name}"

"""The base class of every node: validated parameters, typed topics and steady timers."""

import functools
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import SetBool, Trigger

from robot_core import topics
from robot_core.command_hints import add_namespace_to_hints
from robot_core.config.base import Config
from robot_core.data_types import DiagnosticArray, DiagnosticStatus
from robot_core.errors import InvalidMessageError, UserError
from robot_core.serialization import NANOSECONDS_PER_SECOND
from robot_core.status.base import NodeStatus
from robot_core.topics import QosPreset, Topic

EVENT_DEPTH = 20
DIAGNOSTICS_PERIOD = 1.0  # s


@functools.cache
def get_message_class(name: str) -> Any:
    """Return the rclpy class of a type such as "std_msgs/msg/Header"."""
    package, _, leaf = name.rpartition("/")
    return getattr(__import__(package.replace("/", "."), fromlist=[leaf]), leaf)


def create_qos_profile(preset: QosPreset, *, subscribing: bool) -> QoSProfile:
    """Return the QoS of `preset`. Publishers are reliable, to match tools' default QoS."""
    is_best_effort = subscribing and preset is QosPreset.SENSOR
    is_latched = preset is QosPreset.STATE
    return QoSProfile(
        depth=EVENT_DEPTH if preset is QosPreset.EVENT else 1,
        reliability=ReliabilityPolicy.BEST_EFFORT if is_best_effort else ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
    )


class Publisher[T]:
    """A thread-safe publisher that serializes with the topic's codec."""

    def __init__(self, node: Node, topic: Topic[T]) -> None:
        self._codec = topic.codec
        self._publisher = node.create_publisher(
            get_message_class(topic.codec.message_type),
            topic.name,
            create_qos_profile(topic.qos, subscribing=False),
        )

    @property
    def has_subscribers(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def publish(self, message: T) -> None:
        self._publisher.publish(self._codec.serialize(message))


class RobotNode[C: Config](Node):
    """`config` holds the validated parameters. `options` are those of rclpy's Node."""

    def __init__(self, name: str, config_class: type[C], **options: Any) -> None:
        super().__init__(name, **options)
        self.finished = False  # a node sets this to stop the runtime that spins it
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        for declaration in config_class.get_declarations():
            descriptor = ParameterDescriptor(
                description=declaration.description,
                additional_constraints=f"{declaration.limits} {declaration.unit}".strip(),
                read_only=not declaration.live,
                dynamic_typing=True,  # accepts 1 for a float; config_class validates the type
            )
            self.declare_parameter(declaration.name, declaration.default, descriptor)
        self._parameter_names = {
            declaration.name for declaration in config_class.get_declarations()
        }
        self.config: C = config_class.from_flat_dict(
            {name: self.get_parameter(name).value for name in self._parameter_names}
        )
        self._use_sim_time = self.get_parameter("use_sim_time").value
        self.add_on_set_parameters_callback(self._on_set_parameters)

    def apply_config(self, config: C) -> None:
        """Called before a live parameter changes. Raise UserError to reject the change."""

    def close(self) -> None:
        """Called once at shutdown, while publishing still works. Stop motors and threads here."""

    def create_typed_publisher[T](self, topic: Topic[T]) -> Publisher[T]:
        return Publisher(self, topic)

    def subscribe[T](self, topic: Topic[T], callback: Callable[[T], None]) -> Any:
        """Call `callback` with each decoded message. An invalid message is logged and dropped."""

        def handle_bytes(data: bytes) -> None:
            try:
                message = topic.codec.deserialize(data)
            except ValueError as error:
                self._log_dropped_message(topic, error)
                return
            try:
                callback(message)
            except InvalidMessageError as error:
                self._log_dropped_message(topic, error)

        qos = create_qos_profile(topic.qos, subscribing=True)
        return self.create_subscription(
            get_message_class(topic.codec.message_type), topic.name, handle_bytes, qos, raw=True
        )

    def create_steady_timer(self, period: float, callback: Callable[[], None]) -> Any:
        """Return a timer on the steady clock, which a step of the system clock cannot stall."""
        return self.create_timer(period, callback, clock=self._steady_clock)

    def start_diagnostics(self, get_status: Callable[[], DiagnosticStatus]) -> None:
        """Publish `get_status()` on /diagnostics every second, under this node's full name."""
        publisher = self.create_typed_publisher(topics.DIAGNOSTICS)

        def publish_diagnostics() -> None:
            status = get_status()
            name, message = self.get_fully_qualified_name(), self.qualify_hints(status.message)
            status = replace(status, name=name, message=message)
            publisher.publish(DiagnosticArray(self.get_stamp(), (status,)))

        self.create_steady_timer(DIAGNOSTICS_PERIOD, publish_diagnostics)

    def create_trigger_service(self, name: str, handler: Callable[[], str]) -> None:
        """Create a Trigger service. `handler` returns the response text, or raises UserError."""
        self.create_service(
            Trigger, name, lambda _, response: self._fill_response(response, handler)
        )

    def create_set_bool_service(self, name: str, handler: Callable[[bool], str]) -> None:
        """Create a SetBool service. `handler` returns the response text, or raises UserError."""
        self.create_service(
            SetBool,
            name,
            lambda request, response: self._fill_response(response, lambda: handler(request.data)),
        )

    def qualify_hints(self, message: str) -> str:
        """Return `message` with this node's namespace in each command that it suggests."""
        return add_namespace_to_hints(message, self.get_namespace())

    def qualify_status[S: NodeStatus](self, status: S) -> S:
        """Return `status` with `qualify_hints` applied to its message."""
        message = self.qualify_hints(status.message)
        if message == status.message:
            return status
        return status.model_copy(update={"message": message})

    def get_stamp(self) -> float:
        """Return the ROS time in seconds. Use it only for message stamps."""
        if self._use_sim_time:
            return self.get_clock().now().nanoseconds / NANOSECONDS_PER_SECOND
        return time.time()  # the same clock, and far cheaper to read

    @staticmethod
    def get_steady_time() -> float:
        """Return the steady time in seconds, for logic and timeouts."""
        return time.monotonic()

    def _fill_response(self, response: Any, handler: Callable[[], str]) -> Any:
        try:
            response.success, message = True, handler()
        except UserError as error:
            response.success, message = False, str(error)
        response.message = self.qualify_hints(message)
        return response

    def _log_dropped_message(self, topic: Topic[Any], error: ValueError) -> None:
        self.get_logger().warning(
            f"Dropped a message on {topic.name}: {error}", throttle_duration_sec=5.0
        )

    def _on_set_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        values = {
            change.name: change.value for change in changes if change.name in self._parameter_names
        }
        try:
            config = self.config.with_overrides(values)
            self.apply_config(config)
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.config = config
        for change in changes:
            if change.name == "use_sim_time":
                self._use_sim_time = change.value
        return SetParametersResult(successful=True)

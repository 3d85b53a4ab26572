"""Runs a component as a ROS node."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from robot_core import topics
from robot_core.component import (
    Component,
    ComponentContext,
    LogEntry,
    Output,
    Publication,
    ServiceResult,
)
from robot_core.config.base import Config
from robot_core.data_types import STOP, Level, VelocityStamped
from robot_core.file_io import get_default_state_directory
from robot_core.message_age import get_system_clock_skew
from robot_core.ros.estop_relay import EstopRelay
from robot_core.ros.node import RobotNode
from robot_core.ros.service_client import ServiceClientPool, create_set_parameters_request
from robot_core.status.base import NodeStatus
from robot_core.topics import Topic

DISCOVERY_POLL_PERIOD = 0.2  # s between checks for new subscribers and publishers
BEHAVIOR_COMMAND_TOPICS = {topics.CMD_LINE, topics.CMD_POLICY, topics.CMD_TUNING}


class ComponentNode[C: Config](RobotNode[C]):
    """Connects a component's routing table to ROS. `options` are those of rclpy's Node."""

    def __init__(
        self, component_class: type[Component[C]], config_class: type[C], **options: Any
    ) -> None:
        super().__init__(component_class.name, config_class, **options)
        context = ComponentContext(
            namespace=self.get_namespace(),
            state_directory=get_default_state_directory(),
            get_stamp=lambda _: self.get_stamp(),
            get_clock_skew=get_system_clock_skew,
        )
        self.component = component = component_class(self.config, context)
        self._service_clients = ServiceClientPool(self)
        self._topic_publishers = {
            topic: self.create_typed_publisher(topic)
            for topic in (*component.publications, *component.debug_outputs, component.status_topic)
        }
        self._command_topics = set(component.publications) & BEHAVIOR_COMMAND_TOPICS
        self._estop_relay = EstopRelay(self, self._publish_stop) if self._command_topics else None
        self._subscribed_debug_topics: list[Topic[Any]] = []
        self._fallback_subscriptions: dict[Topic[Any], Any] = {}
        self._published_status: NodeStatus | None = None
        self._log_entry: LogEntry | None = None
        if component.timer_period:
            self._timer = self.create_steady_timer(component.timer_period, self._on_timer)
        self._on_timer()
        for topic in component.subscriptions:
            if topic not in component.fallback_topics:
                self._subscribe_component(topic)
        for name, trigger in component.trigger_services.items():
            self.create_trigger_service(name, partial(self._call_service, trigger))
        for name, set_bool in component.set_bool_services.items():
            self.create_set_bool_service(name, partial(self._call_service, set_bool))
        if component.debug_outputs or component.fallback_topics:
            self.create_steady_timer(DISCOVERY_POLL_PERIOD, self._poll_discovery)
        self.start_diagnostics(lambda: component.get_status(time.monotonic()).to_diagnostic())

    def apply_config(self, config: C) -> None:
        self._send_outputs(self.component.apply_config(config, time.monotonic()))
        self._publish_status()

    def close(self) -> None:
        self._send_outputs(self.component.close(time.monotonic()))

    def _subscribe_component(self, topic: Topic[Any]) -> Any:
        handler = self.component.subscriptions[topic]
        affects_status = topic not in self.component.status_neutral_topics
        is_debug_trigger = topic in self.component.debug_trigger_topics

        def handle_message(message: Any) -> None:
            if outputs := handler(message, time.monotonic()):
                self._send_outputs(outputs)
            if self._subscribed_debug_topics and (outputs or is_debug_trigger):
                self._publish_debug_outputs()
            if affects_status:
                self._publish_status()

        return self.subscribe(topic, handle_message)

    def _on_timer(self) -> None:
        self._send_outputs(self.component.on_timer(time.monotonic()))
        self._publish_status()

    def _call_service(self, handler: Callable[..., ServiceResult], *arguments: bool) -> str:
        try:
            result = handler(*arguments, time.monotonic())
            self._send_outputs(result.outputs)
            return result.message
        finally:
            self._publish_status()

    def _send_outputs(self, outputs: Sequence[Output]) -> None:
        for output in outputs:
            if isinstance(output, Publication):
                relay = self._estop_relay
                if relay and relay.is_pending and output.topic in self._command_topics:
                    self._publish_stop()
                    continue
                self._topic_publishers[output.topic].publish(output.message)
                if output.topic is self.component.heartbeat_topic:
                    self._timer.reset()
            else:
                request = create_set_parameters_request(output.node_name, output.values)
                self._service_clients.send(request, lambda _: None)

    def _publish_stop(self) -> None:
        for topic in self._command_topics:
            self._topic_publishers[topic].publish(VelocityStamped(self.get_stamp(), STOP))

    def _publish_debug_outputs(self) -> None:
        for topic in self._subscribed_debug_topics:
            if (message := self.component.debug_outputs[topic]()) is not None:
                self._topic_publishers[topic].publish(message)

    def _publish_status(self) -> None:
        status = self.component.get_status(time.monotonic())
        if status is self._published_status or status == self._published_status:
            return
        self._published_status = status
        self._topic_publishers[self.component.status_topic].publish(self.qualify_status(status))
        previous_entry, self._log_entry = self._log_entry, self.component.get_log_entry(status)
        if self._log_entry is None or self._log_entry == previous_entry:
            return
        # rclpy does not allow one call site to log at two severities.
        if self._log_entry.level is Level.OK:
            self.get_logger().info(self.qualify_hints(self._log_entry.text))
        else:
            self.get_logger().warning(self.qualify_hints(self._log_entry.text))

    def _poll_discovery(self) -> None:
        self._subscribed_debug_topics = [
            topic
            for topic in self.component.debug_outputs
            if self._topic_publishers[topic].has_subscribers
        ]
        for fallback, preferred in self.component.fallback_topics.items():
            is_needed = not self.count_publishers(self.resolve_topic_name(preferred.name))
            if is_needed and fallback not in self._fallback_subscriptions:
                self._fallback_subscriptions[fallback] = self._subscribe_component(fallback)
            elif not is_needed and fallback in self._fallback_subscriptions:
                self.destroy_subscription(self._fallback_subscriptions.pop(fallback))

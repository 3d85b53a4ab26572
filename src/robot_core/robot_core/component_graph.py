"""Runs components in one thread on the caller's clock, deterministically and without ROS."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from robot_core.component import Component, MessageHandler, Output, ParameterRequest, Publication
from robot_core.config.base import ParameterValue
from robot_core.errors import InvalidMessageError
from robot_core.status.base import NodeStatus
from robot_core.topics import Topic


@dataclass(slots=True)
class _ComponentState:
    component: Component[Any]
    timer_deadline: float = math.inf
    published_status: NodeStatus | None = None
    is_status_subscribed: bool = False  # a status without subscribers is not computed


_get_timer_deadline = attrgetter("timer_deadline")


class _Subscription(NamedTuple):
    handler: MessageHandler
    state: _ComponentState
    affects_status: bool


class ComponentGraph:
    """Delivers messages between components in first-in, first-out order, with no delay.

    Subscribers of one topic are called in the order of `components`. Register listeners with
    `subscribe`, then call `start`. `on_parameter_request` receives the components' requests to set
    the parameters of a node outside the graph, such as the bridge.
    """

    def __init__(
        self,
        components: Sequence[Component[Any]],
        on_parameter_request: Callable[[ParameterRequest, float], None] | None = None,
    ) -> None:
        self.components = {component.name: component for component in components}
        self.next_timer_time = math.inf
        self._states = {component.name: _ComponentState(component) for component in components}
        self._on_parameter_request = on_parameter_request
        self._subscriptions: dict[Topic[Any], list[_Subscription]] = defaultdict(list)
        self._listeners: dict[Topic[Any], list[Callable[[Any, float], None]]] = defaultdict(list)
        self._queue: deque[Output] = deque()
        for state in self._states.values():
            for topic, handler in state.component.subscriptions.items():
                affects_status = topic not in state.component.status_neutral_topics
                self._subscriptions[topic].append(_Subscription(handler, state, affects_status))
        self._update_status_subscriptions()

    def subscribe[T](self, topic: Topic[T], listener: Callable[[T, float], None]) -> None:
        """Call `listener(message, now)` for every later message on `topic`."""
        self._listeners[topic].append(listener)
        self._update_status_subscriptions()

    def start(self, now: float) -> None:
        """Run every component's timer for the first time, and publish the initial statuses."""
        for state in self._states.values():
            self._run_timer(state, now)
        self._deliver_queued(now)

    def publish[T](self, topic: Topic[T], message: T, now: float) -> None:
        """Deliver `message`, and then everything that the components publish in response."""
        self._deliver(topic, message, now)
        self._deliver_queued(now)

    def run_timers(self, now: float) -> None:
        """Run each timer that is due at `now`, once."""
        for state in self._states.values():
            if now >= state.timer_deadline:
                self._run_timer(state, now)
        self._deliver_queued(now)

    def run_timers_until(self, end_time: float) -> None:
        """Run the timers at each of their deadlines up to `end_time`."""
        while self.next_timer_time <= end_time:
            self.run_timers(self.next_timer_time)

    def call_service(self, name: str, now: float, value: bool | None = None) -> str:
        """Call a Trigger service, or a SetBool service with `value`, and return its response."""
        for state in self._states.values():
            if value is None and name in state.component.trigger_services:
                result = state.component.trigger_services[name](now)
            elif value is not None and name in state.component.set_bool_services:
                result = state.component.set_bool_services[name](value, now)
            else:
                continue
            self._enqueue(state, result.outputs, now)
            self._deliver_queued(now)
            return result.message
        raise KeyError(f"no component provides the service '{name}'")

    def set_parameters(self, name: str, values: Mapping[str, ParameterValue], now: float) -> None:
        """Change live parameters of the component `name`. Raise UserError if it rejects them."""
        state = self._states[name]
        config = state.component.config.with_overrides(values)
        self._enqueue(state, state.component.apply_config(config, now), now)
        self._deliver_queued(now)

    def _update_status_subscriptions(self) -> None:
        for state in self._states.values():
            topic = state.component.status_topic
            state.is_status_subscribed = bool(self._subscriptions[topic] or self._listeners[topic])

    def _run_timer(self, state: _ComponentState, now: float) -> None:
        self._restart_timer(state, now)
        self._enqueue(state, state.component.on_timer(now), now)

    def _restart_timer(self, state: _ComponentState, now: float) -> None:
        state.timer_deadline = now + (state.component.timer_period or math.inf)
        self.next_timer_time = min(map(_get_timer_deadline, self._states.values()))

    def _enqueue(self, state: _ComponentState, outputs: Sequence[Output], now: float) -> None:
        """Queue what a handler returned, followed by the component's status if it has changed."""
        self._enqueue_outputs(state, outputs, now)
        if state.is_status_subscribed:
            self._enqueue_status(state, now)

    def _enqueue_outputs(
        self, state: _ComponentState, outputs: Sequence[Output], now: float
    ) -> None:
        self._queue.extend(outputs)
        if heartbeat_topic := state.component.heartbeat_topic:
            for output in outputs:
                if isinstance(output, Publication) and output.topic is heartbeat_topic:
                    self._restart_timer(state, now)

    def _enqueue_status(self, state: _ComponentState, now: float) -> None:
        status = state.component.get_status(now)
        if status is not state.published_status:
            if status != state.published_status:
                self._queue.append(Publication(state.component.status_topic, status))
            state.published_status = status

    def _deliver_queued(self, now: float) -> None:
        queue = self._queue
        while queue:
            output = queue.popleft()
            if isinstance(output, Publication):
                self._deliver(output.topic, output.message, now)
            elif self._on_parameter_request:
                self._on_parameter_request(output, now)

    def _deliver(self, topic: Topic[Any], message: Any, now: float) -> None:
        for listener in self._listeners[topic]:
            listener(message, now)
        for handler, state, affects_status in self._subscriptions[topic]:
            try:
                outputs = handler(message, now)
            except InvalidMessageError:
                continue
            if outputs:
                self._enqueue_outputs(state, outputs, now)
            if affects_status and state.is_status_subscribed:
                self._enqueue_status(state, now)

"""Implements RobotInterface over ROS. The server's thread never blocks on the executor."""

from collections.abc import Sequence
from typing import Any

from robot_cockpit.actions import ACTIONS, ServiceCall, SetBoolCall, SetParameterCall, TriggerCall
from robot_cockpit.client_manager import ResultCallback
from robot_cockpit.messages import ActionRequest
from robot_cockpit.ros.subscription_cache import SubscriptionCache
from robot_cockpit.telemetry import MAX_READING_AGE, create_robot_telemetry
from robot_core import topics
from robot_core.data_types import STOP, JoystickCommand, Velocity, VelocityStamped
from robot_core.ros.estop_relay import EstopRelay
from robot_core.ros.node import RobotNode
from robot_core.ros.service_client import (
    ServiceClientPool,
    ServiceRequest,
    ServiceResponse,
    create_set_bool_request,
    create_set_parameters_request,
    create_trigger_request,
)

POLL_PERIOD = 0.25  # s between discovery checks
NOT_RESPONDING_MESSAGE = "The robot is not responding"


class RobotClient:
    """Public methods are called on the server's thread. RobotInterface documents them."""

    def __init__(self, node: RobotNode[Any]) -> None:
        self._node = node
        self._cache = SubscriptionCache(node)
        self._service_clients = ServiceClientPool(node)
        self._teleop_publisher = node.create_typed_publisher(topics.CMD_TELEOP)
        self._estop_relay = EstopRelay(node, self._cancel_command)
        self._last_velocity = STOP
        self._has_clients = False
        # These are never sent; they identify the services that each action needs.
        self._discovery_requests = {
            name: [_create_request(call, "") for call in action.calls]
            for name, action in ACTIONS.items()
        }
        self._action_availability: dict[str, bool] = {}
        node.create_steady_timer(POLL_PERIOD, self._poll_discovery)

    def set_has_clients(self, has_clients: bool) -> None:
        self._has_clients = has_clients

    def get_telemetry(self, now: float) -> dict[str, Any]:
        availability = self._action_availability.copy()  # the executor's thread adds keys
        return {
            "namespace": self._node.get_namespace(),
            "image_streams": self._cache.get_image_stream_names(),
            "available_actions": [name for name in availability if availability[name]],
            **create_robot_telemetry(self._cache.get_latest, self._cache.get_diagnostics(now), now),
        }

    def get_image(self, stream_name: str) -> bytes:
        return self._cache.get_image(stream_name)

    def send_joystick(self, joystick: JoystickCommand) -> None:
        """Publish STOP instead while the robot is not responding; it may still receive commands."""
        info = self._cache.get_latest(topics.ROBOT_INFO)
        velocity = STOP
        if info and self._is_robot_responding() and not self._estop_relay.is_pending:
            velocity = info.robot.chassis.joystick_to_velocity(joystick)
        self._publish_command(velocity)

    def request_emergency_stop(self, on_result: ResultCallback) -> None:
        self._estop_relay.request_stop()
        if not self._is_robot_responding():
            on_result(False, f"{NOT_RESPONDING_MESSAGE}, so the stop may not have reached it yet.")

    def execute_action(self, request: ActionRequest, on_result: ResultCallback) -> None:
        action = ACTIONS[request.action]
        if not self._action_availability.get(request.action):
            on_result(False, "The node that provides this action is not running.")
        elif action.can_start_motion and not self._is_robot_responding():
            on_result(False, f"{NOT_RESPONDING_MESSAGE}; check its power and its network.")
        else:
            requests = [_create_request(call, request.value) for call in action.calls]
            self._node.executor.create_task(self._send_requests, requests, on_result)

    def _publish_command(self, velocity: Velocity) -> None:
        self._last_velocity = velocity
        self._teleop_publisher.publish(VelocityStamped(self._node.get_stamp(), velocity))

    def _cancel_command(self) -> None:
        """Replace a non-zero command. Any teleop command, even zero, suspends the behaviour."""
        if self._last_velocity != STOP:
            self._publish_command(STOP)

    def _is_robot_responding(self) -> bool:
        """Return whether the arbiter has published a command within MAX_READING_AGE."""
        since = self._node.get_steady_time() - MAX_READING_AGE
        return self._cache.get_latest(topics.CMD_SAFE, since) is not None

    def _send_requests(self, requests: Sequence[ServiceRequest], on_result: ResultCallback) -> None:
        """Send `requests` in order until one fails, and pass the last response to `on_result`."""

        def on_response(response: ServiceResponse) -> None:
            if response.success and len(requests) > 1:
                self._send_requests(requests[1:], on_result)
            else:
                on_result(response.success, response.message)

        self._service_clients.send(requests[0], on_response)

    def _poll_discovery(self) -> None:
        """Create one subscription or client per executor task, so control callbacks run between."""
        if self._cache.update_subscriptions(self._has_clients) or (
            self._has_clients and self._update_action_availability()
        ):
            self._node.executor.create_task(self._poll_discovery)

    def _update_action_availability(self) -> bool:
        """Check each action's services. Return True early after creating an action's clients."""
        for name, requests in self._discovery_requests.items():
            is_first_check = name not in self._action_availability
            self._action_availability[name] = all(
                map(self._service_clients.is_service_ready, requests)
            )
            if is_first_check:
                return True
        return False


def _create_request(call: ServiceCall, parameter_value: str | float) -> ServiceRequest:
    match call:
        case TriggerCall():
            return create_trigger_request(call.service)
        case SetBoolCall():
            return create_set_bool_request(call.service, call.value)
        case SetParameterCall():
            values = {call.parameter_name: parameter_value}
            return create_set_parameters_request(call.node_name, values)

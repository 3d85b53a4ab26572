"""Clients of other nodes' services and parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from robot_core.config.base import Config, ParameterValue
from robot_core.errors import UserError
from robot_core.ros.node import RobotNode
from robot_core.ros.runtime import RosRuntime

DISCOVERY_TIMEOUT = 10.0  # s; discovery takes seconds on a busy machine


@dataclass(frozen=True)
class ServiceRequest:
    service: str
    service_type: Any
    message: Any


@dataclass(frozen=True)
class ServiceResponse:
    success: bool
    message: str


def create_trigger_request(service: str) -> ServiceRequest:
    return ServiceRequest(service, Trigger, Trigger.Request())


def create_set_bool_request(service: str, value: bool) -> ServiceRequest:
    return ServiceRequest(service, SetBool, SetBool.Request(data=value))


def create_set_parameters_request(
    node: str, values: Mapping[str, ParameterValue]
) -> ServiceRequest:
    changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    message = SetParametersAtomically.Request(parameters=changes)
    return ServiceRequest(f"{node}/set_parameters_atomically", SetParametersAtomically, message)


class ServiceClientPool:
    """Sends requests from `node`, with one cached client per service."""

    def __init__(self, node: RobotNode[Any]) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}

    def is_service_ready(self, request: ServiceRequest) -> bool:
        if request.service not in self._clients:
            self._clients[request.service] = self._node.create_client(
                request.service_type, request.service
            )
        return self._clients[request.service].service_is_ready()

    def send(self, request: ServiceRequest, on_response: Callable[[ServiceResponse], None]) -> None:
        """Send `request` without blocking. Call it on the executor's thread."""
        if not self.is_service_ready(request):
            on_response(
                ServiceResponse(False, f"No node provides {request.service}; is the robot running?")
            )
            return
        future = self._clients[request.service].call_async(request.message)
        future.add_done_callback(lambda _: on_response(_convert_response(future.result())))

    def call(
        self, runtime: RosRuntime, request: ServiceRequest, timeout: float = DISCOVERY_TIMEOUT
    ) -> str:
        """Spin until the response arrives and return its text. Raise UserError on failure."""
        responses: list[ServiceResponse] = []
        runtime.spin_or_interrupt(lambda: self.is_service_ready(request), timeout)
        self.send(request, responses.append)
        if not runtime.spin_or_interrupt(lambda: responses, timeout):
            raise UserError(f"{request.service} did not respond; is the robot still running?")
        if not responses[0].success:
            raise UserError(responses[0].message)
        return responses[0].message


class ClientNode(RobotNode[Config]):
    """A node without parameters, for commands that subscribe, publish and call services."""

    def __init__(self, **options: Any) -> None:
        super().__init__("remote", Config, start_parameter_services=False, **options)
        self.service_clients = ServiceClientPool(self)


def _convert_response(response: Any) -> ServiceResponse:
    if hasattr(response, "result"):
        return ServiceResponse(response.result.successful, response.result.reason)
    return ServiceResponse(response.success, response.message)

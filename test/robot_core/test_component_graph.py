"""The in-process graph and the ROS adapter run a component by the same rules."""

from functools import partial

import pytest

from robot_core import topics
from robot_core.component import Component, Publication, ServiceResult
from robot_core.component_graph import ComponentGraph
from robot_core.config.base import Config, define_parameter
from robot_core.data_types import STOP, Velocity, VelocityStamped
from robot_core.errors import InvalidMessageError, UserError
from robot_core.status.bridge import create_bridge_status
from support.waiting import DEFAULT_TIMEOUT


class ScalerConfig(Config):
    scale: float = define_parameter(2.0, "Factor on the linear speed.", live=True, ge=0)


class ScalerComponent(Component[ScalerConfig]):
    """Scales `cmd_vel` while it is armed, and publishes STOP when no command arrives."""

    name = "scaler"
    status_topic = topics.BRIDGE_STATE
    timer_period = 0.25
    heartbeat_topic = topics.CMD_SAFE

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.is_armed = False
        self.publications = [topics.CMD_SAFE]
        self.subscriptions = {topics.CMD_VEL: self.handle_command}
        self.set_bool_services = {topics.ARM: self.set_armed}

    def handle_command(self, velocity, now):
        if velocity.angular:
            raise InvalidMessageError("angular is not 0")
        scaled = Velocity(velocity.linear * self.config.scale * self.is_armed)
        return [Publication(topics.CMD_SAFE, VelocityStamped(now, scaled))]

    def set_armed(self, armed, now):
        self.is_armed = armed
        return ServiceResult("Done.")

    def on_timer(self, now):
        return [Publication(topics.CMD_SAFE, VelocityStamped(now, STOP))]

    def get_status(self, now):
        return create_bridge_status(self.is_armed)


@pytest.fixture
def graph():
    graph = ComponentGraph([ScalerComponent(ScalerConfig())])
    graph.commands, graph.statuses = [], []
    graph.subscribe(topics.CMD_SAFE, lambda command, _: graph.commands.append(command))
    graph.subscribe(topics.BRIDGE_STATE, lambda status, _: graph.statuses.append(status))
    graph.start(0.0)
    return graph


def test_the_status_is_published_only_when_it_changes(graph):
    for armed in (True, True, False):
        assert graph.call_service(topics.ARM, 0.1, armed) == "Done."
    assert [status.armed for status in graph.statuses] == [False, True, False]


def test_a_heartbeat_publication_restarts_the_timer(graph):
    graph.publish(topics.CMD_VEL, Velocity(1.0), 0.125)
    graph.run_timers_until(0.7)
    assert [command.stamp for command in graph.commands] == [0.0, 0.125, 0.375, 0.625]


def test_an_invalid_message_is_dropped(graph):
    graph.publish(topics.CMD_VEL, Velocity(1.0, 1.0), 0.1)
    assert len(graph.commands) == 1


def test_a_parameter_changes_only_to_a_valid_value(graph):
    graph.call_service(topics.ARM, 0.1, True)
    graph.set_parameters("scaler", {"scale": 3}, 0.1)
    with pytest.raises(UserError, match="scale"):
        graph.set_parameters("scaler", {"scale": -1}, 0.1)
    graph.publish(topics.CMD_VEL, Velocity(1.0), 0.1)
    assert graph.commands[-1].velocity == Velocity(3.0)


def test_the_ros_adapter_connects_topics_services_and_parameters(runtime):
    from robot_core.ros import service_client
    from robot_core.ros.component_node import ComponentNode

    runtime.add_node(partial(ComponentNode, ScalerComponent, ScalerConfig))
    client, speeds, statuses = runtime.add_node(service_client.ClientNode), [], []
    client.subscribe(topics.CMD_SAFE, lambda command: speeds.append(command.velocity.linear))
    client.subscribe(topics.BRIDGE_STATE, statuses.append)
    publisher = client.create_typed_publisher(topics.CMD_VEL)
    client.create_steady_timer(0.02, lambda: publisher.publish(Velocity(1.0)))
    call = partial(client.service_clients.call, runtime, timeout=DEFAULT_TIMEOUT)
    call(service_client.create_set_bool_request(topics.ARM, True))
    call(service_client.create_set_parameters_request("scaler", {"scale": 3.0}))
    assert runtime.spin(lambda: 3.0 in speeds and statuses and statuses[-1].armed, DEFAULT_TIMEOUT)

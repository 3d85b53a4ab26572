import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.data_types import ColorClasses
from robot_core.errors import UserError
from robot_core.ros import service_client
from robot_core.ros.node import RobotNode
from robot_core.status.bridge import create_bridge_status


class ExampleConfig(RobotConfig):
    OWNED_LIVE_PARAMETERS = ("color.gain",)


class ExampleNode(RobotNode):
    def __init__(self, **options):
        super().__init__("example", ExampleConfig, **options)
        self.create_set_bool_service("lamp", self.set_lamp)

    def set_lamp(self, on):
        if not on:
            raise UserError("It stays on.")
        return "Lit."


@pytest.fixture
def client(runtime):
    return runtime.add_node(service_client.ClientNode)


def test_an_integer_is_accepted_for_a_float(runtime):
    assert runtime.add_node(ExampleNode, {"chassis.max_speed": 1}).config.chassis.max_speed == 1.0


def test_a_live_parameter_changes_only_to_a_valid_value(runtime, client):
    example = runtime.add_node(ExampleNode)
    client.service_clients.call(
        runtime, service_client.create_set_parameters_request("example", {"color.gain": 4})
    )
    with pytest.raises(UserError, match=r"color\.gain"):
        client.service_clients.call(
            runtime, service_client.create_set_parameters_request("example", {"color.gain": 5})
        )
    with pytest.raises(UserError, match="read-only"):
        client.service_clients.call(
            runtime, service_client.create_set_parameters_request("example", {"color.count": 5})
        )
    assert (example.config.color.gain, example.config.color.count) == (4, 3)


def test_a_service_returns_its_response_or_its_error(runtime, client):
    runtime.add_node(ExampleNode)
    assert (
        client.service_clients.call(runtime, service_client.create_set_bool_request("lamp", True))
        == "Lit."
    )
    with pytest.raises(UserError, match="stays on"):
        client.service_clients.call(runtime, service_client.create_set_bool_request("lamp", False))


def test_a_late_subscriber_gets_the_state(runtime, client):
    status = create_bridge_status(armed=False)
    runtime.add_node(ExampleNode).create_typed_publisher(topics.BRIDGE_STATE).publish(status)
    received = []
    client.subscribe(topics.BRIDGE_STATE, received.append)
    assert runtime.spin(lambda: received, 10)
    assert received == [status]


def test_color_classes_cross_dds_unchanged(runtime, client):
    coverage = np.float32([[1, 0], [0.25, 0.75], [np.nan, np.nan]])
    rgb = np.uint8([[255, 2, 1], [4, 5, 6], [0, 0, 0]])
    sent = ColorClasses(12.5, ("red", "white"), coverage, RobotConfig().color.get_positions(), rgb)
    publisher, received = client.create_typed_publisher(topics.COLOR_CLASSES), []
    client.subscribe(topics.COLOR_CLASSES, received.append)
    client.create_steady_timer(0.02, lambda: publisher.publish(sent))
    assert runtime.spin(lambda: received, 10)
    assert (received[0].stamp, received[0].names) == (sent.stamp, sent.names)
    for field in ("coverage", "positions", "rgb"):
        np.testing.assert_array_equal(getattr(received[0], field), getattr(sent, field))


def test_stamps_follow_the_clock_topic_under_sim_time_and_timers_do_not(runtime, client):
    from rosgraph_msgs.msg import Clock

    example = runtime.add_node(ExampleNode, {"use_sim_time": True})
    clock, paused = client.create_publisher(Clock, "/clock", 1), Clock()
    paused.clock.sec = 42
    ticks = []
    client.create_steady_timer(0.02, lambda: clock.publish(paused))
    example.create_steady_timer(0.02, lambda: ticks.append(example.get_stamp()))
    assert runtime.spin(lambda: ticks.count(42.0) >= 3, 30)
    assert client.get_stamp() > 1e9


def test_no_request_is_sent_after_ctrl_c(runtime, client):
    requests = []
    client.create_set_bool_service("motors", lambda on: requests.append(on) or "")
    client.service_clients.call(runtime, service_client.create_set_bool_request("motors", False))
    runtime.interrupted = True
    with pytest.raises(KeyboardInterrupt):
        client.service_clients.call(runtime, service_client.create_set_bool_request("motors", True))
    runtime.interrupted = False
    client.service_clients.call(runtime, service_client.create_set_bool_request("motors", False))
    assert requests == [False, False]

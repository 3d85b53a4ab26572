"""The bridge node, over DDS and a pseudo-terminal, against the virtual Uno."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from robot_bridge.bridge_node import UPDATE_PERIOD, BridgeNode
from robot_core import topics
from robot_core.config.base import Config
from robot_core.config.robot import RobotConfig
from robot_core.data_types import MotorDuty, Velocity, VelocityStamped
from robot_core.errors import UserError
from robot_core.ros import service_client
from robot_core.ros.node import RobotNode
from robot_core.status.bridge import BridgeReason
from robot_sim.link_model import BLE, USB
from robot_sim.virtual_uno.firmware_model import VirtualUno
from robot_sim.virtual_uno.pty_server import PtyServer
from support.stub_backend import StubBackend
from support.waiting import DEFAULT_TIMEOUT

ROBOT_PARAMETERS = {"sonar.front": True}
MAX_STAMP_AGE = 20  # s; it only checks that stamps are on the ROS clock


class BridgeNodeHarness:
    """A bridge node that starts before its port exists, and a client that commands full speed."""

    def __init__(self, runtime, port, link):
        self.runtime, self.port = runtime, port
        self.bridge = runtime.add_node(BridgeNode, {**ROBOT_PARAMETERS, "port": str(port)})
        self.client = runtime.add_node(service_client.ClientNode)
        self.statuses = self.record_messages(topics.BRIDGE_STATE)
        publisher = self.client.create_typed_publisher(topics.CMD_SAFE)
        self.client.create_steady_timer(
            0.01, lambda: publisher.publish(VelocityStamped(self.client.get_stamp(), Velocity(0.8)))
        )
        self.spin_until(lambda: self.statuses and "does not exist" in self.status.detail)
        robot_config = RobotConfig.from_flat_dict(ROBOT_PARAMETERS)
        self.backend = StubBackend(robot_config)
        self.uno = VirtualUno(self.backend, robot_config, link=link)
        self.server = PtyServer(self.uno, port)

    @property
    def status(self):
        return self.statuses[-1]

    def record_messages(self, topic):
        """Return a list to which each later message on `topic` is appended."""
        messages = []
        self.client.subscribe(topic, messages.append)
        return messages

    def spin_until(self, condition):
        assert self.runtime.spin(condition, DEFAULT_TIMEOUT), self.statuses[-1:]

    def call_service(self, request):
        return self.client.service_clients.call(self.runtime, request)

    def wait_until_driving(self):
        self.spin_until(lambda: self.backend.duty == MotorDuty(1, 1) and self.status.armed)

    def wait_until_stopped(self, reason):
        self.spin_until(
            lambda: self.status.reason_code is reason and self.backend.duty == MotorDuty()
        )
        assert not self.status.armed


@pytest.fixture
def harness(runtime, tmp_path, request):
    harness = BridgeNodeHarness(runtime, tmp_path / "uno", getattr(request, "param", USB))
    try:
        harness.wait_until_driving()
        yield harness
    finally:
        harness.server.close()


@pytest.mark.parametrize("harness", [USB, BLE], indirect=True, ids=["usb", "ble"])
def test_readings_are_published_and_closing_stops_the_motors(harness):
    colors = harness.record_messages(topics.COLOR_RAW)
    ranges = harness.record_messages(topics.RANGE["front"])
    diagnostics = harness.record_messages(topics.DIAGNOSTICS)
    harness.spin_until(lambda: colors and ranges and diagnostics)
    np.testing.assert_array_equal(colors[0].counts, harness.backend.counts)
    assert ranges[0].distance == 2.0
    assert 0 < harness.client.get_stamp() - colors[-1].stamp < MAX_STAMP_AGE
    assert diagnostics[0].statuses[0].values["damaged_out"] == "0"
    harness.bridge.close()
    harness.wait_until_stopped(BridgeReason.DISARMED)


def test_robot_info_holds_the_gain_in_effect(harness):
    infos = harness.record_messages(topics.ROBOT_INFO)
    harness.call_service(service_client.create_set_parameters_request("bridge", {"color.gain": 4}))
    harness.spin_until(lambda: infos and infos[-1].robot.color.gain == 4)
    assert infos[-1].simulated
    assert harness.backend.color_config.gain == 4


def test_robot_info_is_republished_after_a_bag_player_exits(harness):
    infos = harness.record_messages(topics.ROBOT_INFO)
    harness.spin_until(lambda: infos)
    bridge_info, player = infos[0], harness.runtime.add_node(service_client.ClientNode)
    player.create_typed_publisher(topics.ROBOT_INFO).publish(replace(bridge_info, simulated=False))
    harness.spin_until(lambda: infos[-1] != bridge_info)
    harness.runtime.spin(timeout=0.3)
    for publisher in list(player.publishers):
        player.destroy_publisher(publisher)
    harness.spin_until(lambda: infos[-1] == bridge_info)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_exception_in_the_reader_thread_ends_the_node(harness, monkeypatch):
    monkeypatch.setattr("robot_bridge.bridge.Bridge.receive", lambda *_: 1 / 0)
    with pytest.raises(RuntimeError, match="thread has failed"):
        harness.runtime.spin(timeout=DEFAULT_TIMEOUT)


def test_an_emergency_stop_latches_and_its_release_does_not_arm(harness):
    estop_publisher = harness.client.create_typed_publisher(topics.ESTOP)
    harness.spin_until(lambda: estop_publisher.has_subscribers)
    estop_publisher.publish(True)
    estop_publisher.publish(False)
    harness.wait_until_stopped(BridgeReason.ESTOP)
    with pytest.raises(UserError, match="Emergency stop"):
        harness.call_service(service_client.create_set_bool_request(topics.ARM, True))
    harness.call_service(service_client.create_trigger_request(topics.ESTOP_RELEASE))
    harness.wait_until_stopped(BridgeReason.DISARMED)
    harness.call_service(service_client.create_set_bool_request(topics.ARM, True))
    harness.wait_until_driving()


@pytest.mark.parametrize(
    "topic",
    [
        topics.CMD_SAFE,
        topics.COLOR_RAW,
        topics.RANGE["front"],
        topics.RANGE["rear"],
        topics.ROBOT_INFO,
    ],
    ids=lambda topic: topic.name,
)
def test_a_conflicting_publisher_disarms(harness, topic):
    harness.client.create_typed_publisher(topic)
    harness.wait_until_stopped(BridgeReason.CONFLICTING_PUBLISHER)
    assert topic.name in harness.status.detail


@pytest.mark.parametrize(
    ("topic", "allowed_node_names", "conflicting_node_name"),
    [
        (topics.IMAGE_COMPRESSED, ["camera", "camera"], "script"),
        (topics.CMD_POLICY, ["policy"], "script"),
        (topics.CMD_VEL, ["keyboard", "joystick"], "rosbag2_player"),
    ],
    ids=["camera", "policy", "teleop"],
)
def test_a_second_source_or_a_bag_player_disarms_but_a_restarted_node_does_not(
    harness, topic, allowed_node_names, conflicting_node_name
):
    def add_publisher(node_name):
        node = harness.runtime.add_node(partial(RobotNode, node_name, Config))
        node.create_typed_publisher(topic)

    for node_name in allowed_node_names:
        add_publisher(node_name)
    assert not harness.runtime.spin(lambda: not harness.status.armed, 3 * UPDATE_PERIOD)
    add_publisher(conflicting_node_name)
    harness.wait_until_stopped(BridgeReason.CONFLICTING_PUBLISHER)
    assert topic.name in harness.status.detail


def test_after_replugging_the_bridge_stays_disarmed_until_a_button_press(harness):
    button_events = harness.record_messages(topics.BUTTON)
    harness.server.close()
    harness.spin_until(lambda: not harness.status.connected)
    harness.uno.reset()
    harness.server = PtyServer(harness.uno, harness.port)
    harness.wait_until_stopped(BridgeReason.DISARMED)
    with harness.server.lock:
        harness.uno.press_button()
    harness.wait_until_driving()
    harness.spin_until(lambda: button_events == ["press"])

"""The arbiter node over DDS."""

import math

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from robot_bridge.bridge_node import BridgeNode
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.data_types import STOP, Velocity, VelocityStamped
from robot_core.ros import service_client
from robot_core.status.arbiter import ArbiterReason, CommandSource, Mode
from robot_core.status.bridge import create_bridge_status
from robot_safety.arbiter_node import ArbiterNode
from robot_sim.virtual_uno.firmware_model import VirtualUno
from robot_sim.virtual_uno.pty_server import PtyServer
from support.stub_backend import StubBackend
from support.waiting import DEFAULT_TIMEOUT

PUBLISH_PERIOD = 0.02  # s
LINE_VELOCITY, TELEOP_VELOCITY = Velocity(0.4), Velocity(0.1, 0.5)


def test_status_is_published_and_logged_when_the_source_or_the_mode_changes(runtime, capfd):
    runtime.add_node(ArbiterNode, {"mode": "line"})
    client = runtime.add_node(service_client.ClientNode)
    velocities, statuses, diagnostics = [], [], []
    client.subscribe(topics.CMD_SAFE, lambda command: velocities.append(command.velocity))
    client.subscribe(topics.ARBITER_STATE, statuses.append)
    client.subscribe(topics.DIAGNOSTICS, lambda array: diagnostics.extend(array.statuses))
    bridge_publisher, line_publisher, teleop_publisher = map(
        client.create_typed_publisher, (topics.BRIDGE_STATE, topics.CMD_LINE, topics.CMD_VEL)
    )
    client.create_steady_timer(
        PUBLISH_PERIOD,
        lambda: line_publisher.publish(VelocityStamped(client.get_stamp(), LINE_VELOCITY)),
    )

    def wait_for_decision(velocity, reason, driver=CommandSource.NONE):
        def is_reached():
            latest = [(status.reason_code, status.driver) for status in statuses[-1:]]
            return velocities[-1:] == [velocity] and latest == [(reason, driver)]

        assert runtime.spin(is_reached, DEFAULT_TIMEOUT), statuses[-1:]

    wait_for_decision(STOP, ArbiterReason.DISARMED)
    assert runtime.spin(
        lambda: diagnostics and line_publisher.has_subscribers and teleop_publisher.has_subscribers,
        DEFAULT_TIMEOUT,
    )
    assert "rovuno arm" in diagnostics[0].message
    assert set(velocities) == {STOP}
    bridge_publisher.publish(create_bridge_status(armed=True))
    wait_for_decision(LINE_VELOCITY, ArbiterReason.DRIVING, CommandSource.LINE)
    teleop_velocity = TELEOP_VELOCITY
    teleop_timer = client.create_steady_timer(
        PUBLISH_PERIOD, lambda: teleop_publisher.publish(teleop_velocity)
    )
    wait_for_decision(TELEOP_VELOCITY, ArbiterReason.DRIVING, CommandSource.TELEOP)
    teleop_velocity = Velocity(math.nan)
    wait_for_decision(STOP, ArbiterReason.INVALID_COMMAND, CommandSource.TELEOP)
    teleop_timer.cancel()
    wait_for_decision(STOP, ArbiterReason.SUSPENDED)
    client.service_clients.call(runtime, service_client.create_trigger_request(topics.RESUME))
    wait_for_decision(LINE_VELOCITY, ArbiterReason.DRIVING, CommandSource.LINE)
    client.service_clients.call(
        runtime, service_client.create_set_parameters_request("arbiter", {"mode": "imitation"})
    )
    assert runtime.spin(lambda: statuses[-1].mode is Mode.IMITATION, DEFAULT_TIMEOUT)
    wait_for_decision(STOP, ArbiterReason.COMMAND_TIMEOUT)
    assert capfd.readouterr().err.count("rovuno arm") == 1


def test_bridge_disarms_when_the_arbiter_publisher_is_destroyed(runtime, tmp_path, monkeypatch):
    """The timeout is disabled, because a new arbiter may start before it elapses."""
    monkeypatch.setattr("robot_bridge.bridge.ARBITER_TIMEOUT", 1e9)
    client, statuses = runtime.add_node(service_client.ClientNode), []
    client.subscribe(topics.BRIDGE_STATE, statuses.append)
    runtime.add_node(BridgeNode, {"port": str(tmp_path / "uno")})
    command_publisher = client.create_typed_publisher(topics.CMD_SAFE)
    command_timer = client.create_steady_timer(
        PUBLISH_PERIOD, lambda: command_publisher.publish(VelocityStamped(client.get_stamp(), STOP))
    )
    with PtyServer(VirtualUno(StubBackend(RobotConfig()), RobotConfig()), tmp_path / "uno"):
        assert runtime.spin(lambda: statuses and statuses[-1].armed, DEFAULT_TIMEOUT)
        command_timer.cancel()
        client.destroy_publisher(
            next(publisher for publisher in client.publishers if "safe" in publisher.topic)
        )
        assert runtime.spin(lambda: not statuses[-1].armed, DEFAULT_TIMEOUT)

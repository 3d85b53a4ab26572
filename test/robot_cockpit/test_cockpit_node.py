"""The cockpit node, with a WebSocket client on one side and real ROS nodes on the other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from robot_cockpit.cockpit_node import CockpitNode
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorClasses, Frame, Level, RangeReading
from robot_core.ros.service_client import ClientNode
from robot_core.status.bridge import BridgeStatus
from support.cockpit import TURN_LEFT, connect_client, get_status_field
from support.monitored_run import start_monitored_run
from support.waiting import DEFAULT_TIMEOUT, wait_until

IDLE_TOPICS = {topics.ESTOP.name, topics.BRIDGE_STATE.name}
OBSERVATION_DURATION = 0.6  # s; more than two periods of the cockpit's discovery timer


@pytest.fixture
def cockpit(runtime):
    return runtime.add_node(CockpitNode, {"port": 0})


@pytest.fixture
def robot_node(runtime):
    return runtime.add_node(ClientNode)


def publish_periodically(node, topic, message):
    publisher = node.create_typed_publisher(topic)
    node.create_steady_timer(0.05, lambda: publisher.publish(message))
    return publisher


def run_client(runtime, cockpit, scenario):
    """Return the result of `await scenario(client)`, run on a thread while the nodes spin."""

    async def connect_and_run():
        async with connect_client(cockpit.url) as client:
            return await scenario(client)

    with ThreadPoolExecutor() as pool:
        future = pool.submit(asyncio.run, connect_and_run())
        runtime.spin(future.done)
        return future.result()


def get_subscribed_topics(node):
    return {subscription.topic for subscription in node.subscriptions}


def test_the_camera_is_subscribed_to_only_while_a_client_is_connected(runtime, cockpit, robot_node):
    blue_image = np.full((48, 64, 3), (255, 0, 0), np.uint8)
    camera = publish_periodically(robot_node, topics.IMAGE, Frame(1.0, blue_image))
    assert not runtime.spin(lambda: camera.has_subscribers, OBSERVATION_DURATION)

    async def fetch_image(client):
        await client.wait_for_telemetry(lambda telemetry: "camera" in telemetry["image_streams"])
        async with connect_client(cockpit.url, "/images/camera") as image_client:
            while not (data := await image_client.request_image()):
                pass
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)

    for _ in range(2):
        np.testing.assert_allclose(run_client(runtime, cockpit, fetch_image), blue_image, atol=3)
        assert runtime.spin(
            lambda: not camera.has_subscribers and get_subscribed_topics(cockpit) == IDLE_TOPICS,
            DEFAULT_TIMEOUT,
        )


def test_non_finite_sensor_values_are_sent_as_named_states(runtime, cockpit, robot_node):
    config = RobotConfig.from_flat_dict(
        {"sonar.front": True, "sonar.left": True, "sonar.rear": True}
    )
    coverage = np.float32([[0.9, 0.1], [0.3, 0.3], [np.nan, np.nan]])
    rgb = np.zeros((3, 3), np.uint8)
    classes = ColorClasses(1.0, ("red", "white"), coverage, config.color.get_positions(), rgb)
    publish_periodically(robot_node, topics.ROBOT_INFO, RobotInfo(simulated=True, robot=config))
    publish_periodically(robot_node, topics.COLOR_CLASSES, classes)
    publish_periodically(robot_node, topics.RANGE["front"], RangeReading(1.0, "front", np.inf))
    publish_periodically(robot_node, topics.RANGE["left"], RangeReading(1.0, "left", -np.inf))

    def has_all_readings(telemetry):
        states = [reading["state"] for reading in telemetry["ranges"].values()]
        return telemetry["colors"] and states == ["no_echo", "too_near", "no_reading"]

    telemetry = run_client(
        runtime, cockpit, lambda client: client.wait_for_telemetry(has_all_readings)
    )
    assert [color["label"] for color in telemetry["colors"]] == ["red", "unsure", "failed"]


def test_a_robot_that_is_not_responding_is_neither_armed_nor_driven(runtime, cockpit, robot_node):
    arm_requests, commands = [], []
    robot_node.create_set_bool_service(topics.ARM, lambda value: arm_requests.append(value) or "")
    robot_node.subscribe(topics.CMD_TELEOP, commands.append)
    info = RobotInfo(simulated=True, robot=RobotConfig())
    publish_periodically(robot_node, topics.ROBOT_INFO, info)

    async def drive_arm_and_stop(client):
        await client.wait_for_telemetry(lambda telemetry: telemetry["robot"])
        await client.wait_for_telemetry(lambda _: commands, joystick=TURN_LEFT)
        assert "not responding" in (await client.request_action("arm"))["text"]
        await client.socket.send_json({"type": "estop"})
        assert "not responding" in (await client.wait_for_result())["text"]

    run_client(runtime, cockpit, drive_arm_and_stop)
    assert arm_requests == []
    assert not any(command.velocity.angular for command in commands)


def test_an_emergency_stop_repeats_after_the_client_disconnects_until_the_bridge_latches_it(
    runtime, cockpit, robot_node
):
    async def send_estop(client):
        await client.socket.send_json({"type": "estop"})
        await client.wait_for_result()

    run_client(runtime, cockpit, send_estop)
    estop_messages = []
    robot_node.subscribe(topics.ESTOP, estop_messages.append)
    assert runtime.spin(lambda: estop_messages, DEFAULT_TIMEOUT)
    robot_node.create_typed_publisher(topics.BRIDGE_STATE).publish(
        BridgeStatus(level=Level.OK, message="", connected=True, armed=False, estop=True)
    )

    def is_estop_repeated():
        estop_messages.clear()
        return runtime.spin(lambda: estop_messages, OBSERVATION_DURATION)

    wait_until(lambda: not is_estop_repeated())


def test_two_robots_in_different_namespaces_have_independent_cockpits(domain, tmp_path):
    async def drive_both(run_a, run_b):
        async with (
            connect_client(run_a.cockpit_url) as client_a,
            connect_client(run_b.cockpit_url) as client_b,
        ):
            await client_a.wait_for_telemetry(lambda _: run_a.is_moving(), joystick=TURN_LEFT)
            assert not any(any(duty) for _, *duty in run_b.read_duties())
            await client_a.socket.send_json({"type": "estop"})
            await client_a.wait_for_telemetry(
                lambda telemetry: get_status_field(telemetry, "bridge", "estop")
            )
            telemetry = await client_b.wait_for_telemetry(
                lambda telemetry: run_b.is_moving() and "bridge" in telemetry["diagnostics"],
                joystick=TURN_LEFT,
            )
            assert telemetry["namespace"] == "/b"
            assert get_status_field(telemetry, "bridge", "estop") is False
            diagnostic = telemetry["diagnostics"]["bridge"]
            assert not BridgeStatus(level=Level.OK, message="", **diagnostic["values"]).estop
            wait_until(lambda: not run_a.is_moving())

    arguments = "teleop --sim --params sim_differential --namespace"
    with (
        start_monitored_run(tmp_path / "a", f"{arguments} a") as run_a,
        start_monitored_run(tmp_path / "b", f"{arguments} b") as run_b,
    ):
        assert run_a.cockpit_url != run_b.cockpit_url
        asyncio.run(drive_both(run_a, run_b))

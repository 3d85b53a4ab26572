"""A behaviour node holds an emergency stop that the bridge has not confirmed."""

from functools import partial

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from robot_core import topics
from robot_core.component import Component, Publication
from robot_core.config.base import Config
from robot_core.data_types import STOP, Velocity, VelocityStamped
from robot_core.ros.component_node import ComponentNode
from robot_core.ros.service_client import ClientNode
from robot_core.status.bridge import create_bridge_status
from support.waiting import DEFAULT_TIMEOUT

FORWARD_VELOCITY = Velocity(0.5)


class ForwardDriver(Component):
    name, timer_period = "driver", 0.02
    status_topic = topics.Topic("driver/state", topics.BRIDGE_STATE.codec, topics.QosPreset.STATE)

    def __init__(self, config, context):
        super().__init__(config, context)
        self.publications = (topics.CMD_POLICY,)

    def on_timer(self, now):
        return [Publication(topics.CMD_POLICY, VelocityStamped(now, FORWARD_VELOCITY))]

    def get_status(self, now):
        return create_bridge_status(armed=True)


def test_commands_are_zero_and_the_stop_repeats_until_the_bridge_latches_it(runtime):
    runtime.add_node(partial(ComponentNode, ForwardDriver, Config))
    client, velocities, estop_messages = runtime.add_node(ClientNode), [], []
    client.subscribe(topics.CMD_POLICY, lambda command: velocities.append(command.velocity))
    client.subscribe(topics.ESTOP, estop_messages.append)
    assert runtime.spin(lambda: FORWARD_VELOCITY in velocities, DEFAULT_TIMEOUT)
    client.create_typed_publisher(topics.ESTOP).publish(True)
    assert runtime.spin(lambda: len(estop_messages) >= 4, DEFAULT_TIMEOUT)
    assert set(velocities[velocities.index(STOP) :]) == {STOP}
    latched_status = create_bridge_status(armed=False).model_copy(update={"estop": True})
    client.create_typed_publisher(topics.BRIDGE_STATE).publish(latched_status)
    assert runtime.spin(lambda: velocities[-1] == FORWARD_VELOCITY, DEFAULT_TIMEOUT)

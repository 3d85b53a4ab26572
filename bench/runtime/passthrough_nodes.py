"""The latency baseline: a ring of four nodes that forward a message, on rclpy's default executor.

    python passthrough_nodes.py PORT NODE_INDEX...

Node 0 reads and writes the serial port, as the bridge does.
"""

import contextlib
import sys
import threading

import rclpy
import serial
from geometry_msgs.msg import TwistStamped
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node

NODE_COUNT = 4
DUMMY_MOTOR_FRAME = bytes(13)


def create_passthrough_node(index: int, port_name: str) -> Node:
    node = Node(f"passthrough{index}")
    publisher = node.create_publisher(TwistStamped, f"hop{(index + 1) % NODE_COUNT}", 1)
    if index:
        node.create_subscription(TwistStamped, f"hop{index}", publisher.publish, 1)
        return node
    port = serial.Serial(port_name)
    node.create_subscription(TwistStamped, "hop0", lambda _: port.write(DUMMY_MOTOR_FRAME), 1)

    def forward_readings() -> None:
        while port.read(1) + port.read(port.in_waiting) and rclpy.ok():
            publisher.publish(TwistStamped())

    threading.Thread(target=forward_readings, daemon=True).start()
    return node


if __name__ == "__main__":
    rclpy.init()
    executor = SingleThreadedExecutor()
    for argument in sys.argv[2:]:
        executor.add_node(create_passthrough_node(int(argument), sys.argv[1]))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()

"""Holds an emergency stop on the machine where it was requested, until the bridge latches it."""

from collections.abc import Callable
from typing import Any

from robot_core import topics
from robot_core.ros.node import RobotNode
from robot_core.status.bridge import BridgeStatus

REPEAT_PERIOD = 0.1  # s


class EstopRelay:
    """Every node that sends motion commands has one, and sends zero while `is_pending`.

    After a network outage, a motion command could otherwise reach the robot before the stop does,
    and the stop of a process that has exited would never reach it.

    Args:
        node: The node that sends the commands.
        on_stop: Called when a stop becomes pending, to replace a command that DDS still holds.
    """

    def __init__(self, node: RobotNode[Any], on_stop: Callable[[], None]) -> None:
        self.is_pending = False
        self._is_latched = False
        self._on_stop = on_stop
        self._publisher = node.create_typed_publisher(topics.ESTOP)
        self._timer = node.create_steady_timer(REPEAT_PERIOD, self._repeat_stop)
        node.subscribe(topics.ESTOP, self._handle_estop)
        node.subscribe(topics.BRIDGE_STATE, self._handle_bridge_status)

    def request_stop(self) -> None:
        """Publish an emergency stop. It is thread-safe."""
        self._publisher.publish(True)

    def _handle_estop(self, is_requested: bool) -> None:
        if is_requested and not (self._is_latched or self.is_pending):
            self.is_pending = True
            self._on_stop()
            self._timer.reset()

    def _handle_bridge_status(self, status: BridgeStatus) -> None:
        self._is_latched = status.estop
        if status.estop:
            self.is_pending = False

    def _repeat_stop(self) -> None:
        if self.is_pending:
            self.request_stop()
        else:
            self._timer.cancel()

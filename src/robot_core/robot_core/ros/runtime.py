"""Runs nodes on one events executor, and closes them on every kind of shutdown."""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.logging import get_logging_directory
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from robot_core.config.base import ParameterValue
from robot_core.errors import UserError
from robot_core.ros import discovery
from robot_core.ros.node import RobotNode
from robot_core.ros.node_lock import lock_nodes

SIGNAL_POLL_PERIOD = 0.1  # s; the maximum delay until a signal is handled
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
NO_LOG_FILE_ARGUMENTS = ["--ros-args", "--disable-external-lib-logs"]


class RosRuntime:
    """A context manager for a ROS context and its nodes. On the main thread it handles SIGINT.

    Args:
        arguments: ROS's command-line arguments.
        network: Opens DDS discovery to the subnet; None keeps the setting of the environment.
        is_client: The process only sends requests to a robot, such as a stop. It then depends on
            no log file, no shared memory and no particular middleware.
    """

    def __init__(
        self,
        arguments: list[str] | None = None,
        network: bool | None = False,
        *,
        is_client: bool = False,
    ) -> None:
        if network is not None or discovery.DISCOVERY_RANGE_VARIABLE not in os.environ:
            discovery.apply_environment(bool(network), is_client)
        if discovery.is_loopback_only() and not is_client:
            # With RMW_IMPLEMENTATION unset, only the loaded library reveals the middleware.
            discovery.check_loopback_support(rclpy.get_rmw_implementation_identifier())
        arguments = arguments or []
        if is_client or not _can_write_log_file():
            arguments = [*arguments, *NO_LOG_FILE_ARGUMENTS]
        self.interrupted = False
        self._cleanup = ExitStack()
        # A signal only sets a flag, so that a second Ctrl-C cannot interrupt stopping the motors.
        for signal_number in (
            STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        ):
            self._cleanup.callback(
                signal.signal, signal_number, signal.signal(signal_number, self._handle_signal)
            )
        self._context = rclpy.Context()
        rclpy.init(
            args=arguments,
            context=self._context,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self._cleanup.callback(self._context.try_shutdown)
        self._executor = EventsExecutor(context=self._context)
        self._cleanup.callback(self._executor.shutdown)
        self._node_closers = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._node_closers.close()

    def add_node[N: RobotNode[Any]](
        self,
        node_class: Callable[..., N],
        values: Mapping[str, ParameterValue] | None = None,
        namespace: str | None = None,
    ) -> N:
        """Start a node with these parameter values. Nodes are closed in reverse order."""
        overrides = [Parameter(name, value=value) for name, value in (values or {}).items()]
        node = node_class(context=self._context, namespace=namespace, parameter_overrides=overrides)
        self._cleanup.callback(node.destroy_node)
        self._cleanup.callback(self._executor.remove_node, node)
        self._node_closers.callback(node.close)
        self._executor.add_node(node)
        gc.freeze()  # a full garbage collection of the imported modules would block for 40 ms
        return node

    def spin(self, until: Callable[[], object] = bool, timeout: float = float("inf")) -> bool:
        """Spin until `until()` is true. Return False after a signal or `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not until():
            remaining_time = deadline - time.monotonic()
            if self.interrupted or remaining_time <= 0:
                return False
            # The executor's own spin() ignores signals and timers in the community wheels.
            self._executor.spin_once(timeout_sec=min(SIGNAL_POLL_PERIOD, remaining_time))
        return True

    def spin_or_interrupt(self, until: Callable[[], object], timeout: float) -> bool:
        """As `spin`, but raise KeyboardInterrupt after a signal."""
        is_satisfied = self.spin(until, timeout)
        if self.interrupted:
            raise KeyboardInterrupt
        return is_satisfied

    def _handle_signal(self, *_: object) -> None:
        self.interrupted = True


def _can_write_log_file() -> bool:
    """Return whether ROS can create its log file. If it cannot, `rclpy.init` fails."""
    try:
        directory = Path(get_logging_directory())
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except (OSError, RuntimeError):  # RuntimeError: there is no home directory
        return False
    return True


def run_node(node_class: Callable[..., RobotNode[Any]]) -> int:
    """Run one node until it finishes or is signalled, and return the exit status."""
    # ros2 launch forwards the terminal's SIGINT, so a second one may arrive during shutdown.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with RosRuntime(sys.argv, network=None) as runtime, ExitStack() as locks:
            node = runtime.add_node(node_class)
            # A restarted node may overlap its predecessor, so a held lock is not an error here.
            with suppress(UserError):
                locks.enter_context(lock_nodes(node.get_namespace(), [node.get_name()]))
            runtime.spin(lambda: node.finished)
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    return 0

"""Runs the web server on its own thread, so that clients cannot delay the control loop.

Until the first connection, the thread only waits on the port. Importing aiohttp takes longer than
starting most nodes, and a run with no client does not need it.
"""

import select
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from robot_cockpit.auth import AccessPolicy
from robot_cockpit.client_manager import RobotInterface

IMPORT_SWITCH_INTERVAL = 0.0002  # s; the GIL's switch interval while aiohttp is imported


class ServerThread:
    """Serves on the listening socket `listener` from construction until `close`."""

    def __init__(
        self, listener: socket.socket, access_policy: AccessPolicy, robot: RobotInterface
    ) -> None:
        self._shutdown_sender, shutdown_receiver = socket.socketpair()
        self._thread = threading.Thread(
            target=_run_server,
            args=[listener, shutdown_receiver, access_policy, robot],
            name="cockpit",
            daemon=True,
        )
        self._thread.start()

    def close(self) -> None:
        self._shutdown_sender.close()
        self._thread.join()


def _run_server(
    listener: socket.socket,
    shutdown_receiver: socket.socket,
    access_policy: AccessPolicy,
    robot: RobotInterface,
) -> None:
    with listener, shutdown_receiver:
        readable_sockets, _, _ = select.select([listener, shutdown_receiver], [], [])
        if shutdown_receiver in readable_sockets:
            return
        # The robot may be moving, and the executor's thread waits for the GIL for up to one switch
        # interval after each call into ROS.
        with _override_switch_interval(IMPORT_SWITCH_INTERVAL):
            from robot_cockpit.web_app import WebApp
        WebApp(access_policy, robot).serve(listener, shutdown_receiver)


@contextmanager
def _override_switch_interval(interval: float) -> Iterator[None]:
    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(interval)
    try:
        yield
    finally:
        sys.setswitchinterval(previous_interval)

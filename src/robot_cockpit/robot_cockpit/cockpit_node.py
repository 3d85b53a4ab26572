"""The `cockpit` node: serves the web page for teleoperation, monitoring and recording."""

from typing import Any

from robot_cockpit.auth import AccessPolicy
from robot_cockpit.config import CockpitConfig
from robot_cockpit.ros.robot_client import RobotClient
from robot_cockpit.server import ServerThread
from robot_cockpit.server_address import create_listener, format_startup_message, get_page_urls
from robot_core.progress import log_progress
from robot_core.ros import discovery
from robot_core.ros.node import RobotNode
from robot_core.ros.runtime import run_node


class CockpitNode(RobotNode[CockpitConfig]):
    """`url` is the address of the page, including the token if there is one."""

    def __init__(self, **options: Any) -> None:
        super().__init__("cockpit", CockpitConfig, **options)
        access_policy = AccessPolicy.from_config(self.config)
        listener = create_listener(self.config)
        urls = get_page_urls(listener.getsockname()[1], access_policy.token)
        self.url = urls[0]
        self._server = ServerThread(listener, access_policy, RobotClient(self))
        is_dds_local = discovery.is_loopback_only()
        # The node's logger would publish the token on /rosout, for the whole network to read.
        log_progress(format_startup_message(urls, self.config.network, is_dds_local))

    def close(self) -> None:
        self._server.close()


def main() -> int:
    return run_node(CockpitNode)

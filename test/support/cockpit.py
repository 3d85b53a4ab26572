"""Test doubles for both sides of the cockpit's server: a WebSocket client and a robot.

Run as a program with a cockpit URL, it turns left until interrupted and prints each telemetry
message as a line of JSON.
"""

import asyncio
import contextlib
import json
import sys
import time
from urllib.parse import urlsplit

import aiohttp

from support.waiting import DEFAULT_TIMEOUT

TURN_LEFT = (0.7, 0.0)  # steer, throttle


class FakeRobot:
    """A RobotInterface that records its calls, and returns `telemetry` and `image`."""

    def __init__(self):
        self.joystick_commands = []
        self.action_names = []
        self.estop_count = 0
        self.has_clients = False
        self.telemetry = {}
        self.image = b""

    def set_has_clients(self, has_clients):
        self.has_clients = has_clients

    def get_telemetry(self, now):
        return self.telemetry

    def get_image(self, stream_name):
        return self.image

    def send_joystick(self, joystick):
        self.joystick_commands.append(joystick)

    def request_emergency_stop(self, on_result):
        self.estop_count += 1

    def execute_action(self, request, on_result):
        self.action_names.append(request.action)
        on_result(True, "")


def get_status_field(telemetry, node_name, key):
    """Return a field of a node's status, or None if the cockpit has not received that status."""
    return telemetry["statuses"].get(node_name, {}).get(key)


class CockpitClient:
    """Implements the page's protocol on the aiohttp WebSocket `socket`."""

    def __init__(self, socket):
        self.socket = socket

    async def wait_for_telemetry(self, condition=bool, joystick=None):
        """Return the first telemetry that satisfies `condition`.

        Respond to each one with `joystick` (steer, throttle), or else with an acknowledgment.
        """
        response = {"type": "ack"}
        if joystick:
            response = {"type": "drive", "steer": joystick[0], "throttle": joystick[1]}
        async with asyncio.timeout(DEFAULT_TIMEOUT):
            while True:
                telemetry = await self.socket.receive_json()
                await self.socket.send_json({**response, "telemetry_time": telemetry["time"]})
                if condition(telemetry):
                    return telemetry

    async def wait_for_result(self):
        """Return the next result of an action request or an emergency stop."""
        telemetry = await self.wait_for_telemetry(lambda telemetry: telemetry["results"])
        return telemetry["results"][0]

    async def request_action(self, action, value=""):
        """Wait until `action` is available, request it, and return its result."""
        start_time = time.monotonic()
        telemetry = await self.wait_for_telemetry(
            lambda telemetry: (
                telemetry["time"] > start_time and action in telemetry["available_actions"]
            )
        )
        request = {"type": "action", "action": action, "value": value}
        await self.socket.send_json({**request, "telemetry_time": telemetry["time"]})
        return await self.wait_for_result()

    async def request_image(self):
        """Return the next image of an image stream, or b"" if the server has no new one."""
        await self.socket.send_str("next")
        return await self.socket.receive_bytes()


@contextlib.asynccontextmanager
async def connect_client(url, path="/control"):
    """Yield a CockpitClient on the WebSocket `path` of the cockpit at `url`, with its token."""
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(urlsplit(url)._replace(path=path).geturl()) as socket,
    ):
        yield CockpitClient(socket)


async def _turn_left(url):
    async with connect_client(url) as client:
        await client.wait_for_telemetry(
            lambda telemetry: print(json.dumps(telemetry), flush=True), joystick=TURN_LEFT
        )


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_turn_left(sys.argv[1]))

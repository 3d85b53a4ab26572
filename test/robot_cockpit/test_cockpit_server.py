"""The web server on loopback, with a fake robot: access control, input validation and limits."""

import asyncio
import contextlib
import http.client
import re
import socket
import subprocess
import sys
from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import WSCloseCode

from robot_cockpit.actions import ACTIONS
from robot_cockpit.auth import AccessPolicy
from robot_cockpit.config import CockpitConfig
from robot_cockpit.control_lock import MAX_COMMAND_AGE, NEUTRAL_JOYSTICK, LockState
from robot_cockpit.messages import MAX_MESSAGE_SIZE
from robot_cockpit.server import ServerThread
from robot_cockpit.server_address import create_listener
from robot_cockpit.web_app import MAX_WEBSOCKET_COUNT, STATIC_DIRECTORY
from robot_core.errors import UserError
from support.cockpit import FakeRobot, connect_client
from support.waiting import wait_until

PROTECTED_PATHS = ("/", "/control", "/images/camera", "/images/map")
SUCCESS_STATUSES = (101, 200)
UPGRADE_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@dataclass(frozen=True)
class RunningServer:
    robot: FakeRobot
    port: int
    query: str  # holds the token

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/{self.query}"

    def get(self, target, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", target, headers=UPGRADE_HEADERS | headers)
            return connection.getresponse()


@contextlib.contextmanager
def start_server(**parameters):
    """Yield a server with the access policy of `parameters`. It always listens on loopback."""
    access_policy, robot = AccessPolicy.from_config(CockpitConfig(**parameters)), FakeRobot()
    listener = create_listener(CockpitConfig(port=0))
    port = listener.getsockname()[1]
    with contextlib.closing(ServerThread(listener, access_policy, robot)):
        yield RunningServer(robot, port, f"?token={access_policy.token}")


@pytest.fixture(params=[False, True], ids=["local", "network"])
def server(request):
    with start_server(network=request.param) as running_server:
        yield running_server


@pytest.fixture
def local_server():
    with start_server() as running_server:
        yield running_server


async def acquire_control_lock(client):
    """Drive forward until `client` owns the lock, and return that telemetry."""
    return await client.wait_for_telemetry(
        lambda telemetry: telemetry["control_lock"] == LockState.OWNED, joystick=(0, 0.5)
    )


@pytest.mark.parametrize("path", PROTECTED_PATHS)
def test_a_missing_or_wrong_token_is_rejected(path):
    with start_server(network=True) as server, start_server(network=True) as other_server:
        wrong_token_queries = (other_server.query, server.query[:-1], server.query + "x")
        for query in ("", "?token=", "?token=%C3%A9%ff", *wrong_token_queries):
            assert server.get(path + query).status == 403
        assert server.get(path + server.query).status in SUCCESS_STATUSES


@pytest.mark.parametrize("path", PROTECTED_PATHS)
def test_a_foreign_origin_is_rejected_even_with_the_token(server, path):
    same_origin = f"http://127.0.0.1:{server.port}"
    other_port = f"http://127.0.0.1:{server.port + 1}"
    for origin in ("http://other.example", "null", "", other_port, f"{same_origin}.other.example"):
        assert server.get(path + server.query, Origin=origin).status == 403
    assert server.get(path + server.query, Origin=same_origin).status in SUCCESS_STATUSES


@pytest.mark.parametrize("path", [*PROTECTED_PATHS, "/page/main.js"])
def test_a_foreign_host_is_rejected_even_if_the_origin_matches_it(server, path):
    def get_status(hostname):
        host = f"{hostname}:{server.port}"
        return server.get(path + server.query, Host=host, Origin=f"http://{host}").status

    for name in ("other.example", "localhost.other.example", "127.0.0.1.example", "192.0.2.1", ""):
        assert get_status(name) == 403
    assert get_status("localhost") in SUCCESS_STATUSES


def test_network_mode_accepts_the_hostname_and_the_alias():
    with start_server(network=True, alias="Rover.lan") as server:
        for host in (f"{socket.gethostname()}.local", "rover.lan:80"):
            assert server.get("/" + server.query, Host=host).status == 200


def test_the_content_security_policy_forbids_framing_and_foreign_resources(local_server):
    policy = local_server.get("/").headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy
    assert "default-src 'self'" in policy


@pytest.mark.parametrize("path", ["/page/../server.py", "/page/..%2Fserver.py", "/page/none.js"])
def test_only_files_in_the_static_directory_are_served(local_server, path):
    assert local_server.get(path).status == 404


def test_the_pages_buttons_and_the_action_table_agree():
    html = (STATIC_DIRECTORY / "index.html").read_text()
    button_actions = set(re.findall(r'data-action="(\w+)"', html))
    script_strings = set(re.findall(r'"(\w+)"', (STATIC_DIRECTORY / "controls.js").read_text()))
    assert button_actions <= ACTIONS.keys() <= button_actions | script_strings


DRIVE_FIELDS = '"type": "drive", "telemetry_time": TIME'  # the test substitutes TIME
ACTION_FIELDS = '"type": "action", "telemetry_time": TIME'
MALFORMED_MESSAGES = {
    "not JSON": "forwards",
    "not an object": "[1, 2]",
    "unknown type": '{"type": "fly", "telemetry_time": TIME}',
    "unknown action": f'{{{ACTION_FIELDS}, "action": "fly"}}',
    "missing field": '{"type": "drive", "steer": 0, "throttle": 1}',
    "extra field": f'{{{DRIVE_FIELDS}, "steer": 0, "throttle": 1, "boost": 2}}',
    "out of range": f'{{{DRIVE_FIELDS}, "steer": 0, "throttle": 1.5}}',
    "NaN": f'{{{DRIVE_FIELDS}, "steer": NaN, "throttle": 1}}',
    "infinite": f'{{{ACTION_FIELDS}, "action": "set_top_speed", "value": 1e999}}',
    "string for a number": f'{{{DRIVE_FIELDS}, "steer": 0, "throttle": "1"}}',
    "control character": f'{{{ACTION_FIELDS}, "action": "set_route", "value": "red\\u0000"}}',
    "lone surrogate": f'{{{ACTION_FIELDS}, "action": "set_route", "value": "\\ud800"}}',
    "deeply nested": "[" * 2000,
    "binary": b'{"type": "drive", "telemetry_time": 0, "steer": 0, "throttle": 1}',
    "oversized": f'{{{ACTION_FIELDS}, "action": "arm"}}' + " " * MAX_MESSAGE_SIZE,
}


@pytest.mark.parametrize("case", MALFORMED_MESSAGES)
def test_a_malformed_message_closes_the_connection_and_stops_the_robot(local_server, case):
    robot, message = local_server.robot, MALFORMED_MESSAGES[case]

    async def send_and_get_close_code():
        async with connect_client(local_server.url) as client:
            telemetry = await acquire_control_lock(client)
            if isinstance(message, bytes):
                await client.socket.send_bytes(message)
            else:
                await client.socket.send_str(message.replace("TIME", str(telemetry["time"])))
            while (frame := await client.socket.receive()).type is aiohttp.WSMsgType.TEXT:
                pass
        return frame.data

    expected_code = (
        WSCloseCode.MESSAGE_TOO_BIG if case == "oversized" else WSCloseCode.POLICY_VIOLATION
    )
    assert asyncio.run(send_and_get_close_code()) == expected_code
    wait_until(lambda: not robot.has_clients)
    assert {command.throttle for command in robot.joystick_commands} == {0.5, 0.0}
    assert (robot.joystick_commands[-1], robot.action_names) == (NEUTRAL_JOYSTICK, [])
    assert local_server.get("/").status == 200


def test_a_stalled_connection_stops_the_robot_and_its_delayed_commands_are_ignored(local_server):
    robot = local_server.robot

    async def stall_and_resume():
        async with connect_client(local_server.url) as client:
            telemetry = await acquire_control_lock(client)
            await asyncio.sleep(MAX_COMMAND_AGE)  # the stall
            wait_until(lambda: robot.joystick_commands[-1] == NEUTRAL_JOYSTICK)
            robot.joystick_commands.clear()
            command = {"type": "drive", "steer": 0, "throttle": 1}
            for _ in range(10):
                await client.socket.send_json({**command, "telemetry_time": telemetry["time"]})
            await client.socket.send_json({"type": "estop"})
            wait_until(lambda: robot.estop_count)

    asyncio.run(stall_and_resume())
    assert robot.joystick_commands == []


def test_a_slow_client_skips_to_the_latest_image_and_does_not_delay_others(local_server):
    async def request_images():
        async with (
            connect_client(local_server.url, "/images/camera") as slow_client,
            connect_client(local_server.url, "/images/camera") as fast_client,
        ):
            local_server.robot.image = b"first"
            assert await slow_client.request_image() == b"first"
            for image in (b"second", b"third", b"fourth"):
                local_server.robot.image = image
                assert await fast_client.request_image() == image
            assert await slow_client.request_image() == b"fourth"
            assert await slow_client.request_image() == b""  # no new image

    asyncio.run(request_images())


def test_websockets_beyond_the_limit_are_rejected(local_server):
    async def get_status_at_limit():
        async with contextlib.AsyncExitStack() as clients:
            for _ in range(MAX_WEBSOCKET_COUNT):
                await clients.enter_async_context(connect_client(local_server.url, "/images/map"))
            return local_server.get("/control").status

    assert asyncio.run(get_status_at_limit()) == 503


def test_the_default_listener_is_on_loopback_and_falls_back_to_another_port():
    with create_listener(CockpitConfig()) as first, create_listener(CockpitConfig()) as second:
        assert first.getsockname()[0] == "127.0.0.1"
        assert second.getsockname() != first.getsockname()


def test_an_explicit_port_that_is_in_use_is_an_error(local_server):
    with pytest.raises(UserError, match=f"port {local_server.port}, as it is in use"):
        create_listener(CockpitConfig(port=local_server.port))


def test_a_server_with_no_connection_does_not_import_aiohttp():
    script = """if True:
        import sys
        from robot_cockpit import auth, config, server, server_address
        listener = server_address.create_listener(config.CockpitConfig(port=0))
        server.ServerThread(listener, auth.AccessPolicy(), None).close()  # joins the thread
        sys.exit("aiohttp" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)

"""The aiohttp application: static files, the control and image WebSockets, and access control."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from robot_cockpit.auth import AccessPolicy
from robot_cockpit.client_manager import Client, ClientManager, RobotInterface
from robot_cockpit.control_lock import MAX_COMMAND_AGE
from robot_cockpit.messages import MAX_MESSAGE_SIZE, DriveCommand, parse_client_message

TELEMETRY_PERIOD = 0.05  # s; a driving client responds to each message with a joystick command
IMAGE_POLL_PERIOD = 0.05  # s; also the minimum interval between images
MAX_IMAGE_POLLS = 20  # polls with no new image, after which an empty message is sent
RECEIVE_TIMEOUT = 10.0  # s with no message from the client, after which its WebSocket is closed
CLOSE_TIMEOUT = 0.1  # s
TIMER_MARGIN = 0.002  # s; asyncio may run a timer slightly early
MAX_WEBSOCKET_COUNT = 48  # a page opens up to three

STATIC_DIRECTORY = Path(__file__).parent / "page"
STATIC_ROUTE_NAME = "static"
CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class WebApp:
    def __init__(self, access_policy: AccessPolicy, robot: RobotInterface) -> None:
        self._access_policy = access_policy
        self._robot = robot
        self._client_manager = ClientManager(robot)
        self._static_files = {
            path.name: path for path in STATIC_DIRECTORY.iterdir() if path.suffix in CONTENT_TYPES
        }
        self._websocket_count = 0

    def serve(self, listener: socket.socket, shutdown_receiver: socket.socket) -> None:
        """Serve on `listener` until the peer of `shutdown_receiver` is closed."""
        asyncio.run(self._serve(listener, shutdown_receiver))

    async def _serve(self, listener: socket.socket, shutdown_receiver: socket.socket) -> None:
        app = web.Application(middlewares=[self._check_access])
        app.router.add_get("/", self._handle_file_request)
        app.router.add_get("/page/{name}", self._handle_file_request, name=STATIC_ROUTE_NAME)
        app.router.add_get("/control", self._handle_control_socket)
        app.router.add_get("/images/{name:camera|map}", self._handle_image_socket)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=CLOSE_TIMEOUT)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        shutdown_receiver.setblocking(False)
        await asyncio.get_running_loop().sock_recv(shutdown_receiver, 1)
        await runner.cleanup()

    @web.middleware
    async def _check_access(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Respond 403 to a rejected request. Static files hold no robot data and need no token."""
        local_address, *_ = request.get_extra_info("sockname", ["localhost"])
        error_message = self._access_policy.check_host_and_origin(
            request.headers.get("Host", ""), request.headers.get("Origin"), local_address
        )
        if not error_message and request.match_info.route.name != STATIC_ROUTE_NAME:
            error_message = self._access_policy.check_token(request.query.get("token", ""))
        if error_message:
            raise web.HTTPForbidden(text=error_message, headers=SECURITY_HEADERS)
        return await handler(request)

    async def _handle_file_request(self, request: web.Request) -> web.Response:
        path = self._static_files.get(request.match_info.get("name", "index.html"))
        if path is None:
            raise web.HTTPNotFound
        return web.Response(
            body=path.read_bytes(),
            content_type=CONTENT_TYPES[path.suffix],
            charset="utf-8",
            headers=SECURITY_HEADERS,
        )

    @asynccontextmanager
    async def _accept_websocket(self, request: web.Request) -> AsyncIterator[web.WebSocketResponse]:
        """Yield the upgraded connection. A timeout or a disconnection exits the block normally."""
        if self._websocket_count >= MAX_WEBSOCKET_COUNT:
            raise web.HTTPServiceUnavailable(text="Too many pages are open; close one.")
        websocket = web.WebSocketResponse(
            max_msg_size=MAX_MESSAGE_SIZE,
            compress=False,
            receive_timeout=RECEIVE_TIMEOUT,
            timeout=CLOSE_TIMEOUT,
        )
        await websocket.prepare(request)
        self._websocket_count += 1
        try:
            with suppress(TimeoutError, ConnectionError):
                yield websocket
        finally:
            self._websocket_count -= 1

    async def _handle_control_socket(self, request: web.Request) -> web.WebSocketResponse:
        async with self._accept_websocket(request) as websocket:
            client = self._client_manager.add_client(time.monotonic())
            telemetry_task = asyncio.create_task(self._send_telemetry(websocket, client))
            try:
                await self._receive_messages(websocket, client)
            finally:
                self._client_manager.remove_client(client)
                telemetry_task.cancel()
            await websocket.close(code=WSCloseCode.POLICY_VIOLATION, message=b"malformed message")
        return websocket

    async def _receive_messages(self, websocket: web.WebSocketResponse, client: Client) -> None:
        """Handle messages until `websocket` closes, or until the first malformed one."""
        loop = asyncio.get_running_loop()
        async for frame in websocket:
            if frame.type is not WSMsgType.TEXT:
                return
            try:
                message = parse_client_message(frame.data)
            except ValidationError:
                return
            now = time.monotonic()
            self._client_manager.handle_message(client, message, now)
            if isinstance(message, DriveCommand):
                expiry_time = min(message.telemetry_time, now) + MAX_COMMAND_AGE + TIMER_MARGIN
                loop.call_later(expiry_time - now, self._check_command_timeout)

    def _check_command_timeout(self) -> None:
        self._client_manager.check_command_timeout(time.monotonic())

    async def _send_telemetry(self, websocket: web.WebSocketResponse, client: Client) -> None:
        with suppress(ConnectionError):
            while True:
                if telemetry := self._client_manager.create_telemetry(client, time.monotonic()):
                    await websocket.send_json(telemetry)
                await asyncio.sleep(TELEMETRY_PERIOD)

    async def _handle_image_socket(self, request: web.Request) -> web.WebSocketResponse:
        """Send one image per received message, so a slow client skips images and none queue."""
        stream_name, previous_image = request.match_info["name"], b""
        async with self._accept_websocket(request) as websocket:
            async for _ in websocket:
                image = await self._wait_for_new_image(stream_name, previous_image)
                await websocket.send_bytes(image)
                previous_image = image or previous_image
        return websocket

    async def _wait_for_new_image(self, stream_name: str, previous_image: bytes) -> bytes:
        """Return the first image that is not `previous_image`, or b"" after MAX_IMAGE_POLLS."""
        for _ in range(MAX_IMAGE_POLLS):
            await asyncio.sleep(IMAGE_POLL_PERIOD)
            image = await asyncio.to_thread(self._robot.get_image, stream_name)
            if image and image is not previous_image:
                return image
        return b""

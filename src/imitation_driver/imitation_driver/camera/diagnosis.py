"""Finds the reason why a camera or a stream gives no frames."""

import base64
import http.client
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote, urlsplit

VIDEO_DEVICE_DIRECTORY = Path("/sys/class/video4linux")
# The CSI receivers of the Raspberry Pi 0 to 4, and of the Pi 5. Only libcamera can operate them.
CSI_DEVICE_NAME_PREFIXES = ("unicam", "rp1-cfe")
HTTP_CONNECTION_CLASSES = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
HTTP_TIMEOUT = 2.0  # s
DEFAULT_ADVICE = "check the camera and the `source` parameter"


def diagnose_source(source: str) -> str:
    """Return the cause and the remedy for a device or URL `source` that gave no frame."""
    advice = _diagnose_url(source) if "://" in source else _diagnose_device(source)
    return advice or DEFAULT_ADVICE


def _diagnose_device(source: str) -> str | None:
    device_name = f"video{source}" if source.isdecimal() else Path(source).resolve().name
    try:
        description = (VIDEO_DEVICE_DIRECTORY / device_name / "name").read_text(errors="replace")
    except OSError:
        return None
    if not description.startswith(CSI_DEVICE_NAME_PREFIXES):
        return None
    return (
        "it is a Raspberry Pi CSI camera, which OpenCV cannot read; start `ros2 run camera_ros"
        " camera_node` and use `--camera none`"
    )


def _diagnose_url(url: str) -> str | None:
    try:
        response = _request_headers(url)
    except (OSError, ValueError, http.client.HTTPException):
        return None
    if response is None:
        return None
    if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"the server replied {response.status}; put USER:PASSWORD@ before the host name"
    if response.status >= HTTPStatus.BAD_REQUEST:
        return f"the server replied {response.status}; give the stream's path, often /video"
    if response.headers.get_content_type() == "text/html":
        return "a web page came, not a stream; add the stream's path, which is often /video"
    return None


def _request_headers(url: str) -> http.client.HTTPResponse | None:
    """Send one GET request, and close it before the body. Return None for another protocol."""
    parts = urlsplit(url)
    if parts.scheme not in HTTP_CONNECTION_CLASSES or not parts.hostname:
        return None
    headers = {}
    if parts.username:
        credentials = unquote(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    target = (parts.path or "/") + (parts.query and f"?{parts.query}")
    connection_class = HTTP_CONNECTION_CLASSES[parts.scheme]
    with closing(connection_class(parts.hostname, parts.port, timeout=HTTP_TIMEOUT)) as connection:
        connection.request("GET", target, headers=headers)
        with connection.getresponse() as response:
            return response

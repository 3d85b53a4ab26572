"""The server's listening socket, its URLs, and the start-up message that lists them."""

import errno
import io
import socket

from robot_cockpit.config import DEFAULT_PORT, CockpitConfig
from robot_core.errors import UserError

LOOPBACK_ADDRESS = "127.0.0.1"
WILDCARD_ADDRESS = "0.0.0.0"
PORT_SEARCH_COUNT = 50  # consecutive ports to try, starting at DEFAULT_PORT
VIRTUAL_INTERFACE_PREFIXES = ("docker", "br-", "veth", "virbr")  # unreachable from a phone


def create_listener(config: CockpitConfig) -> socket.socket:
    """Return a listening socket. Only the default port falls back to the following ports."""
    host = WILDCARD_ADDRESS if config.network else LOOPBACK_ADDRESS
    port_count = PORT_SEARCH_COUNT if config.port == DEFAULT_PORT else 1
    for port in range(config.port, config.port + port_count):
        try:
            return socket.create_server((host, port))
        except OSError as error:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else "it is not allowed"
    raise UserError(
        f"The cockpit cannot use port {config.port}, as {cause}; set its 'port' to another."
    )


def get_page_urls(port: int, token: str) -> list[str]:
    """Return the page's URL on each interface: physical first, then virtual, then loopback.

    If `token` is empty, return only the loopback URL.
    """
    if not token:
        return [f"http://{LOOPBACK_ADDRESS}:{port}/"]
    import psutil

    interface_stats = psutil.net_if_stats()
    ranked_addresses = sorted(
        (
            entry.address.startswith("127."),
            name.startswith(VIRTUAL_INTERFACE_PREFIXES),
            entry.address,
        )
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and name in interface_stats and interface_stats[name].isup
    )
    return [f"http://{address}:{port}/?token={token}" for *_, address in ranked_addresses]


def format_startup_message(urls: list[str], network: bool, is_dds_local: bool) -> str:
    """List `urls`, and who can reach the page and DDS. With `network`, add `urls[0]` as QR code."""
    lines = [f"Cockpit: {url}" for url in urls]
    if network:
        import segno

        qr_code = io.StringIO()
        segno.make_qr(urls[0]).terminal(qr_code, compact=True, border=2)
        lines.append(qr_code.getvalue().rstrip("\n"))
        lines.append("Anyone on the network with this link can drive.")
    else:
        lines.append(
            f"The page {'and DDS are' if is_dds_local else 'is'} reachable only from this machine. "
            "For a phone or a laptop, add --network (network:=true with ros2 launch)."
        )
    if not is_dds_local:
        lines.append("DDS is open, and needs no token: see docs/cockpit.md for how to restrict it.")
    return "\n".join(lines)

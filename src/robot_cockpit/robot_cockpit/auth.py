"""Access control for the page and its WebSockets: Host, Origin and token checks."""

import hmac
import secrets
import socket
from dataclasses import dataclass
from typing import Self

from robot_cockpit.config import CockpitConfig

TOKEN_BYTES = 16
LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "[::1]"})


@dataclass(frozen=True)
class AccessPolicy:
    """Each check returns an error message if it rejects the request, or else None."""

    allowed_hosts: frozenset[str] = LOOPBACK_HOSTS
    token: str = ""  # empty if the server listens only on loopback

    @classmethod
    def from_config(cls, config: CockpitConfig) -> Self:
        """Return the policy for `config`, with a new random token if `config.network` is set."""
        hosts = LOOPBACK_HOSTS | ({config.alias.lower()} - {""})
        if not config.network:
            return cls(hosts)
        hostname = socket.gethostname().lower()
        return cls(hosts | {hostname, f"{hostname}.local"}, secrets.token_urlsafe(TOKEN_BYTES))

    def check_host_and_origin(
        self, host: str, origin: str | None, local_address: str
    ) -> str | None:
        """Reject cross-site requests by their Origin header, and DNS rebinding by their Host.

        `local_address` is the server's IP address on this connection, which is a valid Host too.
        """
        host = host.lower()
        hostname, _, port = host.rpartition(":")
        if (hostname if port.isdecimal() else host) not in self.allowed_hosts | {local_address}:
            return "The cockpit does not go by that name; use the printed link, or set its 'alias'."
        if origin is not None and origin.lower() != f"http://{host}":
            return "The cockpit does not accept cross-origin requests."
        return None

    def check_token(self, token: str) -> str | None:
        if self.token and not (token.isascii() and hmac.compare_digest(token, self.token)):
            return (
                "The token is missing or wrong; use the link printed when the robot last started."
            )
        return None

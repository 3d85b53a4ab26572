"""The interface of a byte stream to the Uno."""

from typing import Protocol

BLE_PREFIX = "ble:"  # of a `port` value that names a BLE module
READ_TIMEOUT = 0.1  # s


class Transport(Protocol):
    """An open byte stream. One thread may read while another writes."""

    name: str

    def read(self) -> bytes:
        """Return the received bytes as soon as there are any, or b"" after READ_TIMEOUT.

        Raise UserError if the connection is lost.
        """

    def write(self, data: bytes) -> None:
        """Send `data` without blocking or raising. Bytes that cannot be sent are dropped."""

    def close(self) -> None: ...

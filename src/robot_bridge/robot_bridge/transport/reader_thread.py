"""Reads a transport on a background thread, and reopens it after a failure."""

import threading
from collections.abc import Callable

from robot_bridge.transport.base import Transport
from robot_bridge.transport.factory import open_transport
from robot_core.errors import UserError

RECONNECT_PERIOD = 0.25  # s


class TransportReaderThread:
    """Keeps `port` open at `baud`. The three callbacks run on the reader thread.

    Args:
        on_open: Called each time that the port has been opened.
        on_data: Called with each chunk of received bytes.
        on_error: Called with the error message when the port cannot be opened, or is lost.
    """

    def __init__(
        self,
        port: str,
        baud: int,
        on_open: Callable[[], None],
        on_data: Callable[[bytes], None],
        on_error: Callable[[str], None],
    ) -> None:
        self._port, self._baud = port, baud
        self._on_open, self._on_data, self._on_error = on_open, on_data, on_error
        self._transport: Transport | None = None
        self._close_requested = threading.Event()
        self._write_lock, self._error_callback_lock = threading.Lock(), threading.Lock()
        self._thread = threading.Thread(target=self._reconnect_loop, name="transport", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def has_crashed(self) -> bool:
        """Whether an unexpected exception has ended the thread. Valid only after `start`."""
        return not (self._thread.is_alive() or self._close_requested.is_set())

    def write(self, data: bytes) -> None:
        """Send `data`, or drop it while the port is closed."""
        with self._write_lock:
            if self._transport:
                self._transport.write(data)

    def close(self) -> None:
        """Stop the thread. No callback runs after this returns."""
        with self._error_callback_lock:
            self._close_requested.set()
        # With no open transport there is nothing to flush, and a BLE scan could block the join.
        if self._transport:
            self._thread.join()

    def _reconnect_loop(self) -> None:
        while not self._close_requested.is_set():
            try:
                self._read_loop(open_transport(self._port, self._baud))
            except UserError as error:
                with self._error_callback_lock:
                    if not self._close_requested.is_set():
                        self._on_error(str(error))
                self._close_requested.wait(RECONNECT_PERIOD)

    def _read_loop(self, transport: Transport) -> None:
        try:
            self._transport = transport
            if not self._close_requested.is_set():
                self._on_open()
            while not self._close_requested.is_set():
                if data := transport.read():
                    self._on_data(data)
        finally:
            with self._write_lock:
                self._transport = None
            transport.close()

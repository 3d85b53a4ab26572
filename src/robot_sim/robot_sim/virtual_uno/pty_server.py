"""Runs a board in real time behind a pseudo-terminal, which the bridge opens like a USB port."""

import contextlib
import os
import select
import threading
import time
import tty
from pathlib import Path
from typing import Protocol, Self

from robot_core.errors import UserError

READ_BUFFER_BYTES = 4096


class Board(Protocol):
    """A virtual or emulated Uno."""

    def exchange(self, data: bytes, now: float) -> bytes:
        """Advance to the steady time `now`, process the host's `data`, and return the output."""

    def get_poll_timeout(self) -> float:
        """Return the seconds from the last `exchange` until the next is due if no bytes arrive."""


class PtyServer:
    """Serves `board` at the symbolic link `path`, from a thread, until it is closed.

    Hold `lock` to access the board or its backend from another thread.
    """

    def __init__(self, board: Board, path: Path) -> None:
        if path.exists():
            raise UserError(f"{path} already exists; give the virtual Uno another port.")
        self.lock = threading.Lock()
        self._board = board
        self._path = path
        self._close_requested = threading.Event()
        self._master_fd, self._slave_fd = os.openpty()
        tty.setraw(self._slave_fd)
        os.set_blocking(self._master_fd, False)
        path.unlink(missing_ok=True)  # a link left dangling by a crash
        path.symlink_to(os.ttyname(self._slave_fd))
        self._thread = threading.Thread(target=self._serve, name="uno", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._close_requested.is_set():
            return
        self._close_requested.set()
        self._thread.join()
        self._path.unlink(missing_ok=True)
        os.close(self._master_fd)
        os.close(self._slave_fd)

    def _serve(self) -> None:
        next_poll_time = time.monotonic()
        while not self._close_requested.is_set():
            timeout = max(0.0, next_poll_time - time.monotonic())
            readable, _, _ = select.select([self._master_fd], [], [], timeout)
            data = os.read(self._master_fd, READ_BUFFER_BYTES) if readable else b""
            with self.lock:
                now = time.monotonic()
                output = self._board.exchange(data, now)
                next_poll_time = now + self._board.get_poll_timeout()
            if output:
                with contextlib.suppress(BlockingIOError):  # the port has no reader
                    os.write(self._master_fd, output)

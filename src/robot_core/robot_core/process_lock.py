"""A named lock between the processes of one machine, which the kernel releases on any exit."""

import errno
import hashlib
import socket
import sys
from contextlib import ExitStack

from robot_core.errors import UserError


def acquire_process_lock(key: str, error_message: str) -> ExitStack:
    """Lock `key` until the result is closed. Raise UserError(`error_message`) if it is held.

    The lock is an abstract Unix socket, so it needs no writable directory. Other systems than Linux
    have none, and there the call always succeeds.
    """
    with ExitStack() as stack:
        if sys.platform == "linux":
            lock_socket = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                lock_socket.bind(f"\0rovuno-{hashlib.sha256(key.encode()).hexdigest()}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                raise UserError(error_message) from None
        return stack.pop_all()

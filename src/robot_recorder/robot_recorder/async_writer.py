"""Writes a bag on a background thread, so that a slow disk never delays the control loop."""

import contextlib
import errno
import itertools
import queue
import shutil
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robot_core.bags.writer import BagWriter
from robot_core.errors import UserError
from robot_core.file_io import MEGABYTE
from robot_core.topics import Topic

FLUSH_PERIOD = 0.5  # s; including the write time, a crash loses less than 1 s of messages
MAX_QUEUE_SIZE = 2000  # messages; about 3 s at the peak rate of line mode, more in other modes
MIN_FREE_SPACE_MB = 200  # left for the system, and for the messages of one flush period
MAX_QUEUE_BYTES = 64 * MEGABYTE  # 23 raw 720p frames
# Only small messages may use this part of the queue, so that frames do not displace the commands.
SMALL_MESSAGE_RESERVE, MAX_SMALL_MESSAGE_SIZE = 2 * MEGABYTE, 1000  # bytes


def create_timestamped_path(directory: Path, prefix: str = "") -> Path:
    """Return an unused path in `directory`, named by `prefix` and the local date and time."""
    name = prefix + time.strftime("%Y-%m-%d_%H-%M-%S")
    paths = (directory / (f"{name}_{index}" if index else name) for index in itertools.count())
    return next(path for path in paths if not path.exists())


@dataclass(frozen=True, slots=True)
class _QueuedMessage:
    topic: Topic[Any]
    data: bytes
    receive_time: float


class AsyncBagWriter:
    """Creates the bag directory `path`, and writes queued messages to it until `close`.

    Writing fails when the disk has less than MIN_FREE_SPACE_MB megabytes free.

    Attributes:
        error_message: The I/O error that ended writing, or empty. Flushed data stays readable.
        dropped_count: Messages dropped because the queue was full or writing had failed.
        is_empty: Whether `write` has never been called.
    """

    def __init__(self, path: Path, namespace: str) -> None:
        self.path = path
        # Each count has one writing thread, so neither needs a lock.
        self._enqueued_byte_count = self._written_byte_count = 0
        self.error_message = ""
        self.dropped_count = 0
        self.is_empty = True
        try:
            _check_free_space(next(filter(Path.exists, path.absolute().parents)))
        except OSError as error:
            raise UserError(
                f"Cannot record to {path}: {error.strerror}; free some space or record elsewhere."
            ) from None
        self._bag = BagWriter(path, namespace)
        self._queue: queue.SimpleQueue[_QueuedMessage | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_bag, name="recorder")
        self._thread.start()

    def write(self, topic: Topic[Any], data: bytes, receive_time: float) -> bool:
        """Queue the serialized message `data` without blocking. Return False if it is dropped.

        `receive_time` is in seconds.
        """
        self.is_empty = False
        queued_byte_count = self._enqueued_byte_count - self._written_byte_count
        reserve = SMALL_MESSAGE_RESERVE if len(data) > MAX_SMALL_MESSAGE_SIZE else 0
        is_full = (
            self._queue.qsize() >= MAX_QUEUE_SIZE
            or queued_byte_count + len(data) + reserve > MAX_QUEUE_BYTES
        )
        if self.error_message or is_full:
            self.dropped_count += 1
            return False
        self._enqueued_byte_count += len(data)
        self._queue.put(_QueuedMessage(topic, data, receive_time))
        return True

    def close(self) -> None:
        """Tell the thread to drain the queue and finalize the bag. Return without blocking."""
        self._queue.put(None)

    def join(self) -> None:
        """Block until the thread has exited."""
        self._thread.join()

    @property
    def is_finished(self) -> bool:
        return not self._thread.is_alive()

    def _write_bag(self) -> None:
        try:
            with self._bag:
                self._write_until_closed()
        except OSError as error:
            self.error_message = error.strerror or str(error)

    def _write_until_closed(self) -> None:
        while True:
            flush_deadline = time.monotonic() + FLUSH_PERIOD
            with contextlib.suppress(queue.Empty):
                while (timeout := flush_deadline - time.monotonic()) > 0:
                    if (message := self._queue.get(timeout=timeout)) is None:
                        return
                    self._bag.write_serialized(message.topic, message.data, message.receive_time)
                    self._written_byte_count += len(message.data)
            self._bag.flush()
            _check_free_space(self.path)


def _check_free_space(directory: Path) -> None:
    if shutil.disk_usage(directory).free < MIN_FREE_SPACE_MB * MEGABYTE:
        raise OSError(errno.ENOSPC, f"the disk has less than {MIN_FREE_SPACE_MB} MB free")

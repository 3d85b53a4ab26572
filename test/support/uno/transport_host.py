"""Runs the real bridge on a real transport, in real time and without ROS."""

import threading
import time

from robot_bridge.bridge import Bridge
from robot_bridge.transport.reader_thread import TransportReaderThread
from robot_core.data_types import STOP, VelocityStamped
from support.waiting import DEFAULT_TIMEOUT, wait_until


class TransportHost:
    """A context manager that connects a Bridge to `port`. `get_time` is the bridge's clock.

    Attributes:
        velocity: Unless it is None, `run_until` sends it at every poll, as the arbiter would.
        on_event: Receives each reading and button event. By default it appends them to `events`.
        lock: Guards the bridge. It is held during `on_event`.
    """

    def __init__(self, config, port, get_time=time.monotonic):
        self.velocity = STOP
        self.events = []
        self.on_event = self.events.append
        self.lock = threading.RLock()
        self._get_time = get_time
        self._reader = TransportReaderThread(
            str(port),
            config.baud,
            on_open=lambda: self._call_locked(self.bridge.handle_port_opened),
            on_data=lambda data: self._call_locked(self._receive, data),
            on_error=lambda message: self._call_locked(self.bridge.handle_port_error, message),
        )
        self.bridge = Bridge(config, self._reader.write)

    def __enter__(self):
        self._reader.start()
        return self

    def __exit__(self, *_):
        self.set_armed(False)
        self._reader.close()

    @property
    def now(self):
        return self._get_time()

    @property
    def uno_status(self):
        """The bridge's latest StatusPacket, or None while it is disconnected."""
        return self.bridge.connection.uno_status

    def get_status(self):
        with self.lock:
            return self.bridge.get_status()

    def set_armed(self, armed):
        self._call_locked(self.bridge.set_armed, armed)

    def send_command(self, velocity):
        with self.lock:
            now = self.now
            self.bridge.handle_command(VelocityStamped(now, velocity), now)

    def run_until(self, condition, timeout=DEFAULT_TIMEOUT):
        """Update the bridge until `condition()` is true, and return its result."""

        def update_and_check():
            if self.velocity is not None:
                self.send_command(self.velocity)
            self._call_locked(self.bridge.update)
            return condition()

        try:
            return wait_until(update_and_check, timeout)
        except AssertionError as error:
            error.add_note(f"Bridge status: {self.get_status().message}")
            raise

    def _receive(self, data, now):
        for event in self.bridge.receive(data, now, now):
            self.on_event(event)

    def _call_locked(self, method, *arguments):
        with self.lock:
            return method(*arguments, self.now)

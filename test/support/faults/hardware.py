"""The simulated hardware of the fault campaign: a stationary robot, and its USB or BLE link."""

import itertools
import time

import numpy as np

from robot_core.data_types import MotorDuty
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.virtual_uno.pty_server import PtyServer
from support.bluez import FakeBleModule, FakeBluez
from support.stub_backend import StubBackend

MIN_POLL_TIMEOUT = 0.003  # s


class MotorLoggingBackend(StubBackend):
    """A stationary robot over black tape, which logs when its motors turn on and off.

    Attributes:
        transition_times: Steady times. The motors turned off at even indices, and on at odd ones.
    """

    def __init__(self, robot_config):
        super().__init__(robot_config)
        self.is_moving = False
        self.transition_times = [time.monotonic()]
        sensors = robot_config.color
        self._tape_counts = itertools.cycle(
            _sample_tape_counts(sensors) if sensors.count else [None]
        )

    def set_motors(self, duty):
        super().set_motors(duty)
        if (duty != MotorDuty()) != self.is_moving:
            self.transition_times.append(time.monotonic())
            self.is_moving = not self.is_moving

    def advance(self, until):
        if readings := super().advance(until):
            self.counts = next(self._tape_counts)
        return readings

    def get_idle_time(self, start_time):
        """Return the total seconds for which the motors have been off since `start_time`."""
        times = [*self.transition_times, time.monotonic()]
        idle_intervals = zip(times[::2], times[1::2], strict=False)
        return sum(max(0.0, end - max(start, start_time)) for start, end in idle_intervals)


def _sample_tape_counts(sensor_config):
    """Return noisy counts (readings, sensors, RGBC) with black tape under the center sensor."""
    white_counts, black_counts = LineBackend(0, sensor_config).sample_calibration_counts()
    is_center = (np.arange(sensor_config.count) == sensor_config.count // 2)[:, None]
    return np.where(is_center, black_counts, white_counts)


class UsbLink:
    """A cable to a battery-powered Uno, which keeps running while it is unplugged.

    Attributes:
        is_corrupted: Replace the data in both directions by random bytes from `rng`.
    """

    def __init__(self, uno, directory, rng):
        self.port = directory / "uno"
        self.is_corrupted = False
        self._uno = uno
        self._rng = rng
        self._server = PtyServer(self, self.port)

    @property
    def lock(self):
        return self._server.lock

    def unplug(self):
        self._server.close()
        self._server = PtyServer(self, self.port.with_name("unplugged"))

    def plug_in(self):
        self._server.close()
        self._uno.reset()  # opening a real port resets the Uno
        self._server = PtyServer(self, self.port)

    def close(self):
        self._server.close()

    def get_poll_timeout(self):
        return max(self._uno.get_poll_timeout(), MIN_POLL_TIMEOUT)

    def exchange(self, data, now):
        return self._transmit(self._uno.exchange(self._transmit(data), now))

    def _transmit(self, data):
        return self._rng.randbytes(len(data)) if self.is_corrupted else data


class BleLink:
    def __init__(self, uno):
        self.module = FakeBleModule(uno)
        self.port, self.lock = f"ble:{self.module.name}", self.module.lock
        self._bluez = FakeBluez(self.module).__enter__()

    def close(self):
        self._bluez.__exit__()

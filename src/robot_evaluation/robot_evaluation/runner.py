"""Runs components against a simulator backend and a link model, on a simulated clock."""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from robot_core.component import Component
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorReading, Frame, MotorDuty, SensorData, Velocity
from robot_core.message_age import MOTOR_TIMEOUT
from robot_evaluation.control_loop import ControlLoop, Listeners
from robot_sim.backend import SimulatorBackend
from robot_sim.link_model import MOTOR_FRAME_BYTES, USB, LinkChannel, LinkProfile, get_frame_size


class SimulationRunner:
    """A closed loop in which the components see only sensor data, delayed by the link.

    The robot starts armed. As in the firmware, the motors brake when commands stop arriving.

    Args:
        components: The arbiter first, then the components that send it commands.
        backend: The simulated robot. Its clock is the runner's.
        robot_config: The nominal configuration, published on `robot_info`.
        seed: Seeds the link's jitter.
        link: The link between the Uno and the host.
        listeners: Callbacks by topic, subscribed before the components start.
    """

    def __init__(
        self,
        components: Sequence[Component[Any]],
        backend: SimulatorBackend,
        robot_config: RobotConfig,
        seed: int,
        link: LinkProfile = USB,
        listeners: Listeners | None = None,
    ) -> None:
        self.backend = backend
        robot_info = RobotInfo(simulated=True, robot=robot_config.robot)
        self._loop = ControlLoop(components, robot_info, backend.time, listeners)
        self.graph = self._loop.graph
        rng = np.random.default_rng([seed, *b"link"])
        self._uplink, self._downlink = LinkChannel(link, rng), LinkChannel(link, rng)
        self._in_flight: list[tuple[float, int, SensorData | MotorDuty]] = []  # heap by arrival
        self._sequence_numbers = itertools.count()
        self._brake_time = math.inf
        self.set_armed(True)
        self._loop.has_new_command = False  # the motors start braked

    @property
    def command(self) -> Velocity:
        """The latest velocity on `cmd_vel/safe`."""
        return self._loop.command

    def set_armed(self, armed: bool) -> None:
        self._loop.set_armed(armed, self.backend.time)

    def step(self, duration: float) -> None:
        """Advance the clock by `duration` seconds."""
        backend, loop, graph, in_flight = self.backend, self._loop, self.graph, self._in_flight
        now = backend.time
        end_time = now + duration
        while now < end_time:
            now = min(
                end_time,
                in_flight[0][0] if in_flight else end_time,
                graph.next_timer_time,
                self._brake_time,
                backend.get_next_reading_time(),
            )
            for sensor_data in backend.advance(now):
                self._send_to_host(sensor_data, now)
            if now >= self._brake_time:
                self._set_motors(MotorDuty(), math.inf)
            while in_flight and in_flight[0][0] <= now:
                payload = heapq.heappop(in_flight)[2]
                if isinstance(payload, MotorDuty):
                    self._set_motors(payload, now + MOTOR_TIMEOUT)
                else:
                    loop.publish_sensor_data(payload, now)
            if now >= graph.next_timer_time:
                graph.run_timers(now)
            # As in the bridge, only the latest command waits for a busy link.
            if loop.has_new_command and not self._downlink.is_busy(now):
                self._schedule(self._downlink.send(now, MOTOR_FRAME_BYTES), loop.compute_duty())

    def _set_motors(self, duty: MotorDuty, brake_time: float) -> None:
        self.backend.set_motors(duty)
        self._brake_time = brake_time

    def _send_to_host(self, sensor_data: SensorData, now: float) -> None:
        if isinstance(sensor_data, Frame):
            self._schedule(now, sensor_data)
        # The firmware drops a colour reading while the link is busy.
        elif not (isinstance(sensor_data, ColorReading) and self._uplink.is_busy(now)):
            self._schedule(self._uplink.send(now, get_frame_size(sensor_data)), sensor_data)

    def _schedule(self, arrival_time: float, payload: SensorData | MotorDuty) -> None:
        heapq.heappush(self._in_flight, (arrival_time, next(self._sequence_numbers), payload))

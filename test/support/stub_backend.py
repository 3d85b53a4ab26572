"""A simulator backend with no world or motion, which returns the readings that a test sets."""

import math

import numpy as np

from robot_core.config.robot import INTEGRATION_STEP
from robot_core.data_types import ColorReading, MotorDuty, RangeReading
from robot_sim.sensors.sonar_timing import SLOT_PERIOD, SonarScheduler


class StubBackend:
    """The subset of SimulatorBackend that a virtual or emulated Uno uses.

    Attributes:
        counts: The colour counts to report, as (sensors, RGBC).
        distances: The distance in m to report, by sonar name.
        duty: The last motor duty that was set.
        color_config: The last colour sensor settings that were set.
    """

    def __init__(self, robot_config):
        sensor_count = robot_config.color.count
        self.time = 0.0
        self.duty = MotorDuty()
        self.color_config = robot_config.color
        self.counts = np.arange(1, 4 * sensor_count + 1, dtype=np.uint16).reshape(-1, 4) * 50
        self.distances = dict.fromkeys(robot_config.sonar.fitted, 2.0)
        self._next_color_time = 0.0 if sensor_count else math.inf
        self.sonar_scheduler = SonarScheduler(robot_config.sonar.fitted)
        self._sonar_slot_index = 0

    def set_motors(self, duty):
        self.duty = duty

    def set_color_sensors(self, config):
        self.color_config = config

    def get_next_reading_time(self):
        return min(self._next_color_time, self._sonar_slot_index * SLOT_PERIOD)

    def advance(self, until):
        readings = []
        while self._next_color_time <= until:
            readings.append(ColorReading(self._next_color_time, self.counts.copy()))
            self._next_color_time += (self.color_config.steps + 1) * INTEGRATION_STEP
        while (stamp := self._sonar_slot_index * SLOT_PERIOD) <= until:
            if result := self.sonar_scheduler.run_slot(self.distances.__getitem__):
                readings.append(RangeReading(stamp, *result))
            self._sonar_slot_index += 1
        self.time = until
        return readings

"""Estimates the period and delay of the colour readings, and the limits that follow from them."""

import math
import statistics
from dataclasses import dataclass

from line_follower.config import FollowerConfig
from robot_core.config.robot import INTEGRATION_STEP, ColorSensorConfig
from robot_core.message_age import MOTOR_TIMEOUT, STALE_AGE


@dataclass(frozen=True)
class SampleTimingTuning:
    """The constants of SampleTiming.

    Attributes:
        window_size: Number of intervals between readings whose median is the measured period.
        link_limited_ratio: Measured period, in sensor cycles, above which the link drops readings.
        link_delay_factor: Delay that such a link adds, as a multiple of the period that it adds.
        max_travel_per_period: Tape widths that the sensors may move in one period.
        max_travel_per_peak_interval: Tape widths that they may move in the longest recent interval.
        max_peak_interval: Limit of that interval in s. In a longer one, the firmware brakes.
        peak_decay_time: Time constant in s with which that interval decays.
        startup_time: Seconds in which newly started nodes drop readings regardless of load.
        max_loop_gain: Limit of the steering gain times the sum of the period and the delay.
    """

    window_size: int = 8
    link_limited_ratio: float = 1.5
    link_delay_factor: float = 1.6
    max_travel_per_period: float = 0.85
    max_travel_per_peak_interval: float = 1.6
    max_peak_interval: float = MOTOR_TIMEOUT
    peak_decay_time: float = 2.0
    startup_time: float = 0.1
    max_loop_gain: float = 0.7


def _get_sensor_cycle(sensors: ColorSensorConfig) -> float:
    """Return the seconds between two readings of a sensor."""
    return (sensors.steps + 1) * INTEGRATION_STEP


class SampleTiming:
    """Derives time from the readings' stamps, so that jitter and replay do not alter commands.

    Attributes:
        time: Seconds from the first reading to the latest.
        period: Seconds between readings.
        delay: Seconds from the middle of a reading until the resulting command takes effect.
        speed_limit: The speed in m/s above which a branch could pass between two readings.
        gain_limit: The largest stable steering gain, in 1/s.
    """

    def __init__(self, config: FollowerConfig, tuning: SampleTimingTuning) -> None:
        self._tuning = tuning
        self._sensor_cycle = _get_sensor_cycle(config.color)
        self._previous_reading: tuple[float, float] | None = None  # (stamp, arrival time)
        self._intervals: list[float] = []
        self._measured_period = self._peak_interval = 0.0
        self.time = self.speed_limit = 0.0
        self.apply_config(config)

    def apply_config(self, config: FollowerConfig) -> None:
        self._latency, self._tape_width = config.latency, config.tape_width
        self._update_period()

    def set_sensor_config(self, sensors: ColorSensorConfig) -> None:
        """Use the integration time of `sensors`. A change discards the measured period."""
        if (sensor_cycle := _get_sensor_cycle(sensors)) != self._sensor_cycle:
            self._sensor_cycle, self._measured_period, self._intervals = sensor_cycle, 0.0, []
            self._update_period()

    def update(self, stamp: float, now: float) -> None:
        """Record a reading with `stamp` that arrived at the steady time `now`, both in s."""
        tuning = self._tuning
        if self._previous_reading:
            previous_stamp, previous_arrival = self._previous_reading
            interval, arrival_interval = stamp - previous_stamp, now - previous_arrival
            if not 0 < interval < arrival_interval + STALE_AGE:  # no stamps, or a clock step
                interval = arrival_interval
            if self.time > tuning.startup_time:
                decayed_peak = self._peak_interval * math.exp(-interval / tuning.peak_decay_time)
                self._peak_interval = max(min(interval, tuning.max_peak_interval), decayed_peak)
            self.time += interval
            self._intervals.append(interval)
            if len(self._intervals) >= tuning.window_size:
                self._measured_period, self._intervals = statistics.median_low(self._intervals), []
                self._update_period()
        self._previous_reading = stamp, now
        self.speed_limit = self._tape_width / max(
            self.period / tuning.max_travel_per_period,
            self._peak_interval / tuning.max_travel_per_peak_interval,
        )

    def _update_period(self) -> None:
        tuning, cycle = self._tuning, self._sensor_cycle
        is_link_limited = self._measured_period > tuning.link_limited_ratio * cycle
        self.period = self._measured_period if is_link_limited else cycle
        self.delay = cycle + self._latency + tuning.link_delay_factor * (self.period - cycle)
        self.gain_limit = tuning.max_loop_gain / (self.period + self.delay)

"""Measures the firmware's reading rates, in emulated time, while it drives the motors."""

import math
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from robot_core.data_types import ColorReading, RangeReading, Velocity
from support.uno.hosts import BridgeHost, create_emulated_uno
from support.uno.radio import RadioChannel


@dataclass(frozen=True)
class FirmwareRates:
    color_rate: float  # Hz, of the readings in which every sensor's sample is new
    repeat_count: int  # readings in which a sample was repeated
    range_rate: float  # Hz
    motor_update_rate: float  # Hz
    unused_ram_fraction: float


def measure_rates(config, duration, period_scales=()):
    """Run for `duration` seconds, and respond to each reading with a different velocity.

    Each colour sensor returns its cycle number as the red count, which reveals repeated samples.
    `period_scales` multiply the sensors' oscillator periods.
    """
    uno = create_emulated_uno(config)
    for sensor, period_scale in zip_longest(uno.colors, period_scales, fillvalue=1):
        sensor.get_counts, sensor.period_scale = lambda cycle: (cycle, 1, 1, 1), period_scale
    host = BridgeHost(uno, config)
    if config.firmware.ble:
        host.uplink, host.downlink = RadioChannel(), RadioChannel()
    host.start_driving(Velocity(0.4))

    def handle_event(event):
        host.events.append(event)
        host.send_command(Velocity(0.4 + 0.3 * math.sin(len(host.events)), 1.0))

    host.on_event, history_start = handle_event, len(uno.history)
    events = host.collect_events(object, duration)
    readings = [event for event in events if isinstance(event, ColorReading)]
    cycles = np.array([reading.counts[:, 0] for reading in readings], int)
    repeat_count = int((np.diff(cycles, axis=0) <= 0).any(axis=1).sum()) if readings else 0
    update_times = {round(time, 3) for time, _ in uno.history[history_start:]}
    return FirmwareRates(
        color_rate=(len(readings) - repeat_count) / duration,
        repeat_count=repeat_count,
        range_rate=sum(isinstance(event, RangeReading) for event in events) / duration,
        motor_update_rate=len(update_times) / duration,
        unused_ram_fraction=uno.chip.get_unused_ram_fraction(),
    )

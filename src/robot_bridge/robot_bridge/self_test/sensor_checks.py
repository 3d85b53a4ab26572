"""Checks the link, the I2C bus and each sensor, from a few seconds of readings."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from robot_bridge.protocol.connection import ERROR_COUNTERS
from robot_bridge.protocol.diagnostics import describe_bus_faults
from robot_bridge.protocol.messages import PROTOCOL_VERSION, StatusPacket
from robot_bridge.self_test.check_result import CheckResult, Severity
from robot_bridge.self_test.uno_client import UnoClient
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import ColorReading, RangeReading
from robot_core.false_echo_filter import MAX_FALSE_ECHO_RANGE

SETTLING_TIME = 0.5  # s; twice the time in which the firmware detects a stuck echo pin or shield
SAMPLING_DURATION = 1.5  # s
MIN_INTEGRATION_CYCLES = 4  # in each of those two periods
MAX_BAD_FRAME_RATIO = 0.05  # bad frames per reading
SATURATION_FRACTION = 0.75  # of full scale; above it, the peaks of flickering light clip
MIN_CLEAR_COUNT = 20  # a lower count on the clear channel is too dark
MIN_FALSE_ECHO_COUNT = 2  # fewer are not a pattern


def check_sensors(client: UnoClient) -> Iterator[CheckResult]:
    """Connect to the Uno, and yield the results of the link, any bus fault, and each sensor."""
    connection, config = client.connection, client.config
    min_duration = MIN_INTEGRATION_CYCLES * config.color.integration
    client.connect()
    client.collect_events(max(SETTLING_TIME, min_duration))
    initial_counters, duration = connection.get_counters(), max(SAMPLING_DURATION, min_duration)
    events = client.collect_events(duration)
    increments = connection.get_counters() - initial_counters
    bad_frame_count = sum(increments[name] for name in ERROR_COUNTERS)
    yield _check_link(client.port_name, len(events), bad_frame_count)
    uno_status = connection.uno_status
    assert uno_status
    for description in describe_bus_faults(uno_status):
        yield CheckResult(Severity.FAULT, "I2C", f"{description}; check the wires on A4 and A5.")
    color_readings = [event for event in events if isinstance(event, ColorReading)]
    for sensor_index in range(config.color.count):
        yield _check_color_sensor(sensor_index, color_readings, duration, config.color, uno_status)
    range_readings = [event for event in events if isinstance(event, RangeReading)]
    for name in config.sonar.fitted:
        distances = [reading.distance for reading in range_readings if reading.name == name]
        yield _check_sonar(name, distances, duration)


def _check_link(port_name: str, reading_count: int, bad_frame_count: int) -> CheckResult:
    summary = (
        f"{port_name}, protocol {PROTOCOL_VERSION}, firmware matches the parameters,"
        f" {bad_frame_count} bad frames"
    )
    if bad_frame_count > MAX_BAD_FRAME_RATIO * reading_count:
        return CheckResult(Severity.FAULT, "link", f"{summary}; shorten the cable, or move closer.")
    return CheckResult(Severity.OK, "link", summary)


def _check_color_sensor(
    sensor_index: int,
    readings: list[ColorReading],
    duration: float,
    config: ColorSensorConfig,
    uno_status: StatusPacket,
) -> CheckResult:
    subject = f"colour sensor {sensor_index}"
    if uno_status.absent_color_mask >> sensor_index & 1:
        hint = f"check its four wires, and that it is on multiplexer channel {sensor_index}."
        return CheckResult(Severity.FAULT, subject, f"It does not respond; {hint}")
    if uno_status.stalled_color_mask >> sensor_index & 1 or not readings:
        return CheckResult(Severity.FAULT, subject, "It produces no samples; check its power.")
    counts = [reading.counts[sensor_index] for reading in readings]
    red, green, blue, clear = np.median(counts, axis=0).astype(int)
    summary = f"R {red} G {green} B {blue} C {clear}, {len(readings) / duration:.0f} a second"
    if clear >= SATURATION_FRACTION * config.full_scale:
        return CheckResult(Severity.NOTE, subject, f"{summary}; saturated, so lower color.gain.")
    if clear < MIN_CLEAR_COUNT:
        hint = "dark, so check its LED and its height."
        return CheckResult(Severity.NOTE, subject, f"{summary}; {hint}")
    return CheckResult(Severity.OK, subject, summary)


def _check_sonar(name: str, distances: list[float], duration: float) -> CheckResult:
    subject = f"{name} sonar"
    valid_distances = sorted(distance for distance in distances if not math.isnan(distance))
    if len(valid_distances) <= len(distances) / 2:
        return CheckResult(Severity.FAULT, subject, "Its echo pin is stuck; check its four wires.")
    if _has_false_echoes(distances):
        return CheckResult(
            Severity.NOTE,
            subject,
            "It reports a false echo under 10 cm after each ping with no echo, as some modules do."
            " The arbiter ignores those; hold a book 30 cm from it to test its range.",
        )
    median, rate = valid_distances[len(valid_distances) // 2], len(valid_distances) / duration
    if median == math.inf:
        hint = "hold a book 30 cm from it and try again."
        return CheckResult(Severity.NOTE, subject, f"No echo, {rate:.0f} pings a second; {hint}")
    if median == -math.inf:
        return CheckResult(Severity.NOTE, subject, "Under 2 cm; remove the object in front of it.")
    return CheckResult(Severity.OK, subject, f"{median:.2f} m, {rate:.0f} a second")


def _has_false_echoes(distances: list[float]) -> bool:
    """Return whether every ping with no echo is followed by a lone short reading."""
    next_distances = [later for earlier, later in pairwise(distances) if earlier == math.inf]
    return (
        len(next_distances) >= MIN_FALSE_ECHO_COUNT
        and max(next_distances) < MAX_FALSE_ECHO_RANGE
        and all(max(pair) >= MAX_FALSE_ECHO_RANGE for pair in pairwise(distances))
    )

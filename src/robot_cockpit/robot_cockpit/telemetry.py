"""Converts the robot's latest messages to the JSON that the page displays."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

from robot_core import topics
from robot_core.config.robot import SONAR_MAX_RANGE
from robot_core.data_types import ColorClasses, DiagnosticStatus
from robot_core.status.base import NodeStatus
from robot_core.topics import Topic

MAX_READING_AGE = 1.0  # s; older sensor data and commands are not displayed

STATUS_TOPICS: dict[str, Topic[Any]] = {  # by node name
    "arbiter": topics.ARBITER_STATE,
    "bridge": topics.BRIDGE_STATE,
    "classifier": topics.COLOR_STATE,
    "follower": topics.LINE_STATE,
    "policy": topics.POLICY_STATE,
    "recorder": topics.RECORDER_STATE,
}
TELEMETRY_TOPICS: tuple[Topic[Any], ...] = (
    topics.ROBOT_INFO,
    topics.CMD_SAFE,
    *STATUS_TOPICS.values(),
    *topics.RANGE.values(),
    topics.COLOR_CLASSES,
    topics.POLICY_SECTORS,
)


class LatestMessageGetter(Protocol):
    def __call__[T](self, topic: Topic[T], since: float = -math.inf) -> T | None:
        """Return the latest message on `topic`, or None if none arrived at or after `since`."""


def create_robot_telemetry(
    get_latest: LatestMessageGetter, diagnostics: Mapping[str, DiagnosticStatus], now: float
) -> dict[str, Any]:
    """Return the robot's state at the steady time `now`. `diagnostics` is keyed by node name."""
    since = now - MAX_READING_AGE
    info = get_latest(topics.ROBOT_INFO)
    command = get_latest(topics.CMD_SAFE, since)
    color_classes = get_latest(topics.COLOR_CLASSES, since)
    confidences = get_latest(topics.POLICY_SECTORS, since)
    sonar_names = info.robot.sonar.fitted if info else ()
    ranges = {name: get_latest(topics.RANGE[name], since) for name in sonar_names}
    return {
        "robot": info and {"simulated": info.simulated, "max_speed": info.robot.chassis.max_speed},
        "is_responding": command is not None,
        "speed": _encode_float(command.velocity.linear) if command else None,
        "statuses": {
            name: _encode_status(status)
            for name, topic in STATUS_TOPICS.items()
            if (status := get_latest(topic))
        },
        "diagnostics": {
            name: _encode_diagnostic(status) for name, status in sorted(diagnostics.items())
        },
        "colors": _encode_colors(color_classes) if color_classes else [],
        "ranges": {
            name: _encode_range(reading.distance if reading else math.nan)
            for name, reading in ranges.items()
        },
        "confidences": [] if confidences is None else list(map(_encode_float, confidences)),
    }


def _encode_float(value: float) -> float | None:
    """Round `value` for display. Return None for infinity and NaN, which JSON cannot represent."""
    return round(float(value), 3) if math.isfinite(value) else None


def _encode_status(status: NodeStatus) -> dict[str, Any]:
    """Return the fields of `status` as JSON booleans, numbers, lists and enum values."""
    fields = {
        name: _encode_float(value) if isinstance(value, float) else value for name, value in status
    }
    return {**fields, "level": status.level.name.lower()}


def _encode_diagnostic(status: DiagnosticStatus) -> dict[str, Any]:
    return {"level": status.level.name.lower(), "message": status.message, "values": status.values}


def _encode_range(distance: float) -> dict[str, Any]:
    """Return a state code for the special values of REP 117, and the distance to draw, in m."""
    if math.isnan(distance):
        return {"state": "no_reading", "distance": None}
    if distance == math.inf:
        return {"state": "no_echo", "distance": SONAR_MAX_RANGE}
    if distance == -math.inf:
        return {"state": "too_near", "distance": 0.0}
    return {"state": "valid", "distance": round(distance, 2)}


def _encode_colors(classes: ColorClasses) -> list[dict[str, Any]]:
    """Return each sensor's label, maximum coverage and RGB. A failed sensor's coverage is None."""
    coverages = [_encode_float(row.max()) for row in classes.coverage]
    return [
        {"label": "failed" if coverage is None else label, "coverage": coverage, "rgb": rgb}
        for label, coverage, rgb in zip(
            classes.labels, coverages, classes.rgb.tolist(), strict=True
        )
    ]

"""Typed statuses keep the keys and values that the manual documents."""

from dataclasses import replace

import pytest

from robot_core import topics
from robot_core.data_types import DiagnosticStatus, Level
from robot_core.serialization import DIAGNOSTIC_STATUS
from robot_core.status.arbiter import ArbiterStatus, CommandSource

ARBITER_VALUES = {
    "armed": "true",
    "estop": "false",
    "suspended": "false",
    "driver": "person",
    "mode": "line",
    "top_speed": "0.5",
}
WIRE_VALUES = {
    topics.ARBITER_STATE: ARBITER_VALUES,
    topics.BRIDGE_STATE: {"connected": "true", "armed": "false", "estop": "true"},
    topics.LINE_STATE: {
        "state": "surveying", "route": "prefer red,black", "step": "", "color": "red",
        "junctions": "2", "decision": "",
    },
    topics.COLOR_STATE: {
        "calibration": "await_black", "calibrated": "false", "calibration_file": "", "model": "",
        "colors": "red,white", "collecting": "", "collected": "0", "samples": "samples",
        "saved": "", "warnings": "",
    },
    topics.POLICY_STATE: {"driver": "edges", "model": ""},
    topics.RECORDER_STATE: {
        "recording": "true", "path": "runs/a", "frames": "36",
        **{f"sector{index}": str(index) for index in range(9)},
    },
}  # fmt: skip


def serialize_values(values):
    return DIAGNOSTIC_STATUS.serialize(DiagnosticStatus("node", Level.WARN, "text", values))


@pytest.mark.parametrize("topic", WIRE_VALUES, ids=lambda topic: topic.name)
def test_a_status_round_trips_with_the_documented_keys(topic):
    status = topic.codec.deserialize(serialize_values(WIRE_VALUES[topic]))
    wire_status = DIAGNOSTIC_STATUS.deserialize(topic.codec.serialize(status))
    assert wire_status.values.items() >= WIRE_VALUES[topic].items()
    assert (wire_status.level, wire_status.message) == (Level.WARN, "text")
    assert topic.codec.deserialize(topic.codec.serialize(status)) == status


def test_values_decode_to_their_types():
    status = topics.ARBITER_STATE.codec.deserialize(serialize_values(ARBITER_VALUES))
    assert (status.armed, status.driver, status.top_speed) == (True, CommandSource.TELEOP, 0.5)


@pytest.mark.parametrize("key", ARBITER_VALUES)
def test_a_missing_or_empty_value_is_rejected(key):
    status = DiagnosticStatus("arbiter", Level.OK, "", ARBITER_VALUES | {key: ""})
    without_key = {name: value for name, value in ARBITER_VALUES.items() if name != key}
    for invalid_status in (status, replace(status, values=without_key)):
        with pytest.raises(ValueError, match=key):
            ArbiterStatus.from_diagnostic(invalid_status)

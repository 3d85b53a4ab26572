"""Statuses of the nodes that the bridge's LED reflects, with defaults for the unused fields."""

from robot_core.data_types import Level
from robot_core.status.classifier import CalibrationState, ClassifierStatus
from robot_core.status.follower import FollowerStatus


def create_classifier_status(calibration=CalibrationState.IDLE, level=Level.OK):
    return ClassifierStatus(
        level=level, message="", calibration=calibration, calibrated=False, calibration_file="",
        model="", colors=(), collecting="", collected=0, samples="", saved="", warnings="",
    )  # fmt: skip


def create_follower_status(state):
    return FollowerStatus(
        level=Level.OK, message="", state=state, route="", color="", junctions=0, decision=""
    )

"""Selects the blink pattern of the Uno's LED. A pattern's 8 bits span one second, lowest first."""

from dataclasses import dataclass

from robot_bridge.arming import ArmingState
from robot_core.data_types import Level
from robot_core.status.bridge import PROCEDURE_REASONS
from robot_core.status.classifier import CalibrationState
from robot_core.status.follower import FollowerState

DRIVING_PATTERN = 0b11111111
STOPPED_PATTERN = 0b11111110  # armed, but stopped by the arbiter or at the end of the route
LOST_PATTERN = 0b11111010
READY_PATTERN = 0b00001111
FAULT_PATTERN = 0b01010101
CALIBRATION_FAILED_PATTERN = 0b00010101
CALIBRATION_PATTERNS = {  # the states of a calibration in progress
    CalibrationState.WHITE: 0b00110011,
    CalibrationState.AWAIT_BLACK: 0b00000101,
    CalibrationState.BLACK: 0b00110011,
}
FOLLOWER_PATTERNS = {  # the states that end a run
    FollowerState.FINISHED: STOPPED_PATTERN,
    FollowerState.LOST: LOST_PATTERN,
    FollowerState.FAULT: LOST_PATTERN,
}


@dataclass
class StatusLed:
    """Holds the fields of the other nodes' latest statuses that affect the pattern."""

    arbiter_level: Level = Level.OK
    classifier_level: Level = Level.OK
    calibration_state: CalibrationState = CalibrationState.IDLE
    follower_state: FollowerState = FollowerState.READY

    def get_pattern(self, arming: ArmingState, has_hardware_fault: bool) -> int:
        if arming.armed:
            default = DRIVING_PATTERN if self.arbiter_level is Level.OK else STOPPED_PATTERN
            return FOLLOWER_PATTERNS.get(self.follower_state, default)
        is_blocked_by_fault = arming.is_blocked and arming.reason not in PROCEDURE_REASONS
        if is_blocked_by_fault or has_hardware_fault or self.classifier_level is Level.ERROR:
            return FAULT_PATTERN
        if self.calibration_state is CalibrationState.FAILED:
            return CALIBRATION_FAILED_PATTERN
        return CALIBRATION_PATTERNS.get(self.calibration_state, READY_PATTERN)

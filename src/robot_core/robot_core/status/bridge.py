"""The status on `bridge/state`."""

from enum import StrEnum

from robot_core.data_types import Level
from robot_core.status.base import NodeStatus


class BridgeReason(StrEnum):
    """Why the motors are enabled or disabled."""

    ARMED = "armed"
    DISARMED = "disarmed"
    ESTOP = "estop"
    NOT_CONNECTED = "not_connected"
    CONFLICTING_PUBLISHER = "conflicting_publisher"
    CALIBRATING = "calibrating"
    COLLECTING = "collecting"
    MOTOR_SHIELD_FAULT = "motor_shield_fault"
    WAITING_FOR_ARBITER = "waiting_for_arbiter"
    ARBITER_TIMEOUT = "arbiter_timeout"


# These prevent arming, but are not faults.
PROCEDURE_REASONS = (BridgeReason.CALIBRATING, BridgeReason.COLLECTING)


class BridgeStatus(NodeStatus):
    NODE_NAME = "bridge"

    connected: bool
    armed: bool
    estop: bool
    reason_code: BridgeReason | None = None  # None in bags of Rovuno 0.1
    detail: str = ""  # for display: the interlock or the last fault stop, and any hardware faults


def create_bridge_status(armed: bool) -> BridgeStatus:
    """Return the status of a connected, fault-free robot, for loops that run without a bridge."""
    return BridgeStatus(
        level=Level.OK if armed else Level.WARN,
        message="Armed." if armed else "Disarmed.",
        connected=True,
        armed=armed,
        estop=False,
        reason_code=BridgeReason.ARMED if armed else BridgeReason.DISARMED,
    )

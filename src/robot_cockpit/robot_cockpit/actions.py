"""The table of actions that a client can request, and the service calls that perform each.

To add an action, add an entry to ACTIONS and a button with its name in `data-action` to the page.
"""

from dataclasses import dataclass

from robot_core import topics


@dataclass(frozen=True)
class TriggerCall:
    service: str


@dataclass(frozen=True)
class SetBoolCall:
    service: str
    value: bool


@dataclass(frozen=True)
class SetParameterCall:
    """Sets a parameter to the `value` of the client's request. The node validates the value."""

    node_name: str
    parameter_name: str


ServiceCall = TriggerCall | SetBoolCall | SetParameterCall


@dataclass(frozen=True)
class Action:
    """An operation that a client can request.

    Attributes:
        calls: Sent in order, until one fails.
        can_start_motion: Reject the request while the robot is not responding. DDS would queue it,
            and start the robot when the connection returns.
        is_always_allowed: Accept the request when it is stale, or another client holds the lock.
        shows_success_message: The page displays a successful response, and not only errors.
    """

    calls: tuple[ServiceCall, ...]
    can_start_motion: bool = False
    is_always_allowed: bool = False
    shows_success_message: bool = False


DISARM_CALL = SetBoolCall(topics.ARM, False)

ACTIONS = {
    "arm": Action((SetBoolCall(topics.ARM, True),), can_start_motion=True),
    "disarm": Action((DISARM_CALL,), is_always_allowed=True),
    "release_estop": Action((TriggerCall(topics.ESTOP_RELEASE),), can_start_motion=True),
    "resume": Action((TriggerCall(topics.RESUME),), can_start_motion=True),
    "set_mode": Action((SetParameterCall("arbiter", "mode"),), can_start_motion=True),
    "set_top_speed": Action((SetParameterCall("arbiter", "top_speed"),), can_start_motion=True),
    "set_route": Action((SetParameterCall("follower", "route"),), can_start_motion=True),
    "start_recording": Action((SetBoolCall(topics.RECORD, True),)),
    "stop_recording": Action((SetBoolCall(topics.RECORD, False),)),
    "discard": Action((TriggerCall(topics.RECORD_DISCARD),), shows_success_message=True),
    "calibrate_white": Action((DISARM_CALL, TriggerCall(topics.CALIBRATE_WHITE))),
    "calibrate_black": Action((TriggerCall(topics.CALIBRATE_BLACK),)),
    "cancel_calibration": Action((TriggerCall(topics.CALIBRATE_CANCEL),)),
    "start_collecting": Action(
        (SetParameterCall("classifier", "label"), SetBoolCall(topics.COLLECT, True))
    ),
    "keep_collecting": Action((TriggerCall(topics.COLLECT_KEEPALIVE),), is_always_allowed=True),
    "stop_collecting": Action((SetBoolCall(topics.COLLECT, False),)),
    "set_calibration_target": Action((SetParameterCall("simulator", "card"),)),
}

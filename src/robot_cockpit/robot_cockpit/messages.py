"""The JSON messages that a client sends on the control WebSocket.

`telemetry_time` is the `time` field of the latest telemetry message that the client received.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from robot_cockpit.actions import ACTIONS

MAX_MESSAGE_SIZE = 4096  # bytes
MAX_TEXT_LENGTH = 1000  # characters

JoystickAxis = Annotated[float, Field(ge=-1, le=1)]
PrintableText = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00-\x1f]*$")]


class _StrictMessage(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class EmergencyStop(_StrictMessage):
    type: Literal["estop"] = "estop"


class JoystickRelease(_StrictMessage):
    type: Literal["release_joystick"] = "release_joystick"


class Acknowledgment(_StrictMessage):
    """Acknowledges a telemetry message, so that the server keeps sending them."""

    type: Literal["ack"] = "ack"
    telemetry_time: float


class DriveCommand(_StrictMessage):
    """A joystick position. It also acknowledges a telemetry message."""

    type: Literal["drive"] = "drive"
    telemetry_time: float
    steer: JoystickAxis
    throttle: JoystickAxis


class ActionRequest(_StrictMessage):
    """Requests an entry of ACTIONS. `value` is for an action that sets a parameter."""

    type: Literal["action"] = "action"
    telemetry_time: float
    action: str
    value: PrintableText | float = ""

    @field_validator("action")
    @classmethod
    def _validate_action(cls, name: str) -> str:
        if name not in ACTIONS:
            raise ValueError(f"unknown action {name!r}")
        return name


ClientMessage = EmergencyStop | JoystickRelease | Acknowledgment | DriveCommand | ActionRequest
_ADAPTER = TypeAdapter[ClientMessage](Annotated[ClientMessage, Field(discriminator="type")])


def parse_client_message(text: str) -> ClientMessage:
    """Parse the JSON `text`. Raise pydantic's ValidationError if it is malformed."""
    return _ADAPTER.validate_json(text)

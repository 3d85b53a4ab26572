"""The status on `color/state`."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from robot_core.status.base import NodeStatus


class CalibrationState(StrEnum):
    IDLE = "idle"
    WHITE = "white"
    AWAIT_BLACK = "await_black"
    BLACK = "black"
    FAILED = "failed"


def _split_names(value: Any) -> Any:
    return tuple(filter(None, value.split(","))) if isinstance(value, str) else value


ColorNames = Annotated[tuple[str, ...], BeforeValidator(_split_names), PlainSerializer(",".join)]


class ClassifierStatus(NodeStatus):
    NODE_NAME = "classifier"

    calibration: CalibrationState
    calibrated: bool
    calibration_file: str
    model: str  # path of the colour model
    colors: ColorNames
    collecting: str  # label of the collection in progress, or empty
    collected: int  # readings in the collection in progress
    samples: str  # directory that collections are saved to
    saved: str  # path of the last saved collection
    warnings: str

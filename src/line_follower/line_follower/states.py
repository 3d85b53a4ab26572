"""The states of FollowerStateMachine, each with the data that exists only in that state."""

from dataclasses import dataclass
from typing import ClassVar

from line_follower.estimation.line_estimator import LineEstimator
from line_follower.junctions.classifier import Junction, JunctionClassifier
from line_follower.line_search import LineSearch
from robot_core.status.follower import FollowerState


@dataclass(frozen=True)
class Starting:
    """Stationary, until the sensors detect tape."""

    name: ClassVar = FollowerState.STARTING
    blank_sample_count: int = 0


@dataclass(frozen=True)
class Following:
    """Tracking a single strip of tape."""

    name: ClassVar = FollowerState.FOLLOWING


@dataclass(frozen=True)
class ClassifyingJunction:
    """Driving over an interruption of the line, until it is classified."""

    name: ClassVar = FollowerState.CLASSIFYING_JUNCTION
    classifier: JunctionClassifier
    previous_estimator: LineEstimator  # restored if the interruption proves to be the line itself
    started_on_tape: bool  # a corner starts with excess tape, and a gap with none


@dataclass(frozen=True)
class Turning:
    """Steering onto the exit of the turn plan."""

    name: ClassVar = FollowerState.TURNING
    is_searching_for_exit: bool = False  # the exit was not at its predicted position


@dataclass(frozen=True)
class CrossingGap:
    """Driving along the extrapolated line, until tape reappears."""

    name: ClassVar = FollowerState.CROSSING_GAP
    junction: Junction
    was_tracking_steadily: bool  # otherwise the line may have left the sensors at their side


@dataclass(frozen=True)
class Searching:
    """Sweeping for a lost line, or for a tape of an allowed colour."""

    name: ClassVar = FollowerState.SEARCHING
    search: LineSearch
    previous_search_count: int  # at this position
    expected_colors: tuple[str, ...]  # empty unless a wrong colour caused the search
    allow_color_alias: bool  # on failure, the wrong colour may be attributed to the lighting
    is_at_line_end: bool = False  # the line ended plainly, so a failed search confirms the end


@dataclass(frozen=True)
class Finished:
    """Stopped at the end of the route."""

    name: ClassVar = FollowerState.FINISHED


@dataclass(frozen=True)
class Lost:
    """Stopped before the end of the route."""

    name: ClassVar = FollowerState.LOST
    message: str


State = (
    Starting | Following | ClassifyingJunction | Turning | CrossingGap | Searching | Finished | Lost
)

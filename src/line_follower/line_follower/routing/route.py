"""Immutable routes, which select the tape to follow and the exit to take, and their parser."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from line_follower.routing.color_evidence import ColorEvidence
from robot_core.errors import UserError, suggest_name

PREFER_KEYWORD = "prefer"
MAX_ENTRIES = 1000


@dataclass(frozen=True)
class RouteTuning:
    """The constants of Route.

    Attributes:
        min_alias_fraction: Fraction of a tape's votes that an allowed colour needs for the tape
            to be treated as a misclassification of that colour.
        current_color_score: Score of an exit in the current colour. The next colour scores 1.
        side_exit_score: Score of a side exit, relative to an otherwise equal straight one.
    """

    min_alias_fraction: float = 0.03
    current_color_score: float = 0.7
    side_exit_score: float = 0.97


DEFAULT_ROUTE_TUNING = RouteTuning()


class TurnDirection(IntEnum):
    """The value is the sign of the turn's angle."""

    LEFT = 1
    STRAIGHT = 0
    RIGHT = -1

    def __str__(self) -> str:
        return self.name.lower()


DIRECTIONS_BY_NAME = {str(direction): direction for direction in TurnDirection}


@dataclass(frozen=True)
class Exit:
    """A possible exit of a junction."""

    probability: float  # that the exit exists
    bearing: float  # rad from straight ahead, positive to the left
    evidence: ColorEvidence
    is_detected: bool


Exits = Mapping[TurnDirection, Exit]


class ColorAlias(NamedTuple):
    """A route colour, and the colour that it is classified as in the current light."""

    expected: str
    observed: str


@dataclass(frozen=True)
class Route:
    """The empty route: follow any tape, and take the straightest exit."""

    colors: tuple[str, ...] = ()
    step: int = 0  # the index of the current colour, or of the next junction
    color_alias: ColorAlias | None = None
    tuning: RouteTuning = field(default=DEFAULT_ROUTE_TUNING, repr=False)

    def __str__(self) -> str:
        """Return the route in the syntax of `parse_route`."""
        return ",".join(self.colors)

    @property
    def allowed_colors(self) -> Mapping[str, float]:
        """The exit score of each colour allowed at this step. If empty, all are allowed."""
        return {}

    @property
    def next_colors(self) -> tuple[str, ...]:
        """The colours that advance the route by one step."""
        return ()

    @property
    def is_complete(self) -> bool:
        """Whether the line may end at this step."""
        return True

    def with_next_step(self) -> "Route":
        return replace(self, step=self.step + 1)

    def with_junction_passed(self) -> "Route":
        return self

    def with_initial_color(self, color: str) -> "Route":
        """Return this route for a robot that is already following `color`."""
        return self

    def with_color_alias(self, evidence: ColorEvidence) -> "Route":
        """Return a route that accepts the tape of `evidence` as an allowed colour, or else self."""
        return self

    def compute_match_probability(self, evidence: ColorEvidence) -> float:
        """Return the probability that the tape of `evidence` has an allowed colour."""
        if not self.allowed_colors:
            return 1.0
        return evidence.compute_expected_score(dict.fromkeys(self.allowed_colors, 1.0))

    def rank_exits(self, exits: Exits) -> list[TurnDirection]:
        """Return every direction of `exits`, the best first."""
        return sorted(
            exits, key=lambda direction: self._score_exit(direction, exits[direction]), reverse=True
        )

    def validate_colors(self, tape_colors: Collection[str]) -> None:
        """Raise UserError if the route names a colour that is not in `tape_colors`."""
        for color in self.colors:
            if color not in tape_colors:
                raise UserError(
                    f"The route names '{color}', which is not a tape colour of the colour model;"
                    f" {suggest_name(color, tape_colors)}"
                )

    def _score_exit(self, direction: TurnDirection, exit: Exit) -> float:
        """Return a score that is above 1 for a detected exit, and its probability otherwise."""
        return 1 + self._score_detected_exit(exit) if exit.is_detected else exit.probability

    def _score_detected_exit(self, exit: Exit) -> float:
        return math.pi - abs(exit.bearing)


@dataclass(frozen=True)
class ColorPreference(Route):
    """Follow any tape, and take the exit whose colour comes first in `colors`."""

    def __str__(self) -> str:
        return f"{PREFER_KEYWORD} {super().__str__()}"

    def _score_detected_exit(self, exit: Exit) -> float:
        scores = {color: float(score) for score, color in enumerate(reversed(self.colors), 1)}
        straightness_bonus = (1 - self.tuning.side_exit_score) * super()._score_detected_exit(exit)
        return exit.evidence.compute_expected_score(scores) + straightness_bonus


@dataclass(frozen=True)
class ColorSequence(Route):
    """One entry per change of colour, starting with the colour under the robot."""

    initial_color: str = ""  # the colour of step -1, which the robot was on when the route was set

    @cached_property
    def allowed_colors(self) -> Mapping[str, float]:
        current_color = self.colors[self.step] if self.step >= 0 else self.initial_color
        scores = dict.fromkeys(self._expand_alias(current_color), self.tuning.current_color_score)
        return scores | dict.fromkeys(self.next_colors, 1.0)

    @cached_property
    def next_colors(self) -> tuple[str, ...]:
        return () if self.is_complete else self._expand_alias(self.colors[self.step + 1])

    @property
    def is_complete(self) -> bool:
        return self.step + 1 >= len(self.colors)

    def with_initial_color(self, color: str) -> Route:
        if color in ("", self.colors[0]):
            return self
        return replace(self, step=-1, initial_color=color)

    def with_color_alias(self, evidence: ColorEvidence) -> Route:
        color = max(self.allowed_colors, key=evidence.get_vote_fraction)
        if self.color_alias or evidence.get_vote_fraction(color) < self.tuning.min_alias_fraction:
            return self
        return replace(self, color_alias=ColorAlias(color, evidence.color))

    def _score_exit(self, direction: TurnDirection, exit: Exit) -> float:
        """Return a score that ranks an undetected exit above a detected one of a wrong colour."""
        score = exit.probability * exit.evidence.compute_expected_score(self.allowed_colors)
        return score if direction is TurnDirection.STRAIGHT else score * self.tuning.side_exit_score

    def _expand_alias(self, color: str) -> tuple[str, ...]:
        """Return the colours that a tape of `color` may be classified as."""
        alias = self.color_alias
        return alias if alias and alias.expected == color else (color,)


@dataclass(frozen=True)
class TurnSequence(Route):
    """One direction per junction, on tape of any colour. A corner is not a junction."""

    directions: tuple[TurnDirection, ...] = ()

    def __str__(self) -> str:
        return ",".join(map(str, self.directions))

    @property
    def is_complete(self) -> bool:
        return self.step >= len(self.directions)

    def with_junction_passed(self) -> Route:
        return self if self.is_complete else self.with_next_step()

    def _score_detected_exit(self, exit: Exit) -> float:
        if self.is_complete or self.directions[self.step] is TurnDirection.STRAIGHT:
            return super()._score_detected_exit(exit)
        return math.pi + self.directions[self.step] * exit.bearing


def parse_route(text: str, tuning: RouteTuning = DEFAULT_ROUTE_TUNING) -> Route:
    """Parse the `route` parameter. Raise ValueError, with the cause, if `text` is invalid."""
    text = unicodedata.normalize("NFC", text.lower()).replace("→", ">")
    keyword, body = re.fullmatch(rf"(?s)[\W_]*({PREFER_KEYWORD}\b)?(.*)", text).groups()  # type: ignore[union-attr]
    entries = re.split(r"[,;>\n]" if re.search(r"[,;>\n]", body) else r"\s", body)
    names = [name for entry in entries if (name := "_".join(re.findall(r"[^\W_]+", entry)))]
    directions = tuple(DIRECTIONS_BY_NAME[name] for name in names if name in DIRECTIONS_BY_NAME)
    if len(names) > MAX_ENTRIES:
        raise ValueError(f"a route has at most {MAX_ENTRIES} entries")
    if PREFER_KEYWORD in names:
        raise ValueError(f"'{PREFER_KEYWORD}' comes once, at the start, as in 'prefer red,black'")
    if directions and (keyword or len(directions) < len(names)):
        raise ValueError("a route is either colours or left, right and straight, not both")
    if directions:
        return TurnSequence(directions=directions, tuning=tuning)
    if keyword and not names:
        raise ValueError("a preference needs colours, as in 'prefer red,black'")
    if keyword:
        return ColorPreference(tuple(dict.fromkeys(names)), tuning=tuning)
    if not names:
        return Route(tuning=tuning)
    if any(color == previous_color for previous_color, color in pairwise(names)):
        raise ValueError("a route has one entry per change of colour; remove the repeated one")
    return ColorSequence(tuple(names), tuning=tuning)

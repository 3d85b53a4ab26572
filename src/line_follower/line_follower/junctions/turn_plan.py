"""The turn that leaves a junction or a search, with the data needed to return and retry."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from line_follower.estimation.sensor_model import TapeDetection
from line_follower.junctions.classifier import Junction
from line_follower.routing.route import Route, TurnDirection
from robot_core.geometry import Transform2D


@dataclass(frozen=True)
class TurnPlanTuning:
    """The constants of TurnPlan.

    Attributes:
        bearing_increment: Angle in rad that is added to a turn each time its exit is not found.
        max_bearing: Largest turn in rad. A sharper one would lead back along the incoming line.
        min_other_exit_probability: Probability of another exit above which tape near it is not
            attributed to the chosen exit.
        min_match_probability: Probability of an allowed colour above which an exit is a candidate.
    """

    bearing_increment: float = 0.3
    max_bearing: float = math.radians(125)
    min_other_exit_probability: float = 0.01
    min_match_probability: float = 0.3


@dataclass(frozen=True)
class TurnPlan:
    """Bearings are in rad from the x axis of `frame`, positive to the left."""

    frame: Transform2D  # the junction's centre, and the direction of the incoming line
    bearing: float  # of the chosen exit
    other_bearings: tuple[float, ...]  # of the other exits
    route: Route  # at the start of the turn
    search_side: TurnDirection  # the side to search first if the turn fails
    search_count: int = 0  # searches that have ended at this position
    is_ambiguous: bool = False  # whether the colour evidence does not identify a unique exit

    @property
    def exit_frame(self) -> Transform2D:
        return Transform2D(self.frame.origin, self.frame.direction * cmath.rect(1, self.bearing))

    @property
    def direction(self) -> TurnDirection:
        return TurnDirection((self.bearing > 0) - (self.bearing < 0))

    def with_sharper_turn(self, tuning: TurnPlanTuning) -> "TurnPlan | None":
        """Return the plan with the next larger bearing, or None if that exceeds the maximum."""
        bearing = self.bearing + self.direction * tuning.bearing_increment
        return replace(self, bearing=bearing) if abs(bearing) <= tuning.max_bearing else None

    def is_on_exit(self, detections: Iterable[TapeDetection], overlap_radius: float) -> bool:
        """Return whether all `detections` are on the chosen exit.

        A detection within `overlap_radius` metres of the centre cannot be attributed to any exit.
        """
        other_bearings = (math.pi, -math.pi, *self.other_bearings)
        for detection in detections:
            distance, bearing = cmath.polar(self.frame.to_local(detection.position))
            angle_to_others = min(abs(bearing - other) for other in other_bearings)
            if distance <= overlap_radius or abs(bearing - self.bearing) >= angle_to_others:
                return False
        return True


def plan_turn(junction: Junction, route: Route, tuning: TurnPlanTuning) -> TurnPlan:
    """Return the plan for the exit of `junction` that `route` ranks first."""
    exits, detected_directions = junction.exits, junction.detected_directions
    chosen, *others = route.rank_exits(exits)
    other_bearings = tuple(
        exits[direction].bearing
        for direction in others
        if exits[direction].probability > tuning.min_other_exit_probability
    )
    search_side = next(direction for direction in others if direction is not TurnDirection.STRAIGHT)
    plan = TurnPlan(junction.frame, exits[chosen].bearing, other_bearings, route, search_side)
    if len(detected_directions) < 2:
        return plan
    candidates = [
        direction
        for direction in detected_directions
        if route.compute_match_probability(exits[direction].evidence) > tuning.min_match_probability
    ]
    is_ambiguous = bool(route.allowed_colors) and candidates != [chosen]
    return replace(plan, route=route.with_junction_passed(), is_ambiguous=is_ambiguous)

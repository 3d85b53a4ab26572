"""Tracks route progress, and detects a wrong tape, from the colour of the followed line."""

from dataclasses import dataclass, field

from line_follower.estimation.sensor_model import LineObservation
from line_follower.routing.color_evidence import ColorEvidence, ColorEvidenceTuning
from line_follower.routing.route import Route
from robot_core.geometry import Transform2D


@dataclass(frozen=True)
class RouteTrackerTuning:
    """The constants of RouteTracker. Thresholds apply to its CUSUM statistics, in m.

    Attributes:
        next_color_threshold: Next-colour distance at which the route advances.
        exit_color_distance: Initial next-colour distance on an exit of that colour. It is also
            the threshold if a junction interrupts the line.
        suspect_threshold: Mismatch distance at which the robot slows down.
        off_route_threshold: Mismatch distance at which the robot turns back.
        confirmation_threshold: Match distance that confirms an exit.
        min_step_length: Distance in m that an observation counts for, even at a standstill.
        revert_distance: Distance in m after a colour change within which it can be reverted.
        color_update_weight: Weight of evidence from which `RouteTracker.color` is updated.
    """

    next_color_threshold: float = 0.04
    exit_color_distance: float = 0.018
    suspect_threshold: float = 0.012
    off_route_threshold: float = 0.035
    confirmation_threshold: float = 0.025
    min_step_length: float = 0.006
    revert_distance: float = 0.14
    color_update_weight: float = 5.0
    color_evidence: ColorEvidenceTuning = field(default_factory=ColorEvidenceTuning)


class RouteTracker:
    """Three CUSUM (cumulative sum) detectors over the distance along the line.

    Each sums metres of fully covered tape that support its hypothesis, minus those that oppose it:
    the tape has the route's next colour, it has no allowed colour (mismatch), or it has an allowed
    colour (match).

    Attributes:
        route: The route at its current step.
        color: The colour of the followed tape, or an empty string until it is known.
        mismatch_frame: The line's frame where the current mismatch began.
        has_matched_route: Whether any tape has had an allowed colour.
    """

    def __init__(self, route: Route, tuning: RouteTrackerTuning) -> None:
        self._tuning = tuning
        self.route = route
        self.color = ""
        self.mismatch_frame = Transform2D()
        self.has_matched_route = False
        self._previous_route: Route | None = None  # set while the last step can be reverted
        self._color_change_position = 0j  # start of the latest or the pending colour change
        self._tape_evidence = ColorEvidence(tuning.color_evidence)
        self._mismatch_evidence = ColorEvidence(tuning.color_evidence)
        self._next_color_distance = self._mismatch_distance = self._match_distance = 0.0

    @property
    def is_color_suspect(self) -> bool:
        return self._mismatch_distance > self._tuning.suspect_threshold

    @property
    def is_off_route(self) -> bool:
        return self._mismatch_distance > self._tuning.off_route_threshold

    @property
    def is_exit_confirmed(self) -> bool:
        """Whether the last exit had an allowed colour over `confirmation_threshold`."""
        return self._match_distance > self._tuning.confirmation_threshold

    def set_route(self, route: Route) -> None:
        """Continue with `route`, and reset the next-colour and mismatch detectors."""
        self.route, self._previous_route = route, None
        self._next_color_distance = self._mismatch_distance = 0.0

    def enter_exit(self, evidence: ColorEvidence) -> None:
        """Initialise the detectors for an exit whose colour has `evidence`."""
        self._mismatch_distance, self._match_distance, self._previous_route = 0.0, 0.0, None
        probability = evidence.compute_expected_score(dict.fromkeys(self.route.next_colors, 1.0))
        self._next_color_distance = self._tuning.exit_color_distance * probability

    def enter_junction(self, center: complex, radius: float) -> None:
        """Accept or reject a pending colour change, since the line that led here has ended.

        A colour that began within `radius` metres of `center` belongs to an exit, and is rejected.
        """
        if abs(center - self._color_change_position) < radius:
            self.set_route(self._previous_route or self.route)
        elif self._next_color_distance > self._tuning.exit_color_distance:
            self.set_route(self.route.with_next_step())

    def revert_color_change(self) -> bool:
        """Revert the last step if it allowed the mismatched colour. Return whether it did."""
        previous = self._previous_route
        if previous and previous.compute_match_probability(self._mismatch_evidence) > 0.5:
            self.set_route(previous)
            return True
        return False

    def accept_color_alias(self) -> bool:
        """Attribute the mismatch to the lighting, and return whether the route accepts that.

        A route accepts one alias, and only for a tape that resembles an allowed colour.
        """
        route = self.route.with_color_alias(self._mismatch_evidence)
        if is_accepted := route is not self.route:
            self.set_route(route)
        return is_accepted

    def update(self, observation: LineObservation, frame: Transform2D, step_length: float) -> None:
        """Add an inlier `observation` at `frame`, `step_length` metres after the previous one."""
        tuning = self._tuning
        _, coverage, by_color = max(observation.detections, key=lambda item: item.coverage)
        self._tape_evidence.add_detection(by_color)
        if self._tape_evidence.weight > tuning.color_update_weight:
            self.color = self._tape_evidence.color
            self._tape_evidence = ColorEvidence(tuning.color_evidence)
        if not (allowed_colors := self.route.allowed_colors):
            self.has_matched_route = True
            return

        weight = max(step_length, tuning.min_step_length) * coverage
        allowed_coverage = sum([by_color.get(color, 0.0) for color in allowed_colors])
        match_increment = weight * (2 * allowed_coverage - coverage)
        if not self._mismatch_distance:
            self.mismatch_frame = frame
            self._mismatch_evidence = ColorEvidence(tuning.color_evidence)
            self._match_distance += match_increment
            self.has_matched_route = self.has_matched_route or self.is_exit_confirmed
        self._mismatch_distance = max(0.0, self._mismatch_distance - match_increment)
        if self.is_color_suspect:  # at this distance, the sensors have left the previous tape
            self._mismatch_evidence.add_detection(by_color)

        next_coverage = sum([by_color.get(color, 0.0) for color in self.route.next_colors])
        if next_coverage > coverage / 2 and not self._next_color_distance:
            self._color_change_position = frame.origin
        next_color_increment = weight * (2 * next_coverage - coverage)
        self._next_color_distance = max(0.0, self._next_color_distance + next_color_increment)
        if self._next_color_distance > tuning.next_color_threshold:
            previous_route = self.route
            self.set_route(previous_route.with_next_step())
            self._previous_route = previous_route
        elif abs(frame.origin - self._color_change_position) > tuning.revert_distance:
            self._previous_route = None

"""Detects what must end a run as a failure: a lifted robot, and a route without progress."""

import cmath
import math
from dataclasses import dataclass

from line_follower.estimation.sensor_model import LineObservation
from line_follower.routing.route import Route


@dataclass(frozen=True)
class RunMonitorTuning:
    """The constants of RunMonitor.

    Attributes:
        min_known_coverage: A sensor with less of the model's colours measures no known surface.
        max_unknown_count: Consecutive readings in which no sensor measures a known surface.
        max_step_rotation: Net rotation in rad within one route step, above which it is a loop.
        wide_coverage: Summed coverage above which the sensors are over more than one strip.
        wide_tape_distance: Tape widths after such a reading within which a line does not end.
        solid_coverage: Coverage from which a sensor measures the brightness of the tape.
        max_brightness_ratio: Between two readings of the same tape.
    """

    min_known_coverage: float = 0.5
    max_unknown_count: int = 5
    max_step_rotation: float = 2.5 * math.tau
    wide_coverage: float = 1.55
    wide_tape_distance: float = 4.0
    solid_coverage: float = 0.9
    max_brightness_ratio: float = 1.5


class RunMonitor:
    def __init__(self, tape_width: float, sensor_spacing: float, tuning: RunMonitorTuning) -> None:
        self._tape_width, self._tuning = tape_width, tuning
        self._wide_coverage = tuning.wide_coverage * max(1.0, tape_width / sensor_spacing)
        self._previous: LineObservation | None = None
        self._route_step = self._unknown_count = 0
        self._step_distance = self._step_rotation = 0.0
        self._wide_tape_position = complex(math.inf)
        self._tape_brightness = math.nan

    def update(self, observation: LineObservation, route: Route, max_step_distance: float) -> str:
        """Return why the run must stop, or an empty string. `max_step_distance` is in m."""
        tuning, pose = self._tuning, observation.pose
        is_unknown = observation.known_coverage < tuning.min_known_coverage
        self._unknown_count = self._unknown_count + 1 if is_unknown else 0
        if self._unknown_count > tuning.max_unknown_count:
            return "Stopped, since no sensor measures a known colour; was the robot lifted?"
        if sum(observation.coverages) > self._wide_coverage:
            self._wide_tape_position = observation.row_center
        elif max(observation.coverages) > tuning.solid_coverage:
            self._tape_brightness = observation.brightness
        previous_pose, self._previous = (self._previous or observation).pose, observation
        self._step_distance += abs(pose.origin - previous_pose.origin)
        self._step_rotation += cmath.phase(pose.direction / previous_pose.direction)
        if route.is_complete or route.step != self._route_step:
            self._route_step, self._step_distance, self._step_rotation = route.step, 0.0, 0.0
        is_loop = abs(self._step_rotation) > tuning.max_step_rotation
        if not (is_loop or self._step_distance > max_step_distance):
            return ""
        expected = f"{' or '.join(route.next_colors)} tape" if route.next_colors else "junction"
        remedy = "the line is a loop" if is_loop else "raise max_step_distance if it is further"
        return f"Stopped, since no {expected} came in {self._step_distance:.1f} m; {remedy}."

    def has_tape_brightness(self, observation: LineObservation) -> bool:
        """Return whether a solid area is of the line's tape. A lifted robot reads as dark tape."""
        ratio, brightness = self._tuning.max_brightness_ratio, observation.brightness
        return brightness / ratio <= self._tape_brightness <= brightness * ratio

    def is_near_wide_tape(self, position: complex) -> bool:
        """Return whether two tapes met just before `position`, as they do at a hairpin corner."""
        distance = abs(position - self._wide_tape_position)
        return distance < self._tuning.wide_tape_distance * self._tape_width

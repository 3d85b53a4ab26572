"""Returns to the last known position of the line, and sweeps left and right for an allowed tape."""

import cmath
import math
from dataclasses import dataclass, field

from line_follower.estimation.sensor_model import LineObservation, TapeDetection
from line_follower.routing.color_evidence import ColorEvidence, ColorEvidenceTuning
from line_follower.routing.route import Route, TurnDirection
from robot_core.data_types import Velocity
from robot_core.geometry import Transform2D, clamp


@dataclass(frozen=True)
class LineSearchTuning:
    """The constants of LineSearch. Angles are in rad, and radii are fractions of `color.ahead`.

    Attributes:
        sweep_angle: Heading to each side at which a sweep ends.
        max_bearing: Bearing beyond which tape is the incoming line.
        bearing_tolerance: Difference in bearing within which detections are of the same tape.
        overlap_radius: Distance from the centre within which tapes overlap.
        position_tolerance: Distance of the axle from the centre at which the first sweep starts.
        min_coverage: Coverage below which a detection is ignored.
        min_color_weight: Weight of colour evidence that is needed to accept a tape.
        min_match_probability: Probability of an allowed colour that is needed to accept a tape.
        centering_gain: Proportional gain in 1/s that drives the axle to the centre.
    """

    sweep_angle: float = math.radians(120)
    max_bearing: float = math.radians(135)
    bearing_tolerance: float = math.radians(22)
    overlap_radius: float = 0.55
    position_tolerance: float = 0.25
    min_coverage: float = 0.5
    min_color_weight: float = 2.0
    min_match_probability: float = 0.6
    centering_gain: float = 10.0
    color_evidence: ColorEvidenceTuning = field(default_factory=ColorEvidenceTuning)


class LineSearch:
    """One search. Bearings are in rad from the x axis of `frame`, positive to the left.

    Args:
        frame: The centre of the search, and the direction of the incoming line.
        first_side: The side of the first sweep.
        sensor_distance: From the axle to the sensor row, in m.
        excluded_bearings: The bearings of tapes to ignore.

    Attributes:
        evidence: For the colour of the last detected tape.
    """

    def __init__(
        self,
        frame: Transform2D,
        first_side: TurnDirection,
        sensor_distance: float,
        excluded_bearings: tuple[float, ...],
        tuning: LineSearchTuning,
    ) -> None:
        self.frame, self.excluded_bearings = frame, excluded_bearings
        self._sensor_distance, self._tuning = sensor_distance, tuning
        self._remaining_sides = [first_side, TurnDirection(-first_side)]
        self.evidence, self._mean_bearing = ColorEvidence(tuning.color_evidence), 0.0
        self._is_centered = False

    @property
    def is_exhausted(self) -> bool:
        return not self._remaining_sides

    def update(self, observation: LineObservation, route: Route) -> float | None:
        """Add `observation`, and return the bearing of a tape that `route` allows, if found."""
        tuning = self._tuning
        for detection in observation.detections:
            if (bearing := self._get_valid_bearing(detection)) is None:
                continue
            deviation = bearing - self._mean_bearing
            if abs(deviation) > tuning.bearing_tolerance:
                self.evidence = ColorEvidence(tuning.color_evidence)
            self.evidence.add_detection(detection.color_coverages)
            self._mean_bearing += deviation * detection.coverage**2 / self.evidence.weight
            if (
                self.evidence.weight >= tuning.min_color_weight
                and route.compute_match_probability(self.evidence) >= tuning.min_match_probability
            ):
                return self._mean_bearing
        return None

    def advance_sweep(self, pose: Transform2D, sensor_speed: float) -> Velocity:
        """Return the target velocity at `pose`, which moves the sensors at `sensor_speed` m/s."""
        tuning, side = self._tuning, self._remaining_sides[0]
        center = pose.to_local(self.frame.origin)
        linear = clamp(center.real * tuning.centering_gain, sensor_speed)
        max_angular = sensor_speed / self._sensor_distance
        if abs(center) < tuning.position_tolerance * self._sensor_distance:
            self._is_centered = True
        if not self._is_centered:
            heading_error = cmath.phase(center if center.real > 0 else -center)
            angular = clamp(heading_error * tuning.centering_gain, max_angular)
            return Velocity(linear * math.cos(heading_error) ** 2, angular)
        if side * cmath.phase(pose.direction / self.frame.direction) > tuning.sweep_angle:
            del self._remaining_sides[0]
        return Velocity(linear, side * max_angular)

    def _get_valid_bearing(self, detection: TapeDetection) -> float | None:
        """Return the bearing of `detection`, or None if the search ignores it."""
        tuning = self._tuning
        distance, bearing = cmath.polar(self.frame.to_local(detection.position))
        is_valid = (
            self._is_centered
            and detection.coverage >= tuning.min_coverage
            and distance > tuning.overlap_radius * self._sensor_distance
            and abs(bearing) < tuning.max_bearing
            and all(
                abs(bearing - excluded) > tuning.bearing_tolerance
                for excluded in self.excluded_bearings
            )
        )
        return bearing if is_valid else None

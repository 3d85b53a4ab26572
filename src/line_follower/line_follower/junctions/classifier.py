"""Classifies what interrupts the line (a gap, an end or exits) by Bayesian template matching.

Every template is scored at every candidate pose, while the robot moves. The result therefore does
not depend on the sensor count or the approach angle, and tolerates dropped readings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from line_follower.estimation.sensor_model import (
    LineObservation,
    LineSensorModel,
    TapeDetection,
    compute_coverage,
)
from line_follower.junctions.templates import (
    EXIT_ANGLES,
    EXIT_MASK,
    LOG_PRIORS,
    JunctionTemplates,
    TemplateTuning,
    compute_distance_to_exit,
    get_cached_templates,
)
from line_follower.routing.color_evidence import ColorEvidence, ColorEvidenceTuning
from line_follower.routing.route import Exit, Exits, TurnDirection
from robot_core.geometry import Transform2D

MAX_STRAIGHT_ANGLE = 20  # degrees; an exit within this angle is straight ahead
MIN_RELATIVE_LOGIT = -40  # keeps the posterior's float32 values out of the subnormal range

# Indices into EXIT_ANGLES.
ANGLE_INDICES = {
    direction: [
        index
        for index, angle in enumerate(EXIT_ANGLES)
        if (angle > MAX_STRAIGHT_ANGLE) - (angle < -MAX_STRAIGHT_ANGLE) == direction
    ]
    for direction in TurnDirection
}
RIGHT_ANGLE_INDICES = [index for index, angle in enumerate(EXIT_ANGLES) if abs(angle) == 90]


@dataclass(frozen=True)
class JunctionClassifierTuning:
    """The constants of JunctionClassifier. Lengths are in tape widths, and angles in rad.

    Attributes:
        backward_range: Distance before the last inlier at which the candidate centres begin.
        max_backward_range: Limit of their distance before the first outlier, if readings dropped.
        forward_range: Distance after the first outlier at which they end.
        longitudinal_step: Their spacing along the line.
        lateral_range, lateral_count: Their extent to each side, and their number across the line.
        lateral_std: Standard deviation of the prior on the lateral position.
        candidate_angles: The candidate rotations relative to the line.
        angle_std: Standard deviation of the prior on the rotation.
        edge_blur_factor: Edge width of a moving sensor, relative to a stationary one.
        coverage_std: Standard deviation of a coverage, including timing errors.
        min_decision_distance: Distance past the centre before which there is no result.
        max_decision_distance: Distance past the centre at which a result is forced.
        max_squared_error: Expected squared error of an observation that allows an earlier result.
        decision_probability: Certainty about each exit that allows an earlier result.
        decision_color_weight: Colour evidence for each exit that allows an earlier result.
        detection_color_weight: Colour evidence with which a probability above 0.5 detects an exit.
        detection_probability: Probability that detects an exit without that evidence.
        overlap_margin: Distance by which another tape may be nearer to a sensor than estimated.
    """

    backward_range: float = 1.6
    max_backward_range: float = 6.0
    forward_range: float = 0.9
    longitudinal_step: float = 0.21
    lateral_range: float = 0.77
    lateral_count: int = 12
    lateral_std: float = 0.35
    candidate_angles: tuple[float, ...] = (-0.4, -0.2, 0.0, 0.2, 0.4)
    angle_std: float = 0.15
    edge_blur_factor: float = 1.05
    coverage_std: float = 0.16
    min_decision_distance: float = 0.8
    max_decision_distance: float = 2.1
    max_squared_error: float = 0.06
    decision_probability: float = 0.97
    decision_color_weight: float = 0.9
    detection_color_weight: float = 0.1
    detection_probability: float = 0.95
    overlap_margin: float = 0.1
    templates: TemplateTuning = field(default_factory=TemplateTuning)
    color_evidence: ColorEvidenceTuning = field(default_factory=ColorEvidenceTuning)


@dataclass(frozen=True)
class Junction:
    """A classified interruption. A corner has one detected exit, and the end of a line none."""

    frame: Transform2D  # the centre, and the direction of the incoming line
    exits: Exits  # every direction, however improbable

    @property
    def detected_directions(self) -> list[TurnDirection]:
        """The directions of the detected exits, from left to right."""
        return [direction for direction in TurnDirection if self.exits[direction].is_detected]

    def find_side_exit(self, min_probability: float) -> TurnDirection | None:
        """Return the side of the more probable side exit, if it exceeds `min_probability`."""
        sides = TurnDirection.LEFT, TurnDirection.RIGHT
        side = max(sides, key=lambda direction: self.exits[direction].probability)
        return side if self.exits[side].probability > min_probability else None


def get_templates(
    sensor_model: LineSensorModel, tuning: JunctionClassifierTuning
) -> JunctionTemplates:
    """Return cached templates. Rendering them exceeds a sample period, so call it at start-up."""
    edge_width = tuning.edge_blur_factor * sensor_model.edge_width / sensor_model.tape_width
    radius = sensor_model.detection_range / sensor_model.tape_width + tuning.max_decision_distance
    return get_cached_templates(edge_width, radius, tuning.templates)


class JunctionClassifier:
    """Accumulates the log posterior of each pair of candidate pose and template.

    Args:
        line_frame: The line as estimated before the interruption.
        inliers: The observations that precede `first_outlier`, oldest first.
        first_outlier: It only bounds the candidate poses; pass it to `update` too.

    Attributes:
        observations: Those that were passed to `update`.
    """

    def __init__(
        self,
        line_frame: Transform2D,
        inliers: Sequence[LineObservation],
        first_outlier: LineObservation,
        sensor_model: LineSensorModel,
        tuning: JunctionClassifierTuning,
    ) -> None:
        self.observations: list[LineObservation] = []
        self._tuning = tuning
        self._edge_width = sensor_model.edge_width
        self._tape_width = width = sensor_model.tape_width
        self._sensor_positions = np.array(sensor_model.sensor_positions)[:, None]
        self._templates = get_templates(sensor_model, tuning)
        outlier_x = line_frame.to_local(first_outlier.row_center).real / width
        inlier_x = line_frame.to_local((inliers or [first_outlier])[-1].row_center).real / width
        min_x = max(
            min(inlier_x, outlier_x) - tuning.backward_range, outlier_x - tuning.max_backward_range
        )
        grids = np.meshgrid(
            np.arange(min_x, outlier_x + tuning.forward_range, tuning.longitudinal_step),
            np.linspace(-tuning.lateral_range, tuning.lateral_range, tuning.lateral_count),
            tuning.candidate_angles,
        )
        x, y, angle = (grid.ravel() for grid in grids)
        rotation = np.exp(1j * angle)
        self._centers = line_frame.origin + line_frame.direction * width * (x * rotation + 1j * y)
        self._directions = line_frame.direction * rotation
        self._world_to_template = 1 / (self._directions * width)
        squared_deviation = (y / tuning.lateral_std) ** 2 + (angle / tuning.angle_std) ** 2
        # (candidate poses, shapes)
        self._logits = (LOG_PRIORS - squared_deviation[:, None] / 2).astype(np.float32)
        self._detections: list[TapeDetection] = []
        for observation in inliers:
            self._add_likelihood(observation)

    def update(self, observation: LineObservation) -> Junction | None:
        """Add `observation`, and return the junction once it is classified."""
        tuning = self._tuning
        self.observations.append(observation)
        squared_errors = self._add_likelihood(observation)
        posterior = np.exp(np.maximum(self._logits - self._logits.max(), MIN_RELATIVE_LOGIT))
        posterior /= posterior.sum()
        pose_posterior = posterior.sum(1)
        heading = complex(pose_posterior @ self._directions)
        frame = Transform2D(complex(pose_posterior @ self._centers), heading / abs(heading))
        distance_past_center = frame.to_local(observation.row_center).real / self._tape_width
        if distance_past_center < tuning.min_decision_distance:
            return None
        may_defer = distance_past_center < tuning.max_decision_distance
        if may_defer and np.vdot(posterior, squared_errors) > tuning.max_squared_error:
            return None

        angle_probabilities = (posterior.sum(0) @ EXIT_MASK).tolist()
        probabilities = {
            direction: sum(angle_probabilities[index] for index in indices)
            for direction, indices in ANGLE_INDICES.items()
        }
        right_angle_probabilities = [angle_probabilities[index] for index in RIGHT_ANGLE_INDICES]
        if may_defer and any(
            1 - tuning.decision_probability < probability < tuning.decision_probability
            for probability in (*probabilities.values(), *right_angle_probabilities)
        ):
            return None

        bearings = {
            direction: math.radians(EXIT_ANGLES[max(indices, key=angle_probabilities.__getitem__)])
            for direction, indices in ANGLE_INDICES.items()
        }
        probable_bearings = {
            direction: bearing
            for direction, bearing in bearings.items()
            if probabilities[direction] > 0.5
        }
        exits = {
            direction: self._create_exit(
                probabilities[direction],
                bearing,
                self._collect_color_evidence(frame, direction, probable_bearings),
            )
            for direction, bearing in bearings.items()
        }
        needs_color_evidence = len(probable_bearings) > 1 and any(
            exits[direction].evidence.weight < tuning.decision_color_weight
            for direction in probable_bearings
        )
        return None if may_defer and needs_color_evidence else Junction(frame, exits)

    def _add_likelihood(self, observation: LineObservation) -> NDArray[np.float32]:
        """Add the log likelihood of `observation`. Return its squared error by pose and shape."""
        positions = observation.pose.origin + self._sensor_positions * observation.pose.direction
        errors = self._templates.sample_coverages(
            (positions - self._centers) * self._world_to_template
        )
        errors -= np.array(observation.coverages, np.float32)[:, None, None]
        errors *= errors
        squared_errors = errors.sum(0)
        self._logits -= squared_errors * np.float32(0.5 / self._tuning.coverage_std**2)
        self._detections += observation.detections
        return squared_errors

    def _create_exit(self, probability: float, bearing: float, evidence: ColorEvidence) -> Exit:
        has_color = evidence.weight > self._tuning.detection_color_weight
        threshold = 0.5 if has_color else self._tuning.detection_probability
        return Exit(probability, bearing, evidence, is_detected=probability > threshold)

    def _collect_color_evidence(
        self, frame: Transform2D, direction: TurnDirection, bearings: dict[TurnDirection, float]
    ) -> ColorEvidence:
        """Return the evidence of the detections that lie on one exit and on no other tape.

        `bearings` holds the probable exits. Any other `direction` gets no evidence.
        """
        evidence = ColorEvidence(self._tuning.color_evidence)
        if direction not in bearings or not self._detections:
            return evidence
        positions = np.array([frame.to_local(item.position) for item in self._detections])
        positions /= self._tape_width
        other_bearings = [math.pi, *(bearings[other] for other in bearings if other != direction)]
        distance_to_others = np.min(
            [compute_distance_to_exit(positions, bearing) for bearing in other_bearings], axis=0
        )
        clearance = np.maximum(distance_to_others - self._tuning.overlap_margin, 0)
        purity = 1 - compute_coverage(clearance, 1.0, self._edge_width / self._tape_width)
        purity *= compute_distance_to_exit(positions, bearings[direction]) < distance_to_others
        for detection, weight in zip(self._detections, (purity**2).tolist(), strict=True):
            if weight:
                evidence.add_detection(detection.color_coverages, weight)
        return evidence

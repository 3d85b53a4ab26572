"""The measurement model of the sensor row: tape coverage per sensor, and the line's offset."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from line_follower.config import FollowerConfig
from robot_core.data_types import ColorClasses
from robot_core.geometry import Transform2D


@dataclass(frozen=True)
class SensorModelTuning:
    """The constants of LineSensorModel. Coverage is the fraction of a sensor's spot on tape.

    Attributes:
        detection_coverage: Coverage above which a sensor detects tape.
        unknown_coverage: Coverage that is assumed for a surface of unknown colour.
        edge_fraction: Fraction of `spot_size` over which coverage rises about linearly from 0 to 1.
        min_miss_probability: Probability that the line lies beside or between the sensors, below
            which a detection is expected.
        coverage_std: Standard deviation of a measured coverage.
        grid_step: Spacing of the candidate offsets, as a fraction of the edge width.
        grid_margin: Distance in m by which the candidates extend beyond the detection range.
        cosine_steps: Number of steps in the cosine of the angle between the line and the robot.
    """

    detection_coverage: float = 0.25
    unknown_coverage: float = 0.5
    edge_fraction: float = 0.85
    min_miss_probability: float = 0.03
    coverage_std: float = 0.11
    grid_step: float = 0.06
    grid_margin: float = 0.04
    cosine_steps: int = 10


class TapeDetection(NamedTuple):
    """Tape under one sensor. Positions are in the odometry frame."""

    position: complex
    coverage: float
    color_coverages: dict[str, float]  # by tape colour


class LineObservation(NamedTuple):
    """One colour reading, located in the odometry frame."""

    pose: Transform2D  # of the robot at the time of the reading
    row_center: complex
    coverages: list[float]  # per sensor, by tape of any colour
    detections: list[TapeDetection]  # empty over bare floor
    known_coverage: float = 1.0  # the largest fraction of a spot that has a colour of the model
    brightness: float = 0.0  # of the darkest sensor, on any scale


class OffsetMeasurement(NamedTuple):
    """The posterior offset of a single strip of tape, given an observation and a prior."""

    offset: float  # m from the row's centre, perpendicular to the line, positive to the left
    variance: float  # m^2
    excess_coverage: float  # measured but not predicted, summed over the sensors
    missing_coverage: float  # predicted but not measured, summed over the sensors

    @property
    def residual(self) -> float:
        return self.excess_coverage + self.missing_coverage


def compute_coverage(
    distance: NDArray[np.float64], tape_width: float, edge_width: float
) -> NDArray[np.float64]:
    """Return the coverage of a spot at `distance` from a tape's centre line, in any one unit."""
    near_edge = (abs(distance) - tape_width / 2) / edge_width
    far_edge = (abs(distance) + tape_width / 2) / edge_width
    return np.maximum(0.0, np.minimum(0.5, far_edge) - np.maximum(-0.5, near_edge))


class LineSensorModel:
    """Estimates the line's offset by Bayesian inference on a grid of candidate offsets.

    Attributes, in m:
        sensor_distance: From the axle to the sensor row.
        sensor_positions: In the robot's frame, from left to right.
        edge_width: The distance over which coverage rises from 0 to 1 at the edge of a tape.
        detection_range: The largest offset at which the line covers any part of a spot.
    """

    def __init__(self, config: FollowerConfig, tuning: SensorModelTuning) -> None:
        self._floor_color, self._tuning = config.floor, tuning
        self.sensor_distance, self.tape_width = config.color.ahead, config.tape_width
        self.sensor_positions = [complex(x, y) for x, y in config.color.get_positions().tolist()]
        self.edge_width = tuning.edge_fraction * config.spot_size
        half_row_width = self.sensor_positions[0].imag
        self.detection_range = half_row_width + (self.tape_width + self.edge_width) / 2
        self._is_wider_than_tape = 2 * half_row_width > self.tape_width + self.edge_width / 2
        max_offset = self.detection_range + tuning.grid_margin
        step_count = round(max_offset / (tuning.grid_step * self.edge_width))
        offsets = np.linspace(-max_offset, max_offset, 2 * step_count + 1)
        self._grid_variance = (offsets[1] - offsets[0]) ** 2
        self._offset_powers = np.array([offsets**0, offsets, offsets**2])
        # Lookup tables with one entry per cosine step, and in it one row per candidate offset.
        self._predicted_coverages, self._logit_coefficients, self._undetected_masks = [], [], []
        noise_variance = tuning.coverage_std**2
        for cosine_index in range(tuning.cosine_steps + 1):
            lateral = np.imag(self.sensor_positions) * cosine_index / tuning.cosine_steps
            predicted = compute_coverage(
                offsets[:, None] - lateral, self.tape_width, self.edge_width
            )
            self._predicted_coverages.append(predicted.tolist())
            self._undetected_masks.append(predicted.max(1) < tuning.detection_coverage)
            # The product with [*coverages, 1, prior_mean / prior_variance, 1 / prior_variance]
            # is the unnormalised log posterior.
            likelihood = [predicted / noise_variance, (predicted**2).sum(1) / -2 / noise_variance]
            prior = [offsets, offsets**2 / -2]
            self._logit_coefficients.append(np.column_stack([*likelihood, *prior]))

    def get_error_message(self, classes: ColorClasses) -> str:
        """Return why `classes` is unusable, or an empty string if it is valid."""
        if len(classes.coverage) != len(self.sensor_positions):
            return f"Readings come from {len(classes.coverage)} sensors; set color.count to match."
        if math.isfinite(classes.coverage.sum()):
            return ""
        sensor_index = np.isfinite(classes.coverage.sum(1)).argmin()
        return f"Colour sensor {sensor_index} has failed; check its wiring with `rovuno doctor`."

    def create_observation(self, classes: ColorClasses, pose: Transform2D) -> LineObservation:
        """Return the observation for `classes`, which were measured with the robot at `pose`."""
        tuning, floor_index = self._tuning, classes.names.index(self._floor_color)
        coverages, detections, max_known_coverage = [], [], 0.0
        for position, row in zip(self.sensor_positions, classes.coverage.tolist(), strict=True):
            known_coverage = sum(row)
            max_known_coverage = max(max_known_coverage, known_coverage)
            tape_coverage = known_coverage - row[floor_index]
            coverages.append(tape_coverage + tuning.unknown_coverage * (1 - known_coverage))
            if tape_coverage > tuning.detection_coverage:
                by_color = dict(zip(classes.names, row, strict=True))
                del by_color[self._floor_color]
                detections.append(TapeDetection(pose.to_world(position), tape_coverage, by_color))
        brightness = min(map(sum, classes.rgb.tolist()))
        row_center = pose.to_world(self.sensor_distance)
        return LineObservation(
            pose, row_center, coverages, detections, max_known_coverage, brightness
        )

    def is_fully_covered(self, observation: LineObservation) -> bool:
        """Return whether every sensor detects tape, in a row too wide for one line to cover."""
        is_all_tape = len(observation.detections) == len(self.sensor_positions)
        return is_all_tape and self._is_wider_than_tape

    def measure_offset(
        self,
        observation: LineObservation,
        prior_mean: float,
        prior_variance: float,
        angle_cosine: float,
    ) -> OffsetMeasurement:
        """Return the posterior of the line's offset, for a Gaussian prior in m and m^2.

        `angle_cosine` is the cosine of the angle between the line and the robot.
        """
        cosine_index = round(abs(angle_cosine) * self._tuning.cosine_steps)
        precision = 1 / (prior_variance + self._grid_variance)
        features = [*observation.coverages, 1.0, prior_mean * precision, precision]
        logits = self._logit_coefficients[cosine_index].dot(features)
        best_index = logits.argmax()
        weights = np.exp(logits - logits[best_index])
        total_weight, first_moment, second_moment = self._offset_powers.dot(weights).tolist()
        predicted_coverages = self._predicted_coverages[cosine_index][best_index]
        excess = missing = 0.0
        for measured, predicted in zip(observation.coverages, predicted_coverages, strict=True):
            if measured > predicted:
                excess += measured - predicted
            else:
                missing += predicted - measured
        mean = first_moment / total_weight
        return OffsetMeasurement(mean, second_moment / total_weight - mean * mean, excess, missing)

    def is_detection_expected(
        self, prior_mean: float, prior_variance: float, angle_cosine: float
    ) -> bool:
        """Return whether the line is unlikely to lie beside or between the sensors.

        The parameters are those of `measure_offset`.
        """
        offsets, tuning = self._offset_powers[1], self._tuning
        logits = (offsets - prior_mean) ** 2 / (-2 * (prior_variance + self._grid_variance))
        weights = np.exp(logits - logits.max())
        undetected_mask = self._undetected_masks[round(abs(angle_cosine) * tuning.cosine_steps)]
        return bool(weights.dot(undetected_mask) < tuning.min_miss_probability * weights.sum())

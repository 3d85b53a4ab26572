"""Tracks one line segment: rejects outliers, updates the Kalman filter and keeps its history."""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from line_follower.estimation.line_estimator import LineEstimator
from line_follower.estimation.sensor_model import (
    LineObservation,
    LineSensorModel,
    OffsetMeasurement,
)
from robot_core.geometry import Transform2D


@dataclass(frozen=True)
class LineTrackerTuning:
    """The constants of LineTracker. Coverages are summed over the sensors.

    Attributes:
        rewind_distance: Tape widths before an outlier in which the estimate may already be biased.
        history_distance: Tape widths of observations before an outlier that `rewind` returns.
        gate_width: Constant part of the validation gate, in tape widths.
        gate_sigmas: Standard deviations of the innovation that are added to the gate.
        max_excess_coverage: Excess coverage above which an observation is an outlier.
        half_weight_residual: Residual coverage at which a measurement has a weight of 0.5.
        refit_excess_coverage: Excess coverage above which the line is fitted with a wide prior.
        refit_min_coverage: Coverage needed for that fit. The edge of a gap gives less.
        uncertain_weight: Weight of an outlier, or of an observation without tape (maybe a gap).
        max_unobserved_rotation: Angle in rad by which an undetected line is assumed to turn.
        history_size: Number of observations, and of path points, that are kept.
        path_spacing: Distance between path points, as a fraction of `color.ahead`.
    """

    rewind_distance: float = 1.2
    history_distance: float = 2.5
    gate_width: float = 0.6
    gate_sigmas: float = 2.5
    max_excess_coverage: float = 0.45
    half_weight_residual: float = 0.35
    refit_excess_coverage: float = 0.22
    refit_min_coverage: float = 0.6
    uncertain_weight: float = 0.5
    max_unobserved_rotation: float = math.radians(60)
    history_size: int = 64
    path_spacing: float = 0.1


class _HistoryEntry(NamedTuple):
    observation: LineObservation
    frame: Transform2D
    curvature: float


class LineTracker:
    """Tracks a line from where it was acquired up to an outlier, such as a gap or a junction.

    Attributes:
        estimator: The Kalman filter.
        last_detected_frame: The line's frame at the last observation with tape.
        measured_offset: The line's offset in m in the last observation, or NaN if it had none.
        distance_without_line: Distance that the sensors moved since they detected tape, in m.
    """

    def __init__(
        self, sensor_model: LineSensorModel, estimator: LineEstimator, tuning: LineTrackerTuning
    ) -> None:
        self._sensor_model, self._tuning = sensor_model, tuning
        self.estimator, self.last_detected_frame = estimator, estimator.frame
        self.measured_offset, self.distance_without_line = math.nan, 0.0
        self._history: deque[_HistoryEntry] = deque(maxlen=tuning.history_size)
        axle_position = estimator.frame.to_world(-sensor_model.sensor_distance)
        self._path = deque([axle_position, estimator.frame.origin], maxlen=tuning.history_size)

    @property
    def has_diverged(self) -> bool:
        """Whether the estimate has turned by more than `max_unobserved_rotation` without tape."""
        rotation = cmath.phase(self.estimator.frame.direction / self.last_detected_frame.direction)
        return abs(rotation) > self._tuning.max_unobserved_rotation

    def clear_measured_offset(self) -> None:
        self.measured_offset = math.nan

    def predict_and_measure(self, observation: LineObservation) -> OffsetMeasurement:
        """Advance the filter to `observation`, and measure the offset with it as the prior."""
        estimator = self.estimator
        estimator.predict(observation)
        return self._sensor_model.measure_offset(
            observation, estimator.offset, estimator.innovation_variance, estimator.angle_cosine
        )

    def update_if_inlier(self, observation: LineObservation) -> bool:
        """Predict, then update unless `observation` is an outlier. Return whether it is an inlier.

        An outlier has more tape than one strip gives, or none where the line is predicted.
        """
        tuning, model, estimator = self._tuning, self._sensor_model, self.estimator
        measurement = self.predict_and_measure(observation)
        if (
            measurement.excess_coverage > tuning.refit_excess_coverage
            and sum(observation.coverages) > tuning.refit_min_coverage
        ):
            refit = model.measure_offset(
                observation, estimator.offset, model.tape_width**2, estimator.angle_cosine
            )
            if refit.residual < measurement.residual / 2:  # the first fit was a local minimum
                estimator.inflate_covariance(abs(refit.offset - estimator.offset))
                measurement = refit
        if observation.detections:
            is_inlier = measurement.excess_coverage <= tuning.max_excess_coverage
        else:
            is_inlier = not model.is_detection_expected(
                estimator.offset, estimator.innovation_variance, estimator.angle_cosine
            )
        if is_inlier:
            self.update(observation, measurement)
        return is_inlier

    def is_within_gate(self, measurement: OffsetMeasurement) -> bool:
        """Return whether `measurement` is of a single strip, near the predicted offset."""
        tuning, estimator = self._tuning, self.estimator
        gate = tuning.gate_width * self._sensor_model.tape_width
        gate += tuning.gate_sigmas * math.sqrt(estimator.innovation_variance)
        return (
            measurement.excess_coverage <= tuning.max_excess_coverage
            and abs(measurement.offset - estimator.offset) <= gate
        )

    def update(self, observation: LineObservation, measurement: OffsetMeasurement) -> None:
        """Update the filter with `measurement`, and add `observation` to the history."""
        tuning, estimator = self._tuning, self.estimator
        if observation.detections:
            weight = 1 / (1 + (measurement.residual / tuning.half_weight_residual) ** 4)
            estimator.update(measurement, weight)
            self.measured_offset, self.last_detected_frame = measurement.offset, estimator.frame
            self.distance_without_line = 0.0
            min_spacing = tuning.path_spacing * self._sensor_model.sensor_distance
            if abs(estimator.frame.origin - self._path[-1]) > min_spacing:
                self._path.append(estimator.frame.origin)
        else:
            estimator.update(measurement, tuning.uncertain_weight)
            if self._history:
                previous_center = self._history[-1].observation.row_center
                self.distance_without_line += abs(observation.row_center - previous_center)
        self._history.append(_HistoryEntry(observation, estimator.frame, estimator.curvature))

    def rewind(self, outlier: LineObservation) -> tuple[Transform2D, float, list[LineObservation]]:
        """Clear the history, and return what it held about the line before `outlier`.

        Returns:
            The line's frame and curvature `rewind_distance` before `outlier`, and the observations
            of the last `history_distance`, oldest first.
        """
        tuning, width = self._tuning, self._sensor_model.tape_width
        frame, curvature = self.estimator.frame, self.estimator.curvature
        last_center = (self._history[-1].observation if self._history else outlier).row_center
        observations, is_unbiased = [], False
        for entry in reversed(self._history):
            center = entry.observation.row_center
            if abs(center - last_center) > tuning.history_distance * width:
                break
            observations.append(entry.observation)
            if not is_unbiased:
                frame, curvature = entry.frame, entry.curvature
                is_unbiased = abs(center - outlier.row_center) > tuning.rewind_distance * width
        self._history.clear()
        return frame, curvature, observations[::-1]

    def replace_estimator(
        self, estimator: LineEstimator, false_outliers: Sequence[LineObservation] = ()
    ) -> None:
        """Continue with `estimator`, updated with outliers that proved to be of the line itself."""
        self.estimator = estimator
        for observation in false_outliers:
            estimator.update(self.predict_and_measure(observation), self._tuning.uncertain_weight)

    def get_search_frame(self, frame: Transform2D) -> Transform2D:
        """Return `frame`, rotated so that the driven path lies along its negative x axis."""
        for point in reversed(self._path):
            chord = frame.origin - point
            if abs(chord) >= self._sensor_model.sensor_distance and frame.to_local(point).real < 0:
                return Transform2D(frame.origin, chord / abs(chord))
        return frame

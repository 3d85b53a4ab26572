"""Fits the pivot model to a recording, by generalised least squares with priors.

The residual is the predicted heading minus the heading that the line's offset implies. Its noise is
modelled as the sensors' plus a random walk, so that wheel slip does not accumulate in the fit.
"""

import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from line_follower.identification.edges import Array
from line_follower.identification.pivot_model import (
    Coasting,
    PivotRecording,
    Unknowns,
    predict_wheel_travel,
)

MAX_SINE = 0.95  # of the heading at which a sensor is taken to meet the tape


class Prior(NamedTuple):
    """A Gaussian within bounds. If `is_relative`, it is over the logarithm of the value."""

    mean: float
    std: float
    low: float
    high: float
    is_relative: bool = False


PRIORS = Unknowns(
    max_speed=Prior(0.85, 0.5, 0.05, 5.0, is_relative=True),
    speed_imbalance=Prior(0.0, 0.04, -0.4, 0.4),
    dead_band=Prior(0.22, 0.15, 0.0, 0.8),
    dead_band_imbalance=Prior(0.0, 0.005, -0.08, 0.08),
    breakaway_duty=Prior(0.04, 0.03, 0.0, 0.3),
    speed_exponent=Prior(0.75, 0.2, 0.3, 1.3),
    lag=Prior(0.11, 0.5, 0.015, 1.0, is_relative=True),
    coast_deceleration=Prior(1.45, 0.22, 0.3, 4.0, is_relative=True),
    grip=Prior(3.8, 0.2, 1.0, 10.0, is_relative=True),
    track_scale=Prior(1.07, 0.04, 0.9, 2.0),
    delay=Prior(0.025, 0.3, 0.003, 0.5, is_relative=True),
    spot_size=Prior(0.013, 0.2, 0.004, 0.03, is_relative=True),
    start_position=Prior(0.0, 0.008, -0.04, 0.04),
)


@dataclass(frozen=True)
class FitTuning:
    """The constants of DrivetrainFitter. A cost is twice a negative log probability.

    Attributes:
        edge_std: Independent error of an edge reading, in m.
        shared_edge_std: Error in m that readings of one edge share, as the ride height changes.
        correlation_time: Seconds over which that error decays by a factor of e.
        drift_variance: Growth of the variance of the heading's error, in m^2/s at the sensors.
        coarse_drift_variance: The same in the first iterations, where it removes local minima.
        iteration_counts: Of the coarse stage, the fine stage, and the test for a mirrored chassis.
        outlier_threshold: Standard deviations beyond which a residual counts only logarithmically.
        derivative_step: For finite differences, in standard deviations of the prior.
        initial_damping: Of the Levenberg-Marquardt steps.
        coasting_cost: The prior cost of Coasting.FORWARD_DUTY, which resembles both other kinds.
        mirror_cost: The prior cost of wiring that makes the robot drive backward.
    """

    edge_std: float = 0.001
    shared_edge_std: float = 0.0008
    correlation_time: float = 0.15
    drift_variance: float = 0.0015**2
    coarse_drift_variance: float = 0.02**2
    iteration_counts: tuple[int, int, int] = (7, 7, 4)
    outlier_threshold: float = 2.0
    derivative_step: float = 0.02
    initial_damping: float = 3.0
    coasting_cost: float = 2.0
    mirror_cost: float = 15.0


@dataclass(frozen=True)
class DrivetrainFit:
    """The best fit.

    Attributes:
        is_mirrored: The robot turns as the duties predict, but travels in the opposite direction.
        predicted_offsets: Of the line at each reading, in m, with no feedback from the readings.
        offset_error: The RMS difference from the measured offsets, in m.
    """

    values: Unknowns[float]
    coasting: Coasting
    is_mirrored: bool
    predicted_offsets: Array
    offset_error: float


class _Hypotheses(NamedTuple):
    """One row per start of the optimiser."""

    scores: Array  # (starts, unknowns), in standard deviations from the priors' means
    coasting: NDArray[np.int64]
    travel_signs: Array  # -1 for a mirrored chassis

    def select(self, indices: NDArray[np.intp]) -> "_Hypotheses":
        return _Hypotheses(self.scores[indices], self.coasting[indices], self.travel_signs[indices])


class DrivetrainFitter:
    """`priors` replace those of PRIORS by name."""

    def __init__(
        self, recording: PivotRecording, priors: Mapping[str, Prior], tuning: FitTuning
    ) -> None:
        self._recording, self._tuning = recording, tuning
        self._priors = PRIORS._replace(**priors)
        indices = recording.edges.indices
        unique_indices = np.unique(indices)
        means = indices == unique_indices[:, None]
        # Maps values at the edges to every reading.
        self._interpolation = np.column_stack(
            [
                np.interp(recording.times, recording.times[unique_indices], column)
                for column in (means / means.sum(1, keepdims=True)).T
            ]
        )
        bounds = [
            np.log(np.divide([low, high], mean)) / std
            if is_relative
            else np.subtract([low, high], mean) / std
            for mean, std, low, high, is_relative in self._priors
        ]
        self._min_scores, self._max_scores = np.transpose(bounds)

    def fit(self) -> Generator[None, None, DrivetrainFit]:
        """Yield after each iteration, which takes milliseconds, and return the best fit."""
        tuning = self._tuning
        coarse_count, fine_count, mirror_count = tuning.iteration_counts
        coasting = np.repeat(list(Coasting), 2)
        scores = np.zeros((len(coasting), len(PRIORS)))
        scores[:, Unknowns._fields.index("dead_band")] = self._estimate_dead_band_score()
        for name in ("max_speed", "lag"):
            scores[:, Unknowns._fields.index(name)] = np.resize([-0.8, 0.8], len(coasting))
        scores = np.clip(scores, self._min_scores, self._max_scores)
        starts = _Hypotheses(scores, coasting, np.ones(len(coasting)))
        starts, costs = yield from self._minimize(
            starts, tuning.coarse_drift_variance, coarse_count
        )
        best = starts.select(np.repeat(costs.argmin(), len(Coasting)))
        own_best = starts.select(costs.reshape(-1, 2).argmin(1) + np.arange(0, len(costs), 2))
        starts = _Hypotheses(
            np.vstack([best.scores, own_best.scores]),
            np.tile(list(Coasting), 2),
            starts.travel_signs,
        )
        starts, costs = yield from self._minimize(starts, tuning.drift_variance, fine_count)
        costs += tuning.coasting_cost * (starts.coasting == Coasting.FORWARD_DUTY)
        starts = starts.select(np.repeat(costs.argmin(), 2))._replace(
            travel_signs=np.array([1.0, -1.0])
        )
        starts, costs = yield from self._minimize(starts, tuning.drift_variance, mirror_count)
        is_mirrored = bool(costs[1] + tuning.mirror_cost < costs[0])
        return self._create_fit(starts.select(np.array([int(is_mirrored)])))

    def _estimate_dead_band_score(self) -> float:
        """Return a dead band below the duty that started a wheel, where the cost has a gradient."""
        recording, prior = self._recording, self._priors.dead_band
        duty = recording.start_duty - 0.08
        return float(np.clip((max(duty, 0.02) - prior.mean) / prior.std, -3, 3))

    def _minimize(
        self, starts: _Hypotheses, drift_variance: float, iteration_count: int
    ) -> Generator[None, None, tuple[_Hypotheses, Array]]:
        """Run Levenberg-Marquardt on all `starts` together. Return the minima and their costs."""
        whitening = self._create_whitening(drift_variance)
        start_count, unknown_count = starts.scores.shape
        identity, step = np.eye(unknown_count), self._tuning.derivative_step
        outlier_threshold = self._tuning.outlier_threshold
        perturbations = np.vstack([np.zeros(unknown_count), step * identity])
        candidates = starts.select(np.repeat(np.arange(start_count), len(perturbations)))
        best_scores, best_costs = starts.scores.copy(), np.full(start_count, np.inf)
        hessians, gradients = np.zeros((start_count, *identity.shape)), np.zeros_like(best_scores)
        damping, scores = np.full(start_count, self._tuning.initial_damping), starts.scores
        for _ in range(iteration_count):
            perturbed = (scores[:, None] + perturbations).reshape(-1, unknown_count)
            errors = self._compute_heading_errors(candidates._replace(scores=perturbed))[0]
            residuals = (whitening @ errors).T.reshape(start_count, len(perturbations), -1)
            residuals = np.arcsinh(residuals / outlier_threshold) * outlier_threshold
            jacobians = (residuals[:, 1:] - residuals[:, :1]) / step
            costs = (residuals[:, 0] ** 2).sum(1) + (scores**2).sum(1)
            improved = costs < best_costs
            best_scores[improved], best_costs[improved] = scores[improved], costs[improved]
            hessians[improved] = (jacobians @ jacobians.transpose(0, 2, 1) + identity)[improved]
            gradients[improved] = (np.einsum("sur,sr->su", jacobians, residuals[:, 0]) + scores)[
                improved
            ]
            damping = np.where(improved, damping / 3, damping * 10 + 3)
            damped = hessians + damping[:, None, None] * identity
            scores = best_scores - np.linalg.solve(damped, gradients[..., None])[..., 0]
            scores = np.clip(scores, self._min_scores, self._max_scores)
            yield
        return starts._replace(scores=best_scores), best_costs

    def _create_whitening(self, drift_variance: float) -> Array:
        """Return the matrix that turns heading errors into independent unit residuals."""
        recording, edges, tuning = self._recording, self._recording.edges, self._tuning
        times, positions = (
            recording.times[edges.indices],
            edges.sensor_positions + edges.half_widths,
        )
        # The constant term is the unknown initial heading.
        covariance = recording.sensor_distance**2 + drift_variance * np.minimum.outer(times, times)
        correlation = np.exp(-np.abs(np.subtract.outer(times, times)) / tuning.correlation_time)
        covariance += tuning.shared_edge_std**2 * correlation * np.equal.outer(positions, positions)
        covariance += tuning.edge_std**2 * np.eye(len(times))
        return np.linalg.inv(np.linalg.cholesky(covariance)) * recording.sensor_distance

    def _get_values(self, scores: Array) -> Unknowns[Array]:
        return Unknowns(
            *(
                prior.mean * np.exp(prior.std * score)
                if prior.is_relative
                else prior.mean + prior.std * score
                for prior, score in zip(self._priors, scores.T, strict=True)
            )
        )

    def _compute_heading_errors(self, candidates: _Hypotheses) -> tuple[Array, Array, Array]:
        """Return the errors at the edges, and the heading and lateral position at each reading."""
        recording, edges = self._recording, self._recording.edges
        values = self._get_values(candidates.scores)
        wheel_travel = predict_wheel_travel(recording, values, candidates.coasting)
        left, right = wheel_travel[:, 0], wheel_travel[:, 1]
        headings = _accumulate((right - left) / (recording.track * values.track_scale))
        travel = (left + right) / 2 * candidates.travel_signs
        distances = edges.get_distances(values.spot_size * recording.edge_fraction)
        sensors = (recording.sensor_distance + 1j * edges.sensor_positions)[:, None]
        sensor_bearings = headings[edges.indices] + np.angle(sensors)

        def compute_errors(positions: Array) -> Array:
            sines = (positions[edges.indices] + distances) / np.abs(sensors)
            return sensor_bearings + np.arcsin(np.clip(sines, -MAX_SINE, MAX_SINE))

        # The lateral position and the measured heading depend on each other.
        positions = np.zeros_like(headings) + values.start_position
        for _ in range(2):
            corrected = headings - self._interpolation @ compute_errors(positions)
            lateral_travel = travel * np.sin((corrected[1:] + corrected[:-1]) / 2)
            positions = values.start_position + _accumulate(lateral_travel)
        return compute_errors(positions), headings, positions

    def _create_fit(self, best: _Hypotheses) -> DrivetrainFit:
        recording = self._recording
        errors, headings, positions = (array[:, 0] for array in self._compute_heading_errors(best))
        headings = np.clip(headings - errors.mean(), -math.asin(MAX_SINE), math.asin(MAX_SINE))
        return DrivetrainFit(
            Unknowns(*(float(value[0]) for value in self._get_values(best.scores))),
            Coasting(best.coasting[0]),
            bool(best.travel_signs[0] < 0),
            -(positions + recording.sensor_distance * np.sin(headings)) / np.cos(headings),
            float(errors.std() * recording.sensor_distance),
        )


def _accumulate(increments: Array) -> Array:
    """Return the running sums along the first axis, starting with zero."""
    return np.concatenate([np.zeros_like(increments[:1]), increments.cumsum(0)])

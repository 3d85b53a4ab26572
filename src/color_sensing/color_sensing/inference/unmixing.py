"""Linear unmixing: estimates the fraction of each sensor's spot that each colour covers.

A surface is a solid colour, an edge between two colours, or a corner of three. Each surface is a
Gaussian whose log density is linear in the counts and their products (quadratic discriminant
analysis), with weights derived from the class means and a noise model. The estimate is the
posterior mean of the coverage over all surfaces, so it is linear across an edge.

One reading cannot distinguish half a spot of green from half a spot of black, or a change of ride
height from a thin strip of tape. So the estimator has three states: the recent coverage, the
brightness that all sensors have in common, and the class means.
"""

import math
import operator

import numpy as np

from color_sensing.inference.illumination_filter import IlluminationFilter
from color_sensing.inference.mixtures import enumerate_corners, enumerate_edges
from color_sensing.samples import FloatArray

EDGE_STEPS = 10
CORNER_STEPS = 4
# Prior odds relative to one solid tape, summed over all steps of one edge or corner.
FLOOR_ODDS = 2.0
FLOOR_EDGE_ODDS = 4.0
TAPE_EDGE_ODDS = 0.15
CORNER_ODDS = 0.05
UNKNOWN_ODDS = 1e-3
# Relative standard deviations.
CHANNEL_NOISE_STD = 0.025  # per channel, in addition to shot noise
SENSOR_BRIGHTNESS_STD = 0.055  # of one sensor
UNCALIBRATED_BRIGHTNESS_STD = 0.14  # of one sensor, including its unknown gain
COMMON_BRIGHTNESS_STD = 0.08  # of all sensors together, as the ride height changes
FLICKER_STD = 0.1  # of the floor's counts, before integration
FLICKER_CHANNEL_STD = 0.2  # of the flicker, per channel

FLICKER_FREQUENCIES = (100.0, 120.0)  # Hz, from mains lighting
COMMON_BRIGHTNESS_TIME_CONSTANT = 0.15  # s
MAX_COMMON_BRIGHTNESS_DEVIATION = 0.15  # relative
MIN_FLOOR_LEVEL = 0.05  # of the trained floor's counts
RECENT_COVERAGE_TIME_CONSTANT = 0.02  # s
NEIGHBOR_WEIGHT = 0.3  # of the recent coverage under the adjacent sensor
UNSEEN_COLOR_PRIOR = 0.01  # factor on the odds of a colour with no recent coverage
FULL_PRIOR_COVERAGE = 0.6  # the recent coverage at which that factor reaches 1
MAX_BATCH_SIZE = 24  # readings per illumination update; the size doubles from 1
EFFECTIVE_SAMPLE_FRACTION = 0.03  # weight of a reading, since consecutive ones are correlated
MAX_UNKNOWN_FRACTION = 0.4  # of a batch; above it the illumination filter has diverged
COVERAGE_VARIANCE_INFLATION = 100.0  # large enough to leave that direction unconstrained
MIN_LOGIT = -50.0


class CoverageEstimator:
    """Estimates colour coverage per sensor. A level is a count over the trained floor count."""

    def __init__(
        self,
        *,
        class_means: FloatArray,
        floor_index: int,
        min_floor_counts: float,
        sensor_count: int,
        count_scale: FloatArray,
        integration_time: float,
        is_calibrated: bool,
    ) -> None:
        """Precompute the surfaces and their weights.

        Args:
            class_means: The trained mean counts (colours, channels).
            floor_index: The index of the floor's colour.
            min_floor_counts: A lower bound on the floor's counts, which are a divisor.
            sensor_count: The number of sensors in the row.
            count_scale: The size of one sensor count in the model's counts, per channel.
            integration_time: In seconds. It determines how much flicker remains.
            is_calibrated: Whether the counts are normalized to the model's white reference.
        """
        color_count, channel_count = class_means.shape
        self._floor_index = floor_index
        self._level_scale = 1 / np.maximum(class_means[floor_index], min_floor_counts)
        self._illumination = IlluminationFilter(
            class_means * self._level_scale, floor_index, is_calibrated
        )
        self._surface_coverage, self._prior_odds, self._coverage_covariances = _enumerate_surfaces(
            color_count, floor_index
        )
        self._membership = np.sign(self._surface_coverage).T
        indices = np.arange(len(self._surface_coverage))
        # One matrix product sums the odds per colour, of the solid floor, and of all surfaces.
        self._summation_matrix = np.column_stack(
            [self._surface_coverage, indices == floor_index, indices >= 0]
        )
        self._level_per_count = count_scale * self._level_scale
        self._sensor_std = SENSOR_BRIGHTNESS_STD if is_calibrated else UNCALIBRATED_BRIGHTNESS_STD
        attenuation = np.abs(np.sinc(np.multiply(FLICKER_FREQUENCIES, integration_time))).max()
        self._flicker_covariance = (FLICKER_STD * attenuation) ** 2 * (
            1 + FLICKER_CHANNEL_STD**2 * np.eye(channel_count)
        )
        index_distances = np.abs(np.subtract.outer(range(sensor_count), range(sensor_count)))
        self._neighbor_weights = NEIGHBOR_WEIGHT**index_distances / FULL_PRIOR_COVERAGE
        self._recent_coverage = np.full((sensor_count, color_count), FULL_PRIOR_COVERAGE)
        self._brightness, self._brightness_variance = 0.0, COMMON_BRIGHTNESS_STD**2
        # The arrays are so small that call overhead dominates, so these views are filled in place.
        term_count = channel_count + 1
        augmented_levels = np.ones((sensor_count, term_count))
        self._corrected_levels = augmented_levels[:, :-1]
        self._outer_factors = (augmented_levels[:, :, None], augmented_levels[:, None])
        self._features = np.empty((sensor_count, term_count**2 + color_count))
        self._level_products = self._features[:, : term_count**2].reshape(
            sensor_count, term_count, term_count
        )
        self._log_color_priors = self._features[:, term_count**2 :]
        self._batch: list[tuple[FloatArray, FloatArray, FloatArray]] = []
        self._batch_size, self._batch_duration, self._batch_reading_count = 1, 0.0, 0
        self._update_surface_weights()

    def update(self, counts: FloatArray, failed_sensors: list[int], elapsed: float) -> FloatArray:
        """Return the coverage (sensors, colours) for the model's counts (sensors, channels).

        `failed_sensors` are the indices of the sensors without a reading, and `elapsed` is the time
        in seconds since the previous call.
        """
        levels = counts * self._level_scale
        np.divide(levels, 1 + self._brightness, self._corrected_levels)
        np.multiply(*self._outer_factors, self._level_products)
        color_priors = self._neighbor_weights.dot(self._recent_coverage) + UNSEEN_COLOR_PRIOR
        np.log(np.minimum(color_priors, 1.0), self._log_color_priors)
        logits = self._features.dot(self._weights)
        odds = np.exp(np.maximum(logits, MIN_LOGIT))  # log densities are bounded above
        if failed_sensors:
            odds[failed_sensors] = 0
        sums = odds.dot(self._summation_matrix)
        total_odds = sums[:, -1:] + UNKNOWN_ODDS
        sums /= total_odds
        coverage = sums[:, :-2]
        alpha = -math.expm1(-elapsed / RECENT_COVERAGE_TIME_CONSTANT)
        self._recent_coverage += (coverage - self._recent_coverage) * alpha
        self._update_common_brightness(
            levels.dot(self._brightness_weights).tolist(), sums[:, -2].tolist(), elapsed
        )
        self._batch.append((levels, odds, total_odds))
        self._batch_duration += elapsed
        self._batch_reading_count += len(counts) - len(failed_sensors)
        if len(self._batch) >= self._batch_size:
            self._update_illumination()
        return coverage

    def _update_common_brightness(
        self, measurements: list[float], floor_probabilities: list[float], elapsed: float
    ) -> None:
        """Run a scalar Kalman update, weighted by each sensor's floor probability, then predict."""
        weight = sum(floor_probabilities)
        weighted_sum = sum(map(operator.mul, floor_probabilities, measurements))
        innovation = weighted_sum - weight * (1 + self._brightness)
        variance = 1 / (1 / self._brightness_variance + weight / self._sensor_std**2)
        estimate = self._brightness + variance * innovation / self._sensor_std**2
        decay = math.exp(-elapsed / COMMON_BRIGHTNESS_TIME_CONSTANT)
        self._brightness = decay * min(
            max(estimate, -MAX_COMMON_BRIGHTNESS_DEVIATION), MAX_COMMON_BRIGHTNESS_DEVIATION
        )
        self._brightness_variance = decay**2 * variance + (1 - decay**2) * COMMON_BRIGHTNESS_STD**2

    def _update_illumination(self) -> None:
        levels, odds, total_odds = map(np.concatenate, zip(*self._batch, strict=True))
        probabilities = odds / total_odds
        min_known_count = (1 - MAX_UNKNOWN_FRACTION) * self._batch_reading_count
        if probabilities.sum() < min_known_count and self._batch_size == MAX_BATCH_SIZE:
            self._illumination.reset()
            self._batch_size = 1
        else:
            weights = probabilities * EFFECTIVE_SAMPLE_FRACTION
            self._illumination.update(
                self._surface_coverage,
                self._illumination_precisions,
                weights.sum(0),
                weights.T @ levels,
                self._batch_duration,
            )
            self._batch_size = min(2 * self._batch_size, MAX_BATCH_SIZE)
        self._batch, self._batch_duration, self._batch_reading_count = [], 0.0, 0
        self._update_surface_weights()

    def _update_surface_weights(self) -> None:
        """Recompute each surface's weights from the current estimate of the class means."""
        coverage, class_means = self._surface_coverage, self._illumination.class_means
        color_count, channel_count = class_means.shape
        means = coverage @ class_means
        magnitudes, quantization_step = np.abs(means), self._level_per_count
        channel_variance = (CHANNEL_NOISE_STD * magnitudes) ** 2 + quantization_step * (
            magnitudes + quantization_step
        )
        mean_products = means[:, :, None] * means[:, None]
        noise_covariance = (
            channel_variance[:, None] * np.eye(channel_count)
            + self._sensor_std**2 * mean_products
            + self._flicker_covariance
        )
        # The true coverage lies anywhere within one step of a surface's coverage.
        step_covariance = class_means.T @ self._coverage_covariances @ class_means
        blocks = self._illumination.covariance.reshape(class_means.shape * 2).transpose(0, 2, 1, 3)
        coverage_products = (coverage[:, :, None] * coverage[:, None]).reshape(len(coverage), -1)
        mean_covariance = coverage_products @ blocks.reshape(color_count**2, -1)
        covariances = (
            noise_covariance + step_covariance + mean_covariance.reshape(noise_covariance.shape)
        )
        self._weights = np.vstack(
            [_compute_log_density_weights(means, covariances, self._prior_odds), self._membership]
        )
        floor_levels = np.maximum(class_means[self._floor_index], MIN_FLOOR_LEVEL)
        self._brightness_weights = 1 / (channel_count * floor_levels)
        # A shift along an edge is not a change of lighting, so IlluminationFilter ignores it.
        self._illumination_precisions = np.linalg.inv(
            noise_covariance
            + COMMON_BRIGHTNESS_STD**2 * mean_products
            + COVERAGE_VARIANCE_INFLATION * step_covariance
        )


def _enumerate_surfaces(
    color_count: int, floor_index: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each surface's coverage, prior odds, and covariance of coverage within its step."""
    edges = enumerate_edges(color_count, EDGE_STEPS)
    corners = enumerate_corners(color_count, floor_index, CORNER_STEPS)
    coverage = np.vstack([np.eye(color_count), edges, corners])
    prior_odds = np.concatenate(
        [
            np.where(np.arange(color_count) == floor_index, FLOOR_ODDS, 1.0),
            np.where(edges[:, floor_index], FLOOR_EDGE_ODDS, TAPE_EDGE_ODDS) / (EDGE_STEPS - 1),
            np.full(len(corners), CORNER_ODDS / math.comb(CORNER_STEPS - 1, 2)),
        ]
    )
    membership = np.sign(coverage)
    member_count = membership.sum(1)[:, None, None]
    centering_matrices = (
        membership[:, None] * np.eye(color_count)
        - membership[:, :, None] * membership[:, None] / member_count
    )
    step = np.where(member_count == 2, 1 / EDGE_STEPS, 1 / CORNER_STEPS)
    return coverage, prior_odds, centering_matrices * step**2 / 3


def _compute_log_density_weights(
    means: FloatArray, covariances: FloatArray, prior_odds: FloatArray
) -> FloatArray:
    """Return weights (features, surfaces) from products of [levels, 1] to log(odds x density)."""
    surface_count, channel_count = means.shape
    precisions = np.linalg.inv(covariances)
    linear_terms = np.einsum("sab,sb->sa", precisions, means)
    weights = np.zeros((surface_count, channel_count + 1, channel_count + 1))
    weights[:, :-1, :-1] = -precisions / 2
    weights[:, -1, :-1] = linear_terms
    log_determinants = np.linalg.slogdet(math.tau * covariances)[1]
    weights[:, -1, -1] = np.log(prior_odds) - ((linear_terms * means).sum(1) + log_determinants) / 2
    return weights.reshape(surface_count, -1).T

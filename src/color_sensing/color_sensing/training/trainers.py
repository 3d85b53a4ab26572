"""Trains a colour model from labelled samples, with the `default` or the `blog` recipe."""

from collections.abc import Sequence

import numpy as np

from color_sensing.color_names import BLACK, MAX_COLORS, WHITE
from color_sensing.exposure import Exposure, compute_exposure_ratio
from color_sensing.model import BlogModel, GaussianModel, compute_log_features
from color_sensing.samples import FloatArray, SampleSet
from color_sensing.training.logistic_regression import fit_binary, fit_multinomial
from robot_core.errors import UserError

MIN_READINGS_PER_COLOR = 3
LOG_OFFSET_FRACTION = 0.04  # of the brightest colour's mean count
AUGMENTED_READINGS_PER_COLOR = 1000
# Standard deviations of the lighting augmentation.
BRIGHTNESS_STD, CHANNEL_STD = 0.3, 0.05  # of log counts
STRAY_LIGHT_STD = 0.1  # of the darkest colour's counts; added to every colour
# A few readings miss most of a colour's variation, so the next one would be taken for an edge or an
# unknown surface. A prior is added to their covariance, which fades out at PRIOR_READING_LIMIT.
PRIOR_BRIGHTNESS_STD, PRIOR_CHANNEL_STD = 0.2, 0.07  # of log counts
PRIOR_READING_LIMIT = 100  # per colour
OUTLIER_THRESHOLD = 5.0  # robust standard deviations from the median
MAD_TO_STD = 1.4826  # from a median absolute deviation to a normal standard deviation
MIN_FEATURE_STD = 0.05  # in the outlier test; a stationary sensor has almost no variance


def train_default_model(
    sample_sets: Sequence[SampleSet], white: str = WHITE, black: str = BLACK
) -> GaussianModel:
    """Train the default recipe. `white` and `black` name the calibration targets, if sampled."""
    counts_by_color = group_counts_by_color(sample_sets)
    max_mean_count = max(float(counts.mean()) for counts in counts_by_color.values())
    log_offset = LOG_OFFSET_FRACTION * max_mean_count
    inliers = [_remove_outliers(counts, log_offset) for counts in counts_by_color.values()]
    return GaussianModel(
        names=tuple(counts_by_color),
        weights=_fit_augmented_weights(inliers, log_offset).tolist(),
        exposure=_get_reference_exposure(sample_sets),
        simulated=all(sample_set.simulated for sample_set in sample_sets),
        log_offset=log_offset,
        class_means=tuple(counts.mean(0).tolist() for counts in inliers),
        covariances=tuple(_estimate_covariance(counts, log_offset).tolist() for counts in inliers),
        white=white if white in counts_by_color else None,
        black=black if black in counts_by_color else None,
    )


def train_blog_model(sample_sets: Sequence[SampleSet]) -> BlogModel:
    """Train the blog's recipe: one unregularized logistic regression per colour, on raw counts."""
    counts_by_color = group_counts_by_color(sample_sets)
    counts = np.concatenate(list(counts_by_color.values()))
    labels = np.repeat(list(counts_by_color), list(map(len, counts_by_color.values())))
    return BlogModel(
        names=tuple(counts_by_color),
        weights=tuple(fit_binary(counts, labels == name).tolist() for name in counts_by_color),
        exposure=_get_reference_exposure(sample_sets),
        simulated=all(sample_set.simulated for sample_set in sample_sets),
    )


def group_counts_by_color(sample_sets: Sequence[SampleSet]) -> dict[str, FloatArray]:
    """Return each colour's readings, scaled to one exposure, in the channels that all sets have.

    Raise UserError if the sets are not enough for training.
    """
    names = sorted({sample_set.name for sample_set in sample_sets})
    if not 2 <= len(names) <= MAX_COLORS:
        raise UserError(
            f"Training needs 2 to {MAX_COLORS} colours, and the samples name {len(names)}"
            f" ({', '.join(names[:MAX_COLORS])}); give one file per colour, or title the colour's"
            " column 'color' in a header or with --columns."
        )
    exposure = _get_reference_exposure(sample_sets)
    channel_count = min(sample_set.counts.shape[1] for sample_set in sample_sets)
    arrays: dict[str, list[FloatArray]] = {name: [] for name in names}
    for sample_set in sample_sets:
        ratio = compute_exposure_ratio(sample_set.exposure, exposure)
        arrays[sample_set.name].append(sample_set.counts[:, :channel_count] * ratio)
    counts_by_color = {name: np.concatenate(counts) for name, counts in arrays.items()}
    for name, counts in counts_by_color.items():
        if len(counts) < MIN_READINGS_PER_COLOR:
            raise UserError(
                f"There are only {len(counts)} readings of {name}; take at least"
                f" {MIN_READINGS_PER_COLOR}, and preferably several hundred."
            )
    return counts_by_color


def _get_reference_exposure(sample_sets: Sequence[SampleSet]) -> Exposure | None:
    """Return the first set's exposure. Raise UserError if only some of the sets have one."""
    exposures = [sample_set.exposure for sample_set in sample_sets if sample_set.exposure]
    if exposures and len(exposures) < len(sample_sets):
        name = next(sample_set.name for sample_set in sample_sets if not sample_set.exposure)
        raise UserError(
            f"Some samples were taken at {exposures[0]}, and those of {name} do not state their"
            " settings; give them with --integration and --gain."
        )
    return exposures[0] if exposures else None


def _remove_outliers(counts: FloatArray, log_offset: float) -> FloatArray:
    """Drop readings taken while the sensor was lifted or not yet over the colour."""
    features = compute_log_features(counts, log_offset)
    deviations = np.abs(features - np.median(features, 0))
    robust_std = np.maximum(MAD_TO_STD * np.median(deviations, 0), MIN_FEATURE_STD)
    is_inlier = (deviations <= OUTLIER_THRESHOLD * robust_std).all(1)
    return counts[is_inlier] if is_inlier.any() else counts


def _estimate_covariance(counts: FloatArray, log_offset: float) -> FloatArray:
    """Return the covariance of the log features, widened if there are few readings."""
    prior = PRIOR_BRIGHTNESS_STD**2 + PRIOR_CHANNEL_STD**2 * np.eye(counts.shape[1])
    covariance = np.cov(compute_log_features(counts, log_offset).T, ddof=0)
    return covariance + max(1 - len(counts) / PRIOR_READING_LIMIT, 0) ** 2 * prior


def _fit_augmented_weights(class_counts: list[FloatArray], log_offset: float) -> FloatArray:
    """Fit the logistic weights to class-balanced readings with random lighting."""
    rng, size = np.random.default_rng(0), AUGMENTED_READINGS_PER_COLOR
    counts = np.concatenate([rows[np.arange(size) * len(rows) // size] for rows in class_counts])
    brightness, stray_light = rng.standard_normal((2, len(counts), 1))
    log_gain = BRIGHTNESS_STD * brightness + CHANNEL_STD * rng.standard_normal(counts.shape)
    darkest_counts = np.min([rows.mean(0) for rows in class_counts], 0)
    augmented = counts * np.exp(log_gain) + STRAY_LIGHT_STD * stray_light * darkest_counts
    class_indices = np.repeat(np.arange(len(class_counts)), size)
    return fit_multinomial(compute_log_features(augmented, log_offset), class_indices)

"""Tracks the class means (each colour's counts) as the illumination changes.

Counts here are divided by the floor's, per channel. A reading is linear in the class means, so this
is a Kalman filter in information form, with exponential forgetting. The prior correlates all
colours, so readings of the floor also correct a tape that has not been observed yet.
"""

import math

import numpy as np

from color_sensing.samples import FloatArray

COLOR_TEMPERATURE_AXIS = np.array([1.0, 0.0, -1.0, 0.0])  # lamps differ mostly in red versus blue
FORGETTING_TIME_CONSTANT = 2.0  # s
# Prior standard deviations of the change since calibration: in all channels together, along
# COLOR_TEMPERATURE_AXIS, and per channel.
GAIN_STD, GAIN_TEMPERATURE_STD, GAIN_CHANNEL_STD = 0.05, 0.02, 0.01  # reflected light
OFFSET_STD, OFFSET_TEMPERATURE_STD, OFFSET_CHANNEL_STD = 0.07, 0.035, 0.012  # stray light
TAPE_REFLECTANCE_STD = 0.06  # relative, per channel
UNCALIBRATED_GAIN_STD_FACTOR = 4.0


class IlluminationFilter:
    """Estimates the class means, starting from the trained ones.

    Attributes:
        class_means: The current estimate (colours, channels).
        covariance: The covariance of the flattened `class_means`.
    """

    def __init__(self, class_means: FloatArray, floor_index: int, is_calibrated: bool) -> None:
        color_count, channel_count = class_means.shape
        axis, identity = COLOR_TEMPERATURE_AXIS[:channel_count], np.eye(channel_count)
        temperature = np.outer(axis, axis)
        gain = GAIN_STD**2 + GAIN_TEMPERATURE_STD**2 * temperature + GAIN_CHANNEL_STD**2 * identity
        gain *= 1 if is_calibrated else UNCALIBRATED_GAIN_STD_FACTOR**2
        offset = (
            OFFSET_STD**2
            + OFFSET_TEMPERATURE_STD**2 * temperature
            + OFFSET_CHANNEL_STD**2 * identity
        )
        reflectance_variance = (TAPE_REFLECTANCE_STD * class_means) ** 2
        reflectance_variance[floor_index] = GAIN_CHANNEL_STD**2
        ones = np.ones((color_count, color_count))
        shared = np.kron(ones, gain) * np.outer(class_means, class_means) + np.kron(ones, offset)
        self._prior_means = class_means
        self._prior_information = np.linalg.inv(shared + np.diag(reflectance_variance.ravel()))
        self.reset()

    def reset(self) -> None:
        """Discard all measurements, and return to the prior."""
        self.class_means = self._prior_means
        self.covariance = np.linalg.inv(self._prior_information)
        self._information_matrix = np.zeros_like(self._prior_information)
        self._information_vector = np.zeros(self.class_means.size)

    def update(
        self,
        coverage: FloatArray,
        precisions: FloatArray,
        weights: FloatArray,
        weighted_sums: FloatArray,
        elapsed: float,
    ) -> None:
        """Add a batch of readings, which is summarized per surface.

        Args:
            coverage: Each surface's colour fractions (surfaces, colours).
            precisions: Inverse measurement covariances (surfaces, channels, channels).
            weights: The effective number of readings of each surface.
            weighted_sums: The weighted sum of those readings (surfaces, channels).
            elapsed: Seconds since the previous update.
        """
        color_count, channel_count = shape = self.class_means.shape
        products = (weights[:, None] * coverage)[:, :, None] * coverage[:, None]
        blocks = products.reshape(len(weights), -1).T @ precisions.reshape(len(weights), -1)
        blocks = blocks.reshape(color_count, color_count, channel_count, channel_count)
        new_matrix = blocks.transpose(0, 2, 1, 3).reshape(self._prior_information.shape)
        residuals = weighted_sums - weights[:, None] * (coverage @ self._prior_means)
        new_vector = coverage.T @ np.einsum("sab,sb->sa", precisions, residuals)
        decay = math.exp(-elapsed / FORGETTING_TIME_CONSTANT)
        self._information_matrix = decay * self._information_matrix + new_matrix
        self._information_vector = decay * self._information_vector + new_vector.ravel()
        self.covariance = np.linalg.inv(self._prior_information + self._information_matrix)
        correction = self.covariance @ self._information_vector
        self.class_means = self._prior_means + correction.reshape(shape)

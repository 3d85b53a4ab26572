"""A Kalman filter for the position, direction and curvature of the line at the sensors."""

import cmath
import math
from dataclasses import dataclass

from line_follower.estimation.sensor_model import LineObservation, OffsetMeasurement
from robot_core.geometry import Transform2D, clamp


@dataclass(frozen=True)
class LineEstimatorTuning:
    """The constants of LineEstimator. Process noise is a variance per metre along the line.

    Attributes:
        offset_noise: Process noise of the lateral offset, in m^2/m.
        angle_noise: Process noise of the direction, in rad^2/m.
        curvature_noise: Process noise of the curvature, in (1/m)^2/m.
        slip_noise: Variance added to the offset per metre of lateral sensor motion, in m^2/m.
        measurement_variance: Variance of one reading in m^2, since the sensors are not sampled
            simultaneously.
        initial_curvature_std: Standard deviation of the initial curvature, in 1/m.
        curvature_decay_length: Distance over which the curvature decays by a factor of e, in m.
        error_accumulation_length: Distance over which an error given to `inflate_covariance` is
            assumed to have accumulated, in m.
        max_curvature: Limit of the estimate, in 1/m.
    """

    offset_noise: float = 7e-5
    angle_noise: float = 0.09
    curvature_noise: float = 60.0
    slip_noise: float = 0.0004
    measurement_variance: float = 0.001**2
    initial_curvature_std: float = 1.0
    curvature_decay_length: float = 0.2
    error_accumulation_length: float = 0.05
    max_curvature: float = 8.0


class LineEstimator:
    """An error-state Kalman filter that is indexed by distance along the line, not by time.

    The error state is [y, a, k]: lateral offset in m, angle in rad and curvature in 1/m. For a
    step of d metres, in which the sensors move laterally by dy:

            | 1  d  d^2/2 |
        F = | 0  1  d     |     H = [1  0  0]     R = measurement_variance
            | 0  0  1     |

        Q = diag(offset_noise |d| + slip_noise |dy|, angle_noise |d|, curvature_noise |d|)

    The matrix products are unrolled over the six distinct elements of the covariance P (`_p_yy`,
    `_p_ya` and so on), which is faster than NumPy at this size.

    Attributes:
        frame: A point on the line, and the line's direction there.
        curvature: In 1/m, positive to the left.
        offset: Of the line from the centre of the sensor row, in m, positive to the left.
        angle_cosine: Cosine of the angle between the line and the robot.
        step_length: The d of the last prediction.
    """

    def __init__(
        self,
        frame: Transform2D,
        offset_std: float,
        angle_std: float,
        tuning: LineEstimatorTuning,
        curvature: float = 0.0,
    ) -> None:
        self._tuning = tuning
        self.frame, self.curvature = frame, curvature
        self.offset, self.angle_cosine, self.step_length = 0.0, 1.0, 0.0
        self._p_yy, self._p_aa = offset_std**2, angle_std**2
        self._p_kk = tuning.initial_curvature_std**2
        self._p_ya = self._p_yk = self._p_ak = 0.0

    @property
    def innovation_variance(self) -> float:
        """S = H P H' + R, in m^2."""
        return self._p_yy + self._tuning.measurement_variance

    def predict(self, observation: LineObservation) -> None:
        """Move the estimate along the line to the sensor row, and set P = F P F' + Q."""
        tuning = self._tuning
        self.step_length = step = self.frame.to_local(observation.row_center).real
        self.frame = frame = self.extrapolate(step)
        previous_offset, self.offset = self.offset, -frame.to_local(observation.row_center).imag
        self.angle_cosine = (observation.pose.direction / frame.direction).real
        distance, half_step_squared = abs(step), step * step / 2
        self.curvature *= math.exp(-distance / tuning.curvature_decay_length)
        # Elements of the first row of F P.
        fp_ya = self._p_ya + step * self._p_aa + half_step_squared * self._p_ak
        fp_yk = self._p_yk + step * self._p_ak + half_step_squared * self._p_kk
        self._p_yy += step * (self._p_ya + fp_ya) + half_step_squared * (self._p_yk + fp_yk)
        lateral_motion = abs(self.offset - previous_offset)
        self._p_yy += tuning.offset_noise * distance + tuning.slip_noise * lateral_motion
        self._p_ya, self._p_yk = fp_ya + step * fp_yk, fp_yk
        self._p_aa += (
            2 * (step * self._p_ak + half_step_squared * self._p_kk) + tuning.angle_noise * distance
        )
        self._p_ak += step * self._p_kk
        self._p_kk += tuning.curvature_noise * distance

    def extrapolate(self, distance: float) -> Transform2D:
        """Return the line's frame `distance` metres further on, at constant curvature."""
        half_rotation = cmath.rect(1, self.curvature * distance / 2)
        chord = self.frame.direction * half_rotation
        return Transform2D(self.frame.origin + distance * chord, chord * half_rotation)

    def inflate_covariance(self, lateral_error: float) -> None:
        """Add the variance of `lateral_error`, in m, and of the angle error that explains it."""
        self._p_yy += lateral_error**2
        self._p_aa += (lateral_error / self._tuning.error_accumulation_length) ** 2

    def update(self, measurement: OffsetMeasurement, weight: float) -> None:
        """Correct the estimate. `weight`, in 0..1, scales the correction.

        `measurement` is already a posterior, with a variance V, because the sensor model is not
        Gaussian. With K = P H' / S, the state moves by K times the innovation, and P decreases by
        K (S - V) K'.
        """
        variance, p_yy, p_ya, p_yk = self.innovation_variance, self._p_yy, self._p_ya, self._p_yk
        scaled_innovation = weight * (measurement.offset - self.offset) / variance
        direction = self.frame.direction * cmath.rect(1, p_ya * scaled_innovation)
        self.frame = Transform2D(self.frame.to_world(1j * p_yy * scaled_innovation), direction)
        self.curvature = clamp(
            self.curvature + p_yk * scaled_innovation, self._tuning.max_curvature
        )
        self.offset += p_yy * scaled_innovation
        reduction = weight * max(0.0, variance - measurement.variance) / variance**2
        self._p_yy -= p_yy * p_yy * reduction
        self._p_ya -= p_yy * p_ya * reduction
        self._p_yk -= p_yy * p_yk * reduction
        self._p_aa -= p_ya * p_ya * reduction
        self._p_ak -= p_ya * p_yk * reduction
        self._p_kk -= p_yk * p_yk * reduction

"""Fits the range model to a trace, and converts the result to chassis parameters."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from robot_core.config.chassis import ChassisConfig
from robot_safety.wall_tuning.range_model import (
    FloatArray,
    ModelParameters,
    Trace,
    compute_range_errors,
    predict_motion,
)

RANGE_NOISE = 0.01  # m; the standard deviation of an HC-SR04
OUTLIER_THRESHOLD = 0.08  # m beyond the neighbouring readings
MAX_EVALUATION_COUNT = 30  # iterations of one fit
MAX_COASTING_RATIO = 0.85  # coast / brake deceleration; above it, coast_deceleration is set to 0

# The prior's mean and standard deviation, and the bounds. The decelerations have low means, so
# that the fit returns the lowest value that explains the trace.
_PRIORS = {
    "max_speed": (1.0, 1.0, 0.1, 5.0),
    "dead_band": (0.2, 0.2, 0.0, 0.8),
    "speed_exponent": (0.75, 0.25, 0.3, 1.5),
    "lag": (0.15, 0.15, 0.02, 1.0),
    "coast_deceleration": (1.5, 3.0, 0.3, 10.0),
    "brake_deceleration": (3.0, 2.0, 0.5, 10.0),
    "bias": (0.0, 0.1, -0.4, 0.4),
    "turn_gain": (0.97, 0.15, 0.5, 1.6),
    "reverse_gain": (1.0, 0.05, 0.4, 1.6),
    "latency": (0.02, 0.04, -0.02, 0.3),
    "initial_heading": (0.0, 0.12, -0.7, 0.7),
    "beam_half_angle": (0.13, 0.03, 0.0, 0.5),
    "early_sag": (0.03, 0.04, -0.05, 0.3),
    "middle_sag": (0.02, 0.04, -0.05, 0.3),
    "late_sag": (0.0, 0.04, -0.05, 0.3),
}
PRIOR_MEAN, PRIOR_SIGMA, LOWER_BOUNDS, UPPER_BOUNDS = np.array(
    [_PRIORS[name] for name in ModelParameters._fields]
).T
PRIOR = ModelParameters(*PRIOR_MEAN.tolist())


@dataclass(frozen=True)
class WallFit:
    """The most probable parameters of `trace`, which has no outliers.

    Attributes:
        chassis: The configured chassis, which gives the geometry.
        sigmas: The standard deviation of each parameter.
        errors: Measured minus predicted range in m, for each reading with an echo.
    """

    chassis: ChassisConfig
    trace: Trace
    parameters: ModelParameters
    sigmas: ModelParameters
    errors: FloatArray

    @property
    def rms_error(self) -> float:
        """In m, without the largest 2% of the errors, which may be false echoes."""
        squares = np.sort(self.errors**2)
        return math.sqrt(squares[: math.ceil(0.98 * len(squares))].mean())

    def compute_final_heading(self) -> float:
        """Return the angle to the wall's normal at the last reading, in rad."""
        return float(predict_motion(self.parameters, self.chassis, self.trace)[1][-1])

    def get_values(self) -> dict[str, float]:
        """Return the measured parameters by name. The speed is the one before the battery's sag."""
        parameters, chassis = self.parameters, self.chassis
        peak_duty = float(np.abs(self.trace.duties[:, 0]).max())
        peak_drive = max(0.0, peak_duty - parameters.dead_band) / (1 - parameters.dead_band)
        peak_speed = parameters.max_speed * peak_drive**parameters.speed_exponent
        braking = min(
            max(parameters.brake_deceleration, PRIOR.brake_deceleration),
            peak_speed / parameters.lag,
        )
        is_coasting = parameters.coast_deceleration < MAX_COASTING_RATIO * braking
        values = {
            "max_speed": parameters.max_speed,
            "dead_band": parameters.dead_band,
            "speed_exponent": parameters.speed_exponent,
            "lag": parameters.lag,
            "coast_deceleration": parameters.coast_deceleration if is_coasting else 0.0,
            "brake_deceleration": parameters.brake_deceleration,
        }
        if chassis.steered:  # scaled by the configured steering angle, as the duty is
            values["steering_bias"] = min(max(parameters.bias * chassis.max_steering, -0.3), 0.3)
        else:
            values["speed_imbalance"] = parameters.bias
        return {f"chassis.{name}": round(value, 4) for name, value in values.items()}


def fit_trace(
    trace: Trace,
    chassis: ChassisConfig,
    initial_guesses: Sequence[ModelParameters],
    constant_names: Collection[str] = (),
) -> WallFit:
    """Return the best of the fits that start at `initial_guesses`.

    The fields `constant_names` of ModelParameters keep the values of the guess.
    """
    trace = remove_outliers(trace)
    is_free = np.array([name not in constant_names for name in ModelParameters._fields])
    bounds = LOWER_BOUNDS[is_free], UPPER_BOUNDS[is_free]

    def merge_values(free_values: FloatArray, guess: ModelParameters) -> FloatArray:
        values = np.array(guess)
        values[is_free] = free_values
        return values

    def compute_residuals(free_values: FloatArray, guess: ModelParameters) -> FloatArray:
        values = merge_values(free_values, guess)
        errors = compute_range_errors(ModelParameters(*values.tolist()), chassis, trace)
        return np.concatenate([errors / RANGE_NOISE, (values - PRIOR_MEAN) / PRIOR_SIGMA])

    solutions = [
        least_squares(
            compute_residuals,
            np.clip(np.array(guess)[is_free], *bounds),
            bounds=bounds,
            x_scale=PRIOR_SIGMA[is_free],
            loss="huber",
            f_scale=2.5,
            ftol=1e-3,
            max_nfev=MAX_EVALUATION_COUNT,
            args=(guess,),
        )
        for guess in initial_guesses
    ]
    best_index = int(np.argmin([solution.cost for solution in solutions]))
    best = solutions[best_index]
    parameters = ModelParameters(*merge_values(best.x, initial_guesses[best_index]).tolist())
    sigmas = np.zeros(len(is_free))
    sigmas[is_free] = np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)))
    errors = compute_range_errors(parameters, chassis, trace)
    return WallFit(chassis, trace, parameters, ModelParameters(*sigmas.tolist()), errors)


def remove_outliers(trace: Trace) -> Trace:
    """Replace by NaN each range that is far from the median of five echoes.

    That median equals the middle echo while the robot moves in one direction.
    """
    indices = np.flatnonzero(np.isfinite(trace.ranges))
    echoes = trace.ranges[indices]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(echoes, 2, mode="reflect"), 5)
    ranges = trace.ranges.copy()
    ranges[indices[np.abs(echoes - np.median(windows, axis=1)) > OUTLIER_THRESHOLD]] = math.nan
    return replace(trace, ranges=ranges)

"""Open-loop odometry with a pose history, and a curvature bias that is learned from the line."""

import cmath
import math
from collections import deque
from dataclasses import dataclass

from robot_core.config.chassis import ChassisConfig
from robot_core.geometry import Transform2D, clamp
from robot_core.message_age import STALE_AGE
from robot_core.odometry import OpenLoopOdometry


@dataclass(frozen=True)
class OdometryTuning:
    """The constants of FollowerOdometry.

    Attributes:
        command_timeout: Seconds after which the arbiter replaces a command with a stop.
        speed_scale: Fraction of `chassis.max_speed` that a partly discharged battery delivers.
        tuned_speed_scale: The same for a measured `chassis.max_speed`.
        initial_scale_std: Standard deviation of those fractions.
        scale_noise: Growth of its variance, per metre driven.
        turn_std: Standard deviation of the relative error of one measured turn.
        scale_range: Limits of the estimated scale.
        max_turn_error: Relative error of a turn above which the robot slows down.
        slowdown_factor: The factor on the speed for each such turn, and for each search.
        min_speed_factor: The limit of that slowdown.
        recovery_distance: Metres in which the slowdown decays by a factor of e.
        history_size: Number of poses that are kept.
        straight_curvature_std: Width in 1/m of the Gaussian that weights a line as straight.
        max_curvature_bias: Limit of the learned bias, in 1/m.
        initial_bias_weight: Weight of the initial bias of zero, in m of straight line.
        max_bias_weight: Largest weight of the learned bias, in m of straight line.
    """

    command_timeout: float = STALE_AGE
    speed_scale: float = 0.93
    tuned_speed_scale: float = 0.96
    initial_scale_std: float = 0.06
    scale_noise: float = 0.02**2
    turn_std: float = 0.07
    scale_range: tuple[float, float] = (0.6, 1.4)
    max_turn_error: float = 0.22
    slowdown_factor: float = 0.85
    min_speed_factor: float = 0.6
    recovery_distance: float = 3.0
    history_size: int = 256
    straight_curvature_std: float = 1.0
    max_curvature_bias: float = 1.3
    initial_bias_weight: float = 0.3
    max_bias_weight: float = 1.5


class FollowerOdometry(OpenLoopOdometry):
    """Predicts the robot's pose at the time when the next command takes effect.

    Motors and batteries vary, so it is accurate only over the last 0.1 to 0.2 m.
    """

    def __init__(
        self, chassis: ChassisConfig, tuning: OdometryTuning, is_tuned: bool = False
    ) -> None:
        super().__init__(chassis, tuning.command_timeout)
        self.speed_scale = tuning.tuned_speed_scale if is_tuned else tuning.speed_scale
        self._tuning = tuning
        # (time, position, heading)
        self._history: deque[tuple[float, complex, float]] = deque(maxlen=tuning.history_size)
        self._slowdown = self._slowdown_distance = self._scale_distance = 0.0
        self._scale_variance = tuning.initial_scale_std**2
        self._bias_weight = tuning.initial_bias_weight

    @property
    def speed_factor(self) -> float:
        """The factor on the speed. It is below 1 after the readings have contradicted the model."""
        distance = self.total_distance - self._slowdown_distance
        return 1 - self._slowdown * math.exp(-distance / self._tuning.recovery_distance)

    def slow_down(self) -> None:
        tuning = self._tuning
        self._slowdown = 1 - max(
            tuning.min_speed_factor, self.speed_factor * tuning.slowdown_factor
        )
        self._slowdown_distance = self.total_distance

    def update(self, now: float) -> None:
        super().update(now)
        self._history.append((now, self.position, self.heading))

    def update_curvature_bias(self, line_curvature: float, distance: float) -> None:
        """Learn from `line_curvature`, in 1/m, as estimated over `distance` metres.

        A line with a small apparent curvature is usually straight, and unequal motors cause the
        curvature. The bias is the weighted running mean of that error.
        """
        tuning = self._tuning
        straightness = math.exp(-((line_curvature / tuning.straight_curvature_std) ** 2) / 2)
        weight = abs(distance) * straightness
        self._bias_weight = min(self._bias_weight + weight, tuning.max_bias_weight)
        bias = self.curvature_bias - line_curvature * weight / self._bias_weight
        self.curvature_bias = clamp(bias, tuning.max_curvature_bias)

    def update_speed_scale(self, turn_ratio: float) -> None:
        """Track the battery and the floor's grip, by a scalar Kalman filter.

        `turn_ratio` is the true angle of a turn over the angle that this odometry gave it.
        """
        tuning, error = self._tuning, turn_ratio - 1
        if abs(error) > tuning.max_turn_error:
            self.slow_down()
        distance, self._scale_distance = (
            self.total_distance - self._scale_distance,
            self.total_distance,
        )
        variance = self._scale_variance + tuning.scale_noise * distance
        gain = variance / (variance + tuning.turn_std**2)
        self._scale_variance = (1 - gain) * variance
        scale = self.speed_scale * (1 + gain * clamp(error, 2 * tuning.turn_std))
        self.speed_scale = min(max(scale, tuning.scale_range[0]), tuning.scale_range[1])

    def interpolate_pose(self, time: float) -> Transform2D:
        """Return the pose at `time`, or the oldest one kept. Call `update` at least once first."""
        next_time, next_position, next_heading = self._history[-1]
        for entry_time, position, heading in reversed(self._history):
            if entry_time <= time:
                interval = next_time - entry_time
                fraction = (time - entry_time) / interval if interval > 0 else 0.0
                return Transform2D(
                    position + fraction * (next_position - position),
                    cmath.rect(1, heading + fraction * (next_heading - heading)),
                )
            next_time, next_position, next_heading = entry_time, position, heading
        return Transform2D(next_position, cmath.rect(1, next_heading))

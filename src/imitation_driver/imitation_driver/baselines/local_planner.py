"""Converts a free-space estimate to a velocity, with a latched turn direction at corners."""

from dataclasses import dataclass

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import StopReason
from robot_core.data_types import STOP, Velocity
from robot_core.geometry import clamp
from robot_core.kinematics import get_max_curvature
from robot_core.status.policy import PolicyReason

TURN_START_CLEARANCE = 0.9  # m on the best path, below which a full turn starts
TURN_END_CLEARANCE = 1.2  # m straight ahead, above which it ends
BLOCKED_CLEARANCE = 0.36  # m straight ahead, below which the robot reverses or turns in place
UNBLOCKED_CLEARANCE = 0.55  # m straight ahead, above which it drives forward again
MIN_SPEED_FRACTION = 0.65  # of the cruise speed
MIN_SPEED_CLEARANCE = 0.6  # m straight ahead at the minimum speed
CRUISE_CLEARANCE = 1.6  # m straight ahead at the cruise speed
DIFFERENTIAL_MAX_CURVATURE = 3.5  # 1/m
SPIN_RATE = 1.5  # rad/s
REVERSE_SPEED = 0.25  # m/s

NO_FREE_SPACE = StopReason(PolicyReason.NO_FREE_SPACE, "it sees no free floor ahead")


@dataclass(frozen=True, slots=True)
class FreeSpaceEstimate:
    curvature: float  # 1/m of the best path, positive left
    path_clearance: float  # m along the best path
    front_clearance: float  # m straight ahead
    left_bias: float  # m; positive if the left side has more free space than the right


class TurnController:
    """Latches a turn direction until the path ahead is free.

    Without the latch, the direction would alternate and steer the robot straight into a corner.

    Attributes:
        velocity: The latest command.
        stop_reason: Why that command is a stop, or None.
    """

    def __init__(self) -> None:
        self.velocity = STOP
        self.stop_reason: StopReason | None = None
        self._turn_sign = 0  # 1 is left, -1 is right, 0 is not latched
        self._is_blocked = False

    def stop(self, reason: StopReason) -> None:
        self.velocity, self.stop_reason = STOP, reason

    def update(
        self, free_space: FreeSpaceEstimate, config: PolicyConfig, reverse_clearance: float
    ) -> None:
        """Compute `velocity`. A blocked car reverses while `reverse_clearance`, in m, is > 0."""
        self.stop_reason = None
        self._update_latches(free_space)
        chassis, scale = config.chassis, config.throttle_scale
        if self._is_blocked and not chassis.steered:
            self.velocity = Velocity(0.0, self._turn_sign * SPIN_RATE * scale)
            return
        max_curvature = get_max_curvature(chassis, DIFFERENTIAL_MAX_CURVATURE)
        curvature = self._turn_sign * max_curvature or clamp(free_space.curvature, max_curvature)
        if self._is_blocked and reverse_clearance > 0:
            speed, curvature = -REVERSE_SPEED, -curvature
        elif free_space.front_clearance < BLOCKED_CLEARANCE and not config.sonar.front:
            self.stop(NO_FREE_SPACE)
            return
        else:
            # With a front sonar, the arbiter stops the robot before a real obstacle.
            self._is_blocked = False
            speed = config.cruise * _compute_speed_fraction(
                free_space.front_clearance, abs(curvature) / max_curvature
            )
        self.velocity = Velocity(speed * scale, speed * scale * curvature)

    def _update_latches(self, free_space: FreeSpaceEstimate) -> None:
        threshold = UNBLOCKED_CLEARANCE if self._is_blocked else BLOCKED_CLEARANCE
        self._is_blocked = free_space.front_clearance < threshold
        if free_space.path_clearance < TURN_START_CLEARANCE or self._is_blocked:
            self._turn_sign = self._turn_sign or (1 if free_space.left_bias >= 0 else -1)
        elif free_space.front_clearance > TURN_END_CLEARANCE:
            self._turn_sign = 0


def _compute_speed_fraction(front_clearance: float, curvature_fraction: float) -> float:
    """Return the fraction of the cruise speed, which falls near obstacles and in turns."""
    ramp = (front_clearance - MIN_SPEED_CLEARANCE) / (CRUISE_CLEARANCE - MIN_SPEED_CLEARANCE)
    clearance_factor = max(0.0, clamp(ramp))
    return MIN_SPEED_FRACTION + (1 - MIN_SPEED_FRACTION) * clearance_factor * (
        1 - curvature_fraction
    )

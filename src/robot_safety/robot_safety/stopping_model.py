"""The distance in which a chassis stops, from its lag, coasting and braking."""

import math

from robot_core.config.chassis import ChassisConfig


class StoppingModel:
    """Speeds are in m/s, distances in m and times in s."""

    def __init__(self, chassis: ChassisConfig) -> None:
        self._lag = chassis.lag
        self._braking = chassis.brake_deceleration or math.inf
        self._slowing = min(self._braking, chassis.coast_deceleration or math.inf)

    def compute_braking_distance(self, speed: float, reaction_time: float) -> float:
        """Return the distance until rest, if the duty is zero after `reaction_time`."""
        lag, braking = self._lag, self._braking
        if speed <= braking * lag:  # the deceleration stays below the limit
            return speed * (lag + reaction_time)
        return speed * reaction_time + speed**2 / (2 * braking) + braking * lag**2 / 2

    def compute_approach_speed(self, distance: float, reaction_time: float) -> float:
        """Return the speed from which lowering the duty stops the robot within `distance`."""
        lag, slowing = self._lag, self._slowing
        speed = distance / (lag + reaction_time)
        if speed <= slowing * lag:
            return speed
        # Invert `compute_braking_distance`, with `slowing` as the maximum deceleration in m/s^2.
        discriminant = reaction_time**2 - lag**2 + 2 * distance / slowing
        return slowing * (math.sqrt(discriminant) - reaction_time)

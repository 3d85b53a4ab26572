"""Decodes the network's output into one action.

The output has one row per sector: its confidence, and the steering and throttle within it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imitation_driver.policy.training_config import TrainingConfig
from robot_core.data_types import JoystickCommand
from robot_core.geometry import clamp
from robot_core.sectors import SECTOR_BOUNDARY, Sector, classify_sector

# Each in the order left, right, fast straight, slow straight.
FORWARD_SECTORS = (Sector.FORWARD_LEFT, Sector.FORWARD_RIGHT, Sector.FORWARD, Sector.SLOW_FORWARD)
REVERSE_SECTORS = (Sector.BACK_LEFT, Sector.BACK_RIGHT, Sector.BACK, Sector.SLOW_BACK)
# Probabilities of turning, given that the robot either turns or goes straight, at which the
# steering is: straight, at the sector boundary, a gentle turn, and the full turn.
TURN_PROBABILITY_BREAKPOINTS = (0.43, 0.5, 0.75, 0.92)
GENTLE_TURN_FRACTION = 0.03  # of the interval from the sector boundary to the full turn


@dataclass(frozen=True, slots=True)
class PolicyAction:
    sector: Sector
    steer: float  # -1..1, positive left
    throttle: float  # -1..1, positive forward
    confidences: NDArray[np.float32]  # one for each of the nine sectors

    @property
    def joystick_command(self) -> JoystickCommand:
        return JoystickCommand(self.steer, self.throttle)


def decode_action(
    output: NDArray[np.float32],
    config: TrainingConfig,
    *,
    may_stop: bool = True,
    previous_action: PolicyAction | None = None,
) -> PolicyAction:
    """Select forward, reverse or stop, then blend within it, so opposite throttles never cancel.

    Args:
        output: The network's output, of shape (sectors, 3).
        config: The configuration that the network was trained with.
        may_stop: If false, return the most probable action that moves the robot.
        previous_action: Hysteresis: `config.commitment` scales its turn and reverse confidences.
    """
    rows = output.tolist()
    sector_groups: list[tuple[Sector, ...]] = [FORWARD_SECTORS, REVERSE_SECTORS]
    if not config.has_action_regression:
        sector_groups = [(sector,) for sector in FORWARD_SECTORS + REVERSE_SECTORS]
    if may_stop:
        sector_groups.append((Sector.STOP,))
    previous_turn = clamp(previous_action.steer / SECTOR_BOUNDARY) if previous_action else 0.0
    if previous_action and previous_action.throttle < 0:
        previous_turn = -previous_turn  # in reverse, the same steering gives the opposite yaw rate
        for sector in REVERSE_SECTORS:
            rows[sector][0] *= config.commitment
    left_bias = config.commitment**previous_turn
    best_group = max(sector_groups, key=lambda group: sum([rows[sector][0] for sector in group]))
    group_rows = [rows[sector] for sector in best_group]
    if len(group_rows) > 1:
        steer, throttle = _blend_sectors(group_rows, left_bias, config.taps)
    else:
        steer, throttle = group_rows[0][1:]
    command = (
        JoystickCommand(clamp(steer), clamp(throttle))
        if math.isfinite(steer + throttle)
        else JoystickCommand()
    )
    return PolicyAction(classify_sector(command), command.steer, command.throttle, output[:, 0])


def _blend_sectors(
    rows: Sequence[Sequence[float]], left_bias: float, soften_turns: bool
) -> tuple[float, float]:
    """Return the steering and throttle, interpolated between straight and the likelier turn.

    The other turn is ignored, because the mean of left and right points at the wall between them.

    Args:
        rows: The output rows of FORWARD_SECTORS or REVERSE_SECTORS.
        left_bias: Multiplies the left turn's confidence in the comparison with the right turn's.
        soften_turns: Take a turn gently unless it is very probable. This suits an operator who
            steers in short pulses.
    """
    left, right, fast, slow = rows
    turn, boundary = (
        (left, SECTOR_BOUNDARY) if left[0] * left_bias >= right[0] else (right, -SECTOR_BOUNDARY)
    )
    slow_probability = _normalize_confidence(slow[0], fast[0])
    turn_probability = _normalize_confidence(turn[0], fast[0] + slow[0])
    straight_steer = _interpolate(fast[1], slow[1], slow_probability)
    straight_throttle = _interpolate(fast[2], slow[2], slow_probability)
    throttle = _interpolate(straight_throttle, turn[2], turn_probability)
    if not soften_turns:
        return _interpolate(straight_steer, turn[1], turn_probability), throttle
    gentle_steer = _interpolate(boundary, turn[1], GENTLE_TURN_FRACTION)
    steer_values = (straight_steer, boundary, gentle_steer, turn[1])
    return float(np.interp(turn_probability, TURN_PROBABILITY_BREAKPOINTS, steer_values)), throttle


def _normalize_confidence(confidence: float, other_confidence: float) -> float:
    return confidence / (confidence + other_confidence) if confidence else 0.0


def _interpolate(start: float, end: float, fraction: float) -> float:
    return start + fraction * (end - start)

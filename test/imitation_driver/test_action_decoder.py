"""The effect of the `commitment` and `taps` parameters on the decoded action."""

import numpy as np
import pytest

from imitation_driver.policy.action_decoder import decode_action
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.sectors import Sector

COMMITMENT_CONFIG = TrainingConfig(commitment=2.0)
SECTOR_ACTIONS = {
    "left": (Sector.FORWARD_LEFT, 0.8, 0.3),
    "right": (Sector.FORWARD_RIGHT, -0.8, 0.3),
    "straight": (Sector.FORWARD, 0.0, 0.5),
    "back": (Sector.BACK_RIGHT, -1.0, -0.3),
}


def create_output(**confidences):
    """Return a network output with `confidences`, given by the keys of SECTOR_ACTIONS."""
    rows = np.zeros((len(Sector), 3), np.float32)
    for name, confidence in confidences.items():
        sector, steer, throttle = SECTOR_ACTIONS[name]
        rows[sector] = confidence, steer, throttle
    return rows


def test_a_turn_continues_until_the_opposite_turn_is_clearly_more_probable():
    previous = decode_action(create_output(left=1), COMMITMENT_CONFIG)
    assert (
        decode_action(
            create_output(left=0.4, right=0.6), TrainingConfig(), previous_action=previous
        ).steer
        < 0
    )
    assert (
        decode_action(
            create_output(left=0.4, right=0.6), COMMITMENT_CONFIG, previous_action=previous
        ).steer
        > 0
    )
    assert (
        decode_action(
            create_output(left=0.3, right=0.7), COMMITMENT_CONFIG, previous_action=previous
        ).steer
        < 0
    )


def test_reversing_continues_and_then_the_yaw_direction_is_kept():
    previous = decode_action(create_output(back=1), COMMITMENT_CONFIG)
    assert (
        decode_action(
            create_output(back=0.4, straight=0.6), COMMITMENT_CONFIG, previous_action=previous
        ).throttle
        < 0
    )
    assert (
        decode_action(
            create_output(left=0.4, right=0.6), COMMITMENT_CONFIG, previous_action=previous
        ).steer
        > 0
    )


def test_driving_forward_never_delays_reversing():
    previous = decode_action(create_output(straight=1), COMMITMENT_CONFIG)
    assert (
        decode_action(
            create_output(back=0.51, straight=0.49), COMMITMENT_CONFIG, previous_action=previous
        ).throttle
        < 0
    )


def test_without_taps_the_steering_is_proportional_to_the_turn_probability():
    steer = decode_action(create_output(left=0.25, straight=0.75), TrainingConfig(taps=False)).steer
    assert steer == pytest.approx(0.2)

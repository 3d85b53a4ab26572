"""Recovery in a closed loop with the simulator."""

import pytest

from robot_bringup.trials import load_chassis_preset
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES
from robot_evaluation.tasks.trapped_start import (
    TrappedStartTrial,
    create_straight_trial,
    get_trap_type,
)


@pytest.mark.parametrize("chassis", CHASSIS_NAMES)
@pytest.mark.parametrize("seed", [4, 5, 6, 7], ids=get_trap_type)
def test_straight_controller_escapes_with_few_reversals(chassis, seed):
    result = TrappedStartTrial(create_straight_trial(load_chassis_preset(chassis)))(seed)
    assert result.succeeded
    assert result.reversal_count <= 3

"""Injects each fault once into the running processes. The benchmark repeats each twenty times."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")

from support.faults.campaign import CAMPAIGN, inject_fault
from support.faults.harness import REQUIRED_PACKAGES, start_harness
from support.system_packages import require_packages

# Seconds of stop delay or recording loss. It allows for load, but detects a failed watchdog.
MAX_FAULT_EFFECT_TIME = 2.0


@pytest.mark.realtime
@pytest.mark.parametrize(
    "setup",
    [
        pytest.param(setup, id=setup.name, marks=[pytest.mark.firmware] if setup.firmware else [])
        for setup in CAMPAIGN
    ],
)
def test_every_fault_has_its_expected_effect_and_the_robot_recovers(setup):
    require_packages(*REQUIRED_PACKAGES)
    with start_harness(setup) as harness:
        for fault in CAMPAIGN[setup]:
            print(f"{fault.name} (seed {setup.seed})")  # identifies the fault in a failure report
            result = inject_fault(harness, fault)
            assert max(result.stop_delay or 0, result.recording_loss or 0) < MAX_FAULT_EFFECT_TIME

"""ControlStack, connected to the simulator only through its public methods."""

import math

import numpy as np
import pytest

from robot_bringup import ControlStack
from robot_bringup.trials import load_corridor_trial, load_line_trial
from robot_core.data_types import ColorReading, MotorDuty, RangeReading
from robot_core.errors import UserError
from robot_core.status.arbiter import ArbiterReason
from robot_evaluation.tasks.corridor_driving import CorridorEvaluator
from robot_evaluation.tasks.line_following import LineEvaluator

STEP = 0.01  # s
CLOCK_OFFSET = 1000.0  # s; the caller's clock need not start at zero


def step_stack(stack, backend):
    for reading in backend.advance(backend.time + STEP):
        now, stamp = backend.time + CLOCK_OFFSET, reading.stamp + CLOCK_OFFSET
        if isinstance(reading, ColorReading):
            stack.update_colors(now, stamp, reading.counts.tolist())
        elif isinstance(reading, RangeReading):
            stack.update_range(now, reading.name, reading.distance)
        else:
            stack.update_image(now, stamp, reading.bgr)
    duty = stack.compute_duty(backend.time + CLOCK_OFFSET)
    backend.set_motors(MotorDuty(*duty))
    return duty


def run_stack(stack, backend, evaluator):
    stack.arm(backend.time + CLOCK_OFFSET)
    while (result := evaluator.update(backend.get_ground_truth())) is None:
        step_stack(stack, backend)
    return result


@pytest.fixture
def line_backend():
    return load_line_trial().create_backend(0)


def create_line_stack(backend, **options):
    overrides = {"chassis.track": 0.13, "follower.route": ",".join(backend.world.colors)}
    stack = ControlStack("line", params="blog", overrides=overrides, **options)
    stack.calibrate_colors(*backend.sample_calibration_counts())
    return stack


def test_line_mode_finishes_a_course(line_backend):
    stack = create_line_stack(line_backend)
    evaluator = LineEvaluator(line_backend.world, line_backend.get_ground_truth(), 0)
    assert run_stack(stack, line_backend, evaluator).succeeded
    assert stack.get_status().follower.state == "finished"


def test_imitation_mode_drives_with_the_bundled_policy():
    backend = load_corridor_trial().create_backend(0)
    evaluator = CorridorEvaluator(backend.world, backend.get_ground_truth(), 0, duration=20.0)
    assert run_stack(ControlStack("imitation"), backend, evaluator).succeeded


def test_the_motors_run_only_while_armed(line_backend):
    stack = create_line_stack(line_backend)
    assert {step_stack(stack, line_backend) for _ in range(30)} == {(0.0, 0.0)}
    stack.arm(line_backend.time + CLOCK_OFFSET)
    assert any(any(step_stack(stack, line_backend)) for _ in range(30))
    stack.disarm(line_backend.time + CLOCK_OFFSET)
    assert step_stack(stack, line_backend) == (0.0, 0.0)


def test_the_motors_stop_when_the_readings_stop(line_backend):
    stack = create_line_stack(line_backend)
    stack.arm(CLOCK_OFFSET)
    assert any([step_stack(stack, line_backend) for _ in range(30)][-1])
    assert stack.compute_duty(line_backend.time + CLOCK_OFFSET + 0.3) == (0.0, 0.0)
    assert stack.get_status().arbiter.reason_code is ArbiterReason.COMMAND_TIMEOUT


def test_the_calibration_is_kept_only_in_the_state_directory(line_backend, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "default"))
    create_line_stack(line_backend)
    assert list(tmp_path.iterdir()) == []
    create_line_stack(line_backend, state_directory=tmp_path / "state")
    assert (
        ControlStack("line", state_directory=tmp_path / "state").get_status().classifier.calibrated
    )
    assert not ControlStack("line").get_status().classifier.calibrated


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("lien", {}, "did you mean 'line'"),
        ("teleop", {}, "use line or imitation"),
        ("line", {"overrides": {"chassis.trak": 0.1}}, "chassis.track"),
        ("line", {"overrides": {"follower.sped": 0.1}}, "'speed'"),
        ("line", {"overrides": {"follower.chassis.track": 0.1}}, "shared by all nodes"),
        ("line", {"overrides": {"follower.route": "purple"}}, "purple"),
        ("imitation", {"model": "missing.tflite"}, "missing.tflite"),
    ],
)
def test_an_invalid_configuration_is_rejected(mode, options, message):
    with pytest.raises(UserError, match=message):
        ControlStack(mode, **options)


def test_invalid_sensor_data_is_rejected():
    stack = ControlStack("line")
    with pytest.raises(UserError, match=r"shape \(2, 4\); expected \(3, 4\)"):
        stack.update_colors(1.0, 1.0, np.ones((2, 4)))
    with pytest.raises(UserError, match="uint8"):
        stack.update_image(1.0, 1.0, np.ones((4, 4, 3)))
    with pytest.raises(UserError, match="'front'"):
        stack.update_range(1.0, "frnt", 1.0)
    with pytest.warns(UserWarning, match="sonar.front is false"):
        stack.update_range(1.0, "front", 1.0)
    for now in (0.5, math.nan):
        with pytest.raises(UserError, match="now is"):
            stack.compute_duty(now)

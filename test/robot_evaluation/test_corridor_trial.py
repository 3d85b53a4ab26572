"""The corridor evaluator passes only real driving, and `rovuno trial corridor` reports it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from imitation_driver.controllers.base import Controller
from robot_bringup.trials import load_corridor_trial
from robot_core.data_types import MotorDuty, Pose, Velocity, VelocityStamped
from robot_core.errors import UserError
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorEvaluator


def run_at_constant_velocity(velocity, duration):
    class ConstantController(Controller):
        def compute_velocity_command(self, sensor_data, now):
            return VelocityStamped(sensor_data.stamp, velocity)

    trial = load_corridor_trial("differential", sonar=False)
    return replace(trial, create_controller=ConstantController, duration=duration)(0)


def create_backend_and_evaluator():
    trial = replace(load_corridor_trial("differential", sonar=False), camera=False)
    backend = trial.create_backend(0)
    return backend, CorridorEvaluator(backend.world, backend.get_ground_truth(), 0)


def test_standing_still_fails():
    result = run_at_constant_velocity(Velocity(), 4.0)
    assert (result.succeeded, result.termination_reason) == (False, "drove only 0.0 m")


def test_circling_fails_at_any_distance():
    backend, evaluator = create_backend_and_evaluator()
    backend.set_motors(MotorDuty(0.3, 0.9))
    while (result := evaluator.update(backend.get_ground_truth())) is None:
        backend.advance(backend.time + evaluator.update_period)
    assert result.distance > 30
    assert not result.succeeded
    assert result.termination_reason.startswith("stayed within")


def test_cells_in_the_hall_do_not_count():
    backend, _ = create_backend_and_evaluator()
    left, bottom, right, top = backend.world.floor_plan.hall.bounds
    evaluator = CorridorEvaluator(backend.world, backend.get_ground_truth(), 0)
    for x in np.linspace(left + 0.1, right - 0.1, 8):
        for y in np.linspace(bottom + 0.1, top - 0.1, 8):
            backend.set_pose(Pose(x, y, 0.0))
            evaluator.update(backend.get_ground_truth())
    backend.set_pose(Pose((left + right) / 2, (bottom + top) / 2, 0.0))
    backend.set_motors(MotorDuty(0.3, 0.9))
    backend.advance(120.0)
    result = evaluator.update(backend.get_ground_truth())
    assert result.termination_reason == "stayed within 0 square metres of corridor"


def test_a_run_ends_at_its_first_contact():
    result = run_at_constant_velocity(Velocity(0.8, 0.3), 120.0)
    assert (result.succeeded, result.contact_count) == (False, 1)
    assert result.duration < 20


@pytest.mark.parametrize("sonar", [True, False])
@pytest.mark.parametrize("chassis", CHASSIS_NAMES)
def test_only_the_car_without_sonar_gets_no_dead_ends(chassis, sonar):
    trial = replace(load_corridor_trial(chassis, sonar=sonar), camera=False)
    corridors = trial.create_backend(0).world.floor_plan.corridors
    assert any(corridor.is_dead_end for corridor in corridors) == (sonar or chassis != "car")


@pytest.mark.parametrize("chassis", CHASSIS_NAMES)
def test_the_bundled_policy_drives_by_camera_alone(chassis):
    trial = replace(load_corridor_trial(chassis, sonar=False), duration=30.0)
    assert sum(trial(seed).succeeded for seed in range(3)) >= 2


def test_a_run_is_deterministic():
    trial = replace(load_corridor_trial(), duration=3.0)
    assert trial(7) == trial(7)


def test_the_command_prints_json_without_ros(rovuno_without_ros):
    metrics = json.loads(rovuno_without_ros("trial", "corridor", "--seeds", "900", "--json").stdout)
    assert (metrics["runs"], metrics["succeeded"], metrics["contacts"]) == (1, 1, 0)
    assert metrics["mean_speed"] == pytest.approx(metrics["metres"] / 120)


def test_the_command_rejects_an_unknown_chassis(rovuno):
    assert "'car'" in rovuno("trial", "corridor", "--chassis", "cra", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"driver": "polisy"}, "no driver 'polisy'"),
        ({"model": "missing.tflite"}, "missing.tflite"),
        ({"model": __file__}, "is not a .* Rovuno"),
        ({"chassis": "car", "params": "sim_car"}, "leave out"),
    ],
)
def test_invalid_options_are_rejected_before_any_run(options, message):
    with pytest.raises(UserError, match=message):
        load_corridor_trial(**options)

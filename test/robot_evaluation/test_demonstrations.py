"""The expert policy, its recorded rollouts, DAgger and `rovuno sim`."""

from dataclasses import replace

import numpy as np
import pytest

from color_sensing.model import load_model
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.policy.preprocessing import PreprocessingConfig
from robot_bringup.resources import get_bundled_policy
from robot_bringup.trials import load_chassis_preset, load_corridor_trial
from robot_core.data_types import JoystickCommand
from robot_core.errors import UserError
from robot_evaluation.data_generation.expert_policy import ExpertController
from robot_evaluation.data_generation.pretrained_models import rebuild_models
from robot_evaluation.data_generation.rollouts import RolloutCollector
from robot_evaluation.results import run_until_done
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorEvaluator
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.builtin.corridor_backend import CorridorBackend

ROBOT_CONFIGS = {name: load_chassis_preset(name).robot for name in CHASSIS_NAMES}
CAR = ROBOT_CONFIGS["car"]
SEED_STARTING_IN_HALL = 900


def load_bag(path):
    return load_dataset([path], PreprocessingConfig(sonar=True))


@pytest.fixture
def car_policy():
    return load_policy_file(get_bundled_policy(CAR.chassis))


@pytest.mark.parametrize("chassis_name", CHASSIS_NAMES)
def test_expert_leaves_the_hall_without_obstacle_avoidance(chassis_name):
    seed = SEED_STARTING_IN_HALL
    building = load_corridor_trial(chassis_name, sonar=False).create_backend(seed).world
    # The sonars only trigger the expert's commands; the arbiter does not know about them.
    backend = CorridorBackend(seed, ROBOT_CONFIGS[chassis_name], building=building, camera=False)
    trial = replace(
        load_corridor_trial(chassis_name),
        create_controller=lambda config: ExpertController(config, backend),
        create_arbiter=lambda config: ArbiterComponent(
            ArbiterConfig(chassis=config.chassis, mode="imitation")
        ),
    )
    evaluator = CorridorEvaluator(building, backend.get_ground_truth(), seed)
    result = run_until_done(trial.create_runner(backend, seed), evaluator)
    assert result.succeeded, result.termination_reason


def test_record_writes_a_training_bag_and_never_overwrites_it(rovuno_without_ros, tmp_path):
    command = ("sim", "record", "-o", "rollouts", "--drives", "0:3", "--jobs", "1")
    rovuno_without_ros(*command)
    assert "rollouts" in rovuno_without_ros(*command, status=2).stderr
    dataset = load_bag(tmp_path / "rollouts")
    assert dataset.simulated
    assert dataset.chassis == CAR.chassis
    assert len(dataset) > 100
    assert np.median(np.diff(dataset.stamps)) == pytest.approx(1 / 5, abs=1e-3)
    assert dataset.actions[:, 0].min() < -0.3 < 0.3 < dataset.actions[:, 0].max()
    assert dataset.proximities.any()


def test_record_rejects_a_learner_for_another_chassis(rovuno_without_ros, tmp_path):
    policy_path = str(get_bundled_policy(CAR.chassis))
    command = ("sim", "record", "-o", "rollouts", "--chassis", "differential", "--pupil")
    assert "--chassis" in rovuno_without_ros(*command, policy_path, status=2).stderr
    assert not (tmp_path / "rollouts").exists()


def test_learner_changes_the_trajectory_but_the_expert_labels_it(tmp_path, car_policy):
    RolloutCollector(CAR, every_frame=True).record(tmp_path / "expert", [0], jobs=1)
    RolloutCollector(CAR, car_policy, every_frame=True).record(tmp_path / "learner", [0], jobs=1)
    by_expert, by_learner = load_bag(tmp_path / "expert"), load_bag(tmp_path / "learner")
    assert np.median(np.diff(by_expert.stamps)) == pytest.approx(1 / 15, abs=1e-3)
    assert (by_expert.actions[0] == by_learner.actions[0]).all()
    assert (by_expert.actions[:20] != by_learner.actions[:20]).any()


def test_learner_receives_the_sonar_ranges(tmp_path, car_policy, monkeypatch):
    received_ranges, decide = [], Policy.decide

    def record_ranges(policy, bgr, ranges=None, **options):
        received_ranges.append(dict(ranges or {}))
        return decide(policy, bgr, ranges, **options)

    monkeypatch.setattr(Policy, "decide", record_ranges)
    RolloutCollector(CAR, car_policy).record(tmp_path / "rollouts", [0], jobs=1)
    assert set(received_ranges[-1]) == set(CAR.sonar.fitted)
    assert min(ranges.get("front", np.inf) for ranges in received_ranges) < 2.0


def test_arbiter_does_not_hide_the_learners_errors(tmp_path, car_policy, monkeypatch):
    """A learner that drives straight ahead collides, which ends its segments early."""
    monkeypatch.setattr(
        "imitation_driver.controllers.policy_controller.PolicyController._compute_joystick_command",
        lambda *_: JoystickCommand(0.0, 0.5),
    )
    RolloutCollector(CAR, car_policy).record(tmp_path / "rollouts", [0], jobs=1)
    assert len(load_bag(tmp_path / "rollouts")) < 100  # three complete segments have 120 frames


def test_rounds_train_on_all_earlier_bags_and_resume(tmp_path, monkeypatch):
    pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install '.[train]'")
    from robot_evaluation.data_generation import dagger

    rounds = (dagger.Round(range(2), 1, 0.003), dagger.Round(range(2, 3), 1, 0.001))
    monkeypatch.setitem(dagger.ROUNDS, "car", rounds)
    work_directory = tmp_path / "work"
    (path,) = rebuild_models(tmp_path, ROBOT_CONFIGS, ["sim_car"], work_directory, jobs=1)
    metadata = load_policy_file(path).metadata
    assert metadata.simulated
    assert metadata.frame_count == sum(
        len(load_bag(work_directory / f"car/round{index}")) for index in (0, 1)
    )
    monkeypatch.delattr(dagger, "train_policy")
    (resumed,) = rebuild_models(tmp_path / "resumed", ROBOT_CONFIGS, ["sim_car"], work_directory)
    assert resumed.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("chassis_name", CHASSIS_NAMES)
def test_bundled_policy_has_the_config_of_the_last_round(chassis_name):
    pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install '.[train]'")
    from robot_evaluation.data_generation.dagger import ROUNDS

    chassis, rounds = ROBOT_CONFIGS[chassis_name].chassis, ROUNDS[chassis_name]
    metadata = load_policy_file(get_bundled_policy(chassis)).metadata
    assert metadata.training_config == rounds[-1].training_config
    assert metadata.seed == len(rounds) - 1
    assert metadata.chassis == chassis


def test_models_command_rebuilds_the_color_model(rovuno, tmp_path):
    rovuno("sim", "models", "-o", "models", "--only", "sim_line")
    names = load_model(tmp_path / "models" / "sim_line.json").names
    assert set(names) == {"white", "black", "red", "green", "blue"}


def test_unknown_model_name_is_rejected_before_any_model_is_built(tmp_path):
    with pytest.raises(UserError, match="sim_car"):
        list(rebuild_models(tmp_path, ROBOT_CONFIGS, ["sim_line", "sim_cra"]))
    assert not list(tmp_path.iterdir())

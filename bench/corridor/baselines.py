"""Trains policies on the bundled policies' expert demonstrations alone, without DAgger.

Each function returns the path of a cached model. As for the bundled policies, the differential
chassis' model is initialized from the car's.
"""

from pathlib import Path

from bench.corridor.runs import CACHE_DIRECTORY
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training.recipes import PAPER_RECIPE
from imitation_driver.training.train import train_policy
from robot_bringup.trials import load_chassis_preset
from robot_evaluation.data_generation.dagger import ROUNDS, DaggerTrainer
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, remove_sonars

# The paper's 100 epochs over all frames would take hours.
PAPER_EPOCH_FRAMES = 25_000
PAPER_EPOCHS = {"car": 8, "differential": 3}


def train_paper_policy(chassis: str) -> Path:
    base_path = None if chassis == "car" else train_paper_policy("car")
    schedule = {"epochs": PAPER_EPOCHS[chassis], "epoch_frames": PAPER_EPOCH_FRAMES}
    return _train_cached_policy("paper", chassis, PAPER_RECIPE.with_overrides(schedule), base_path)


def train_behavior_cloning_policy(chassis: str) -> Path:
    if chassis == "car":
        return _create_dagger_trainer().train_round(chassis, 0)
    config = ROUNDS[chassis][0].training_config
    return _train_cached_policy("cloned", chassis, config, train_behavior_cloning_policy("car"))


def _train_cached_policy(
    name: str, chassis: str, config: TrainingConfig, base_path: Path | None
) -> Path:
    path = CACHE_DIRECTORY / chassis / f"{name}.tflite"
    if not path.exists():
        dataset = load_dataset(
            [_create_dagger_trainer().collect_rollouts(chassis, 0)], config.input
        )
        base_model = load_policy_file(base_path) if base_path else None
        train_policy(dataset, config, base_model=base_model).model.save(path)
    return path


def _create_dagger_trainer() -> DaggerTrainer:
    robot_configs = {name: remove_sonars(load_chassis_preset(name)).robot for name in CHASSIS_NAMES}
    return DaggerTrainer(CACHE_DIRECTORY, robot_configs)

"""Trains each chassis' policy by behaviour cloning of the expert, followed by rounds of DAgger."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.policy.preprocessing import PreprocessingConfig
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training.train import train_policy
from robot_core.config.robot import RobotConfig, SonarConfig
from robot_core.progress import log_progress
from robot_evaluation.data_generation.rollouts import RolloutCollector

BASE_TRAINING_CONFIG = TrainingConfig(
    input=PreprocessingConfig(crop=1 / 3, width=80, height=40),
    memory=True,
    augment=False,
    recolor=True,
    held_out=0.02,
    epoch_frames=50_000,
    batch=128,
    optimiser="muon",
    decay=0.1,
    taps=False,
    smoothing=0.0,
    commitment=2.0,
)


@dataclass(frozen=True)
class Round:
    """One iteration of data collection and training."""

    episode_indices: range
    epochs: int
    learning_rate: float

    @property
    def training_config(self) -> TrainingConfig:
        overrides = {"epochs": self.epochs, "learning_rate": self.learning_rate}
        return BASE_TRAINING_CONFIG.with_overrides(overrides)


# The expert drives in a chassis' first round, and the previous round's policy in each later one.
ROUNDS = {
    "car": (
        Round(range(1000), 8, 0.005),
        Round(range(1000, 2200), 12, 0.004),
        Round(range(2200, 3600), 48, 0.003),
    ),
    "differential": (Round(range(3600, 4000), 5, 0.001), Round(range(4000, 5000), 16, 0.001)),
}


@dataclass(frozen=True)
class DaggerTrainer:
    """Runs ROUNDS. Each method returns the path of its result, and reuses one that exists.

    Attributes:
        work_directory: Holds each round's bag and policy.
        robot_configs: The robot of each chassis name in ROUNDS. Its sonars are not used.
        jobs: The number of processes that collect rollouts, or 0 for one per core.
    """

    work_directory: Path
    robot_configs: Mapping[str, RobotConfig]
    jobs: int = 0

    def collect_rollouts(self, chassis_name: str, round_index: int) -> Path:
        """Record the bag of one round."""
        path = self.work_directory / chassis_name / f"round{round_index}"
        if not path.exists():
            robot_config = self.robot_configs[chassis_name].model_copy(
                update={"sonar": SonarConfig()}
            )
            learner_model = None
            if round_index:
                learner_model = load_policy_file(self.train_round(chassis_name, round_index - 1))
            episode_indices = ROUNDS[chassis_name][round_index].episode_indices
            RolloutCollector(robot_config, learner_model).record(path, episode_indices, self.jobs)
        return path

    def train_round(self, chassis_name: str, round_index: int) -> Path:
        """Fine-tune the previous policy on the bags of this round and all earlier ones."""
        path = self.work_directory / chassis_name / f"round{round_index}.tflite"
        if not path.exists():
            rounds = ROUNDS[chassis_name]
            base_path = self._train_base_policy(chassis_name, round_index)
            log_progress(f"The {chassis_name} policy, round {round_index + 1} of {len(rounds)}")
            bags = [self.collect_rollouts(chassis_name, index) for index in range(round_index + 1)]
            dataset = load_dataset(bags, BASE_TRAINING_CONFIG.input)
            base_model = load_policy_file(base_path) if base_path else None
            config = rounds[round_index].training_config
            train_policy(dataset, config, round_index, base_model).model.save(path)
        return path

    def train_final_policy(self, chassis_name: str) -> Path:
        return self.train_round(chassis_name, len(ROUNDS[chassis_name]) - 1)

    def _train_base_policy(self, chassis_name: str, round_index: int) -> Path | None:
        """Train the policy that a round starts from, if there is one.

        The differential chassis starts from the car's, because visual features take most training.
        """
        if round_index:
            return self.train_round(chassis_name, round_index - 1)
        return None if chassis_name == "car" else self.train_final_policy("car")

"""A policy's metadata, and the stored schemas that model files hold it in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from imitation_driver.policy.model_file import ModelMetadata, StoredModel, load_model_file
from imitation_driver.policy.preprocessing import PreprocessingConfig
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot_info import ChassisV1
from robot_core.stored_schema import StoredSchema

TRAIN_POLICY_COMMAND = "`rovuno policy train BAG -o MODEL.tflite`"


class PreprocessingV1(StoredSchema):
    width: int = 64
    height: int = 48
    crop: float = 0.0
    resize: str = "average"
    equalise: bool = True
    channels: str = "color"
    stack: int = 1
    sonar: bool = False

    @classmethod
    def from_config(cls, config: PreprocessingConfig) -> Self:
        return cls.model_validate(config.model_dump())

    def to_config(self) -> PreprocessingConfig:
        return PreprocessingConfig.model_validate(self.model_dump())


class RecipeV2(StoredSchema):
    """Format 1 lacks `memory`, `optimiser` and `decay`. Their defaults are what it trained with."""

    input: PreprocessingV1 = PreprocessingV1()
    network: str = "compact"
    memory: bool = False
    balance: str = "weights"
    smoothing: float = 0.0
    mirror: bool = False
    augment: bool = True
    cover: bool = True
    recolor: bool = False
    split: str = "blocks"
    held_out: float = 0.15
    epochs: int = 20
    epoch_frames: int = 20_000
    patience: int = 0
    batch: int = 64
    optimiser: str = "adam"
    learning_rate: float = 0.003
    decay: float = 0.0
    anneal: bool = True
    taps: bool = True
    commitment: float = 1.0

    @classmethod
    def from_config(cls, config: TrainingConfig) -> Self:
        return cls.model_validate(config.model_dump())

    def to_config(self) -> TrainingConfig:
        return TrainingConfig.model_validate(self.model_dump())


class PolicyMetadataV2(StoredSchema):
    """`rovuno_policy.json` in format 2, and in format 1, whose keys are a subset."""

    version: Literal[1, 2] = 2
    # The names of the output's rows.
    sectors: tuple[str, ...] = (
        "back left", "back", "back right",
        "slow forward", "stop", "slow back",
        "forward left", "forward", "forward right",
    )  # fmt: skip
    recipe: RecipeV2
    frame_size: tuple[int, int] = (160, 120)
    chassis: ChassisV1
    simulated: bool
    frames: int
    seed: int
    drives: frozenset[int] = frozenset()


@dataclass(frozen=True)
class PolicyMetadata(ModelMetadata):
    """How a policy was trained, and on what data."""

    MODEL_TYPE = "policy"
    ARCHIVE_ENTRY = "rovuno_policy.json"
    TRAIN_COMMAND = TRAIN_POLICY_COMMAND
    LATEST_VERSION = 2

    training_config: TrainingConfig
    frame_size: tuple[int, int]  # px; the camera's width and height
    chassis: ChassisConfig
    simulated: bool  # whether every training frame, a base model's too, came from the simulator
    frame_count: int
    seed: int
    episode_fingerprints: frozenset[int] = frozenset()  # see Dataset.compute_fingerprints

    def to_json(self) -> str:
        return PolicyMetadataV2(
            recipe=RecipeV2.from_config(self.training_config),
            frame_size=self.frame_size,
            chassis=ChassisV1.from_config(self.chassis),
            simulated=self.simulated,
            frames=self.frame_count,
            seed=self.seed,
            drives=self.episode_fingerprints,
        ).model_dump_json(indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = PolicyMetadataV2.model_validate_json(text)
        return cls(
            training_config=stored.recipe.to_config(),
            frame_size=stored.frame_size,
            chassis=stored.chassis.to_config(),
            simulated=stored.simulated,
            frame_count=stored.frames,
            seed=stored.seed,
            episode_fingerprints=stored.drives,
        )


PolicyFile = StoredModel[PolicyMetadata]


def load_policy_file(path: Path) -> PolicyFile:
    return load_model_file(path, PolicyMetadata)

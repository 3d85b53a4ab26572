"""A policy's hyperparameters. Its file stores them, because inference depends on some of them."""

from typing import Literal, Self

from pydantic import model_validator

from imitation_driver.policy.preprocessing import PreprocessingConfig
from robot_core.config.base import Config, define_parameter
from robot_core.errors import UserError

MAX_FINE_TUNING_LEARNING_RATE = 0.0005  # a higher rate causes catastrophic forgetting


class TrainingConfig(Config):
    """The defaults are `--recipe default`. The field names are the names that `--set` takes."""

    input: PreprocessingConfig = PreprocessingConfig()
    network: Literal["compact", "paper"] = define_parameter(
        "compact", "The compact network predicts a continuous action; the paper's, only a sector."
    )
    memory: bool = define_parameter(
        False,
        "Add moving averages of the last few seconds' features as an input, to clear corners that"
        " have left the camera's view.",
    )
    balance: Literal["weights", "duplicate", "none"] = define_parameter(
        "weights",
        "Class balancing: weight rare steering directions in the loss, oversample rare sectors,"
        " or neither.",
    )
    smoothing: float = define_parameter(
        0.1,
        "Standard deviation in seconds of the Gaussian that smooths sector labels over time, for"
        " an operator who steers in short pulses.",
        ge=0,
        le=0.3,
    )
    mirror: bool = define_parameter(
        False, "Flip half of the frames horizontally, with their steering and sonar ranges."
    )
    augment: bool = define_parameter(
        True, "Apply a random shift, zoom, rotation and illumination to each training frame."
    )
    cover: bool = define_parameter(
        True,
        "With `augment`, also erase a random rectangle. The policy then learns to ignore small"
        " obstacles.",
    )
    recolor: bool = define_parameter(
        False, "Randomly permute, invert and desaturate the training frames' colour channels."
    )
    split: Literal["blocks", "paper"] = define_parameter(
        "blocks",
        "Hold out blocks of time before balancing, or random frames after it as the paper does."
        " The paper's split leaks training data into every score.",
    )
    held_out: float = define_parameter(
        0.15, "Fraction of the frames that is held out for validation.", ge=0.02, le=0.5
    )
    epochs: int = define_parameter(20, "Number of training epochs.", ge=1, le=1000)
    epoch_frames: int = define_parameter(
        20_000, "Maximum frames per epoch, resampled each epoch. 0 uses each frame once.", ge=0
    )
    patience: int = define_parameter(
        0, "Stop after this many epochs with no lower validation loss. 0 never stops early.", ge=0
    )
    batch: int = define_parameter(64, "Batch size, in frames.", ge=1, le=4096)
    optimiser: Literal["adam", "muon"] = define_parameter(
        "muon", "The optimiser. Muon is more sample-efficient."
    )
    learning_rate: float = define_parameter(0.005, "Peak learning rate.", ge=1e-6, le=1)
    decay: float = define_parameter(
        2.0, "Weight decay: each step shrinks the weights by this times the learning rate.",
        ge=0, le=10,
    )  # fmt: skip
    anneal: bool = define_parameter(
        True, "Warm up the learning rate, then decay it to zero on a cosine schedule."
    )
    taps: bool = define_parameter(
        True, "Take low-confidence turns gently, for an operator who steers in short pulses."
    )
    commitment: float = define_parameter(
        1.0,
        "Hysteresis: multiplies the odds of the previous frame's turn direction, and of continuing"
        " to reverse. If it is too low, the steering oscillates and the robot hits corners.",
        ge=1,
        le=100,
    )

    @property
    def uses_paper_network(self) -> bool:
        """Whether the architecture is the paper's, and not the compact one."""
        return self.network == "paper"

    @property
    def has_action_regression(self) -> bool:
        """Whether the network learns the action within each sector, besides classifying."""
        return not self.uses_paper_network

    @property
    def has_leaky_split(self) -> bool:
        """Whether validation frames are drawn at random from the balanced training frames."""
        return self.split == "paper"

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory and self.uses_paper_network:
            raise ValueError("the paper's network has no memory")
        return self

    def with_fine_tuning_rate(self) -> Self:
        """Return a copy whose learning rate is at most MAX_FINE_TUNING_LEARNING_RATE."""
        learning_rate = min(self.learning_rate, MAX_FINE_TUNING_LEARNING_RATE)
        return self.with_overrides({"learning_rate": learning_rate})

    def check_can_fine_tune(self, base: "TrainingConfig") -> None:
        """Raise UserError unless this architecture is that of a model trained with `base`."""
        if (self.input, self.network, self.memory) != (base.input, base.network, base.memory):
            raise UserError(
                "Fine-tuning cannot change `input`, `network` or `memory`; train without --from."
            )

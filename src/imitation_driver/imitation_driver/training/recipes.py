"""The named training configurations of `--recipe`, and the overrides of `--set`."""

from collections.abc import Sequence

from imitation_driver.policy.preprocessing import PreprocessingConfig
from imitation_driver.policy.training_config import TrainingConfig
from robot_core.errors import UserError, suggest_name

DEFAULT_RECIPE = TrainingConfig()
PAPER_RECIPE = TrainingConfig(
    input=PreprocessingConfig(width=50, height=50, resize="nearest", channels="gray"),
    network="paper",
    balance="duplicate",
    smoothing=0.0,
    mirror=False,
    augment=False,
    split="paper",
    held_out=0.33,
    epochs=100,
    epoch_frames=0,
    patience=5,
    batch=70,
    optimiser="adam",
    learning_rate=0.001,
    decay=0.0,
    anneal=False,
)
RECIPES = {"default": DEFAULT_RECIPE, "paper": PAPER_RECIPE}


def get_recipe(name: str) -> TrainingConfig:
    if name not in RECIPES:
        raise UserError(f"There is no recipe '{name}'; {suggest_name(name, RECIPES)}")
    return RECIPES[name]


def format_recipes() -> str:
    """List each parameter with its limits, its value in each recipe, and its description."""
    lines = []
    for parameter in TrainingConfig.get_declarations():
        values = ", ".join(
            f"{name} {recipe.to_flat_dict()[parameter.name]}" for name, recipe in RECIPES.items()
        )
        limits = parameter.limits and f" ({parameter.limits})"
        lines += [f"{parameter.name}{limits}: {values.lower()}", f"    {parameter.description}"]
    return "\n".join(lines)


def apply_overrides(config: TrainingConfig, overrides: Sequence[str]) -> TrainingConfig:
    """Return a copy of `config` with `overrides`, each of the form `NAME=VALUE`, applied."""
    for override in overrides:
        name, _, value = override.partition("=")
        try:
            config = config.with_overrides({name.strip(): value.strip()})
        except UserError as error:
            raise UserError(f"In --set {override}: {error}") from None
    return config

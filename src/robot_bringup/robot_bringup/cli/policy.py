"""The `rovuno policy` commands."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli import data_options as options

app = typer.Typer(
    name="policy",
    help="Train and evaluate a policy that imitates an operator's driving.",
    epilog="Example: rovuno policy train runs/hall -o hall.tflite",
    no_args_is_help=True,
)
ModelArgument = Annotated[Path, typer.Argument(help="A model from `rovuno policy train`.")]


@app.command("train", epilog="Example: rovuno policy train runs/hall runs/hall-back -o hall.tflite")
def train_policy(
    bags: options.BagsArgument,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The .tflite file. The report is saved next to it."),
    ],
    recipe: Annotated[str | None, typer.Option(help="`default` or `paper`.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A parameter from `rovuno policy recipes`."
        ),
    ] = None,
    base_model_path: Annotated[
        Path | None,
        typer.Option(
            "--from", help="Fine-tune this model, with its recipe at a low learning rate."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    params: options.ParamsOption = None,
    camera: options.CameraOption = None,
    commands: options.CommandsOption = None,
    steer_axis: options.SteerAxisOption = 0,
    throttle_axis: options.ThrottleAxisOption = 1,
    command_age: options.CommandAgeOption = 0.25,
) -> None:
    """Train a policy on an operator's driving, and score it on held-out frames."""
    from imitation_driver import pipelines
    from imitation_driver.policy.metadata import load_policy_file
    from imitation_driver.training.recipes import apply_overrides, get_recipe

    options.check_output_path(output, ".tflite")
    reader_options = options.create_reader_options(
        params, camera, commands, steer_axis, throttle_axis, command_age
    )
    base_model = load_policy_file(base_model_path) if base_model_path else None
    if base_model and not recipe:
        config = base_model.metadata.training_config
    else:
        config = get_recipe(recipe or "default")
    if base_model:
        config = config.with_fine_tuning_rate()
    config = apply_overrides(config, overrides or [])
    print(pipelines.train_on_bags(bags, reader_options, output, config, seed, base_model))


@app.command("recipes", epilog="Example: rovuno policy recipes")
def list_recipes() -> None:
    """List the parameters that `train --set` takes, with each recipe's values."""
    from imitation_driver.training.recipes import format_recipes

    print(format_recipes())


@app.command(
    "test", epilog="Example: rovuno policy test hall.tflite runs/hall-evening --report test.html"
)
def evaluate_policy(
    model: ModelArgument,
    bags: options.BagsArgument,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report here.")] = None,
    params: options.ParamsOption = None,
    camera: options.CameraOption = None,
    commands: options.CommandsOption = None,
    steer_axis: options.SteerAxisOption = 0,
    throttle_axis: options.ThrottleAxisOption = 1,
    command_age: options.CommandAgeOption = 0.25,
) -> None:
    """Score a policy on recordings that it was not trained on."""
    from imitation_driver import pipelines

    if report:
        options.check_output_path(report, ".html")
    reader_options = options.create_reader_options(
        params, camera, commands, steer_axis, throttle_axis, command_age
    )
    print(pipelines.evaluate_on_bags(model, bags, reader_options, report))


@app.command(
    "predict", epilog="Example: rovuno policy predict hall.tflite runs/hall > steering.csv"
)
def predict_actions(
    model: ModelArgument, bag: options.BagArgument, camera: options.CameraOption = None
) -> None:
    """Print CSV, a row per frame: stamp,sector,steer,throttle (-1..1, +steer is left)."""
    from imitation_driver import pipelines

    for line in pipelines.generate_prediction_csv(model, bag, camera):
        print(line)


@app.command(
    "explain", epilog="Example: rovuno policy explain hall.tflite runs/hall --at 42.5 -o why.png"
)
def explain_frame(
    model: ModelArgument,
    source: Annotated[Path, typer.Argument(help="A bag, or a JPEG or PNG image.")],
    at: Annotated[float, typer.Option(min=0, help="Seconds from the start of the bag.")] = 0.0,
    output: Annotated[Path, typer.Option("--output", "-o", help="The image to write.")] = Path(
        "explanation.png"
    ),
    camera: options.CameraOption = None,
) -> None:
    """Plot one frame's saliency and the feature maps of each convolution layer."""
    from imitation_driver import pipelines

    options.check_output_path(output, ".png")
    print(pipelines.explain_frame(model, source, at, camera, output))

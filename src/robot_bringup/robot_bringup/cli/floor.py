"""The `rovuno floor` commands."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli import data_options as options
from robot_bringup.cli.options import JobsOption

app = typer.Typer(
    name="floor",
    help="Train the floor segmentation model, and preview the edges and floor drivers on a bag.",
    epilog="Example: rovuno floor train labels -o floor.tflite",
    no_args_is_help=True,
)


@app.command("train", epilog="Example: rovuno floor train labels --sim 0:200 -o floor.tflite")
def train_model(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .tflite file to write.")],
    directories: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="DIRECTORY...", help="Directories of LabelMe files, or of images with masks."
        ),
    ] = None,
    sim: Annotated[
        str | None, typer.Option(help="Seeds A:B of simulated buildings to train on.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="A LabelMe label that means floor, besides `floor`.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=10, max=10**6, help="Training steps. The default grows with the dataset."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
) -> None:
    """Train a floor segmentation model on labelled images, simulated images, or both."""
    from imitation_driver.baselines.pipelines import train_and_save_model
    from imitation_driver.baselines.segmentation.annotations.loader import (
        FLOOR_LABEL,
        load_annotations,
    )
    from imitation_driver.baselines.segmentation.dataset import create_dataset
    from robot_core.errors import UserError
    from robot_evaluation.data_generation.segmentation_data import generate_labeled_images
    from robot_evaluation.results import parse_seeds
    from robot_sim.builtin.corridor_backend import FIRST_TEST_SEED

    options.check_output_path(output, ".tflite")
    if not (directories or sim):
        raise UserError("There is no training data; give a directory of labels, or --sim 0:200.")
    building_seeds = parse_seeds(sim, "--sim") if sim else range(0)
    if building_seeds.stop > FIRST_TEST_SEED:
        raise UserError(f"--sim {sim} includes test buildings; keep within 0:{FIRST_TEST_SEED}.")
    datasets = [load_annotations(directories, [FLOOR_LABEL, *(label or [])])] if directories else []
    if building_seeds:
        datasets.append(create_dataset(generate_labeled_images(building_seeds)))
    print(train_and_save_model(datasets, output, steps, seed))


@app.command(
    "pretrain", epilog="Example: rovuno floor pretrain --textures ambientcg -o floor.tflite"
)
def pretrain_model(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .tflite file to write.")],
    textures: Annotated[Path, typer.Option(help="A directory of texture images.")],
    furniture: Annotated[
        Path, typer.Option(help="A directory of Sweet Home 3D furniture libraries (.sh3f).")
    ] = Path("/usr/share/sweethome3d/furniture"),
    scenes: Annotated[
        int, typer.Option(min=1, max=20_000, help="Scenes to render. Each takes 2 MB of memory.")
    ] = 2000,
    steps: Annotated[int, typer.Option(min=2, max=10**6, help="Training steps.")] = 10_000,
    jobs: JobsOption = 0,
) -> None:
    """Remake the bundled floor model from rendered rooms. It takes hours, and needs MuJoCo."""
    from robot_evaluation.data_generation.floor_pretraining import pretrain_floor_model

    options.check_output_path(output, ".tflite")
    pretrain_floor_model(textures, furniture, scenes, steps, jobs).save(output)
    print(f"Wrote {output}.")


@app.command("draw", epilog="Example: rovuno floor draw runs/hall --at 5 --at 42.5 -o views.png")
def draw_preview(
    bag: options.BagArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The image to write.")] = Path(
        "views.png"
    ),
    times: Annotated[
        list[float] | None,
        typer.Option(
            "--at", min=0, help="Seconds into the bag. The default is eight evenly spread frames."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A floor model to use in place of the bundled one.")
    ] = None,
    horizon: Annotated[
        float | None, typer.Option(help="Overrides view.horizon: 0 is the top, 1 the bottom.")
    ] = None,
    params: Annotated[
        str | None, typer.Option(help="A parameter file or preset, for the `view` parameters.")
    ] = None,
    camera: options.CameraOption = None,
) -> None:
    """Draw the floor boundary that the edges and floor drivers detect in a bag's frames."""
    from imitation_driver.baselines.pipelines import save_preview, select_preview_times
    from imitation_driver.config import PolicyConfig
    from imitation_driver.datasets.episode_reader import EpisodeReader
    from imitation_driver.datasets.topic_selection import ReaderOptions

    options.check_output_path(output, ".png", ".jpg")
    reader = EpisodeReader(bag, ReaderOptions(camera_topic=camera))
    config = PolicyConfig(chassis=reader.chassis or PolicyConfig().chassis)
    if params:
        from robot_bringup.registry import load_parameters

        config = load_parameters(params).get_config("policy", PolicyConfig)
    configured_model = config.model if config.driver == "floor" else ""
    config = config.with_overrides({"model": str(model or configured_model)})
    if horizon is not None:
        config = config.with_overrides({"view.horizon": horizon, "view.estimate": False})
    print(save_preview(reader, config, times or select_preview_times(reader), output))

"""The `rovuno sim` commands."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli.options import ChassisOption, JobsOption
from robot_core.errors import UserError

RECORD_EXAMPLE = "Example: rovuno sim record -o runs/demonstrations --drives 0:100"

app = typer.Typer(
    name="sim",
    help="Record expert demonstrations in the simulator, and rebuild the bundled models.",
    epilog=RECORD_EXAMPLE,
    no_args_is_help=True,
)


@app.command("record", epilog=RECORD_EXAMPLE)
def record_rollouts(
    output: Annotated[Path, typer.Option("--output", "-o", help="Path of the new bag.")],
    drives: Annotated[
        str,
        typer.Option(help="Episode indices A:B. Each seeds a building, a robot and start poses."),
    ] = "0:100",
    chassis: ChassisOption = None,
    pupil: Annotated[
        Path | None,
        typer.Option(help="A policy that drives while the expert only labels the frames (DAgger)."),
    ] = None,
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Record 15 frames per second instead of 5.")
    ] = False,
    jobs: JobsOption = 0,
) -> None:
    """Record short episodes in training buildings, labelled by a scripted expert, as one bag."""
    from imitation_driver.policy.metadata import load_policy_file
    from robot_bringup.trials import load_chassis_preset
    from robot_evaluation.data_generation.rollouts import RolloutCollector
    from robot_evaluation.results import parse_seeds

    episode_indices = parse_seeds(drives, "--drives")
    robot_config = load_chassis_preset(chassis or "car").robot
    learner_model = load_policy_file(pupil) if pupil else None
    if learner_model and learner_model.metadata.chassis.kind != robot_config.chassis.kind:
        raise UserError(
            f"{pupil} was trained for a {learner_model.metadata.chassis.kind} chassis, but the"
            f" simulated robot is {robot_config.chassis.kind}; select the other with --chassis."
        )
    RolloutCollector(robot_config, learner_model, every_frame).record(output, episode_indices, jobs)
    print(f"Wrote {len(episode_indices)} episodes to {output}.")


@app.command("models", epilog="Example: rovuno sim models -o models --only sim_line")
def rebuild_bundled_models(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Output directory. The default is the package's own."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="sim_line, sim_floor, sim_car or sim_differential.")
    ] = None,
    work: Annotated[
        Path | None,
        typer.Option(help="Directory in which to keep each round's bag and policy, and to resume."),
    ] = None,
    jobs: JobsOption = 0,
) -> None:
    """Rebuild the simulated robots' colour model, floor model and policies."""
    from robot_bringup.resources import MODEL_DIRECTORY
    from robot_bringup.trials import load_chassis_preset
    from robot_evaluation.data_generation.pretrained_models import rebuild_models
    from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES

    robot_configs = {name: load_chassis_preset(name).robot for name in CHASSIS_NAMES}
    for path in rebuild_models(output or MODEL_DIRECTORY, robot_configs, only or (), work, jobs):
        print(f"Wrote {path}.", flush=True)

"""`rovuno trial`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli.options import ChassisOption, JobsOption
from robot_core.errors import UserError

SeedsOption = Annotated[str, typer.Option(help="A:B runs the seeds from A up to, excluding, B.")]
ModelOption = Annotated[Path | None, typer.Option(help="A model file instead of the bundled one.")]
ParamsOption = Annotated[
    str | None, typer.Option(help="A parameter file or preset instead of the simulated robot's.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

app = typer.Typer(
    name="trial",
    help="Score a driver on simulated courses or buildings, faster than real time.",
    epilog="Example: rovuno trial line --seeds 1000:1020",
    no_args_is_help=True,
)


@app.command("line", epilog="Example: rovuno trial line --seeds 1000:1020 --relit")
def run_line_trial(
    seeds: SeedsOption = "1000:1020",
    model: ModelOption = None,
    params: ParamsOption = None,
    relit: Annotated[
        bool, typer.Option("--relit", help="Change the light and the tapes after calibration.")
    ] = False,
    turns: Annotated[
        bool, typer.Option("--turns", help="Give the route as left, right and straight.")
    ] = False,
    baud: Annotated[int, typer.Option(min=2400, help="Baud rate of the link to the Uno.")] = 115200,
    drivetrain: Annotated[
        str,
        typer.Option(
            help="random (one per seed), nominal, fast, tt_l298n, or a robot's tuning.json."
        ),
    ] = "random",
    speed: Annotated[
        list[float] | None,
        typer.Option(min=0.01, max=10, help="The follower's speed in m/s. Repeat it to compare."),
    ] = None,
    # The line trial accepts these options of the corridor trial, with one value each.
    driver: Annotated[str, typer.Option(hidden=True)] = "follower",
    chassis: Annotated[str, typer.Option(hidden=True)] = "differential",
    no_sonar: Annotated[bool, typer.Option("--no-sonar", hidden=True)] = False,
    jobs: JobsOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Follow simulated tape courses with junctions, each with its own motors, sensors and light."""
    from robot_bringup.trials import load_line_trial
    from robot_evaluation.results import parse_seeds, run_seeds
    from robot_sim.link_model import LinkProfile

    if (driver, chassis) != ("follower", "differential"):
        raise UserError("The line trial has only --driver follower and --chassis differential.")
    seed_range = parse_seeds(seeds)
    trial = load_line_trial(params, model, relit, LinkProfile(baud), turns, drivetrain)
    for overrides in [{"speed": value} for value in speed] if speed else [{}]:
        parameters = trial.parameters.with_node_overrides("follower", overrides)
        summary = run_seeds(replace(trial, parameters=parameters), seed_range, jobs)
        if overrides and not as_json:
            print(f"With speed {overrides['speed']:g}:")
        print(summary.format_json() if as_json else summary.format_text())


@app.command(
    "corridor", epilog="Example: rovuno trial corridor --seeds 1000:1020 --chassis differential"
)
def run_corridor_trial(
    seeds: SeedsOption = "1000:1020",
    driver: Annotated[
        str | None, typer.Option(help="The driver: policy, edges, floor or sonar.")
    ] = None,
    model: ModelOption = None,
    chassis: ChassisOption = None,
    params: ParamsOption = None,
    no_sonar: Annotated[
        bool, typer.Option("--no-sonar", help="Remove the sonars, to drive by camera alone.")
    ] = False,
    laptop: Annotated[
        bool,
        typer.Option("--laptop", help="A delayed camera, a slow link and three steering angles."),
    ] = False,
    drivetrain: Annotated[
        str | None,
        typer.Option(
            help="`nominal`, the default, or one that is first tuned at a wall: `random`, `fast` or"
            " `tt_l298n`."
        ),
    ] = None,
    rooms: Annotated[
        Path | None,
        typer.Option(
            metavar="TEXTURES",
            help="Drive MuJoCo's furnished rooms, with the images in this directory as textures.",
        ),
    ] = None,
    jobs: JobsOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Drive simulated buildings for 120 s each, or until the first contact."""
    from robot_bringup.trials import load_corridor_trial
    from robot_evaluation.results import parse_seeds, run_seeds
    from robot_sim.latency_profiles import LAPTOP, ONBOARD

    seed_range = parse_seeds(seeds)
    latency_profile = LAPTOP if laptop else ONBOARD
    trial = load_corridor_trial(
        chassis,
        params,
        driver,
        model,
        sonar=not no_sonar,
        latency_profile=latency_profile,
        texture_directory=rooms,
        drivetrain=drivetrain,
    )
    summary = run_seeds(trial, seed_range, jobs)
    print(summary.format_json() if as_json else summary.format_text())

"""`rovuno run` and `rovuno urdf`."""

from typing import Annotated, Any

import typer

from robot_bringup.run_options import OPTION_HELP, RunOptions

app = typer.Typer()


def _create_option(name: str) -> Any:
    return typer.Option(f"--{name}", help=OPTION_HELP[name], show_default=False)


@app.command("run", epilog="Example: rovuno run line --sim")
def run_modes(
    modes: Annotated[
        list[str],
        typer.Argument(help="line, imitation or teleop. Name two to switch while running."),
    ],
    sim: Annotated[bool, _create_option("sim")] = False,
    port: Annotated[str, _create_option("port")] = "",
    params: Annotated[str, _create_option("params")] = "",
    model: Annotated[str, _create_option("model")] = "",
    route: Annotated[str, _create_option("route")] = "",
    driver: Annotated[str, _create_option("driver")] = "",
    camera: Annotated[str, _create_option("camera")] = "",
    record: Annotated[str, _create_option("record")] = "",
    network: Annotated[bool, _create_option("network")] = False,
    namespace: Annotated[str, _create_option("namespace")] = "",
    seed: Annotated[int, _create_option("seed")] = 0,
    only: Annotated[str, _create_option("only")] = "",
    without: Annotated[str, _create_option("without")] = "",
) -> None:
    """Run the robot's nodes in one process, until Ctrl-C."""
    options = RunOptions(**{name: value for name, value in locals().items() if name in OPTION_HELP})
    from robot_bringup.single_process import run_in_process
    from robot_core.progress import log_progress

    with run_in_process(modes, options) as running:
        log_progress(
            f"Running {', '.join(running.nodes)} in {running.run_config.namespace}; Ctrl-C stops."
        )
        running.runtime.spin()


@app.command("urdf", epilog="Example: rovuno urdf paper > car.urdf")
def print_urdf(params: Annotated[str, typer.Argument(help=OPTION_HELP["params"])]) -> None:
    """Print a robot's URDF, for RViz."""
    from imitation_driver.config import PolicyConfig
    from robot_bringup.registry import load_parameters
    from robot_bringup.robot_description import create_urdf

    config = load_parameters(params).get_config("policy", PolicyConfig)
    print(create_urdf(config, config.view))

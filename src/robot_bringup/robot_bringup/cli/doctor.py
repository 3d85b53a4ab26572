"""The `rovuno doctor` command."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command("doctor", epilog="Example: rovuno doctor --robot blog --motors -o my_robot.yaml")
def run_doctor(
    robot: Annotated[
        str,
        typer.Option(
            "--robot", "--params", metavar="NAME", help="blog, paper, or your own parameter file."
        ),
    ] = "blog",
    port: Annotated[
        str | None,
        typer.Option(help="The Uno's serial port, or ble:NAME.  [default: `port` parameter]"),
    ] = None,
    motors: Annotated[
        bool,
        typer.Option("--motors", help="Pulse each motor to identify its wiring."),
    ] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The new parameter file that --motors writes.")
    ] = Path("my_robot.yaml"),
    camera: Annotated[
        bool,
        typer.Option(
            "--camera",
            help="Check only the camera: its frame rate, its delay, and what the floor model sees.",
        ),
    ] = False,
    source: Annotated[
        str | None,
        typer.Argument(help="For --camera: an index, a device, a video file or a stream's URL."),
    ] = None,
) -> None:
    """Check the install, the link and each sensor. Exit status 1 means that a fault was found."""
    from robot_bringup.doctor import run_camera_diagnostics, run_diagnostics
    from robot_core.errors import UserError

    if source and not camera:
        raise UserError(f"'{source}' is a camera source; write `rovuno doctor --camera {source}`.")
    if camera and (motors or port):
        raise UserError("--camera checks only the camera; leave out --motors and --port.")
    if camera:
        passed = run_camera_diagnostics(robot, source)
    else:
        passed = run_diagnostics(robot, port, output if motors else None)
    if not passed:
        raise typer.Exit(1)

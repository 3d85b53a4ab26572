"""`rovuno tune`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli.options import NamespaceOption, NetworkOption

app = typer.Typer()


@app.command("tune", epilog="Example: rovuno tune --plot tuning.png")
def tune_robot(
    plot: Annotated[Path, typer.Option(help="The PNG file for the plot of the fit.")] = Path(
        "tuning.png"
    ),
    namespace: NamespaceOption = "",
    network: NetworkOption = False,
) -> None:
    """Arm a running robot, measure its drivetrain, and save the result.

    Place a line robot on 300 mm of straight tape. It swings over the tape for about 5 s.

    Place a corridor robot 2 m from a bare wall, facing it. It drives to and fro for a minute.
    """
    from robot_bringup import tuning

    print(tuning.tune_robot(namespace, network, plot))

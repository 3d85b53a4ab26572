"""`rovuno arm` and `rovuno stop`."""

from typing import Annotated

import typer

from robot_bringup.cli.options import NamespaceOption, NetworkOption

app = typer.Typer()


@app.command("arm", epilog="Example: rovuno arm")
def arm_robot(
    release: Annotated[
        bool, typer.Option("--release", help="Release an emergency stop first.")
    ] = False,
    namespace: NamespaceOption = "",
    network: NetworkOption = False,
) -> None:
    """Enable a running robot's motors, and resume its behaviour."""
    from robot_bringup import robot_client

    print(robot_client.arm_robot(namespace, network, release))


@app.command("stop", epilog="Example: rovuno stop")
def stop_robots(
    namespace: Annotated[str, typer.Option(help="Stop only the robot in this namespace.")] = "",
    network: NetworkOption = False,
) -> None:
    """Latch the emergency stop of every running robot. `rovuno arm --release` undoes it."""
    from robot_bringup import robot_client

    print(robot_client.stop_robots(namespace, network))

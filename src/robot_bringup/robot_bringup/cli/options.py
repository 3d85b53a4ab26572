"""Options that several commands share."""

from typing import Annotated

import typer

NamespaceOption = Annotated[
    str, typer.Option(help="The robot's namespace. It is required if several are running.")
]
NetworkOption = Annotated[
    bool, typer.Option("--network", help="Discover robots on other machines too.")
]
JobsOption = Annotated[int, typer.Option(min=0, help="Number of processes; 0 is one per core.")]
ChassisOption = Annotated[str | None, typer.Option(help="`car`, the default, or `differential`.")]

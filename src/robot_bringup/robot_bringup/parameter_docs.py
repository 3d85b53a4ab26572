"""Prints docs/parameters.md from the parameters' declarations."""

import json

from robot_bringup.registry import NODES
from robot_core.config.base import ParameterDeclaration
from robot_core.config.robot import RobotConfig

INTRODUCTION = """\
# Parameters

`make reference` writes this page from the declarations in the code. [The reference](reference.md)
describes the parameter file. Live parameters can be changed with `ros2 param set` while running.
"""
HEADER = "| Name | Default | Limits | Live | Meaning |\n|---|---|---|---|---|"


def generate_page() -> str:
    shared = list(RobotConfig.get_declarations())
    shared_names = {declaration.name for declaration in shared}
    sections = {"Shared: `/**`": shared}
    for name, node in NODES.items():
        declarations = [
            declaration
            for declaration in node.load_config_class().get_declarations()
            if declaration.name not in shared_names
        ]
        sections[f"`/**/{name}`"] = declarations
    tables = [
        "\n".join([f"## {title}\n", HEADER, *map(_format_row, declarations), ""])
        for title, declarations in sections.items()
    ]
    return "\n".join([INTRODUCTION, *tables])


def _format_row(declaration: ParameterDeclaration) -> str:
    default = f"`{json.dumps(declaration.default)}` {declaration.unit}".strip()
    live = "yes" if declaration.live else ""
    cells = (f"`{declaration.name}`", default, declaration.limits, live, declaration.description)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(generate_page(), end="")

"""The command-line options that say how to read a bag as an episode."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from imitation_driver.datasets.topic_selection import ReaderOptions
    from robot_core.config.robot import RobotConfig

BagArgument = Annotated[Path, typer.Argument(help="A bag directory, or one storage file.")]
BagsArgument = Annotated[
    list[Path], typer.Argument(metavar="BAG...", help="Bags; each is one episode.")
]
ParamsOption = Annotated[
    str | None, typer.Option(help="The robot's parameter file or preset, for its chassis.")
]
CameraOption = Annotated[str | None, typer.Option(help="The camera's topic, if there are several.")]
CommandsOption = Annotated[
    str | None, typer.Option(help="The operator's Twist, AckermannDrive or Joy topic.")
]
SteerAxisOption = Annotated[int, typer.Option(min=0, help="Index of the Joy steering axis.")]
ThrottleAxisOption = Annotated[int, typer.Option(min=0, help="Index of the Joy throttle axis.")]
CommandAgeOption = Annotated[
    float, typer.Option(min=0, help="Seconds for which a command stays valid.")
]


def load_robot_config(params: str | None) -> "RobotConfig | None":
    """Return the robot of the parameter file or preset `params`, or None if none is given."""
    from robot_bringup.registry import load_parameters

    return load_parameters(params).robot if params else None


def create_reader_options(
    params: str | None,
    camera_topic: str | None,
    command_topic: str | None,
    steer_axis: int,
    throttle_axis: int,
    max_command_age: float,
) -> "ReaderOptions":
    from imitation_driver.datasets.topic_selection import ReaderOptions

    robot = load_robot_config(params)
    chassis = robot.chassis if robot else None
    return ReaderOptions(
        camera_topic, command_topic, chassis, steer_axis, throttle_axis, max_command_age
    )


def check_output_path(path: Path, *suffixes: str) -> None:
    """Raise UserError unless `path` is writable and has one of `suffixes`, before any long work."""
    from robot_core.errors import UserError
    from robot_core.file_io import check_writable

    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"Cannot write {path}; name a {' or '.join(suffixes)} file.")
    check_writable(path)
    if path.suffix.lower() in (".jpg", ".png"):
        from robot_core import images, output_files

        output_files.check_output_path(path, images.IMAGE_FILE_TYPE)

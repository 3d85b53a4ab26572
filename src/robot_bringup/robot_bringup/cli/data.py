"""The `rovuno data` commands."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli import data_options as options

app = typer.Typer(
    name="data",
    help="Import, inspect and trim driving recordings.",
    epilog="Example: rovuno data inspect runs/hall",
    no_args_is_help=True,
)


@app.command("import", epilog="Example: rovuno data import ~/mycar/data -o runs/track")
def import_recording(
    source: Annotated[
        Path,
        typer.Argument(
            help="Donkeycar tubs, OpenBot sessions, images with a CSV log, the paper's dataset,"
            " a video or a ROS 1 bag."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new bag's directory.")],
    commands: Annotated[
        Path | None,
        typer.Option(
            help="The CSV log of a video or of images: time,steer,throttle (+steer is left)."
        ),
    ] = None,
    offset: Annotated[
        str,
        typer.Option(help="The log's time at the video's first frame, in seconds or as a date."),
    ] = "0",
    rate: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=1000,
            help="Frame rate in Hz. It overrides a video's, and is 20 for images with no times.",
        ),
    ] = None,
    invert_steering: Annotated[
        bool, typer.Option("--invert-steering", help="Swap left and right.")
    ] = False,
    invert_throttle: Annotated[
        bool, typer.Option("--invert-throttle", help="Swap forward and reverse.")
    ] = False,
    full_steering: Annotated[
        float, typer.Option(min=0.001, help="A log's value of full steering, such as 25 degrees.")
    ] = 1.0,
    full_throttle: Annotated[
        float, typer.Option(min=0.001, help="A log's value of full throttle, such as 255.")
    ] = 1.0,
    throttle: Annotated[
        float | None, typer.Option(help="A constant throttle, for a log that has no such column.")
    ] = None,
    params: options.ParamsOption = None,
) -> None:
    """Convert another program's recording to a bag, keeping every frame."""
    from imitation_driver.importers.base import ImportOptions
    from imitation_driver.importers.episode_importer import import_episode

    import_options = ImportOptions(
        robot=options.load_robot_config(params),
        command_log=commands,
        offset=offset,
        frame_rate=rate,
        invert_steering=invert_steering,
        invert_throttle=invert_throttle,
        full_steering=full_steering,
        full_throttle=full_throttle,
        throttle=throttle,
    )
    frame_count = import_episode(source, output, import_options)
    print(f"Wrote {frame_count} frames to {output}.")


@app.command("inspect", epilog="Example: rovuno data inspect runs/hall runs/hall-back")
def inspect_bags(
    bags: options.BagsArgument,
    sheet: Annotated[Path, typer.Option(help="Output path of the contact sheet.")] = Path(
        "contact-sheet.jpg"
    ),
    params: options.ParamsOption = None,
    camera: options.CameraOption = None,
    commands: options.CommandsOption = None,
    steer_axis: options.SteerAxisOption = 0,
    throttle_axis: options.ThrottleAxisOption = 1,
    command_age: options.CommandAgeOption = 0.25,
) -> None:
    """Show sector balance, gaps and duplicates, and say what to record more of."""
    from imitation_driver.datasets.contact_sheet import ContactSheet
    from imitation_driver.datasets.episode_reader import open_episodes
    from imitation_driver.datasets.inspection import format_statistics, inspect_episodes

    options.check_output_path(sheet, ".jpg", ".png")
    reader_options = options.create_reader_options(
        params, camera, commands, steer_axis, throttle_axis, command_age
    )
    contact_sheet = ContactSheet()
    print(format_statistics(inspect_episodes(open_episodes(bags, reader_options), contact_sheet)))
    contact_sheet.save(sheet)
    print(f"The contact sheet is {sheet}.")


@app.command("exclude", epilog="Example: rovuno data exclude runs/hall 12.5:18 95:")
def exclude_time_ranges(
    bag: options.BagArgument,
    time_ranges: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FROM:TO]...", help="Seconds from the start of the bag."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="First remove all exclusions.")] = False,
) -> None:
    """Exclude time ranges from training, and list them. The recording does not change."""
    from imitation_driver.datasets.exclusions import update_exclusions

    print(update_exclusions(bag, time_ranges or [], clear=clear))

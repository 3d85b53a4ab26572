"""The `rovuno color` commands."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli.options import NamespaceOption, NetworkOption
from robot_bringup.run_options import OPTION_HELP, RunOptions

app = typer.Typer(
    name="color",
    help="Train a colour model, and calibrate the sensors at a new venue.",
    epilog="Example: rovuno color train color_samples -o colors.json",
    no_args_is_help=True,
)

ModelArgument = Annotated[
    Path, typer.Argument(help="A model file, or a text file of weights in the blog's format.")
]
ModelOutputOption = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
IntegrationOption = Annotated[
    float | None, typer.Option(metavar="MS", help="The sensor's integration time, in milliseconds.")
]
GainOption = Annotated[int | None, typer.Option(help="The sensor's gain: 1, 4, 16 or 60.")]
ColumnsOption = Annotated[
    str, typer.Option(help="Column titles that override the header, such as time,c,r,g,b.")
]
CalibrationOption = Annotated[Path | None, typer.Option(help="A file from `color calibrate`.")]
SensorOption = Annotated[
    int | None,
    typer.Option(min=0, help="Sensor index in the calibration; 0 is the leftmost."),
]
PortOption = Annotated[
    str, typer.Option(help="Start the nodes on this serial port, ble:NAME or auto.")
]
SimOption = Annotated[bool, typer.Option("--sim", help="Start a simulated robot for this command.")]
ParamsOption = Annotated[
    str, typer.Option(help="With --port or --sim: the robot's parameter file.")
]
SeedOption = Annotated[int, typer.Option(help=OPTION_HELP["seed"])]


@app.command("collect", epilog="Example: rovuno color collect white black red --port /dev/ttyACM0")
def collect_samples(
    colors: Annotated[
        list[str] | None, typer.Argument(help="By default white, black, red, green and blue.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The directory to add the samples to.")
    ] = Path("color_samples"),
    seconds: Annotated[float, typer.Option(min=0.1, max=200, help="Duration per colour.")] = 5.0,
    port: PortOption = "",
    sim: SimOption = False,
    params: ParamsOption = "",
    seed: SeedOption = 0,
    namespace: NamespaceOption = "",
    network: NetworkOption = False,
) -> None:
    """Record samples of each colour in turn, with a live readout."""
    from robot_bringup import calibration_wizard

    options = RunOptions(sim, port, params, seed=seed, namespace=namespace, network=network)
    calibration_wizard.collect_samples(
        options, colors or calibration_wizard.DEFAULT_COLORS, output, seconds
    )


@app.command("calibrate", epilog="Example: rovuno color calibrate --port /dev/ttyACM0")
def calibrate_sensors(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also copy the calibration here.")
    ] = None,
    port: PortOption = "",
    sim: SimOption = False,
    params: ParamsOption = "",
    seed: SeedOption = 0,
    namespace: NamespaceOption = "",
    network: NetworkOption = False,
) -> None:
    """Measure white and black for a second each. The robot saves the calibration."""
    from robot_bringup import calibration_wizard

    options = RunOptions(sim, port, params, seed=seed, namespace=namespace, network=network)
    calibration_wizard.calibrate_sensors(options, output)


@app.command(
    "train", epilog="Example: rovuno color train logs/ --integration 154 --gain 1 -o colors.json"
)
def train_model(
    paths: Annotated[
        list[str], typer.Argument(help="Files, directories or bags; COLOUR=PATH names the colour.")
    ],
    output: ModelOutputOption,
    recipe: Annotated[
        str, typer.Option(help="default, or blog for the blog's method.")
    ] = "default",
    integration: IntegrationOption = None,
    gain: GainOption = None,
    columns: ColumnsOption = "",
    white: Annotated[str, typer.Option(help="Colour of the white target.")] = "white",
    black: Annotated[str, typer.Option(help="Colour of the black target.")] = "black",
) -> None:
    """Train a model, report its accuracy on held-out readings, and save a plot next to it."""
    from color_sensing import pipelines

    pipelines.train_model(
        paths,
        output,
        recipe,
        pipelines.InputOptions.from_flags(integration, gain, columns),
        white,
        black,
    )


@app.command("predict", epilog="Example: rovuno color predict colors.json log.txt")
def predict_colors(
    model: ModelArgument,
    file: Annotated[Path, typer.Argument(help="A file or bag of readings.")],
    integration: IntegrationOption = None,
    gain: GainOption = None,
    columns: ColumnsOption = "",
    calibration: CalibrationOption = None,
    sensor: SensorOption = None,
) -> None:
    """Print one line per reading: its colour, or "unsure"."""
    from color_sensing import pipelines

    pipelines.predict_colors(
        model,
        file,
        pipelines.InputOptions.from_flags(integration, gain, columns),
        calibration,
        sensor,
    )


@app.command(
    "import", epilog="Example: rovuno color import rows.txt --integration 154 --gain 1 -o blog.json"
)
def import_weights(
    weights: Annotated[Path, typer.Argument(help="Rows of {bias, r, g, b, c}.")],
    output: ModelOutputOption,
    integration: IntegrationOption = None,
    gain: GainOption = None,
    names: Annotated[str, typer.Option(help="The rows' colours, separated by commas.")] = "",
) -> None:
    """Convert weights in the blog's format to a model, given their integration time and gain."""
    from color_sensing import pipelines

    pipelines.import_weights(
        weights, output, pipelines.InputOptions.from_flags(integration, gain), names
    )


@app.command("export", epilog="Example: rovuno color export colors.json -o color_model.h")
def export_header(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The header to write.")] = Path(
        "color_model.h"
    ),
    integration: IntegrationOption = None,
    gain: GainOption = None,
    calibration: CalibrationOption = None,
    sensor: SensorOption = None,
) -> None:
    """Write a model as a header, for a sketch that classifies colours on the Uno alone."""
    from color_sensing import pipelines

    pipelines.export_header(
        model, output, pipelines.InputOptions.from_flags(integration, gain), calibration, sensor
    )

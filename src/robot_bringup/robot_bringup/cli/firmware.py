"""`rovuno firmware`: compile the Uno's sketch for a robot, and flash it."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from robot_bridge.config import BridgeConfig
    from robot_bridge.firmware.toolchain import BuildResult

app = typer.Typer(
    name="firmware",
    help="Compile the Uno's sketch and flash it.",
    epilog="Example: rovuno firmware flash --robot blog",
    no_args_is_help=True,
)

RobotOption = Annotated[
    str, typer.Option(metavar="NAME", help="blog, paper, or your own parameter file.")
]
SketchOption = Annotated[
    Path | None, typer.Option(help="Your copy of the sketch, if you have changed its pins.")
]
ClassifierOption = Annotated[
    Path | None,
    typer.Option(
        metavar="HEADER",
        help="A file from `color export`: build the standalone colour classifier example.",
    ),
]


@app.command("build", epilog="Example: rovuno firmware build --robot paper -o my_firmware")
def build_firmware(
    robot: RobotOption = "blog",
    sketch: SketchOption = None,
    classifier: ClassifierOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new directory for the sketch and its hex file."),
    ] = None,
) -> None:
    """Compile the sketch for a robot's hardware."""
    import shutil

    from robot_core.errors import UserError
    from robot_core.file_io import atomic_write

    if output and output.exists():
        raise UserError(f"{output} already exists; choose a new directory.")
    with tempfile.TemporaryDirectory() as work_directory:
        build = _compile_firmware(
            _load_bridge_config(robot), sketch, classifier, Path(work_directory)
        )
        if output:
            with atomic_write(output) as output_directory:
                shutil.copytree(
                    build.sketch_directory, output_directory / build.sketch_directory.name
                )
                shutil.copyfile(
                    build.hex_path, output_directory / f"{build.sketch_directory.name}.hex"
                )
    print(build.size_summary)


@app.command("flash", epilog="Example: rovuno firmware flash --robot blog --port /dev/ttyACM0")
def flash_firmware(
    robot: RobotOption = "blog",
    sketch: SketchOption = None,
    classifier: ClassifierOption = None,
    port: Annotated[
        str | None, typer.Option(help="The Uno's USB port.  [default: `port` parameter]")
    ] = None,
) -> None:
    """Compile the sketch for a robot's hardware, and write it to the Uno over USB."""
    from robot_bridge.firmware import toolchain
    from robot_bridge.transport.base import BLE_PREFIX
    from robot_bridge.transport.serial_port import AUTO_PORT, SerialTransport
    from robot_core.errors import UserError
    from robot_core.progress import log_progress

    config = _load_bridge_config(robot)
    if port and port.startswith(BLE_PREFIX):
        raise UserError("An Uno cannot be flashed over BLE; plug in its USB cable and omit --port.")
    port = port or (AUTO_PORT if config.port.startswith(BLE_PREFIX) else config.port)
    # Opening the port first reports an unusable one before the slow compilation.
    transport = SerialTransport(port, toolchain.BOOTLOADER_BAUD)
    transport.close()
    with tempfile.TemporaryDirectory() as work_directory:
        build = _compile_firmware(config, sketch, classifier, Path(work_directory))
        log_progress(f"Flashing {transport.name}...")
        toolchain.upload_firmware(build, transport.name)
    check_method = (
        "a serial monitor at 115200 baud" if classifier else f"`rovuno doctor --robot {robot}`"
    )
    print(f"Flashed {transport.name}. Check it with {check_method}.")


def _load_bridge_config(robot: str) -> "BridgeConfig":
    from robot_bridge.config import BridgeConfig
    from robot_bringup.registry import load_parameters

    return load_parameters(robot).get_config("bridge", BridgeConfig)


def _compile_firmware(
    config: "BridgeConfig", source: Path | None, classifier: Path | None, work_directory: Path
) -> "BuildResult":
    """Configure and compile the sketch `source`, or the bundled one, in `work_directory`."""
    from robot_bridge.firmware import configure, toolchain
    from robot_bringup import resources
    from robot_core.progress import log_progress

    if classifier:
        sketch = configure.create_classifier_sketch(
            source or resources.FIRMWARE_DIRECTORY / configure.EXAMPLE_NAME,
            classifier,
            work_directory,
        )
    else:
        sketch = configure.create_robot_sketch(
            source or resources.FIRMWARE_DIRECTORY / configure.SKETCH_NAME, config, work_directory
        )
    log_progress("Compiling...")
    return toolchain.compile_sketch(sketch, work_directory / "build")

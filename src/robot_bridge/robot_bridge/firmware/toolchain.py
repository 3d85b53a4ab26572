"""Runs Debian's arduino-builder and avrdude if they are installed, and otherwise arduino-cli."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from robot_core.errors import UserError

BOARD_FQBN = "arduino:avr:uno"
BOOTLOADER_BAUD = 115200
DEBIAN_CORE_DIRECTORY = Path("/usr/share/arduino/hardware")
DEBIAN_BUILDER_DIRECTORY = Path("/usr/share/arduino-builder")
NO_TOOLS_MESSAGE = (
    "No Arduino tools were found; run `sudo apt install arduino-builder arduino-core-avr avrdude`,"
    " or install arduino-cli and run `arduino-cli core install arduino:avr`."
)


@dataclass(frozen=True)
class BuildResult:
    sketch_directory: Path
    hex_path: Path
    size_summary: str  # the compiler's lines on flash and RAM usage


def find_compiler() -> str:
    """Return the name of the build tool to use, or "" if none is installed."""
    has_debian_core = (DEBIAN_CORE_DIRECTORY / "arduino" / "avr").is_dir()
    if has_debian_core and shutil.which("arduino-builder") and shutil.which("avrdude"):
        return "arduino-builder"
    return "arduino-cli" if shutil.which("arduino-cli") else ""


def compile_sketch(sketch: Path, output_directory: Path) -> BuildResult:
    """Compile the directory `sketch` into `output_directory`, which must not exist."""
    sketch, output_directory = sketch.resolve(), output_directory.resolve()
    output_directory.mkdir()
    main_file_name = f"{sketch.name}.ino"
    command: list[str | Path]
    if _require_compiler() == "arduino-cli":
        command = ["arduino-cli", "compile", "--fqbn", BOARD_FQBN]
        command += ["--build-path", output_directory, sketch]
    else:
        command = [
            "arduino-builder", "-compile", "-fqbn", BOARD_FQBN, "-build-path", output_directory,
            "-hardware", DEBIAN_CORE_DIRECTORY, "-hardware", DEBIAN_BUILDER_DIRECTORY,
            "-tools", "/usr/bin",
            # Debian's avr-gcc lacks this constant, which its Arduino core uses.
            "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
            sketch / main_file_name,
        ]  # fmt: skip
    tool_output = _run_tool(
        command, "The sketch does not compile", "correct robot.h or the parameter file"
    )
    summary = "\n".join(re.findall(r"^.*Maximum is.*$", tool_output, re.MULTILINE))
    return BuildResult(sketch, output_directory / f"{main_file_name}.hex", summary)


def upload_firmware(build: BuildResult, device: str) -> None:
    """Write `build` to the Uno on the serial port `device`. Raise UserError on failure."""
    command: list[str | Path]
    if _require_compiler() == "arduino-cli":
        command = ["arduino-cli", "upload", "--fqbn", BOARD_FQBN, "--verify", "--port", device]
        command += ["--input-file", build.hex_path]
    else:
        command = ["avrdude", "-q", "-p", "atmega328p", "-c", "arduino", "-P", device]
        command += ["-b", str(BOOTLOADER_BAUD), "-D", "-U", f"flash:w:{build.hex_path}:i"]
    _run_tool(
        command, f"Flashing {device} failed", "unplug anything on D0 and D1, and check the port"
    )


def _require_compiler() -> str:
    if not (compiler := find_compiler()):
        raise UserError(NO_TOOLS_MESSAGE)
    return compiler


def _run_tool(command: list[str | Path], failure_message: str, hint: str) -> str:
    """Return the text that `command` prints. If it fails, raise UserError with its first error."""
    process = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if process.returncode:
        lines = process.stdout.strip().splitlines() or [f"exit status {process.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        short_cause = re.sub(r"^\S*[/\\]", "", cause.strip())  # without the temporary directory
        raise UserError(f"{failure_message} ({short_cause}); {hint}.")
    return process.stdout

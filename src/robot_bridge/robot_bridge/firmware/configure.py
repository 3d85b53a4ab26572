"""Copies a sketch, and writes the robot's configuration or a colour model into the copy."""

import re
import shutil
from pathlib import Path

from robot_bridge.config import BridgeConfig
from robot_core.config.robot import SONAR_NAMES
from robot_core.errors import UserError
from robot_core.file_io import read_text

SKETCH_NAME = "rovuno"  # the Arduino tools require a sketch's directory and .ino file to match
ROBOT_HEADER = "robot.h"
EXAMPLE_NAME, MODEL_HEADER = "classify_alone", "color_model.h"
MAX_HEADER_SIZE_MB = 1
SOURCE_PATTERNS = ("*.ino", "*.cpp", "*.h")
MOTOR_DRIVER_CONSTANTS = {"none": "NO_MOTORS", "h_bridge": "H_BRIDGE", "shield": "SHIELD_V2"}


def get_build_constants(config: BridgeConfig) -> dict[str, object]:
    """Return the constants of robot.h that `config` determines, by name."""
    firmware = config.firmware
    return {
        "COLOR_SENSORS": config.color.count,
        "MULTIPLEXER": firmware.multiplexer,
        **{f"SONAR_{name.upper()}": name in config.sonar.fitted for name in SONAR_NAMES},
        "MOTOR_DRIVER": MOTOR_DRIVER_CONSTANTS[firmware.motors],
        "STEERED": config.chassis.steered,
        "STEERING_SERVO": firmware.servo,
        "HAS_BUTTON": firmware.button,
        "HAS_LED": firmware.led,
        "BAUD": config.baud,
        "BLE_MODULE": firmware.ble,
    }


def create_robot_sketch(source: Path, config: BridgeConfig, output_directory: Path) -> Path:
    """Copy the sketch `source` into `output_directory`, and return the copy's directory.

    The hardware constants in robot.h are set from `config`. The pin numbers are kept.
    """
    sketch = _copy_sketch(source, output_directory / SKETCH_NAME)
    text = read_text(source / ROBOT_HEADER, MAX_HEADER_SIZE_MB)
    for name, value in get_build_constants(config).items():
        literal = str(value).lower() if isinstance(value, bool) else str(value)
        pattern = rf"^([ \t]*constexpr\s+\w+\s+{name}\s*=\s*)[^;]+"
        text, match_count = re.subn(pattern, rf"\g<1>{literal}", text, flags=re.MULTILINE)
        if not match_count:
            raise UserError(
                f"{source / ROBOT_HEADER} does not define `constexpr` {name}; restore it."
            )
    (sketch / ROBOT_HEADER).write_text(text, encoding="utf-8")
    return sketch


def create_classifier_sketch(source: Path, model_header: Path, output_directory: Path) -> Path:
    """Copy the example `source` into `output_directory`, and return the copy's directory.

    `model_header` is a file from `rovuno color export`.
    """
    text = read_text(model_header, MAX_HEADER_SIZE_MB)
    if "classifyColor" not in text:
        raise UserError(
            f"{model_header} is not an exported classifier; create one with `rovuno color export`."
        )
    sketch = _copy_sketch(source, output_directory / EXAMPLE_NAME)
    (sketch / MODEL_HEADER).write_text(text, encoding="utf-8")
    return sketch


def _copy_sketch(source: Path, sketch: Path) -> Path:
    if not (source / (main_file_name := f"{sketch.name}.ino")).is_file():
        raise UserError(f"{source} has no {main_file_name}; give the sketch's directory.")
    sketch.mkdir(parents=True)
    for path in (path for pattern in SOURCE_PATTERNS for path in source.glob(pattern)):
        shutil.copyfile(path, sketch / path.name)
    return sketch

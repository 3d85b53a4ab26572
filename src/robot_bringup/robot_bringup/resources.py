"""The paths of the bundled presets, models and firmware, in any kind of installation."""

from importlib.resources import files
from pathlib import Path

from robot_core.config.chassis import ChassisConfig
from robot_core.errors import UserError, suggest_name
from robot_core.file_io import expand_path

_PACKAGE_DIRECTORY = Path(str(files("robot_bringup")))

CONFIG_DIRECTORY = _PACKAGE_DIRECTORY / "config"
FIRMWARE_DIRECTORY = _PACKAGE_DIRECTORY / "firmware"
MODEL_DIRECTORY = _PACKAGE_DIRECTORY / "models"
COLOR_MODEL = MODEL_DIRECTORY / "sim_line.json"
FLOOR_MODEL = MODEL_DIRECTORY / "sim_floor.tflite"


def resolve_parameter_file(name: str | Path) -> Path:
    """Return `name` as a path if that file exists, or else the file of the preset `name`."""
    if CONFIG_DIRECTORY.is_file():  # Git writes a symbolic link as a text file where it has none
        raise UserError(
            f"{CONFIG_DIRECTORY} should be a symbolic link, but is a text file; clone Rovuno again"
            " with `git clone -c core.symlinks=true`."
        )
    presets = {path.stem: path for path in CONFIG_DIRECTORY.glob("*.yaml")}
    if (file := expand_path(name)).is_file():  # no shell expands params:=~/robot.yaml
        return file
    if str(name) in presets:
        return presets[str(name)]
    raise UserError(f"'{name}' is neither a file nor a robot; {suggest_name(str(name), presets)}")


def get_bundled_policy(chassis: ChassisConfig) -> Path:
    return MODEL_DIRECTORY / f"sim_{'car' if chassis.steered else 'differential'}.tflite"


def get_bundled_model(driver: str, chassis: ChassisConfig, is_builtin_renderer: bool = True) -> str:
    """Return the path of the model that `driver` uses in simulation, or "" for its own default.

    FLOOR_MODEL knows only the frames of the built-in renderer.
    """
    floor_model = FLOOR_MODEL if is_builtin_renderer else ""
    return str({"policy": get_bundled_policy(chassis), "floor": floor_model}.get(driver, ""))

"""`rovuno doctor`: checks the installation, the ports, the Uno's sensors, and optionally motors."""

import contextlib
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import typer

from robot_bridge.config import BridgeConfig
from robot_bridge.firmware import toolchain
from robot_bridge.self_test.check_result import CheckResult, Severity
from robot_bridge.self_test.motor_identification import identify_wiring, measure_dead_band
from robot_bridge.self_test.sensor_checks import check_sensors
from robot_bridge.self_test.uno_client import UnoClient
from robot_bridge.transport import ble, serial_port
from robot_bridge.transport.base import BLE_PREFIX
from robot_bridge.transport.factory import open_transport
from robot_bringup.optional_dependencies import NO_ROS_ERROR, NO_TENSORFLOW_ERROR, ROS_MODULES
from robot_bringup.registry import load_parameters
from robot_core.config.base import flatten_dict
from robot_core.config.parameter_file import ParameterFile, save_parameter_file
from robot_core.errors import UserError
from robot_core.progress import log_progress

# A colcon build does not install these, and they are imported only when a mode needs them.
REQUIRED_MODULES = ("ai_edge_litert", "aiohttp", "cv2", "mcap", "rosbags", "shapely")


def run_diagnostics(robot: str, port: str | None, output_path: Path | None) -> bool:
    """Print the result of each check, and return whether none was a fault.

    Args:
        robot: A preset name or the path of a parameter file.
        port: Overrides the bridge's `port` parameter.
        output_path: If given, also identify the motors, and write a new parameter file there.
    """
    parameters = load_parameters(robot)
    config = parameters.get_config("bridge", BridgeConfig, {"port": port} if port else {})
    if output_path and output_path.exists():
        raise UserError(f"{output_path} already exists; choose a new file with -o.")
    if output_path and config.firmware.motors == "none":
        raise UserError(f"{robot} has no motors; set firmware.motors, or omit --motors.")
    passed = _print_results(_check_installation()) & _print_results(_list_ports())
    subject = "link"
    try:
        with contextlib.closing(open_transport(config.port, config.baud)) as transport:
            client = UnoClient(transport, config)
            passed &= _print_results(check_sensors(client))
            if output_path:
                subject = "motors"
                _print_results(_identify_motors(client, parameters, output_path))
    except UserError as error:
        return _print_results([CheckResult(Severity.FAULT, subject, str(error))])
    return passed


def run_camera_diagnostics(robot: str, source: str | None) -> bool:
    """Print the checks of the camera at `source`, or of `robot`'s. Return whether all passed."""
    from imitation_driver.config import CameraConfig
    from robot_bringup.camera_check import check_camera

    overrides = {"source": source} if source else {}
    config = load_parameters(robot).get_config("camera", CameraConfig, overrides)
    return _print_results(check_camera(config, Path("camera_check.png")))


def _print_results(results: Iterable[CheckResult]) -> bool:
    """Print each result as it becomes available, and return whether none was a fault."""
    passed = True
    for result in results:
        print(result, flush=True)
        passed &= result.severity is not Severity.FAULT
    return passed


def _check_installation() -> Iterator[CheckResult]:
    python_version = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    yield CheckResult(Severity.OK, "Python", python_version)
    if missing_names := ", ".join(name for name in REQUIRED_MODULES if not find_spec(name)):
        hint = "run `pip install .` in a clone of Rovuno."
        yield CheckResult(Severity.FAULT, "libraries", f"Cannot import {missing_names}; {hint}")
    else:
        yield CheckResult(Severity.OK, "libraries", "found")
    for subject, is_installed, message in (
        ("ROS 2", all(map(find_spec, ROS_MODULES)), NO_ROS_ERROR),
        ("TensorFlow", bool(find_spec("tensorflow")), NO_TENSORFLOW_ERROR),
        ("Arduino tools", bool(toolchain.find_compiler()), toolchain.NO_TOOLS_MESSAGE),
    ):
        if is_installed:
            yield CheckResult(Severity.OK, subject, "found")
        else:
            yield CheckResult(Severity.NOTE, subject, message)


def _list_ports() -> Iterator[CheckResult]:
    """Yield one result per USB board and per BLE UART module in range."""
    boards = serial_port.list_boards()
    for board in boards:
        if message := serial_port.describe_unsupported_board(board):
            yield CheckResult(Severity.NOTE, "USB", message)  # a fault only if `port` selects it
        else:
            yield CheckResult(Severity.OK, "USB", f"{board.device} ({board.description})")
    if not boards:
        yield CheckResult(Severity.NOTE, "USB", "No board is plugged in.")
    try:
        modules = ble.scan_uart_modules()
    except UserError as error:
        yield CheckResult(Severity.NOTE, "BLE", str(error))
        return
    for module in modules:
        # The name is untrusted input; repr escapes terminal control codes in it.
        description = f"{BLE_PREFIX}{module.address} ({module.name or ''!r})"
        yield CheckResult(Severity.OK, "BLE", description)
    if not modules:
        yield CheckResult(Severity.NOTE, "BLE", "No UART module is in range.")


def _identify_motors(
    client: UnoClient, parameters: ParameterFile, output_path: Path
) -> Iterator[CheckResult]:
    """Measure the wiring and the starting duty, and save `parameters` with that wiring.

    The duty is not saved, because a value in a parameter file overrides that of `rovuno tune`.
    """
    wiring = identify_wiring(client, _prompt_user)
    dead_band = measure_dead_band(client, wiring, _prompt_user)
    wiring_values = flatten_dict({"wiring": wiring.model_dump()})
    corrections = ", ".join(name for name, is_enabled in wiring_values.items() if is_enabled)
    summary = f"{corrections or 'wired as expected'}; it starts at duty {dead_band}"
    yield CheckResult(Severity.OK, "motors", summary)
    bridge_section = {**parameters.sections.get("bridge", {}), **wiring_values}
    sections = {**parameters.sections, "bridge": bridge_section}
    save_parameter_file(replace(parameters, sections=sections), output_path)
    hint = f"drive with `--params {output_path}`, and measure the drivetrain with `rovuno tune`."
    yield CheckResult(Severity.OK, "motors", f"Saved; {hint}")


def _prompt_user(question: str, choices: Sequence[str]) -> str:
    """Prompt until the input is a prefix of exactly one choice. Enter selects a sole choice."""
    while True:
        log_progress(f"{question} [{'/'.join(choices) if len(choices) > 1 else 'Enter'}]")
        try:
            prefix = input().strip().lower()
        except EOFError:
            raise typer.Abort from None
        if len(matches := [choice for choice in choices if choice.startswith(prefix)]) == 1:
            return matches[0]

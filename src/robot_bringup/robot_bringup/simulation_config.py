"""The defaults of a simulated run: its port, models, route and calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robot_bringup.resources import COLOR_MODEL, get_bundled_model
from robot_core.config.parameter_file import NodeSections, ParameterFile
from robot_core.config.robot import SONAR_NAMES, RobotConfig
from robot_core.errors import UserError
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import get_dynamics, get_ruler_parameters


def remove_unsimulated_sensors(parameters: ParameterFile, modes: Sequence[str]) -> ParameterFile:
    """Return the robot with only the sensors that its world supports: tape or walls."""
    if "line" in modes and "imitation" in modes:
        raise UserError("A simulated world has tape or corridors, not both; run one mode.")
    if "imitation" in modes or not parameters.robot.color.count:
        return parameters.with_overrides({"color.count": 0})
    return parameters.with_overrides({f"sonar.{name}": False for name in SONAR_NAMES})


def apply_simulated_drivetrain(parameters: ParameterFile, seed: int) -> ParameterFile:
    """Give a line robot the lengths of a `simulator.drivetrain` that it must tune itself to."""
    config = parameters.get_config("simulator", SimulatorConfig)
    if config.drivetrain == "nominal" or not config.color.count:
        return parameters
    dynamics = get_dynamics(config.drivetrain, seed or config.seed)
    return parameters.with_overrides(get_ruler_parameters(dynamics))


def add_simulation_defaults(
    sections: NodeSections,
    robot: RobotConfig,
    node_names: set[str],
    seed: int,
    temporary_directory: Path,
) -> None:
    """Add to `sections` what the nodes in `node_names` need to drive the simulated robot."""
    simulator = sections["simulator"]
    port = simulator.setdefault("port", str(temporary_directory / "uno"))
    if seed:
        simulator["seed"] = seed
    if "tape_width" in sections["follower"]:
        simulator.setdefault("tape_width", sections["follower"]["tape_width"])
    sections["bridge"] = {"port": port}  # a real robot's wiring and baud rate do not apply
    config = SimulatorConfig.from_flat_dict(robot.to_flat_dict() | simulator)
    if "classifier" in node_names:
        _add_line_defaults(sections, config, temporary_directory)
    if "policy" in node_names:
        driver = str(sections["policy"].get("driver", "policy"))
        sections["policy"].setdefault("model", get_bundled_model(driver, robot.chassis))


def _add_line_defaults(
    sections: NodeSections, config: SimulatorConfig, temporary_directory: Path
) -> None:
    """Calibrate on a second backend with the same seed, and set the route of its course."""
    from color_sensing.calibration.correction import compute_calibration, save_calibration
    from robot_sim.backend_factory import create_backend

    backend: Any = create_backend(config)
    white_counts, black_counts = backend.sample_calibration_counts()
    calibration = compute_calibration(white_counts, black_counts, config.color, simulated=True)
    calibration_path = temporary_directory / "calibration.json"
    save_calibration(calibration, calibration_path)
    sections["classifier"]["calibration"] = str(calibration_path)
    sections["classifier"].setdefault("model", str(COLOR_MODEL))
    sections["follower"].setdefault("route", ",".join(backend.world.colors))

"""Resolves modes and options to the nodes to start, and validates every value first."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from color_sensing.calibration.correction import get_calibration_path
from color_sensing.model import load_model
from imitation_driver.controllers.registry import CONTROLLERS
from line_follower.routing.route import parse_route
from robot_bringup.registry import COMMON_NODES, NODES, SIM_NAMESPACE, get_mode, load_parameters
from robot_bringup.run_options import RunOptions, normalize_namespace
from robot_bringup.simulation_config import (
    add_simulation_defaults,
    apply_simulated_drivetrain,
    remove_unsimulated_sensors,
)
from robot_core.bags.reader import Bag
from robot_core.bags.writer import check_new_bag_path
from robot_core.config.base import Config, ParameterValue
from robot_core.config.parameter_file import NodeSections, ParameterFile, save_parameter_file
from robot_core.config.robot import RobotConfig
from robot_core.errors import UserError, suggest_name
from robot_core.file_io import expand_path, get_default_state_directory
from robot_recorder.async_writer import create_timestamped_path
from robot_recorder.bag_contents import PARAMETER_FILE_NAME

REPLAY_NAMESPACE = "replay"
NO_CAMERA = "none"
OPTION_MODES = {"route": ["line"], "driver": ["imitation"], "model": ["line", "imitation"]}
MODEL_NODES_BY_EXTENSION = {".json": "classifier", ".tflite": "policy"}
NO_COLOR_MODEL_ERROR = (
    "Line mode needs a model of your tapes: make one with `rovuno color collect` and"
    " `rovuno color train`, then give it as the model."
)
NO_POLICY_ERROR = (
    "The bundled policies were trained only in the simulator: record a drive in teleop mode, run"
    " `rovuno policy train BAG -o MODEL.tflite`, then give it as the model."
)


@dataclass(frozen=True)
class RunConfig:
    namespace: str
    network: bool
    robot: RobotConfig
    nodes: Mapping[str, Mapping[str, ParameterValue]]  # each node's parameters, in start order
    component_parameters: ParameterFile  # what a bag must hold to replay this run

    def get_node_config(self, node_name: str) -> Config:
        values = dict(self.nodes[node_name])
        del values["use_sim_time"]
        return NODES[node_name].load_config_class().from_flat_dict(values)


def create_run_config(
    modes: Sequence[str], options: RunOptions, temporary_directory: Path
) -> RunConfig:
    """Return the configuration of a run in which `modes[0]` drives first.

    `temporary_directory` receives generated files, and must exist until the run ends.
    """
    first_mode, *_ = map(get_mode, modes)
    preset = first_mode.simulation_preset if options.sim else first_mode.default_preset
    parameters = load_parameters(options.params or preset)
    if options.sim:
        if options.port or options.camera:
            raise UserError("A simulated robot has no port or camera to choose; leave them out.")
        parameters = remove_unsimulated_sensors(parameters, modes)
        parameters = apply_simulated_drivetrain(parameters, options.seed)
    sections = _apply_options(parameters, modes, options)
    names = _select_nodes(modes, options, parameters.robot, sections)
    if options.sim:
        add_simulation_defaults(
            sections, parameters.robot, names, options.seed, temporary_directory
        )
    if options.network and not names & {"camera", "simulator"}:
        sections["policy"].setdefault("compressed", True)  # raw frames exceed Wi-Fi bandwidth
    parameter_file_path = temporary_directory / PARAMETER_FILE_NAME
    sections["recorder"]["setup"] = str(parameter_file_path)
    default_namespace = SIM_NAMESPACE if options.sim else ""
    run_config = _validate_nodes(parameters, sections, names, options, default_namespace)
    if "classifier" in names and not sections["classifier"].get("calibration"):
        path = get_calibration_path(get_default_state_directory(), False, run_config.namespace)
        parameters = run_config.component_parameters
        parameters = parameters.with_node_overrides("classifier", {"calibration": str(path)})
        run_config = replace(run_config, component_parameters=parameters)
    save_parameter_file(run_config.component_parameters, parameter_file_path)
    return run_config


def create_replay_config(bag_path: Path, options: RunOptions) -> RunConfig:
    """Return the configuration that plays a bag's inputs to its components, with no bridge."""
    recorded_parameters = Bag(bag_path).directory / PARAMETER_FILE_NAME
    if not (options.params or recorded_parameters.exists()):
        raise UserError(
            f"{bag_path} has no {PARAMETER_FILE_NAME}; give the robot's parameter file as params."
        )
    parameters = load_parameters(options.params or recorded_parameters)
    arbiter_config = parameters.get_config("arbiter", NODES["arbiter"].load_config_class())
    mode_name = str(arbiter_config.to_flat_dict()["mode"])
    mode, sections = get_mode(mode_name), _apply_options(parameters, [mode_name], options)
    sections["player"] |= {
        "path": str(bag_path.absolute()),
        "inputs_only": True,
        "awaited": ",".join(mode.output_topics),
    }
    names = {"player", "arbiter", "recorder", "state_publisher", *mode.behavior_nodes}
    return _validate_nodes(parameters, sections, names, options, REPLAY_NAMESPACE)


def validate_route(route: str, floor_color: str, model_path: str) -> None:
    """Raise UserError if `route` has a colour that is not a tape colour of the model."""
    if not model_path:
        raise UserError(NO_COLOR_MODEL_ERROR)
    parse_route(route).validate_colors(set(load_model(Path(model_path)).names) - {floor_color})


def _apply_options(
    parameters: ParameterFile, modes: Sequence[str], options: RunOptions
) -> NodeSections:
    # Teleop on a robot with colour sensors runs the classifier, which takes the model.
    model_nodes = [node for mode in modes if (node := get_mode(mode).model_node)]
    model_nodes += ["classifier"] if parameters.robot.color.count else []
    for option, valid_modes in OPTION_MODES.items():
        is_used = model_nodes if option == "model" else set(modes) & set(valid_modes)
        if getattr(options, option) and not is_used:
            mode_names = " or ".join(valid_modes)
            raise UserError(f"Nothing in this mode takes a {option}; that needs {mode_names} mode.")
    if options.model and not expand_path(options.model).is_file():
        raise UserError(f"The model {options.model} does not exist as a file; check the path.")
    record_keywords = {"true": str(create_timestamped_path(Path("runs"))), "false": ""}
    record_path = record_keywords.get(options.record.lower(), options.record)
    option_values = {
        ("arbiter", "mode"): modes[0],
        ("bridge", "port"): options.port,
        (_select_model_node(model_nodes, options.model), "model"): _get_absolute(options.model),
        ("follower", "route"): options.route,
        ("policy", "driver"): options.driver,
        ("camera", "source"): options.camera,
        ("recorder", "path"): _get_absolute(record_path),
    }
    sections: NodeSections = defaultdict(
        dict, {name: dict(values) for name, values in parameters.sections.items()}
    )
    for (node_name, parameter_name), value in option_values.items():
        if value:
            sections[node_name][parameter_name] = value
    for name, value in sections["policy"].items():
        if name.startswith("view."):
            sections["state_publisher"].setdefault(name, value)
    sections["cockpit"]["network"] = options.network
    return sections


def _select_model_node(model_nodes: Sequence[str], model_path: str) -> str:
    """Return the node that takes `model_path`. If two could, the file extension decides."""
    by_extension = MODEL_NODES_BY_EXTENSION.get(Path(model_path).suffix.lower(), "")
    return by_extension if by_extension in model_nodes else next(iter(model_nodes), "")


def _select_nodes(
    modes: Sequence[str], options: RunOptions, robot: RobotConfig, sections: NodeSections
) -> set[str]:
    names = set(COMMON_NODES)
    for mode in map(get_mode, modes):
        names.update(mode.behavior_nodes, mode.sensor_nodes)
    if "line" in modes and not robot.color.count:
        raise UserError("Line mode needs colour sensors, and the parameter file has color.count 0.")
    if robot.color.count:
        names.add("classifier")  # to collect and calibrate in any mode
    camera_source = sections["camera"].get("source")
    if camera_source is not None or not robot.color.count:
        names.add("camera")
    if options.sim or camera_source == NO_CAMERA:
        names.discard("camera")
    if options.sim:
        names.add("simulator")
    only, without = (set(re.findall(r"[^,\s]+", text)) for text in (options.only, options.without))
    for name in sorted((only | without) - names):
        raise UserError(f"This run has no node '{name}'; {suggest_name(name, names)}")
    return (only or names) - without


def _validate_nodes(
    parameters: ParameterFile,
    sections: NodeSections,
    names: set[str],
    options: RunOptions,
    default_namespace: str,
) -> RunConfig:
    namespace = normalize_namespace(options.namespace or default_namespace)
    nodes = {}
    for name in (name for name in NODES if name in names):
        try:
            config = parameters.get_config(name, NODES[name].load_config_class(), sections[name])
        except UserError as error:
            raise UserError(f"For the {name}, {error}") from None
        nodes[name] = config.to_flat_dict() | {"use_sim_time": parameters.use_sim_time}
    if "follower" in nodes and "classifier" in nodes:
        route, floor_color = str(nodes["follower"]["route"]), str(nodes["follower"]["floor"])
        validate_route(route, floor_color, str(nodes["classifier"]["model"]))
    if "policy" in nodes and (driver := str(nodes["policy"]["driver"])) not in CONTROLLERS:
        raise UserError(f"There is no driver '{driver}'; {suggest_name(driver, CONTROLLERS)}")
    if "policy" in nodes and nodes["policy"]["driver"] == "policy" and not nodes["policy"]["model"]:
        raise UserError(NO_POLICY_ERROR)
    if "recorder" in nodes and nodes["recorder"]["path"]:
        check_new_bag_path(Path(str(nodes["recorder"]["path"])))
    component_sections = {name: sections[name] for name in NODES if NODES[name].component_module}
    component_parameters = replace(parameters, sections=component_sections)
    return RunConfig(namespace, options.network, parameters.robot, nodes, component_parameters)


def _get_absolute(path: str) -> str:
    return str(expand_path(path).absolute()) if path else ""

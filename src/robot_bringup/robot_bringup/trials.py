"""Builds trials from command-line options, with the bundled presets and models as defaults."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from color_sensing.config import ClassifierConfig
from color_sensing.model import load_model
from imitation_driver.config import PolicyConfig
from imitation_driver.policy_component import PolicyComponent
from line_follower.config import FollowerConfig
from line_follower.follower_component import validate_line_robot
from robot_bringup.registry import load_parameters
from robot_bringup.resources import COLOR_MODEL, get_bundled_model
from robot_core.config.parameter_file import ParameterFile
from robot_core.drivetrain.measurement import TuningStage
from robot_core.drivetrain.tuning_file import load_tuning
from robot_core.errors import UserError, suggest_name
from robot_core.file_io import expand_path
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorTrial, remove_sonars
from robot_evaluation.tasks.line_following import (
    LineTrial,
    create_measured_dynamics,
    get_color_route,
    get_turn_route,
)
from robot_evaluation.tasks.room_driving import RoomTrial
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import DrivetrainName
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.link_model import USB, LinkProfile
from robot_sim.rooms.texture_library import load_texture_library
from robot_sim.worlds.course import FLOOR_COLOR, TAPE_COLORS


def load_chassis_preset(chassis: str) -> ParameterFile:
    """Return the bundled parameter file of a simulated corridor robot in CHASSIS_NAMES."""
    if chassis not in CHASSIS_NAMES:
        raise UserError(f"There is no chassis '{chassis}'; {suggest_name(chassis, CHASSIS_NAMES)}")
    return load_parameters(f"sim_{chassis}")


def load_line_trial(
    params: str | None = None,
    model: Path | None = None,
    relit: bool = False,
    link: LinkProfile = USB,
    turns: bool = False,
    drivetrain: str = "nominal",
) -> LineTrial:
    """Return a line trial. The colour model is `model`, the file's or the bundled one.

    `drivetrain` is the name of a simulated one, or the tuning file of a real robot.
    """
    parameters = load_parameters(params or "sim_line")
    validate_line_robot(parameters.robot)
    model_path = Path(
        model or parameters.get_config("classifier", ClassifierConfig).model or COLOR_MODEL
    )
    color_names = load_model(model_path).names
    if missing := [color for color in (FLOOR_COLOR, *TAPE_COLORS) if color not in color_names]:
        raise UserError(
            f"{model_path} lacks '{missing[0]}', which the simulated courses have; use the bundled"
            " model, or train one with that colour."
        )
    parameters = parameters.with_node_overrides("classifier", {"model": str(model_path)})
    get_route = get_turn_route if turns else get_color_route
    return _apply_drivetrain(LineTrial(parameters, relit, link, get_route=get_route), drivetrain)


def _apply_drivetrain(trial: LineTrial, drivetrain: str) -> LineTrial:
    parameters, names = trial.parameters, get_args(DrivetrainName)
    if drivetrain in names:
        parameters = parameters.with_node_overrides("simulator", {"drivetrain": drivetrain})
        if drivetrain != "nominal":  # the motor values of a parameter file describe another robot
            parameters = parameters.with_overrides({"tuning.automatic": True, "tuning.fixed": ""})
        return replace(trial, parameters=parameters)
    if not (path := expand_path(drivetrain)).is_file():
        raise UserError(
            f"--drivetrain is '{drivetrain}', which is neither a tuning file nor a drivetrain;"
            f" {suggest_name(drivetrain, names)}"
        )
    measurement = load_tuning(path, parameters.robot)
    if measurement.stage is not TuningStage.TUNED:
        raise UserError(f"{path} is of a robot with other lengths; give that robot's --params.")
    config = measurement.apply_to(parameters.get_config("follower", FollowerConfig), "follower")
    return replace(
        trial, dynamics=create_measured_dynamics(config), get_stored_tuning=lambda _: measurement
    )


def load_corridor_trial(
    chassis: str | None = None,
    params: str | None = None,
    driver: str | None = None,
    model: Path | None = None,
    *,
    sonar: bool = True,
    latency_profile: LatencyProfile = ONBOARD,
    texture_directory: Path | None = None,
    drivetrain: str | None = None,
) -> CorridorTrial:
    """Return a corridor trial. The defaults are the simulated car and its bundled policy.

    With a `texture_directory`, the trial runs in MuJoCo's furnished rooms.
    """
    if chassis and params:
        raise UserError(f"{params} already gives the chassis; leave out --chassis or --params.")
    parameters = load_parameters(params) if params else load_chassis_preset(chassis or "car")
    if not sonar:
        parameters = remove_sonars(parameters)
    if drivetrain:
        parameters = parameters.with_node_overrides("simulator", {"drivetrain": drivetrain})
        parameters.get_config("simulator", SimulatorConfig)  # rejects an unknown name
    config = parameters.get_config("policy", PolicyConfig, {"driver": driver} if driver else None)
    bundled_model = get_bundled_model(config.driver, config.chassis, not texture_directory)
    model_path = str(model or config.model or bundled_model)
    overrides = {"driver": config.driver, "model": model_path}
    # Constructing the component here reports an invalid driver or model before any run.
    uses_camera = PolicyComponent(config.with_overrides(overrides)).controller.uses_camera
    parameters = parameters.with_node_overrides("policy", overrides)
    if texture_directory:
        textures = load_texture_library(texture_directory)
        return RoomTrial(parameters, latency_profile, uses_camera, textures=textures)
    return CorridorTrial(parameters, latency_profile, uses_camera)

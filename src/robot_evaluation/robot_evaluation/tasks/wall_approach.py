"""The wall trial: a corridor robot is tuned against a wall, and driven at it at full throttle."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from robot_core import topics
from robot_core.config.parameter_file import ParameterFile
from robot_core.data_types import JoystickCommand, Pose, VelocityStamped
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement
from robot_evaluation.runner import SimulationRunner
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_safety.wall_tuning.tuner_component import WallTunerComponent
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.drivetrains import DrivetrainName, get_dynamics, get_ruler_parameters
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.worlds.building import BuildingSpec
from robot_sim.worlds.floor_plan import FloorPlan

ROOM_OUTLINE = shapely.box(-8.0, -6.0, 0.0, 6.0)  # the robot faces the wall at x = 0
ROOM = BuildingSpec(FloorPlan(ROOM_OUTLINE, (), ROOM_OUTLINE))
TUNING_RANGE = (1.7, 2.3)  # m from the front sonar to the wall
APPROACH_RANGE = (1.0, 3.5)  # m
MAX_HEADING_ERROR = math.radians(8)  # of a robot that a person places
TUNING_TIMEOUT = 120.0  # s
APPROACH_DURATION = 12.0  # s
JOYSTICK_PERIOD = 0.05  # s


@dataclass(frozen=True)
class TuningResult:
    """`measurement` is UNTUNED after a failure, whose cause is in `message`."""

    measurement: DrivetrainMeasurement
    message: str
    duration: float  # s
    min_clearance: float  # m; 0 is a contact


@dataclass(frozen=True)
class ApproachResult:
    min_clearance: float  # m; 0 is a contact
    peak_speed: float  # m/s


@dataclass(frozen=True)
class WallTrial:
    """A seed determines the robot. Its parameters include only the chassis dimensions."""

    parameters: ParameterFile
    drivetrain: DrivetrainName = "random"
    latency_profile: LatencyProfile = ONBOARD

    def get_parameters(self, seed: int) -> ParameterFile:
        ruler_parameters = get_ruler_parameters(get_dynamics(self.drivetrain, seed))
        return self.parameters.with_overrides(ruler_parameters)

    def create_backend(
        self, seed: int, range_limits: tuple[float, float] = TUNING_RANGE
    ) -> CorridorBackend:
        """Return a robot with a full battery that faces the wall, within `range_limits` in m."""
        robot, rng = self.get_parameters(seed).robot, np.random.default_rng([seed, *b"wall"])
        x = -rng.uniform(*range_limits) - robot.chassis.front
        start = Pose(x, 0.0, rng.uniform(-MAX_HEADING_ERROR, MAX_HEADING_ERROR))
        dynamics = get_dynamics(self.drivetrain, seed)
        return CorridorBackend(
            seed,
            robot,
            building=ROOM,
            start=start,
            camera=False,
            latency_profile=self.latency_profile,
            dynamics=dynamics,
        )

    def create_tuning_runner(
        self, backend: CorridorBackend, seed: int
    ) -> tuple[SimulationRunner, WallTunerComponent]:
        parameters = self.get_parameters(seed)
        arbiter = ArbiterComponent(parameters.get_config("arbiter", ArbiterConfig))
        tuner = WallTunerComponent(parameters.robot)
        link = self.latency_profile.link
        return SimulationRunner([arbiter, tuner], backend, parameters.robot, seed, link), tuner

    def tune_robot(self, seed: int, backend: CorridorBackend | None = None) -> TuningResult:
        backend = backend or self.create_backend(seed)
        runner, tuner = self.create_tuning_runner(backend, seed)
        min_clearance = math.inf
        while not tuner.is_finished and backend.time < TUNING_TIMEOUT:
            runner.step(0.1)
            min_clearance = min(min_clearance, _get_clearance(backend))
        message = tuner.get_status(backend.time).message
        return TuningResult(tuner.in_effect, message, backend.time, min_clearance)

    def approach_wall(
        self, seed: int, measurement: DrivetrainMeasurement = UNTUNED
    ) -> ApproachResult:
        """Hold full throttle and no steering, as a teleop source, with `measurement` in effect."""
        parameters, backend = self.get_parameters(seed), self.create_backend(seed, APPROACH_RANGE)
        arbiter = ArbiterComponent(parameters.get_config("arbiter", ArbiterConfig))
        runner = SimulationRunner(
            [arbiter], backend, parameters.robot, seed, self.latency_profile.link
        )
        runner.graph.publish(topics.DRIVETRAIN_MEASUREMENT, measurement, backend.time)
        chassis = measurement.apply_to(parameters.robot).chassis
        velocity = chassis.joystick_to_velocity(JoystickCommand(0.0, 1.0))
        min_clearance, peak_speed = math.inf, 0.0
        while backend.time < APPROACH_DURATION and min_clearance:
            command = VelocityStamped(backend.time, velocity)
            runner.graph.publish(topics.CMD_TELEOP, command, backend.time)
            runner.step(JOYSTICK_PERIOD)
            min_clearance = min(min_clearance, _get_clearance(backend))
            peak_speed = max(peak_speed, backend.get_ground_truth().velocity.linear)
        return ApproachResult(min_clearance, peak_speed)


def _get_clearance(backend: CorridorBackend) -> float:
    return 0.0 if backend.get_ground_truth().contact_count else backend.clearance

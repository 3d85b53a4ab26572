"""The corridor trial: one generated building per seed, scored on distance, area and contacts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import shapely

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from imitation_driver.policy_component import PolicyComponent
from robot_core import topics
from robot_core.component import DEFAULT_CONTEXT, Component
from robot_core.config.parameter_file import ParameterFile
from robot_core.config.robot import SONAR_NAMES
from robot_core.drivetrain.measurement import UNTUNED, DrivetrainMeasurement
from robot_evaluation.control_loop import Listeners
from robot_evaluation.results import RunResult, run_until_done
from robot_evaluation.runner import SimulationRunner
from robot_evaluation.tasks.wall_approach import WallTrial
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.backend import GroundTruth, SimulatorBackend
from robot_sim.backend_factory import create_backend
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.config import SimulatorConfig
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.worlds.building import BuildingSpec

CHASSIS_NAMES = ("car", "differential")
DEFAULT_RUN_DURATION = 120.0  # s
MIN_DISTANCE = 30.0  # m in DEFAULT_RUN_DURATION
MIN_CELL_COUNT = 15  # distinct 1 m grid cells outside the hall, in DEFAULT_RUN_DURATION


def remove_sonars(parameters: ParameterFile) -> ParameterFile:
    return parameters.with_overrides({f"sonar.{name}": False for name in SONAR_NAMES})


class CorridorEvaluator:
    """Scores a run that begins at `start`. The thresholds scale with `duration`, in seconds."""

    update_period = 0.1

    def __init__(
        self,
        building: BuildingSpec,
        start: GroundTruth,
        seed: int,
        duration: float = DEFAULT_RUN_DURATION,
    ) -> None:
        self._hall = building.floor_plan.hall
        self._seed = seed
        self._duration = duration
        self._start_time = start.time
        self._visited_cells: set[tuple[int, int]] = set()

    def update(self, ground_truth: GroundTruth) -> RunResult | None:
        x, y = ground_truth.pose.x, ground_truth.pose.y
        if not shapely.contains_xy(self._hall, x, y):
            self._visited_cells.add((math.floor(x), math.floor(y)))
        distance, elapsed = ground_truth.distance, ground_truth.time - self._start_time
        scale, cell_count = self._duration / DEFAULT_RUN_DURATION, len(self._visited_cells)
        succeeded = False
        if ground_truth.contact_count:
            reason = f"made contact after {distance:.1f} m"
        elif round(elapsed, 6) < self._duration:
            return None
        elif distance < MIN_DISTANCE * scale:
            reason = f"drove only {distance:.1f} m"
        elif cell_count < MIN_CELL_COUNT * scale:
            reason = f"stayed within {cell_count} square metres of corridor"
        else:
            succeeded, reason = True, f"drove {distance:.1f} m with no contact"
        contact_count = min(1, ground_truth.contact_count)
        return RunResult(self._seed, succeeded, reason, distance, elapsed, contact_count)


@dataclass(frozen=True)
class CorridorTrial:
    """Call it with a seed to run one building.

    The software knows the nominal drivetrain. Any other one is first tuned at a wall, if there is a
    front sonar.

    Attributes:
        parameters: The robot and its nodes. `policy.driver` and `policy.model` choose the driver.
        latency_profile: The delays of the camera and the link.
        camera: Render camera frames. Disable it to speed up a sonar-only controller.
        duration: The length of a run in seconds.
        create_controller: Returns the controller for one run.
        create_arbiter: Returns the arbiter, or a baseline, for one run.
    """

    parameters: ParameterFile
    latency_profile: LatencyProfile = ONBOARD
    camera: bool = True
    duration: float = DEFAULT_RUN_DURATION
    create_controller: Callable[[PolicyConfig], Controller] | None = None
    create_arbiter: Callable[[ArbiterConfig], Component[Any]] = ArbiterComponent

    def __call__(self, seed: int) -> RunResult:
        backend = self.create_backend(seed)
        runner = self.create_runner(backend, seed)
        start = backend.get_ground_truth()
        return run_until_done(runner, CorridorEvaluator(backend.world, start, seed, self.duration))

    def create_backend(self, seed: int) -> CorridorBackend:
        config = self.parameters.with_overrides({"color.count": 0}).get_config(
            "simulator", SimulatorConfig, {"seed": seed}
        )
        backend = create_backend(config, camera=self.camera, latency_profile=self.latency_profile)
        return cast(CorridorBackend, backend)

    def create_runner(
        self, backend: SimulatorBackend, seed: int, listeners: Listeners | None = None
    ) -> SimulationRunner:
        """Return a runner with a new arbiter and policy component."""
        parameters, measurement = self._identify_drivetrain(seed)
        get_config = parameters.get_config
        policy_config = get_config("policy", PolicyConfig)
        controller = self.create_controller(policy_config) if self.create_controller else None
        components = [
            self.create_arbiter(get_config("arbiter", ArbiterConfig, {"mode": "imitation"})),
            PolicyComponent(policy_config, DEFAULT_CONTEXT, controller),
        ]
        link = self.latency_profile.link
        runner = SimulationRunner(components, backend, parameters.robot, seed, link, listeners)
        runner.graph.publish(topics.DRIVETRAIN_MEASUREMENT, measurement, backend.time)
        return runner

    def _identify_drivetrain(self, seed: int) -> tuple[ParameterFile, DrivetrainMeasurement]:
        """Return the parameters and the drivetrain measurement for the robot of `seed`."""
        parameters = self.parameters.with_overrides({"color.count": 0})
        drivetrain = parameters.get_config("simulator", SimulatorConfig).drivetrain
        if drivetrain == "nominal":
            return self.parameters.with_overrides({"tuning.fixed": "chassis.max_speed"}), UNTUNED
        trial = WallTrial(parameters, drivetrain, self.latency_profile)
        measurement = (
            trial.tune_robot(seed).measurement if parameters.robot.sonar.front else UNTUNED
        )
        return trial.get_parameters(seed), measurement

"""The line-following trial: one generated course per seed, scored on the robot's true position."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from line_follower.config import FollowerConfig
from line_follower.follower_component import FollowerComponent
from robot_core import topics
from robot_core.component import Component
from robot_core.config.parameter_file import ParameterFile
from robot_core.config.robot import SONAR_NAMES
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.status.follower import FollowerState, FollowerStatus
from robot_evaluation.control_loop import Listeners
from robot_evaluation.results import RunResult, run_until_done
from robot_evaluation.runner import SimulationRunner
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.backend import GroundTruth
from robot_sim.backend_factory import create_backend
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import get_dynamics, get_ruler_parameters
from robot_sim.dynamics import DynamicsConfig
from robot_sim.link_model import USB, LinkProfile
from robot_sim.worlds.course import CourseSpec

MAX_CROSS_TRACK_ERROR = 0.12  # m between the axle and the route
GOAL_TOLERANCE = 0.15  # m between the axle and the end of the route
REST_TIME = 2.0  # s without motion that end a run
REST_POSITION_TOLERANCE = 0.001  # m
REST_HEADING_TOLERANCE = 0.01  # rad
PROGRESS_TIMEOUT = 60.0  # s
SEARCH_RADIUS_POINTS = 50  # route points on each side of the previous match; excludes shortcuts


def get_color_route(course: CourseSpec) -> str:
    """Return the follower's `route` parameter for `course`, as a sequence of colours."""
    return ",".join(course.colors)


def get_turn_route(course: CourseSpec) -> str:
    """Return the follower's `route` parameter for `course`, as one direction per junction."""
    return ",".join(course.turns)


def get_true_drivetrain(backend: LineBackend) -> DrivetrainMeasurement:
    """Return the measurement that a perfect tuner would make of the simulated robot."""
    body = backend.body
    dynamics, left, right = body.dynamics, body.left_motor.max_speed, body.right_motor.max_speed
    is_coasting = math.isfinite(dynamics.coast_deceleration)
    values = {
        "chassis.max_speed": (left + right) / 2,
        "chassis.speed_imbalance": (right - left) / (right + left),
        "chassis.dead_band": dynamics.dead_band,
        "chassis.breakaway_duty": dynamics.static_friction and dynamics.static_friction + 0.001,
        "chassis.speed_exponent": dynamics.speed_exponent,
        "chassis.lag": dynamics.wheel_lag,
        "chassis.coast_deceleration": dynamics.coast_deceleration if is_coasting else 0.0,
        "chassis.track_scale": dynamics.track_factor,
        "follower.grip": dynamics.max_acceleration,
        "follower.spot_size": dynamics.spot_diameter,
    }
    return DrivetrainMeasurement(TuningStage.TUNED, values)


def create_measured_dynamics(config: FollowerConfig) -> DynamicsConfig:
    """Return a drivetrain with the values of `config`, and a battery that falls by 15%."""
    chassis = config.chassis
    return DynamicsConfig(
        dead_band=chassis.dead_band,
        static_friction=chassis.breakaway_duty / 2,  # a measured one includes a margin
        speed_exponent=chassis.speed_exponent,
        coast_deceleration=chassis.coast_deceleration or math.inf,
        max_acceleration=config.grip,
        battery_level_range=(1.0, 1.0),
        battery_sag=0.15,
        track=chassis.track,
        track_factor=chassis.track_scale,
        sensor_offset=config.color.ahead,
        spot_diameter=config.spot_size,
        wheel_max_speed=chassis.max_speed,
        wheel_lag=chassis.lag,
        wheel_speed_tolerance=0.03,
    )


class LineEvaluator:
    """Scores a run that begins at `start`. Its duration ends when the robot comes to rest."""

    update_period = 0.04

    def __init__(self, course: CourseSpec, start: GroundTruth, seed: int) -> None:
        self._course_length, self._seed = course.length, seed
        self._path = course.path @ (1, 1j)
        self._nearest_index = self._furthest_index = 0
        self._start_time = self._last_motion_time = self._last_progress_time = start.time
        self._rest_pose = start.pose

    @property
    def progress(self) -> float:
        """The completed fraction of the route."""
        return self._furthest_index / (len(self._path) - 1)

    def update(self, ground_truth: GroundTruth) -> RunResult | None:
        pose, now = ground_truth.pose, ground_truth.time
        position, first_index = (
            complex(pose.x, pose.y),
            max(0, self._nearest_index - SEARCH_RADIUS_POINTS),
        )
        distances = np.abs(
            self._path[first_index : self._nearest_index + SEARCH_RADIUS_POINTS] - position
        )
        self._nearest_index = first_index + int(distances.argmin())
        if self._nearest_index > self._furthest_index:
            self._furthest_index, self._last_progress_time = self._nearest_index, now
        displacement = abs(position - complex(self._rest_pose.x, self._rest_pose.y))
        rotation = abs(pose.heading - self._rest_pose.heading)
        if displacement > REST_POSITION_TOLERANCE or rotation > REST_HEADING_TOLERANCE:
            self._rest_pose, self._last_motion_time = pose, now
        if distances[self._nearest_index - first_index] > MAX_CROSS_TRACK_ERROR:
            return self._create_result("left the route")
        if now - self._last_motion_time >= REST_TIME:
            is_at_goal = bool(abs(position - self._path[-1]) <= GOAL_TOLERANCE)
            outcome = "stopped at the end" if is_at_goal else "stopped"
            return self._create_result(outcome, is_at_goal)
        if now - self._last_progress_time > PROGRESS_TIMEOUT:
            return self._create_result("made no progress")
        return None

    def _create_result(self, outcome: str, succeeded: bool = False) -> RunResult:
        length, duration = self._course_length, self._last_motion_time - self._start_time
        distance = length if succeeded else length * self.progress
        reason = f"{outcome} after {distance:.1f} m" + ("" if succeeded else f" of {length:.1f} m")
        return RunResult(self._seed, succeeded, reason, distance, duration)


@dataclass(frozen=True)
class LineTrial:
    """Call it with a seed to run one course.

    Attributes:
        parameters: The robot and its nodes. `classifier.model` names the colour model.
        relit: Change the room light and the tapes' reflectance after calibration.
        link: The link between the Uno and the host.
        create_follower: Returns the follower, or a baseline, for one run.
        get_route: Returns the route that the follower is given for a course.
        dynamics: The simulated drivetrain. None is the one that `simulator.drivetrain` names.
        get_stored_tuning: Returns the measurement that the robot starts with, as if from its tuning
            file. With None, it tunes itself at the start of the run.
    """

    parameters: ParameterFile
    relit: bool = False
    link: LinkProfile = USB
    create_follower: Callable[[FollowerConfig], Component[Any]] = FollowerComponent
    get_route: Callable[[CourseSpec], str] = get_color_route
    dynamics: DynamicsConfig | None = None
    get_stored_tuning: Callable[[LineBackend], DrivetrainMeasurement] | None = None

    def __call__(self, seed: int) -> RunResult:
        return self.run(self.create_backend(seed), seed)

    def run(self, backend: LineBackend, seed: int) -> RunResult:
        start_time = tuning_end_time = backend.time
        is_tuning = False

        def record_tuning_end(status: FollowerStatus, now: float) -> None:
            nonlocal is_tuning, tuning_end_time
            if is_tuning:
                tuning_end_time = now
            is_tuning = getattr(status, "state", None) is FollowerState.TUNING

        runner = self.create_runner(backend, seed, {topics.LINE_STATE: record_tuning_end})
        result = run_until_done(
            runner, LineEvaluator(backend.world, backend.get_ground_truth(), seed)
        )
        return replace(result, tuning_duration=tuning_end_time - start_time)

    def create_backend(self, seed: int) -> LineBackend:
        tape_width = self.parameters.get_config("follower", FollowerConfig).tape_width
        overrides = {f"sonar.{name}": False for name in SONAR_NAMES}
        config = self.parameters.with_overrides(overrides).get_config(
            "simulator", SimulatorConfig, {"seed": seed, "tape_width": tape_width}
        )
        dynamics = self.dynamics or get_dynamics(config.drivetrain, seed)
        if config.drivetrain != "nominal":  # the lengths that the parameters give are kept
            shared = self.parameters.shared
            dynamics = replace(
                dynamics,
                track=shared.get("chassis.track", dynamics.track),
                sensor_offset=shared.get("color.ahead", dynamics.sensor_offset),
            )
        return cast(LineBackend, create_backend(config, dynamics=dynamics))

    def create_runner(
        self, backend: LineBackend, seed: int, listeners: Listeners | None = None
    ) -> SimulationRunner:
        """Return a runner with a new arbiter, follower and classifier, calibrated on `backend`."""
        parameters = self.parameters.with_overrides(get_ruler_parameters(backend.body.dynamics))
        get_config = parameters.get_config
        route = self.get_route(backend.world)
        # A calibration file that the parameters name belongs to a real robot.
        classifier = ClassifierComponent(
            get_config("classifier", ClassifierConfig, {"calibration": ""})
        )
        components: list[Component[Any]] = [
            ArbiterComponent(get_config("arbiter", ArbiterConfig, {"mode": "line"})),
            classifier,
            self.create_follower(get_config("follower", FollowerConfig, {"route": route})),
        ]
        runner = SimulationRunner(components, backend, parameters.robot, seed, self.link, listeners)
        if self.get_stored_tuning:
            measurement = self.get_stored_tuning(backend)
            runner.graph.publish(topics.DRIVETRAIN_MEASUREMENT, measurement, backend.time)
        classifier.calibrate_from_counts(*backend.sample_calibration_counts())
        if self.relit:
            backend.randomize_lighting()
        return runner

"""The trapped-start trial: the robot starts just in front of an obstacle, and must escape."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import shapely

from imitation_driver.controllers.base import Controller
from robot_core.config.chassis import ChassisConfig
from robot_core.config.parameter_file import ParameterFile
from robot_core.data_types import Pose, SensorData, Velocity, VelocityStamped
from robot_evaluation.tasks.corridor_driving import CorridorTrial
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.worlds.building import BuildingSpec, create_rectangle
from robot_sim.worlds.building_generator import generate_building

START_GAP_RANGE = (0.05, 0.25)  # m that the robot could drive from the start before contact
APPROACH_LENGTH = 0.5  # m of straight, free path behind the start
APPROACH_CLEARANCE = 0.04  # m around that path
MAX_TARGET_OFFSET = 0.15  # m on each axis between a corner or box center and the point aimed at
SEARCH_RESOLUTION = 0.01  # m between the poses that are checked for contact
ESCAPE_DISTANCE = 1.5  # m from the start
ESCAPE_TIMEOUT = 30.0  # s; includes the 2 s wait, and three reverse maneuvers at 0.12 m/s
CONFIRMATION_TIME = 10.0  # s after an escape in which the robot must not return
RETURN_DISTANCE = 1.0  # m from the start, within which the robot has returned
MIN_MOVING_SPEED = 0.05  # m/s
UPDATE_PERIOD = 0.1  # s
STRAIGHT_VELOCITY = Velocity(0.5, 0.0)


class TrapType(StrEnum):
    CORNER = "corner"
    DEAD_END = "dead end"
    WALL = "wall"
    BOX = "box"


@dataclass(frozen=True)
class EscapeResult:
    seed: int
    trap_type: TrapType
    succeeded: bool  # escaped in time, with no contact
    had_contact: bool
    duration: float  # s until the escape, or until the end of the run
    reversal_count: int  # changes of the direction of travel in that time


class StraightController(Controller):
    """Commands STRAIGHT_VELOCITY for every range reading: the worst case for a sonar override."""

    uses_camera = False
    uses_sonar = True

    def compute_velocity_command(self, sensor_data: SensorData, now: float) -> VelocityStamped:
        return VelocityStamped(sensor_data.stamp, STRAIGHT_VELOCITY)


def create_straight_trial(parameters: ParameterFile) -> CorridorTrial:
    """Return a corridor trial in which a StraightController drives."""
    return CorridorTrial(parameters, camera=False, create_controller=StraightController)


def get_trap_type(seed: int) -> TrapType:
    return list(TrapType)[seed % len(TrapType)]


@dataclass(frozen=True)
class TrappedStartTrial:
    """Call it with a seed, which determines the building and the trap type.

    Attributes:
        corridor_trial: Provides the robot, the controller and the arbiter.
    """

    corridor_trial: CorridorTrial

    def __call__(self, seed: int) -> EscapeResult:
        backend = self.create_backend(seed)
        runner = self.corridor_trial.create_runner(backend, seed)
        start, last_moving_speed, reversal_count = backend.pose, 0.0, 0
        escape: tuple[float, int] | None = None  # (time, reversal count)
        while backend.time < (escape[0] + CONFIRMATION_TIME if escape else ESCAPE_TIMEOUT):
            runner.step(UPDATE_PERIOD)
            ground_truth = backend.get_ground_truth()
            if abs(speed := ground_truth.velocity.linear) > MIN_MOVING_SPEED:
                reversal_count += speed * last_moving_speed < 0
                last_moving_speed = speed
            distance = math.hypot(ground_truth.pose.x - start.x, ground_truth.pose.y - start.y)
            if distance < RETURN_DISTANCE:
                escape = None
            elif distance >= ESCAPE_DISTANCE and escape is None:
                escape = backend.time, reversal_count
        duration, reversal_count = escape or (backend.time, reversal_count)
        had_contact = backend.get_ground_truth().contact_count > 0
        succeeded = escape is not None and not had_contact
        return EscapeResult(
            seed, get_trap_type(seed), succeeded, had_contact, duration, reversal_count
        )

    def create_backend(self, seed: int) -> CorridorBackend:
        trial, building = self.corridor_trial, generate_building(seed)
        return CorridorBackend(
            seed,
            trial.parameters.robot,
            building=building,
            start=sample_trapped_pose(building, trial.parameters.robot.chassis, seed),
            camera=trial.camera,
            latency_profile=trial.latency_profile,
        )


def sample_trapped_pose(building: BuildingSpec, chassis: ChassisConfig, seed: int) -> Pose:
    """Return the pose of a robot that drove straight at an obstacle, and stopped just before it."""
    rng = np.random.default_rng([seed, *b"trap"])
    sample_target = {
        TrapType.CORNER: _sample_corner_target,
        TrapType.DEAD_END: _sample_dead_end_target,
        TrapType.WALL: _sample_wall_target,
        TrapType.BOX: _sample_box_target,
    }[get_trap_type(seed)]
    distances_to_target = np.arange(1.0, -0.5, -SEARCH_RESOLUTION)
    while True:
        target = sample_target(building, rng)
        cos, sin = math.cos(target.heading), math.sin(target.heading)
        poses = [
            Pose(target.x - distance * cos, target.y - distance * sin, target.heading)
            for distance in distances_to_target
        ]
        outlines = [
            create_rectangle(pose, chassis.rear, chassis.front, chassis.width) for pose in poses
        ]
        contact_index = int(np.argmax(shapely.intersects(outlines, building.obstacles)))
        start_index = contact_index - round(rng.uniform(*START_GAP_RANGE) / SEARCH_RESOLUTION)
        if start_index < 0:
            continue
        approach = create_rectangle(
            poses[start_index], chassis.rear + APPROACH_LENGTH, chassis.front, chassis.width
        )
        if (
            building.floor_plan.floor.contains(approach)
            and approach.distance(building.obstacles) >= APPROACH_CLEARANCE
        ):
            return poses[start_index]


def _sample_corner_target(building: BuildingSpec, rng: np.random.Generator) -> Pose:
    walls = building.walls
    while True:
        index = rng.integers(len(walls.ends))
        next_index = np.argmin(np.hypot(*(walls.starts - walls.ends[index]).T))
        (tangent_x, tangent_y), (next_x, next_y) = walls.tangents[index], walls.tangents[next_index]
        # The floor is on the left of a wall, so a left turn is a concave corner.
        if tangent_x * next_y - tangent_y * next_x > 0.5:
            offset = rng.uniform(-MAX_TARGET_OFFSET, MAX_TARGET_OFFSET, 2)
            x, y = (walls.ends[index] + offset).tolist()
            return Pose(x, y, math.atan2(tangent_y, tangent_x) - math.radians(rng.uniform(10, 80)))


def _sample_dead_end_target(building: BuildingSpec, rng: np.random.Generator) -> Pose:
    dead_ends = [corridor for corridor in building.floor_plan.corridors if corridor.is_dead_end]
    corridor = dead_ends[rng.integers(len(dead_ends))]
    x, y = corridor.get_point(corridor.centerline.length, rng.uniform(-0.5, 0.5) * corridor.width)
    return Pose(x, y, corridor.heading + math.radians(rng.uniform(-20, 20)))


def _sample_wall_target(building: BuildingSpec, rng: np.random.Generator) -> Pose:
    walls = building.walls
    index = rng.integers(len(walls.ends))
    x, y = (walls.starts[index] + rng.random() * (walls.ends - walls.starts)[index]).tolist()
    tangent_x, tangent_y = walls.tangents[index]
    return Pose(x, y, math.atan2(tangent_y, tangent_x) - math.radians(rng.uniform(30, 150)))


def _sample_box_target(building: BuildingSpec, rng: np.random.Generator) -> Pose:
    center = building.boxes[rng.integers(len(building.boxes))].center
    offset_x, offset_y = rng.uniform(-MAX_TARGET_OFFSET, MAX_TARGET_OFFSET, 2).tolist()
    return Pose(center.x + offset_x, center.y + offset_y, rng.uniform(0, math.tau))

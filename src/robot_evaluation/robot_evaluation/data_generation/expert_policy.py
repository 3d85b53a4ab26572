"""A scripted corridor policy that reads the true pose and map, and replaces a human demonstrator.

It is designed to be learnable from single camera frames: it has no goal and no state, plans only
about two metres ahead, blends its candidates with a softmax, and breaks ties to the left. In the
hall it steers toward a visible exit, because it would otherwise circle there indefinitely.
"""

import cmath
import itertools
import math

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import JoystickCommand, Pose, SensorData, VelocityStamped
from robot_core.geometry import clamp
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.worlds.building import BuildingSpec

DISTANCE_FIELD_RESOLUTION = 0.03  # m per cell
SUBPIXEL_BITS = 4

# A candidate path is two arcs and a straight. A steering value is a fraction of MAX_CURVATURE.
PATH_POINT_SPACING = 0.15  # m
SECTION_POINT_COUNTS = (4, 4, 8)
FIRST_ARC_STEERING = np.linspace(-1, 1, 13)
SECOND_ARC_STEERING = np.linspace(-1, 1, 5)
MAX_CURVATURE = 2.3  # 1/m; a car reaches this with any steering bias
DIFFERENTIAL_CURVATURE_GAIN = 1.5  # commanded over planned curvature, on a differential chassis

# A *_RAMP holds the two inputs at which a weight is 0 and 1. It is linear between them.
PASSABILITY_RAMP = (0.13, 0.38)  # m of clearance at a path point
CLEARANCE_SATURATION = 0.45  # m; the scale at which more clearance stops raising the score
# A path's score is its length in m, weighted by passability and clearance, minus these costs.
# The first arc costs more, because it sweeps the body over floor that the camera has not seen.
FIRST_ARC_COST, SECOND_ARC_COST = 0.35, 0.15
LEFT_BONUS = 0.03
CONFINED_LEFT_BONUS = 0.25  # added when every path has a low score
CONFINEMENT_RAMP = (1.7, 1.1)  # score of the best path
SOFTMAX_TEMPERATURE = 0.04  # in units of the score

EXIT_TARGET_DEPTH = 0.3  # m outside the hall
EXIT_BEARING_RAMP = (0.85, 0.45)  # rad
EXIT_DISTANCE_RAMP = (0.5, 1.2)  # m
EXIT_CLEARANCE_RAMP = (0.25, 0.55)  # m of clearance along the line to the exit
EXIT_LINE_FRACTIONS = np.linspace(0, 0.6, 12, dtype=np.complex64)[
    None
]  # sample positions along that line
EXIT_COST_WEIGHT = 2.0  # per squared deviation from the steering value toward the exit
EXIT_STEERING_GAIN = 0.9  # steering value per rad of bearing

MAX_SPEED, MIN_SPEED = 0.45, 0.28  # m/s
SPEED_RAMP = (0.6, 1.8)  # m of free distance straight ahead
# Free distances in m (straight ahead, on any path) below which the expert reverses or spins.
CAR_MIN_FREE_DISTANCES, DIFFERENTIAL_MIN_FREE_DISTANCES = (0.2, 0.5), (0.35, 0.7)

MIN_COMMAND_PERIOD = 0.06  # s


def _compute_ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(1.0, max(0.0, (value - zero_at) / (one_at - zero_at)))


def _compute_distance_field(building: BuildingSpec) -> NDArray[np.float32]:
    """Return the distance from each grid cell to the nearest obstacle, in m."""
    floor, resolution = building.floor_plan.floor, DISTANCE_FIELD_RESOLUTION
    *_, right, top = floor.bounds
    free_space = np.zeros((round(top / resolution) + 2, round(right / resolution) + 2), np.uint8)
    for polygon, value in [(floor, 1), *((box.outline, 0) for box in building.boxes)]:
        rings = [shapely.get_coordinates(ring) / resolution for ring in shapely.get_rings(polygon)]
        fixed_point_rings = [(ring * 2**SUBPIXEL_BITS).astype(np.int32) for ring in rings]
        cv2.fillPoly(free_space, fixed_point_rings, value, shift=SUBPIXEL_BITS)
    return np.asarray(cv2.distanceTransform(free_space, cv2.DIST_L2, 5) * resolution, np.float32)


class ExpertPolicy:
    """A local planner that scores a fixed set of candidate paths on a distance field."""

    def __init__(self, building: BuildingSpec, chassis: ChassisConfig) -> None:
        self._chassis = chassis
        self._distance_field = _compute_distance_field(building)
        self._hall_bounds = building.floor_plan.hall.bounds
        self._exit_targets = [
            complex(*corridor.get_point(EXIT_TARGET_DEPTH))
            for corridor in building.floor_plan.exits
        ]
        first, second = np.array(list(itertools.product(FIRST_ARC_STEERING, SECOND_ARC_STEERING))).T
        steering = np.repeat([first, second, 0 * first], SECTION_POINT_COUNTS, axis=0)
        rotations = steering * MAX_CURVATURE * PATH_POINT_SPACING
        headings = rotations.cumsum(axis=0)
        axle_points = (PATH_POINT_SPACING * np.exp(1j * (headings - rotations / 2))).cumsum(axis=0)
        front_points = axle_points + (chassis.front - chassis.width / 2) * np.exp(1j * headings)
        self._paths = front_points.astype(np.complex64)  # (points, paths) in the robot's frame
        self._initial_steering = first
        self._steering_costs = FIRST_ARC_COST * first**2 + SECOND_ARC_COST * second**2
        self._straight_path_index = int(self._steering_costs.argmin())

    def compute_action(self, pose: Pose) -> JoystickCommand:
        """Return the command for a robot at the true `pose`."""
        rotation = complex(math.cos(pose.heading), math.sin(pose.heading))
        clearances = self._sample_clearances(self._paths * rotation + complex(pose.x, pose.y))
        passability = np.minimum.accumulate(np.interp(clearances, PASSABILITY_RAMP, (0, 1)))
        # Normalize, so that a wall that is already close does not lower every score.
        passability /= max(passability[0].max(), 0.01)
        point_scores = passability * -np.expm1(-clearances / CLEARANCE_SATURATION)
        scores = PATH_POINT_SPACING * point_scores.sum(axis=0)
        confinement = _compute_ramp(scores.max(), *CONFINEMENT_RAMP)
        left_bonuses = (LEFT_BONUS + CONFINED_LEFT_BONUS * confinement) * self._initial_steering
        scores += left_bonuses - self._steering_costs - self._compute_exit_costs(pose)
        weights = np.exp((scores - scores.max()) / SOFTMAX_TEMPERATURE)
        steer = float(weights @ self._initial_steering / weights.sum())

        chassis = self._chassis
        free_ahead = PATH_POINT_SPACING * np.count_nonzero(
            passability[:, self._straight_path_index]
        )
        free_on_any_path = PATH_POINT_SPACING * passability.sum(axis=0).max()
        min_ahead, min_on_any_path = (
            CAR_MIN_FREE_DISTANCES if chassis.steered else DIFFERENTIAL_MIN_FREE_DISTANCES
        )
        if free_ahead < min_ahead or free_on_any_path < min_on_any_path:
            # Always rotate to the left: choosing a side would oscillate in a corner.
            if chassis.steered:
                return JoystickCommand(-1.0, -MIN_SPEED / chassis.max_speed)
            return JoystickCommand(1.0, 0.0)
        speed_increase = (MAX_SPEED - MIN_SPEED) * _compute_ramp(free_ahead, *SPEED_RAMP)
        speed = MIN_SPEED + speed_increase * (1 - abs(steer))
        if not chassis.steered:
            turn_rate = DIFFERENTIAL_CURVATURE_GAIN * steer * MAX_CURVATURE * speed
            steer = clamp(turn_rate / chassis.max_turn_rate)
        return JoystickCommand(steer, speed / chassis.max_speed)

    def _sample_clearances(self, points: NDArray[np.complex64]) -> NDArray:
        cells = points / DISTANCE_FIELD_RESOLUTION
        columns, rows = cells.real.copy(), cells.imag.copy()
        return cv2.remap(self._distance_field, columns, rows, cv2.INTER_LINEAR)

    def _compute_exit_costs(self, pose: Pose) -> NDArray[np.float64] | float:
        """Return each path's cost for not steering to the hall exit with the smallest bearing."""
        left, bottom, right, top = self._hall_bounds
        if not (left < pose.x < right and bottom < pose.y < top):
            return 0.0
        position, to_robot_frame = complex(pose.x, pose.y), cmath.rect(1, -pose.heading)
        exits = [cmath.polar((target - position) * to_robot_frame) for target in self._exit_targets]
        distance, bearing = min(exits, key=lambda polar: abs(polar[1]))
        line_points = position + EXIT_LINE_FRACTIONS * cmath.rect(distance, pose.heading + bearing)
        weight = (
            _compute_ramp(abs(bearing), *EXIT_BEARING_RAMP)
            * _compute_ramp(distance, *EXIT_DISTANCE_RAMP)
            * _compute_ramp(self._sample_clearances(line_points).min(), *EXIT_CLEARANCE_RAMP)
        )
        steering_errors = self._initial_steering - EXIT_STEERING_GAIN * bearing
        return EXIT_COST_WEIGHT * weight * steering_errors**2


class ExpertController(Controller):
    """The expert as a reference for trials. Unlike any other controller, it reads the true pose.

    Sensor data of any kind only triggers a command, at most once per MIN_COMMAND_PERIOD.
    """

    uses_sonar = True

    def __init__(self, config: PolicyConfig, backend: CorridorBackend) -> None:
        super().__init__(config)
        self._backend = backend
        self._expert = ExpertPolicy(backend.world, config.chassis)
        self._next_command_time = 0.0

    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        if now < self._next_command_time:
            return None
        self._next_command_time = now + MIN_COMMAND_PERIOD
        action = self._expert.compute_action(self._backend.pose)
        return VelocityStamped(sensor_data.stamp, self.config.chassis.joystick_to_velocity(action))

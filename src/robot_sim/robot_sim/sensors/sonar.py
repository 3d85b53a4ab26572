"""A model of HC-SR04 sonars: specular reflection, dropouts, false echoes."""

import cmath
import itertools
import math

import numpy as np

from robot_core.config.robot import (
    SONAR_FIELD_OF_VIEW,
    SONAR_MAX_RANGE,
    SONAR_MIN_RANGE,
    RobotConfig,
)
from robot_core.data_types import Pose, RangeReading
from robot_sim.builtin.ray_casting import WallSegments
from robot_sim.sensors.sonar_timing import NOMINAL_MODULE, SLOT_PERIOD, SonarModule, SonarScheduler

NOISE_SIGMA = 0.01  # m
MAX_INCIDENCE_TANGENT = math.tan(math.radians(45))  # between a ray and the surface normal
DROPOUT_PROBABILITY = 0.05
FALSE_ECHO_PROBABILITY = 0.01
RAY_ROTATIONS = [cmath.rect(1, SONAR_FIELD_OF_VIEW * step / 6) for step in range(-3, 4)]
CONE_EDGE_SLOPE = math.tan(SONAR_FIELD_OF_VIEW / 2)


class SonarArray:
    """The fitted sonars, of which at most one fires every SLOT_PERIOD."""

    def __init__(
        self,
        robot_config: RobotConfig,
        rng: np.random.Generator,
        module: SonarModule = NOMINAL_MODULE,
    ) -> None:
        self._rng = rng
        fitted = robot_config.sonar.fitted
        self._scheduler = SonarScheduler(fitted, module)
        self._mounts = {name: robot_config.get_sonar_pose(name) for name in fitted}
        self.next_ping_time = rng.uniform(0, SLOT_PERIOD) if fitted else math.inf

    def ping(self, pose: Pose, segments: WallSegments) -> list[RangeReading]:
        """Fire the next sonar of a robot at `pose`. An unused slot returns no reading."""

        def measure_distance(name: str) -> float:
            mount, cos, sin = self._mounts[name], math.cos(pose.heading), math.sin(pose.heading)
            x, y = pose.x + mount.x * cos - mount.y * sin, pose.y + mount.x * sin + mount.y * cos
            sensor_pose = Pose(x, y, pose.heading + mount.heading)
            return self._add_errors(compute_echo_distance(segments, sensor_pose))

        stamp, result = self.next_ping_time, self._scheduler.run_slot(measure_distance)
        self.next_ping_time += SLOT_PERIOD
        return [RangeReading(stamp, *result)] if result else []

    def _add_errors(self, distance: float) -> float:
        outcome = self._rng.random()
        if outcome < DROPOUT_PROBABILITY:
            return math.inf
        if outcome < DROPOUT_PROBABILITY + FALSE_ECHO_PROBABILITY:
            distance = self._rng.uniform(0, min(distance, SONAR_MAX_RANGE))
        distance += NOISE_SIGMA * self._rng.standard_normal()
        if distance < SONAR_MIN_RANGE:
            return -math.inf
        return distance if distance <= SONAR_MAX_RANGE else math.inf


def compute_echo_distance(segments: WallSegments, sensor_pose: Pose) -> float:
    """Return the distance in m to the nearest surface in the cone that echoes, or inf.

    With so few rays, plain Python is several times faster than `WallSegments.cast_rays`.
    """
    to_sensor_frame = cmath.rect(1, -sensor_pose.heading)
    origin = complex(sensor_pose.x, sensor_pose.y)
    distances, has_echo = [math.inf] * len(RAY_ROTATIONS), [False] * len(RAY_ROTATIONS)
    for start, end in segments.find_nearby(
        sensor_pose.x, sensor_pose.y, SONAR_MAX_RANGE + 5 * NOISE_SIGMA
    ):
        start, end = (start - origin) * to_sensor_frame, (end - origin) * to_sensor_frame
        # Seen from its front side, a segment runs from right to left.
        if start.imag > start.real * CONE_EDGE_SLOPE or end.imag < -end.real * CONE_EDGE_SLOPE:
            continue
        for index, ray in enumerate(RAY_ROTATIONS):
            ray_frame_start, ray_frame_end = start * ray, end * ray
            if ray_frame_start.imag <= 0 < ray_frame_end.imag:
                vector = ray_frame_end - ray_frame_start
                distance = ray_frame_start.real - ray_frame_start.imag * vector.real / vector.imag
                if 0 <= distance < distances[index]:
                    distances[index] = distance
                    has_echo[index] = abs(vector.real) <= vector.imag * MAX_INCIDENCE_TANGENT
    return min(itertools.compress(distances, has_echo), default=math.inf)

"""The trail, the junction decisions and the sonar echoes, as RViz markers in the odom frame."""

import cmath
from collections import deque

from robot_core.config.robot import SONAR_MAX_RANGE, RobotConfig
from robot_core.data_types import Pose, RangeReading
from robot_core.spatial_messages import ODOM_FRAME, Marker, MarkerShape
from robot_core.status.follower import FollowerStatus

TRAIL_SPACING = 0.03  # m
MAX_TRAIL_POINTS, MAX_ECHO_COUNT, MAX_JUNCTION_COUNT = 500, 200, 20
TRAIL_WIDTH, ECHO_DIAMETER, TEXT_HEIGHT = 0.006, 0.03, 0.05  # m
TRAIL_RGB, ECHO_RGB, TEXT_RGB = (0.2, 0.8, 1.0), (1.0, 0.3, 0.2), (1.0, 1.0, 0.3)


class MarkerHistory:
    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot
        self._pose = Pose(0.0, 0.0, 0.0)
        self._trail = deque([0j], MAX_TRAIL_POINTS)
        self._echoes = deque[complex](maxlen=MAX_ECHO_COUNT)
        self._junctions = deque[tuple[complex, str]](maxlen=MAX_JUNCTION_COUNT)
        self._decision = ""
        self._junction_count = 0

    def add_pose(self, pose: Pose) -> None:
        self._pose, position = pose, complex(pose.x, pose.y)
        if abs(position - self._trail[-1]) >= TRAIL_SPACING:
            self._trail.append(position)

    def add_range(self, reading: RangeReading) -> None:
        if reading.name in self._robot.sonar.fitted and 0 < reading.distance < SONAR_MAX_RANGE:
            sonar = self._robot.get_sonar_pose(reading.name)
            echo = complex(sonar.x, sonar.y) + cmath.rect(reading.distance, sonar.heading)
            self._echoes.append(self._convert_to_odom(echo))

    def add_follower_status(self, status: FollowerStatus) -> None:
        is_new = status.junctions > self._junction_count or status.decision != self._decision
        if status.decision and is_new:
            position = self._convert_to_odom(complex(self._robot.color.ahead))
            if self._junctions and status.junctions == self._junction_count:
                self._junctions.pop()  # a revised decision
            self._junctions.append((position, status.decision))
        self._decision, self._junction_count = status.decision, status.junctions

    def create_markers(self, stamp: float) -> list[Marker]:
        point_sets = (
            ("trail", MarkerShape.LINE_STRIP, self._trail, TRAIL_WIDTH, TRAIL_RGB),
            ("obstacles", MarkerShape.SPHERE_LIST, self._echoes, ECHO_DIAMETER, ECHO_RGB),
        )
        markers = [
            Marker(stamp, ODOM_FRAME, name, shape, list(points), size, rgb)
            for name, shape, points, size, rgb in point_sets
            if len(points) > 1
        ]
        return markers + [
            Marker(
                stamp, ODOM_FRAME, "junctions", MarkerShape.TEXT, [position], TEXT_HEIGHT, TEXT_RGB,
                index, text,
            )
            for index, (position, text) in enumerate(self._junctions)
        ]  # fmt: skip

    def _convert_to_odom(self, position: complex) -> complex:
        return complex(self._pose.x, self._pose.y) + position * cmath.rect(1, self._pose.heading)

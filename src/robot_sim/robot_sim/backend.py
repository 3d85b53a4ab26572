"""The interface of a simulated robot, as the runner, the virtual Uno and the node use it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import Frame, MotorDuty, Pose, SensorData, Velocity
from robot_sim.worlds.building import BuildingSpec
from robot_sim.worlds.course import CourseSpec

WorldSpec = CourseSpec | BuildingSpec
CalibrationTarget = Mapping[str, float]  # the fraction of each sensor's spot that a colour covers


@dataclass(frozen=True, slots=True)
class GroundTruth:
    """The true state of the robot. Evaluators may read it; controllers may not."""

    time: float  # s
    pose: Pose
    velocity: Velocity
    distance: float  # m travelled by the midpoint of the axle, in either direction
    contact_count: int  # separate collisions with a wall or a box


class SimulatorBackend(Protocol):
    """A robot body with its sensors in a world. Times are seconds on a clock that starts at 0."""

    @property
    def time(self) -> float: ...

    @property
    def world(self) -> WorldSpec: ...

    @property
    def has_camera(self) -> bool:
        """Whether `advance` returns camera frames."""

    def set_motors(self, duty: MotorDuty) -> None:
        """Apply `duty` from `time` on."""

    def set_color_sensors(self, config: ColorSensorConfig) -> None:
        """Set the integration time and gain of the colour sensors, if there are any."""

    def set_calibration_target(self, target: CalibrationTarget | None) -> None:
        """Make the colour sensors, if there are any, measure `target`. None selects the floor."""

    def set_pose(self, pose: Pose) -> None:
        """Teleport the robot to `pose`. The motors keep their speed."""

    def get_next_reading_time(self) -> float:
        """Return the time at which `advance` next returns sensor data."""

    def advance(self, until: float) -> list[SensorData]:
        """Simulate up to the time `until`, and return the sensor data that became available.

        Each item is stamped with its acquisition time. Frames are returned after the camera's
        latency.
        """

    def get_ground_truth(self) -> GroundTruth: ...

    def render_map(self, trail: NDArray[np.float64]) -> Frame:
        """Render a top view of the world, the robot and `trail`, which is (points, xy) in m."""

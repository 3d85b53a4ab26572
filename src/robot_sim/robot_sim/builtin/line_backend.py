"""The backend for line following: a differential drive with a row of colour sensors on a course."""

import math
from collections import deque
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import ColorReading, Frame, MotorDuty, Pose, SensorData
from robot_sim.backend import CalibrationTarget, GroundTruth
from robot_sim.builtin.course_map import render_course_map
from robot_sim.builtin.course_raster import CourseRaster
from robot_sim.dynamics import DEFAULT_DYNAMICS, DifferentialBody, DynamicsConfig
from robot_sim.sensors.color_sensor import ColorSensorModel, IntegrationWindow
from robot_sim.worlds.course import SURFACE_COLORS, CourseSpec
from robot_sim.worlds.course_generator import generate_course

POSE_HISTORY_CYCLES = 2.2  # the last finished integration began at most this many cycles ago
CALIBRATION_DURATION = 1.0  # s per target


class LineBackend:
    """A SimulatorBackend that reads each sensor's last finished integration once per cycle.

    Args:
        seed: Seeds the errors of the motors and sensors, the ambient light and the noise.
        color_sensor_config: The sensors' layout and initial settings.
        course: The world. None generates one from `seed`.
        dynamics: The true values of the motors and the body.
    """

    has_camera = False

    def __init__(
        self,
        seed: int,
        color_sensor_config: ColorSensorConfig,
        course: CourseSpec | None = None,
        *,
        dynamics: DynamicsConfig = DEFAULT_DYNAMICS,
    ) -> None:
        self.world = course or generate_course(seed)
        body_rng = np.random.default_rng([seed, *b"body"])
        self.body = DifferentialBody(self.world.start, dynamics, body_rng)
        self.time = 0.0
        sensor_rng = np.random.default_rng([seed, *b"optics"])
        self._sensor_model = ColorSensorModel(color_sensor_config, sensor_rng)
        if dynamics.sensor_offset is not None:
            color_sensor_config = color_sensor_config.with_overrides(
                {"ahead": dynamics.sensor_offset}
            )
        self._sensor_mounts = color_sensor_config.get_positions().tolist()
        self._calibration_target: CalibrationTarget | None = None
        self._pose_history = deque([(self.time, self.pose)])
        self._next_reading_time = self._sensor_model.cycle_period
        self._target_sampling_time = 0.0  # the clock of `sample_target`

    @property
    def pose(self) -> Pose:
        return self.body.pose

    @cached_property
    def _raster(self) -> CourseRaster:
        return CourseRaster(self.world, self.body.dynamics.spot_diameter)

    def set_motors(self, duty: MotorDuty) -> None:
        self.body.set_motors(duty)

    def set_color_sensors(self, config: ColorSensorConfig) -> None:
        self._sensor_model.configure(config)
        self._next_reading_time = self.time + self._sensor_model.cycle_period

    def set_calibration_target(self, target: CalibrationTarget | None) -> None:
        self._calibration_target = target

    def set_pose(self, pose: Pose) -> None:
        self.body.pose = pose
        self._pose_history = deque([(self.time, pose)])

    def randomize_lighting(self) -> None:
        """Resample the ambient light, and perturb the reflectance of each tape."""
        self._sensor_model.randomize_lighting()

    def sample_target(self, target: CalibrationTarget, duration: float) -> list[ColorReading]:
        """Return `duration` seconds of readings of `target`, without advancing `time`."""
        model, coverage = self._sensor_model, self._get_target_coverage(target)
        stamps = [
            self._target_sampling_time + model.cycle_period * (1 + index)
            for index in range(math.ceil(duration / model.cycle_period))
        ]
        self._target_sampling_time += model.cycle_period * len(stamps)
        return [
            ColorReading(stamp, model.compute_counts(coverage, model.get_windows(stamp)))
            for stamp in stamps
        ]

    def sample_calibration_counts(self) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
        """Return the counts over a white and over a black target, as (readings, sensors, RGBC)."""

        def sample_counts(color: str) -> NDArray[np.uint16]:
            readings = self.sample_target({color: 1.0}, CALIBRATION_DURATION)
            return np.array([reading.counts for reading in readings])

        return sample_counts("white"), sample_counts("black")

    def get_next_reading_time(self) -> float:
        return self._next_reading_time

    def advance(self, until: float) -> list[SensorData]:
        readings: list[SensorData] = []
        while self._next_reading_time <= until:
            self._move_body(self._next_reading_time)
            readings.append(self._read_sensors())
            self._next_reading_time += self._sensor_model.cycle_period
        self._move_body(until)
        return readings

    def get_ground_truth(self) -> GroundTruth:
        body = self.body
        return GroundTruth(self.time, body.pose, body.velocity, body.distance, contact_count=0)

    def render_map(self, trail: NDArray[np.float64]) -> Frame:
        return Frame(self.time, render_course_map(self.world, trail, self.pose))

    def _move_body(self, until: float) -> None:
        if until > self.time:
            self.body.move(until - self.time)
            self.time = until
            self._pose_history.append((until, self.body.pose))

    def _read_sensors(self) -> ColorReading:
        history = self._pose_history
        oldest_time = self.time - POSE_HISTORY_CYCLES * self._sensor_model.cycle_period
        while len(history) > 1 and history[1][0] < oldest_time:
            history.popleft()
        windows = self._sensor_model.get_windows(self.time)
        if self._calibration_target:
            coverage = self._get_target_coverage(self._calibration_target)
        else:
            coverage = self._compute_floor_coverage(windows)
        return ColorReading(self.time, self._sensor_model.compute_counts(coverage, windows))

    def _get_target_coverage(self, target: CalibrationTarget) -> NDArray[np.float64]:
        coverage = np.zeros((len(self._sensor_mounts), len(SURFACE_COLORS)))
        for color, fraction in target.items():
            coverage[:, SURFACE_COLORS.index(color)] = fraction
        return coverage

    def _compute_floor_coverage(self, windows: list[IntegrationWindow]) -> NDArray[np.float64]:
        sweeps = [
            (
                self._interpolate_sensor_position(mount, window.start_time),
                self._interpolate_sensor_position(mount, window.end_time),
            )
            for mount, window in zip(self._sensor_mounts, windows, strict=True)
        ]
        return self._raster.compute_coverage(np.array(sweeps).transpose(2, 0, 1))

    def _interpolate_sensor_position(self, mount: list[float], time: float) -> tuple[float, float]:
        """Return the world position at a recent `time` of the sensor at `mount`, which is xy."""
        time_before, before = self._pose_history[0]
        for time_after, after in self._pose_history:
            if time_after > time:
                break
            time_before, before = time_after, after
        interval = time_after - time_before
        fraction = (time - time_before) / interval if interval > 0 else 0.0
        heading = before.heading + fraction * (after.heading - before.heading)
        cos, sin = math.cos(heading), math.sin(heading)
        return (
            before.x + fraction * (after.x - before.x) + mount[0] * cos - mount[1] * sin,
            before.y + fraction * (after.y - before.y) + mount[0] * sin + mount[1] * cos,
        )

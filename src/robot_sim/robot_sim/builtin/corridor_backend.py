"""The backend for corridor driving: a body with a camera and sonars in a building."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from robot_core.config.robot import ColorSensorConfig, RobotConfig
from robot_core.data_types import CompressedFrame, Frame, MotorDuty, Pose, SensorData
from robot_core.sectors import SECTOR_BOUNDARY
from robot_sim.backend import CalibrationTarget, GroundTruth
from robot_sim.builtin.building_map import render_building_map
from robot_sim.builtin.materials import SceneMaterials
from robot_sim.builtin.textures import TEST_PATTERNS, TRAINING_PATTERNS
from robot_sim.dynamics import DEFAULT_DYNAMICS, CarBody, DifferentialBody, DynamicsConfig
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.sensors.camera import Camera, CameraStream
from robot_sim.sensors.sonar import SonarArray
from robot_sim.sensors.sonar_timing import NOMINAL_MODULE, SonarModule
from robot_sim.worlds.building import Box, BuildingSpec, create_rectangle
from robot_sim.worlds.building_generator import generate_building

FIRST_TEST_SEED = 1000  # seeds from here on use TEST_PATTERNS
MAX_COLLISION_CHECK_INTERVAL = 0.04  # s
CONTACT_RELEASE_CLEARANCE = 0.02  # m; a collision after this much clearance is a new contact


class CorridorBackend:
    """A SimulatorBackend in which walls and boxes stop the robot until it moves away from them.

    Args:
        seed: Seeds the start pose, the textures, the errors of motors and sensors, and the noise.
        robot_config: The kind of chassis, its outline and the fitted sonars.
        building: The world. None generates one from `seed`.
        start: The start pose. None samples one.
        camera: Capture frames periodically. `capture_frame` and `trigger_camera` work either way.
        latency_profile: The camera's latency and the kind of steering.
        variant: Selects another robot, start pose and set of textures in the same building.
        dynamics: The true values of the motors and the body.
        sonar_module: The sonars' behaviour after a ping with no echo.
    """

    def __init__(
        self,
        seed: int,
        robot_config: RobotConfig,
        *,
        building: BuildingSpec | None = None,
        start: Pose | None = None,
        camera: bool = True,
        latency_profile: LatencyProfile = ONBOARD,
        variant: int = 0,
        dynamics: DynamicsConfig = DEFAULT_DYNAMICS,
        sonar_module: SonarModule = NOMINAL_MODULE,
    ) -> None:
        # Reordering these generators changes the result of every seed.
        start_rng, body_rng, sonar_rng, self._camera_rng, stream_rng, self._material_rng = (
            np.random.default_rng([seed, variant, *b"corridor"]).spawn(6)
        )
        self._patterns = TEST_PATTERNS if seed >= FIRST_TEST_SEED else TRAINING_PATTERNS
        self._chassis = chassis = robot_config.chassis
        self._is_steering_quantized = latency_profile.three_position_steering and chassis.steered
        self.world = building or generate_building(seed)
        start = start or self.world.sample_start_pose(start_rng)
        self.body = (CarBody if chassis.steered else DifferentialBody)(start, dynamics, body_rng)
        self._sonars = SonarArray(robot_config, sonar_rng, sonar_module)
        self._stream = CameraStream(latency_profile, stream_rng, is_free_running=camera)
        self._camera: Camera | None = None
        self._bounding_radius = math.hypot(chassis.front, chassis.width / 2)
        self._min_clearance = 0.0  # m; a lower bound, which saves most exact collision checks
        self._is_in_contact = False
        self._contact_count = 0
        self.has_camera = camera
        self.time = 0.0
        if camera:
            self._get_camera()

    @property
    def pose(self) -> Pose:
        return self.body.pose

    @property
    def outline(self) -> shapely.Polygon:
        chassis = self._chassis
        return create_rectangle(self.pose, chassis.rear, chassis.front, chassis.width)

    @property
    def clearance(self) -> float:
        """The distance between the body and the nearest wall or box, in m."""
        return float(shapely.distance(self.outline, self.world.obstacles))

    def set_motors(self, duty: MotorDuty) -> None:
        if self._is_steering_quantized:
            steering = (duty.second > SECTOR_BOUNDARY) - (duty.second < -SECTOR_BOUNDARY)
            duty = MotorDuty(duty.first, steering)
        self.body.set_motors(duty)

    def set_color_sensors(self, config: ColorSensorConfig) -> None:
        """Do nothing: this robot has no colour sensors."""

    def set_calibration_target(self, target: CalibrationTarget | None) -> None:
        """Do nothing: this robot has no colour sensors."""

    def set_pose(self, pose: Pose) -> None:
        self.body.pose, self._min_clearance, self._is_in_contact = pose, 0.0, False

    def add_box(self, box: Box) -> None:
        """Add `box` to the world."""
        self.world = self.world.with_box(box)
        self._min_clearance = 0.0
        if self._camera:
            self._camera.renderer.add_box(box)

    def get_next_reading_time(self) -> float:
        return min(self._sonars.next_ping_time, self._stream.next_delivery_time)

    def advance(self, until: float) -> list[SensorData]:
        readings: list[SensorData] = []
        sonars, stream = self._sonars, self._stream
        while self.time < until:
            capture_time = stream.next_capture_time
            check_time = self.time + MAX_COLLISION_CHECK_INTERVAL
            self._move_body(min(until, sonars.next_ping_time, capture_time, check_time))
            if self.time >= sonars.next_ping_time:
                readings += sonars.ping(self.pose, self.world.segments)
            if self.time >= capture_time:
                self.trigger_camera()
        readings += stream.dequeue_frames(self.time)
        return readings

    def get_ground_truth(self) -> GroundTruth:
        body = self.body
        return GroundTruth(self.time, body.pose, body.velocity, body.distance, self._contact_count)

    def capture_frame(self) -> CompressedFrame:
        """Return the camera's image at `time`, with every error but its latency."""
        return self._get_camera().capture_frame(self.time, self.pose, self.body.velocity.angular)

    def trigger_camera(self) -> CompressedFrame:
        """Return `capture_frame()`, which `advance` also returns after the camera's latency."""
        frame = self.capture_frame()
        self._stream.enqueue_frame(frame)
        return frame

    def render_floor_mask(self) -> NDArray[np.bool_]:
        """Return which pixels of `capture_frame` show the floor."""
        return self._get_camera().render_floor_mask(self.pose)

    def render_map(self, trail: NDArray[np.float64]) -> Frame:
        return Frame(self.time, render_building_map(self.world, trail, self.outline))

    def _get_camera(self) -> Camera:
        """Return the camera. It is created on first use, because generating textures is slow."""
        if self._camera is None:
            materials = SceneMaterials(self.world, self._patterns, self._material_rng)
            self._camera = Camera(self.world, materials, self._chassis, self._camera_rng)
        return self._camera

    def _move_body(self, until: float) -> None:
        """Move the body up to the time `until`, and undo the motion if it ends in a collision."""
        body = self.body
        previous_pose, previous_distance = body.pose, body.distance
        body.move(until - self.time)
        self.time = until
        corner_arc_length = abs(body.pose.heading - previous_pose.heading) * self._bounding_radius
        self._min_clearance -= body.distance - previous_distance + corner_arc_length
        if self._min_clearance > 0:
            return
        self._min_clearance = self.clearance
        if self._min_clearance == 0:
            self._contact_count += not self._is_in_contact
            self._is_in_contact = True
            body.pose, body.distance = previous_pose, previous_distance
        elif self._min_clearance > CONTACT_RELEASE_CLEARANCE:
            self._is_in_contact = False

"""The MuJoCo backend: the corridor robot in a furnished building, with a random camera."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_core.config.robot import RobotConfig
from robot_core.data_types import CompressedFrame, Pose, RangeReading
from robot_sim.builtin.corridor_backend import FIRST_TEST_SEED, CorridorBackend
from robot_sim.builtin.ray_casting import WallSegments
from robot_sim.dynamics import DEFAULT_DYNAMICS, DynamicsConfig
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.rooms.interior import add_architecture, add_floor_markings, offset_pose
from robot_sim.rooms.lens import Lens, Viewpoint, sample_color_shading
from robot_sim.rooms.scene_builder import Scene, SceneBuilder, Surface
from robot_sim.rooms.scene_renderer import RenderedView, SceneRenderer
from robot_sim.rooms.texture_library import Image, TextureLibrary
from robot_sim.sensors.camera import IMAGE_HEIGHT, IMAGE_WIDTH, CameraStream, ImageSensor
from robot_sim.sensors.sonar import SonarArray
from robot_sim.worlds import pedestrian
from robot_sim.worlds.building import BuildingSpec
from robot_sim.worlds.room_generator import Bin, RoomSpec, generate_room

MOUNT_HEIGHT_RANGE = (0.08, 0.25)  # m
PITCH_RANGE = (math.radians(-15), math.radians(3))
FIELD_OF_VIEW_RANGE = (math.radians(55), math.radians(110))
MAX_DISTORTION = 0.6  # of the widest lens; see Lens
RENDER_SIZE = (224, 168)  # px
EXPOSURE_RANGE = (70.0, 140.0)  # mean gray level that the automatic exposure holds
MAX_EXPOSURE_GAIN = 4.0
RUG_COUNT, TAPE_COUNT = 6, 5
MIN_ECHO_HEIGHT = 0.08  # m; a sonar's beam passes over a lower object
ECHO_HOLD_RANGE = (0.038, 0.2)  # s for which a module that heard no echo ignores its trigger
PEDESTRIAN_BODY = "pedestrian"
TABLE_TOP_THICKNESS = 0.03  # m


class RoomBackend(CorridorBackend):
    """A SimulatorBackend whose frames MuJoCo draws. Motion and contacts are CorridorBackend's.

    Args:
        seed: Seeds the room and the robot. Seeds from FIRST_TEST_SEED on use the test textures.
        dead_ends: Whether the floor plan has dead ends.

    Attributes:
        lens, mount: The true camera, of which a controller is told nothing. The mount's pose is
            relative to the robot.
    """

    def __init__(
        self,
        seed: int,
        robot_config: RobotConfig,
        textures: TextureLibrary,
        *,
        dead_ends: bool = True,
        camera: bool = True,
        latency_profile: LatencyProfile = ONBOARD,
        dynamics: DynamicsConfig = DEFAULT_DYNAMICS,
    ) -> None:
        room = generate_room(seed, dead_ends)
        super().__init__(
            seed,
            robot_config,
            building=room.building,
            camera=False,
            latency_profile=latency_profile,
            dynamics=dynamics,
        )
        scene_rng, rng, stream_rng, sonar_rng, pedestrian_rng = np.random.default_rng(
            [seed, *b"mujoco"]
        ).spawn(5)
        self.has_camera = camera
        self._stream = CameraStream(latency_profile, stream_rng, is_free_running=camera)
        self.pedestrian = pedestrian.Pedestrian(self.world, self.pose, pedestrian_rng)
        self._sonars = _RoomSonarArray(robot_config, self.world, self.pedestrian, sonar_rng)
        size, field_of_view = (IMAGE_WIDTH, IMAGE_HEIGHT), rng.uniform(*FIELD_OF_VIEW_RANGE)
        distortion = rng.uniform(0, MAX_DISTORTION) * (field_of_view / FIELD_OF_VIEW_RANGE[1]) ** 2
        self.lens = Lens(size, field_of_view, distortion)
        chassis = robot_config.chassis
        position = Pose(chassis.front - rng.uniform(0, chassis.length / 2), 0, 0)
        self.mount = Viewpoint(
            position, rng.uniform(*MOUNT_HEIGHT_RANGE), rng.uniform(*PITCH_RANGE)
        )
        self._shading = sample_color_shading(rng, size)
        self._exposure = rng.uniform(*EXPOSURE_RANGE)
        self._sensor = ImageSensor(self.lens.focal_length * IMAGE_WIDTH, rng)
        photographs = textures.test if seed >= FIRST_TEST_SEED else textures.training
        self._renderer = SceneRenderer(
            _build_scene(room, photographs, scene_rng), RENDER_SIZE, scene_rng
        )

    @property
    def clearance(self) -> float:
        """The distance between the body and the nearest obstacle or the pedestrian, in m."""
        return min(super().clearance, self.outline.distance(self.pedestrian.box.outline))

    def capture_frame(self) -> CompressedFrame:
        levels = self._render_view(annotate=False).levels * self._shading
        gain = min(MAX_EXPOSURE_GAIN, self._exposure / (float(levels.mean()) + 1))
        bgr = np.clip(levels * gain, 0, 255).astype(np.uint8)
        return self._sensor.expose_frame(self.time, bgr, self.body.velocity.angular)

    def render_floor_mask(self) -> NDArray[np.bool_]:
        return self._render_view(annotate=True).floor_coverage > 127

    def _render_view(self, annotate: bool) -> RenderedView:
        self._renderer.move_body(PEDESTRIAN_BODY, self.pedestrian.pose)
        viewpoint = replace(self.mount, pose=offset_pose(self.pose, self.mount.pose.x))
        return self._renderer.render_view(viewpoint, self.lens, annotate)

    def _move_body(self, until: float) -> None:
        self.pedestrian.walk(until - self.time, self.outline)
        self._min_clearance = 0.0  # the bound does not hold for an obstacle that moves
        super()._move_body(until)


class _RoomSonarArray(SonarArray):
    """Sonars that hear the pedestrian, miss low objects, and stay busy after a missing echo."""

    def __init__(
        self,
        robot_config: RobotConfig,
        building: BuildingSpec,
        person: pedestrian.Pedestrian,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(robot_config, rng)
        tall_boxes = tuple(box for box in building.boxes if box.height >= MIN_ECHO_HEIGHT)
        self._segments = replace(building, boxes=tall_boxes).segments
        self._person = person
        self._hold_duration = rng.uniform(*ECHO_HOLD_RANGE)
        self._ready_times = dict.fromkeys(robot_config.sonar.fitted, 0.0)

    def ping(self, pose: Pose, segments: WallSegments) -> list[RangeReading]:
        readings = super().ping(pose, _CombinedSegments(self._segments, self._person.box.segments))
        readings = [item for item in readings if item.stamp >= self._ready_times[item.name]]
        for reading in readings:
            if reading.distance == math.inf:
                self._ready_times[reading.name] = reading.stamp + self._hold_duration
        return readings


class _CombinedSegments(WallSegments):
    """Finds the segments of several sets, without the cost of joining them."""

    def __init__(self, *parts: WallSegments) -> None:
        self._parts = parts

    def find_nearby(self, x: float, y: float, radius: float) -> list[Any]:
        return [segment for part in self._parts for segment in part.find_nearby(x, y, radius)]


def _build_scene(room: RoomSpec, photographs: tuple[Image, ...], rng: np.random.Generator) -> Scene:
    builder = SceneBuilder(room.building.floor_plan.floor, photographs, (), rng)
    add_architecture(builder)
    add_floor_markings(builder, RUG_COUNT, TAPE_COUNT)
    for box in room.building.boxes:
        shape = "CYLINDER" if isinstance(box, Bin) else "BOX"
        size = (box.length, box.width, box.height)
        builder.add_solid(shape, box.center, 0, size, builder.sample_material(Surface.OBJECT))
        builder.footprints.append(box.outline)
    for table in room.tables:
        size = (table.length, table.width, TABLE_TOP_THICKNESS)
        material = builder.sample_material(Surface.OBJECT)
        builder.add_solid("BOX", table.center, table.height, size, material)
    builder.add_movable_body(PEDESTRIAN_BODY)
    shoe, cloth = builder.sample_material(Surface.PAINT), builder.sample_material(Surface.OBJECT)
    foot_width = pedestrian.WIDTH / 3
    for left in (-foot_width, foot_width):
        foot, shoe_size = Pose(0, left, 0), (pedestrian.LENGTH, foot_width, 0.12)
        builder.add_solid("ELLIPSOID", foot, -0.03, shoe_size, shoe, PEDESTRIAN_BODY)
        leg_size = (foot_width, foot_width, pedestrian.HEIGHT / 2)
        builder.add_solid("CYLINDER", Pose(-0.05, left, 0), 0.05, leg_size, cloth, PEDESTRIAN_BODY)
    torso_size = (pedestrian.LENGTH, 0.45, pedestrian.HEIGHT - 0.7)
    builder.add_solid("ELLIPSOID", Pose(0, 0, 0), 0.7, torso_size, cloth, PEDESTRIAN_BODY)
    return builder.compile_scene()

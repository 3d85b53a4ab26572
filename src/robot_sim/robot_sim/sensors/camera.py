"""A low-cost camera: misalignment, blur, noise, JPEG compression, latency and stalls."""

import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import CompressedFrame, Frame, Pose
from robot_core.images import decode_image, encode_jpeg
from robot_sim.builtin.materials import SceneMaterials
from robot_sim.builtin.renderer import PinholeCamera, Renderer
from robot_sim.latency_profiles import LatencyProfile
from robot_sim.worlds.building import BuildingSpec

IMAGE_WIDTH, IMAGE_HEIGHT = 160, 120  # pixels
HORIZONTAL_FIELD_OF_VIEW = math.radians(70)
FOCAL_LENGTH = IMAGE_WIDTH / 2 / math.tan(HORIZONTAL_FIELD_OF_VIEW / 2)  # pixels
MOUNT_HEIGHT = 0.15  # m
FRAME_PERIOD = 1 / 15  # s
MAX_PITCH_ERROR = math.radians(3)
MAX_YAW_ERROR = math.radians(2)
BLUR_SIGMA_RANGE = (0.4, 0.9)  # pixels
EXPOSURE_TIME = 0.02  # s; sets the motion blur while turning
NOISE_SIGMA_RANGE = (2.0, 6.0)  # grey levels
NOISE_OFFSET = 128  # added to the noise, to store it as unsigned bytes
JPEG_QUALITY_RANGE = (50, 90)
STALL_DURATION_RANGE = (0.2, 0.6)  # s
RENDER_MARGIN = 4  # pixels beyond each edge, which the pitch error brings into the frame


class ImageSensor:
    """Adds blur, noise and JPEG loss that are sampled from `rng`. `focal_length` is in pixels."""

    def __init__(self, focal_length: float, rng: np.random.Generator) -> None:
        self._focal_length, self._rng = focal_length, rng
        self._blur_sigma = rng.uniform(*BLUR_SIGMA_RANGE)
        self._jpeg_quality = int(rng.integers(*JPEG_QUALITY_RANGE))
        # Each frame reads its noise from a random offset in this buffer.
        unit_noise = rng.standard_normal(2 * IMAGE_HEIGHT * IMAGE_WIDTH * 3, np.float32)
        noise = unit_noise * rng.uniform(*NOISE_SIGMA_RANGE)
        self._noise_buffer = (noise.round() + NOISE_OFFSET).astype(np.uint8)
        cv2.setNumThreads(1)  # on frames this small, threads cost more than they save

    def expose_frame(self, stamp: float, image: NDArray, angular_speed: float) -> CompressedFrame:
        """Return the BGR `image` as seen while turning at `angular_speed`, in rad/s."""
        motion_sigma = abs(angular_speed) * EXPOSURE_TIME * self._focal_length / math.sqrt(12)
        kernel_size = (5 if motion_sigma > self._blur_sigma else 3), 3
        horizontal_sigma = math.hypot(self._blur_sigma, motion_sigma)
        image = cv2.GaussianBlur(image, kernel_size, horizontal_sigma, sigmaY=self._blur_sigma)
        noise_start = int(self._rng.random() * image.size)
        noise = self._noise_buffer[noise_start : noise_start + image.size].reshape(image.shape)
        bgr = np.asarray(cv2.addWeighted(image, 1, noise, 1, -NOISE_OFFSET), np.uint8)
        return encode_jpeg(Frame(stamp, bgr), self._jpeg_quality)


class Camera:
    """Renders frames with errors sampled from `rng`. It is mounted on the body's front half."""

    def __init__(
        self,
        building: BuildingSpec,
        materials: SceneMaterials,
        chassis: ChassisConfig,
        rng: np.random.Generator,
    ) -> None:
        self._forward_offset = chassis.front - rng.uniform(0, chassis.length / 2)
        self._yaw = rng.uniform(-MAX_YAW_ERROR, MAX_YAW_ERROR)
        pitch = rng.uniform(-MAX_PITCH_ERROR, MAX_PITCH_ERROR)
        self.horizon = 0.5 + FOCAL_LENGTH * math.tan(pitch) / IMAGE_HEIGHT  # fraction of the height
        level_camera = PinholeCamera(
            width=IMAGE_WIDTH + 2 * RENDER_MARGIN,
            height=IMAGE_HEIGHT + 2 * RENDER_MARGIN,
            focal_length=FOCAL_LENGTH,
            horizon_row=IMAGE_HEIGHT // 2 + RENDER_MARGIN + round(FOCAL_LENGTH * math.tan(pitch)),
            mount_height=MOUNT_HEIGHT,
        )
        self.renderer = Renderer(building, materials, level_camera)
        self._pitch_maps = _compute_pitch_maps(level_camera, pitch)
        self._sensor = ImageSensor(FOCAL_LENGTH, rng)

    def capture_frame(self, stamp: float, pose: Pose, angular_speed: float) -> CompressedFrame:
        """Return the frame of a robot at `pose` that turns at `angular_speed`, in rad/s."""
        level_image = self.renderer.render(self._get_camera_pose(pose))
        pitched_image = cv2.remap(level_image, *self._pitch_maps, cv2.INTER_LINEAR)
        image = cv2.cvtColor(pitched_image, cv2.COLOR_BGRA2BGR)
        return self._sensor.expose_frame(stamp, image, angular_speed)

    def render_floor_mask(self, pose: Pose) -> NDArray[np.bool_]:
        """Return which pixels show the floor, for a robot at `pose`."""
        level_mask = self.renderer.render_floor_mask(self._get_camera_pose(pose)).view(np.uint8)
        return cv2.remap(level_mask, *self._pitch_maps, cv2.INTER_NEAREST).astype(bool)

    def _get_camera_pose(self, robot_pose: Pose) -> Pose:
        return Pose(
            robot_pose.x + self._forward_offset * math.cos(robot_pose.heading),
            robot_pose.y + self._forward_offset * math.sin(robot_pose.heading),
            robot_pose.heading + self._yaw,
        )


def _compute_pitch_maps(
    level_camera: PinholeCamera, pitch: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the `cv2.remap` maps from the image of `level_camera` to one `pitch` rad upward."""
    image_center = np.array([IMAGE_HEIGHT - 1, IMAGE_WIDTH - 1])[:, None, None] / 2
    y, x = np.mgrid[:IMAGE_HEIGHT, :IMAGE_WIDTH] - image_center
    cos, sin = math.cos(pitch), math.sin(pitch)
    depth = cos + y / FOCAL_LENGTH * sin
    columns = (level_camera.width - 1) / 2 + x / depth
    rows = level_camera.horizon_row - 0.5 + (y * cos - FOCAL_LENGTH * sin) / depth
    return columns.astype(np.float32), rows.astype(np.float32)


class CameraStream:
    """Schedules the capture and the delivery of frames. No frame is captured during a stall.

    Unless `is_free_running`, it schedules no captures and only delays the frames it is given.
    """

    def __init__(
        self, profile: LatencyProfile, rng: np.random.Generator, is_free_running: bool
    ) -> None:
        self._profile = profile
        self._rng = rng
        self._queue: deque[tuple[float, CompressedFrame]] = deque()  # (delivery time, frame)
        self.next_capture_time = rng.uniform(0, FRAME_PERIOD) if is_free_running else math.inf

    @property
    def next_delivery_time(self) -> float:
        if self._queue:
            return self._queue[0][0]
        return self.next_capture_time + self._profile.camera_delay

    def enqueue_frame(self, frame: CompressedFrame) -> None:
        """Schedule the delivery of `frame`, and the next capture."""
        profile, rng = self._profile, self._rng
        delivery_time = frame.stamp + profile.camera_delay + profile.camera_jitter * rng.random()
        self._queue.append((delivery_time, frame))
        self.next_capture_time += FRAME_PERIOD
        if profile.stall_period and rng.random() < FRAME_PERIOD / profile.stall_period:
            self.next_capture_time += rng.uniform(*STALL_DURATION_RANGE)

    def dequeue_frames(self, now: float) -> list[Frame]:
        """Remove and decode the frames that are due at the time `now`."""
        frames = []
        while self._queue and self._queue[0][0] <= now:
            frames.append(decode_image(self._queue.popleft()[1]))
        return frames

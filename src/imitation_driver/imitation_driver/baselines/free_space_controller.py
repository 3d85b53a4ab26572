"""The `edges` and `floor` controllers. They differ only in how they detect the floor boundary."""

import math

from imitation_driver.baselines.edge_detector import EdgeBoundaryDetector
from imitation_driver.baselines.ground_projection import (
    BoundaryDetector,
    CameraEstimator,
    FloorBoundary,
    GroundProjector,
)
from imitation_driver.baselines.lane_selector import LaneSelector
from imitation_driver.baselines.local_planner import TurnController
from imitation_driver.baselines.segmentation.inference import FloorSegmenter
from imitation_driver.baselines.segmentation.model_file import (
    BUNDLED_MODEL_PATH,
    TRAIN_FLOOR_COMMAND,
)
from imitation_driver.baselines.visualization import render_boundary
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from imitation_driver.controllers.camera_monitor import CameraMonitor
from imitation_driver.controllers.reverse_clearance import ReverseClearance
from imitation_driver.policy.preprocessing import Image
from robot_core.component import DEFAULT_CONTEXT, ComponentContext
from robot_core.data_types import Frame, RangeReading, SensorData, VelocityStamped

MAX_FRAME_INTERVAL = 0.25  # s; the longest that the robot is assumed to follow one command


class FreeSpaceController(Controller):
    """Projects the floor boundary to obstacles, and steers into the longest free lane."""

    uses_sonar = True  # only to distinguish a plain wall from a covered lens
    reverse_clearance: ReverseClearance

    def __init__(
        self, config: PolicyConfig, detector: BoundaryDetector, context: ComponentContext
    ) -> None:
        super().__init__(config)
        self.reverse_clearance = ReverseClearance()
        self._detector = detector
        self._camera_monitor = CameraMonitor(context.get_clock_skew)
        self._projector = GroundProjector(config.view)
        self._camera_estimator = CameraEstimator()
        self._lane_selector = LaneSelector(config.chassis, config.view.width)
        self._turn_controller = TurnController()
        self._last_frame_time = math.inf
        self._bgr: Image | None = None
        self._boundary: FloorBoundary | None = None

    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        monitor, turn_controller = self._camera_monitor, self._turn_controller
        if isinstance(sensor_data, RangeReading):
            monitor.update_range(sensor_data)
        if not isinstance(sensor_data, Frame) or not monitor.is_fresh(sensor_data, now):
            return None
        frame = sensor_data
        interval = max(0.0, min(now - self._last_frame_time, MAX_FRAME_INTERVAL))
        self._lane_selector.apply_motion(turn_controller.velocity, interval)
        self._last_frame_time, self._bgr, self._boundary = now, frame.bgr, None
        if fault := monitor.detect_fault(frame, now):
            turn_controller.stop(fault)
        else:
            height, width = frame.bgr.shape[:2]
            self._boundary = self._detector.detect_boundary(frame.bgr)
            self._update_camera(self._boundary)
            obstacles = self._projector.project_boundary(self._boundary, height / width)
            free_space = self._lane_selector.estimate_free_space(obstacles)
            turn_controller.update(
                free_space, self.config, self.reverse_clearance.get_distance(now)
            )
        self.stop_reason = turn_controller.stop_reason
        return VelocityStamped(frame.stamp, turn_controller.velocity)

    def _update_camera(self, boundary: FloorBoundary) -> None:
        measured = self._detector.camera_geometry
        if measured and self.config.view.estimate:
            self._projector.camera = self._camera_estimator.update_estimate(measured, boundary)
            self._lane_selector.field_of_view = self._projector.camera.field_of_view

    def render_debug_image(self) -> Image | None:
        if self._bgr is None or self._boundary is None:
            return self._bgr
        joystick = self.config.chassis.velocity_to_joystick(self._turn_controller.velocity)
        return render_boundary(self._bgr, self._detector, self._boundary, joystick)


class EdgeController(FreeSpaceController):
    """Detects the boundary with Canny edges."""

    def __init__(
        self, config: PolicyConfig, *, context: ComponentContext = DEFAULT_CONTEXT
    ) -> None:
        super().__init__(config, EdgeBoundaryDetector(config.view), context)


class SegmentationController(FreeSpaceController):
    """Detects the boundary with the floor model in `config.model`, or with the bundled one."""

    training_command = TRAIN_FLOOR_COMMAND

    def __init__(
        self, config: PolicyConfig, *, context: ComponentContext = DEFAULT_CONTEXT
    ) -> None:
        segmenter = FloorSegmenter(config.model or BUNDLED_MODEL_PATH)
        super().__init__(config, segmenter, context)
        self.is_simulation_only = segmenter.metadata.simulated

"""The `simulator` node: a virtual Uno on a pseudo-terminal, a camera and a top-view map."""

import cmath
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robot_core import topics
from robot_core.data_types import Frame, Pose
from robot_core.images import encode_jpeg
from robot_core.ros.node import RobotNode
from robot_core.ros.runtime import run_node
from robot_core.spatial_messages import OdometryEstimate
from robot_sim.backend_factory import create_backend
from robot_sim.config import SimulatorConfig
from robot_sim.map_view import Trail
from robot_sim.virtual_uno.firmware_model import VirtualUno
from robot_sim.virtual_uno.pty_server import PtyServer

TRAIL_UPDATE_PERIOD = 0.05  # s
MAP_PUBLISH_PERIOD = 0.25  # s


class SimulatorNode(RobotNode[SimulatorConfig]):
    """The virtual Uno's thread advances `backend`: hold `server.lock` to change its state."""

    def __init__(self, **options: Any) -> None:
        super().__init__("simulator", SimulatorConfig, **options)
        self.backend = create_backend(self.config)
        if self.backend.has_camera:
            self._image_publisher = self.create_typed_publisher(topics.IMAGE)
            self._compressed_publisher = self.create_typed_publisher(topics.IMAGE_COMPRESSED)
        self._start_pose = self.backend.get_ground_truth().pose
        self._trail = Trail(self._start_pose)
        self._truth_publisher = self.create_typed_publisher(topics.SIM_GROUND_TRUTH)
        self._map_publisher = self.create_typed_publisher(topics.SIM_MAP)
        self.apply_config(self.config)
        self.create_steady_timer(TRAIL_UPDATE_PERIOD, self._update_trail)
        self.create_steady_timer(MAP_PUBLISH_PERIOD, self._publish_map)
        self.uno = VirtualUno(self.backend, self.config.robot, self._publish_frame)
        self.server = PtyServer(self.uno, Path(self.config.port))

    def apply_config(self, config: SimulatorConfig) -> None:
        self.backend.set_calibration_target(None if config.card == "none" else {config.card: 1.0})

    def close(self) -> None:
        self.server.close()

    def render_map(self) -> Frame:
        """Render a top view of the world with the robot and its trail."""
        return replace(self.backend.render_map(self._trail.get_points()), stamp=self.get_stamp())

    def _update_trail(self) -> None:
        truth, start = self.backend.get_ground_truth(), self._start_pose
        self._trail.add(truth.pose)
        if self._truth_publisher.has_subscribers:  # relative to the start, as `odom` is
            offset = complex(truth.pose.x - start.x, truth.pose.y - start.y)
            position = offset * cmath.rect(1, -start.heading)
            pose = Pose(position.real, position.imag, truth.pose.heading - start.heading)
            covariance = np.zeros((3, 3))
            self._truth_publisher.publish(
                OdometryEstimate(self.get_stamp(), pose, truth.velocity, covariance, covariance)
            )

    def _publish_frame(self, frame: Frame) -> None:
        """Convert the stamp of `frame` from the backend's clock to the node's, and publish it."""
        frame_age = self.backend.time - frame.stamp
        frame = replace(frame, stamp=max(0.0, self.get_stamp() - frame_age))
        if self._image_publisher.has_subscribers:
            self._image_publisher.publish(frame)
        if self._compressed_publisher.has_subscribers:
            self._compressed_publisher.publish(encode_jpeg(frame))

    def _publish_map(self) -> None:
        if self._map_publisher.has_subscribers:
            self._map_publisher.publish(encode_jpeg(self.render_map()))


def main() -> int:
    return run_node(SimulatorNode)

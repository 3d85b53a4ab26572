"""Two baseline followers with one binary input per sensor. Both use our classifier and routes."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

from line_follower.config import FollowerConfig
from line_follower.estimation.odometry import FollowerOdometry, OdometryTuning
from line_follower.routing.route import parse_route
from robot_core import topics
from robot_core.component import Component, Output, Publication
from robot_core.data_types import STOP, ColorClasses, Level, Velocity, VelocityStamped
from robot_core.geometry import clamp
from robot_core.status.base import NodeStatus

BLOG_SENSOR_OVERRIDES = {"color.integration": 0.154, "color.gain": 1}
MAX_SWEEP_COUNT = 2  # one to each side


@dataclass(frozen=True)
class BaselineTuning:
    """The line's offset, which is the controller's error, is in sensor spacings."""

    speed: float  # m/s on a straight line
    proportional_gain: float  # rad/s per unit of error
    slowdown_gain: float  # fraction of `speed` that is subtracted per unit of error
    search_turn_rate: float  # rad/s
    side_memory_distance: float  # m for which an outer sensor's detection gives the search side
    gap_distance: float  # m of straight driving without a line, before a search
    sweep_angle: float  # rad to each side
    centering_gain: float  # drives the axle to where the sensors last detected the line
    next_color_threshold: float  # m of the next colour that advance the route
    derivative_gain: float = 0.0  # rad per unit of error
    derivative_filter_time: float = 0.01  # s


class PdFollower(Component[FollowerConfig]):
    """PD control of the mean position of the sensors that detect an allowed colour.

    Without a detection, it turns toward the outer sensor that last had one. If neither had one
    recently, it first drives straight, to cross a gap. It is always armed, and reports no state.
    """

    name = "follower"
    status_topic = topics.LINE_STATE

    def __init__(self, config: FollowerConfig, tuning: BaselineTuning) -> None:
        super().__init__(config)
        self._tuning = tuning
        self._route = parse_route(config.route)
        self._odometry = FollowerOdometry(config.chassis, OdometryTuning())
        self._last_detection_pose = self._last_off_center_pose = self._odometry.pose
        self._search_side = 0  # 1 is left, -1 is right, and 0 is unknown
        self._sweep_count, self._next_color_distance = 0, 0.0
        self._filtered_error, self._last_error_time = 0.0, -math.inf
        self.publications = (topics.CMD_LINE,)
        self.subscriptions = {topics.COLOR_CLASSES: self._handle_color_classes}

    def get_status(self, now: float) -> NodeStatus:
        return NodeStatus(level=Level.OK, message="A baseline is driving.")

    def _handle_color_classes(self, classes: ColorClasses, now: float) -> Sequence[Output]:
        self._odometry.update(now)
        self._odometry.command = command = self._compute_command(classes.labels, now)
        return (Publication(topics.CMD_LINE, VelocityStamped(classes.stamp, command)),)

    def _compute_command(self, labels: list[str], now: float) -> Velocity:
        if self._sweep_count >= MAX_SWEEP_COUNT:
            return STOP
        pose = self._odometry.pose
        if any(label in self._route.next_colors for label in labels):
            self._next_color_distance += abs(pose.origin - self._last_detection_pose.origin)
        elif any(label in self._route.allowed_colors for label in labels):
            self._next_color_distance = 0.0
        if self._next_color_distance >= self._tuning.next_color_threshold:
            self._route, self._next_color_distance = self._route.with_next_step(), 0.0
        allowed_colors = self._route.allowed_colors
        offsets = [1 - index for index, label in enumerate(labels) if label in allowed_colors]
        if not offsets:
            return self._compute_search_command()
        self._last_detection_pose, self._sweep_count = pose, 0
        if error := sum(offsets) / len(offsets):
            self._search_side, self._last_off_center_pose = (1 if error > 0 else -1), pose
        return self._compute_steering_command(error, now)

    def _compute_steering_command(self, error: float, now: float) -> Velocity:
        tuning, interval = self._tuning, min(now - self._last_error_time, 1.0) + 1e-6
        alpha = -math.expm1(-interval / tuning.derivative_filter_time)
        error_change = (error - self._filtered_error) * alpha
        self._filtered_error, self._last_error_time = self._filtered_error + error_change, now
        derivative_term = tuning.derivative_gain * error_change / interval
        linear = tuning.speed * (1 - tuning.slowdown_gain * abs(error))
        return Velocity(linear, tuning.proportional_gain * error + derivative_term)

    def _compute_search_command(self) -> Velocity:
        tuning, pose, detection_pose = self._tuning, self._odometry.pose, self._last_detection_pose
        centered_distance = abs(detection_pose.origin - self._last_off_center_pose.origin)
        is_side_known = self._search_side and centered_distance < tuning.side_memory_distance
        if not (is_side_known or self._sweep_count):
            if detection_pose.to_local(pose.origin).real < tuning.gap_distance:
                return Velocity(tuning.speed)
            if self._route.is_complete:
                self._sweep_count = MAX_SWEEP_COUNT
                return STOP
            self._search_side, self._last_off_center_pose = self._search_side or 1, detection_pose
        side = -self._search_side if self._sweep_count else self._search_side
        if side * cmath.phase(pose.direction / detection_pose.direction) > tuning.sweep_angle:
            self._sweep_count += 1
        sensor_distance = self.config.color.ahead
        position_error = pose.to_local(detection_pose.to_world(sensor_distance)).real
        throttle = clamp(tuning.centering_gain * (position_error / sensor_distance))
        return Velocity(throttle * tuning.speed, side * tuning.search_turn_rate)


class BlogFollower(PdFollower):
    """Bang-bang control, after polling the three sensors in turn for 154 ms each."""

    def __init__(self, config: FollowerConfig, tuning: BaselineTuning) -> None:
        super().__init__(config, tuning)
        self._polled_labels: list[str] = []

    def _compute_command(self, labels: list[str], now: float) -> Velocity:
        self._polled_labels.append(labels[len(self._polled_labels)])
        if len(self._polled_labels) < len(labels):
            return self._odometry.command
        polled_labels, self._polled_labels = self._polled_labels, []
        return super()._compute_command(polled_labels, now)

    def _compute_steering_command(self, error: float, now: float) -> Velocity:
        tuning, sign = self._tuning, (error > 0) - (error < 0)
        linear = tuning.speed * (1 - tuning.slowdown_gain * abs(sign))
        return Velocity(linear, tuning.proportional_gain * sign)

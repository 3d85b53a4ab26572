"""Limits a command to a speed from which the robot can stop before an obstacle."""

import math
from dataclasses import dataclass

from robot_core.data_types import STOP, Velocity
from robot_core.kinematics import clamp_to_chassis_limits, scale_to_speed
from robot_core.status.arbiter import ArbiterReason
from robot_safety.command_mux import CommandBuffer
from robot_safety.config import ArbiterConfig
from robot_safety.decision import BlockageCause, Decision
from robot_safety.obstacle_avoidance import ObstacleAvoidance
from robot_safety.perception.local_map import FORWARD, REVERSE, LocalMap


@dataclass(frozen=True, slots=True)
class CollisionMonitorTuning:
    """The clearance thresholds apply only if `SourcePolicy.allow_steering` is true.

    Attributes:
        slowdown_report_time: Seconds for which SLOWDOWN is still reported after the last
            intervention, to debounce the status and the log.
        narrow_clearance: In m. Below it, steering away from one side of a gap may lead into the
            other, so the requested arc is evaluated too.
        min_clearance_gain: The additional clearance in m for which the requested arc is then kept.
        min_start_clearance: The clearance in m needed to start from rest. With less, the robot
            would only move deeper into a dead end.
    """

    slowdown_report_time: float = 1.0
    narrow_clearance: float = 0.45
    min_clearance_gain: float = 0.1
    min_start_clearance: float = 0.25


class CollisionMonitor:
    """Slows or stops every source, and steers those whose SourcePolicy allows it."""

    def __init__(
        self,
        config: ArbiterConfig,
        local_map: LocalMap,
        avoidance: ObstacleAvoidance,
        tuning: CollisionMonitorTuning,
    ) -> None:
        self._chassis, self._blind_speed = config.chassis, config.blind_speed
        self._blind_reverse_speed = config.blind_reverse_speed
        has_side_coverage = config.sonar.front and config.sonar.left and config.sonar.right
        self._forward_speed_limit = math.inf if has_side_coverage else config.side_blind_speed
        self._local_map = local_map
        self._avoidance = avoidance
        self._tuning = tuning
        self._slowdown_end_time = -math.inf

    def limit_command(
        self, command: CommandBuffer, requested: Velocity, top_speed: float, now: float
    ) -> Decision:
        """Limit `requested`, for the source of `command`, by chassis, `top_speed` and obstacles."""
        source, source_policy, local_map = command.source, command.source_policy, self._local_map
        requested = clamp_to_chassis_limits(requested, self._chassis, top_speed)
        if source_policy.limit_blind_speeds:
            if requested.linear > 0:
                requested = scale_to_speed(requested, self._forward_speed_limit)
            elif not local_map.has_active_sonar(REVERSE, now):
                requested = scale_to_speed(requested, self._blind_reverse_speed)
        if not local_map.range_filters:
            if requested.linear < 0 and source_policy.limit_reverse_speed:
                requested = scale_to_speed(requested, self._blind_speed)
            return Decision(requested, source, command.reason)
        if not requested.linear:
            return Decision(requested, source, command.reason)
        direction = FORWARD if requested.linear > 0 else REVERSE
        is_retracing = source_policy.is_retracing and direction == REVERSE
        if not (is_retracing or local_map.has_active_sonar(direction, now)):
            requested = scale_to_speed(requested, self._blind_speed)
        if source_policy.allow_steering:
            velocity, clearance = self._select_arc(requested, now)
        else:
            curvature = requested.angular / requested.linear
            velocity, clearance = requested, local_map.get_clearance(direction, curvature, now)
        if not (safe_speed := local_map.get_safe_speed(direction, clearance)):
            can_spin = source_policy.allow_spin_when_blocked and not self._chassis.steered
            velocity = Velocity(0.0, requested.angular) if can_spin else STOP
            is_remembered = not local_map.has_echo(direction)
            cause = BlockageCause.REMEMBERED_OBSTACLE if is_remembered else ""
            return Decision(velocity, source, ArbiterReason.BLOCKED, cause)
        velocity = scale_to_speed(velocity, safe_speed)
        if velocity is not requested:
            velocity = clamp_to_chassis_limits(velocity, self._chassis, top_speed)
            self._slowdown_end_time = now + self._tuning.slowdown_report_time
        reason = ArbiterReason.SLOWDOWN if now < self._slowdown_end_time else command.reason
        return Decision(velocity, source, reason)

    def _select_arc(self, requested: Velocity, now: float) -> tuple[Velocity, float]:
        """Return the velocity after obstacle avoidance, and the clearance along its arc in m."""
        local_map, tuning = self._local_map, self._tuning
        requested_curvature = requested.angular / requested.linear
        if requested.linear < 0:
            return requested, local_map.get_known_reverse_clearance(requested_curvature, now)
        velocity = self._avoidance.adjust_steering(requested, now)
        clearance = local_map.get_clearance(FORWARD, velocity.angular / velocity.linear, now)
        if clearance < tuning.narrow_clearance and velocity is not requested:
            requested_clearance = local_map.get_clearance(FORWARD, requested_curvature, now)
            if requested_clearance > clearance + tuning.min_clearance_gain:
                velocity, clearance = requested, requested_clearance
        is_starting = local_map.odometry.command.linear <= 0
        if is_starting and clearance < tuning.min_start_clearance:
            return velocity, 0.0
        return velocity, clearance

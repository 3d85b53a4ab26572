"""Computes `cmd_vel/safe`. The priority is: emergency stop, teleop, recovery, autonomous source.

The stages are CommandMux, FaultLatch, StallDetector, ObstacleAvoidance, CollisionMonitor,
ProgressChecker and RecoveryBehavior. The last four read one LocalMap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from robot_core import topics
from robot_core.component import (
    DEFAULT_CONTEXT,
    Component,
    ComponentContext,
    LogEntry,
    Output,
    Publication,
    ServiceResult,
)
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Level, RangeReading, Velocity, VelocityStamped
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.kinematics import clamp_to_chassis_limits
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus, CommandSource, Mode
from robot_core.status.bridge import BridgeStatus
from robot_core.status.follower import FollowerState, FollowerStatus
from robot_core.status.policy import SENSOR_FAULT_REASONS, PolicyStatus
from robot_core.topics import Topic
from robot_safety.breakaway import BreakawayPulse
from robot_safety.collision_monitor import CollisionMonitor, CollisionMonitorTuning
from robot_safety.command_mux import CommandBuffer, CommandMux, CommandMuxTuning, TeleopBuffer
from robot_safety.config import ArbiterConfig
from robot_safety.decision import BlockageCause, Decision, create_stop_decision, format_message
from robot_safety.fault_latch import FaultLatch
from robot_safety.obstacle_avoidance import ObstacleAvoidance, ObstacleAvoidanceTuning
from robot_safety.perception.local_map import MOTOR_STALL_SPEED, LocalMap, LocalMapTuning
from robot_safety.progress_checker import ProgressChecker, ProgressCheckerTuning
from robot_safety.recovery_behavior import RecoveryBehavior, RecoveryTuning
from robot_safety.stall_detector import StallDetector, StallDetectorTuning


@dataclass(frozen=True, slots=True)
class ArbiterTuning:
    """The tuning of every stage.

    Attributes:
        sonar_startup_time: Seconds after arming in which a sonar timeout is not yet reported.
        fault_timeout: Seconds of standing for a fault after which the stop is latched. An input
            times out after 0.25 s, so the default is an outage of 2 s.
    """

    sonar_startup_time: float = 0.5
    fault_timeout: float = 1.75
    stall_detector: StallDetectorTuning = field(default_factory=StallDetectorTuning)
    command_mux: CommandMuxTuning = field(default_factory=CommandMuxTuning)
    local_map: LocalMapTuning = field(default_factory=LocalMapTuning)
    obstacle_avoidance: ObstacleAvoidanceTuning = field(default_factory=ObstacleAvoidanceTuning)
    collision_monitor: CollisionMonitorTuning = field(default_factory=CollisionMonitorTuning)
    progress_checker: ProgressCheckerTuning = field(default_factory=ProgressCheckerTuning)
    recovery: RecoveryTuning = field(default_factory=RecoveryTuning)


DEFAULT_TUNING = ArbiterTuning()


class ArbiterComponent(Component[ArbiterConfig]):
    """Publishes a command for every event. It is disarmed until the bridge reports otherwise.

    Attributes:
        decision: The result of the latest event.
    """

    name = "arbiter"
    status_topic = topics.ARBITER_STATE
    timer_period = 0.05
    heartbeat_topic = topics.CMD_SAFE

    def __init__(
        self,
        config: ArbiterConfig,
        context: ComponentContext = DEFAULT_CONTEXT,
        tuning: ArbiterTuning = DEFAULT_TUNING,
    ) -> None:
        super().__init__(config, context)
        self._tuning = tuning
        self._command_mux = CommandMux(config, context.get_clock_skew, tuning.command_mux)
        self._create_stages(config)
        self._fault_latch = FaultLatch(tuning.fault_timeout)
        self._stall_detector = StallDetector(config, tuning.stall_detector)
        self._reported_faults: dict[CommandSource, str] = {}  # for which a source stops itself
        self._is_armed = self._is_estopped = False
        self._arming_time = 0.0
        self._untuned_speed = math.inf  # m/s
        self._status_inputs: tuple[Any, ...] = ()
        self.decision = create_stop_decision(ArbiterReason.DISARMED)

        self.publications = (topics.CMD_SAFE,)
        self.subscriptions = {
            topics.BRIDGE_STATE: self._handle_bridge_status,
            topics.DRIVETRAIN: self._handle_drivetrain,
            topics.CMD_VEL: self._handle_twist,
            topics.CMD_TELEOP: partial(self._handle_command, topics.CMD_TELEOP),
            topics.CMD_TUNING: partial(self._handle_command, topics.CMD_TUNING),
            topics.CMD_LINE: partial(self._handle_command, topics.CMD_LINE),
            topics.CMD_POLICY: partial(self._handle_command, topics.CMD_POLICY),
            topics.LINE_STATE: self._handle_follower_status,
            topics.POLICY_STATE: self._handle_policy_status,
            topics.ROBOT_INFO: self._handle_robot_info,
            **{
                topics.RANGE[sonar_name]: partial(self._handle_range, sonar_name)
                for sonar_name in config.sonar.fitted
            },
        }
        self.status_neutral_topics = (topics.LINE_STATE, topics.POLICY_STATE, topics.ROBOT_INFO)
        self.trigger_services = {topics.RESUME: self._resume}

    def on_timer(self, now: float) -> Sequence[Output]:
        return self._arbitrate(now)

    def apply_config(self, config: ArbiterConfig, now: float) -> Sequence[Output]:
        if config.mode != self.config.mode:
            self._command_mux.set_mode(Mode(config.mode))
            self._recovery.reset()
            self._fault_latch.reset(now)
        self.config = config
        return self._arbitrate(now)

    def close(self, now: float) -> Sequence[Output]:
        return (Publication(topics.CMD_SAFE, VelocityStamped(self.context.get_stamp(now), STOP)),)

    def get_status(self, now: float) -> ArbiterStatus:
        """Return the status. It is the same object until one of its fields changes."""
        _, driver, reason, cause = self.decision
        is_suspended, config = self._is_suspended, self.config
        inputs = (
            driver, reason, cause, self._is_armed, self._is_estopped, is_suspended,
            config.mode, config.top_speed, self._untuned_speed,
        )  # fmt: skip
        if inputs != self._status_inputs:
            self._status_inputs = inputs
            message = format_message(self.decision)
            if reason is ArbiterReason.DRIVING and self._get_top_speed(driver) < config.top_speed:
                message += f", at up to {self._untuned_speed:g} m/s until you run `rovuno tune`"
            self._status = ArbiterStatus(
                level=Level.WARN if driver is CommandSource.NONE else Level.OK,
                message=message,
                armed=self._is_armed,
                estop=self._is_estopped,
                suspended=is_suspended,
                driver=driver,
                mode=Mode(config.mode),
                top_speed=config.top_speed,
                reason_code=reason,
                resumable=self._is_resumable,
            )
        return self._status

    def get_log_entry(self, status: ArbiterStatus) -> LogEntry:
        """Log every reason at INFO level, because stopping is part of normal operation."""
        return LogEntry(Level.OK, status.message)

    @property
    def _is_suspended(self) -> bool:
        return self._is_armed and bool(
            self._command_mux.is_suspended or self._fault_latch.decision or self._recovery.failure
        )

    @property
    def _is_resumable(self) -> bool:
        return self._is_suspended or self.decision.cause is BlockageCause.REMEMBERED_OBSTACLE

    def _handle_bridge_status(self, status: BridgeStatus, now: float) -> Sequence[Output]:
        if status.armed and not self._is_armed:
            self._restart_behavior(now)
            self._command_mux.inhibit_teleop(ArbiterReason.WAITING_FOR_NEUTRAL, now)
            self._arming_time = now
        self._is_armed, self._is_estopped = status.armed, status.estop
        return self._arbitrate(now)

    def _create_stages(self, config: ArbiterConfig) -> None:
        """Create the stages that depend on the chassis, which `config` has as it was measured."""
        tuning, get_clock_skew = self._tuning, self.context.get_clock_skew
        self._chassis = config.chassis
        self.local_map = local_map = LocalMap(config, get_clock_skew, tuning.local_map)
        self._avoidance = ObstacleAvoidance(config.chassis, local_map, tuning.obstacle_avoidance)
        self._collision_monitor = CollisionMonitor(
            config, local_map, self._avoidance, tuning.collision_monitor
        )
        self._breakaway_pulse = BreakawayPulse(config, local_map.odometry)
        self._progress_checker = ProgressChecker(local_map.odometry, tuning.progress_checker)
        self._recovery = RecoveryBehavior(config, local_map, tuning.recovery)

    def _handle_drivetrain(self, drivetrain: DrivetrainMeasurement, now: float) -> Sequence[Output]:
        config = drivetrain.apply_to(self.config)
        is_speed_known = (
            drivetrain.stage is TuningStage.TUNED
            or "chassis.max_speed" in config.tuning.fixed_names
        )
        is_limited = config.sonar.front and not config.color.count and not is_speed_known
        self._untuned_speed = config.untuned_speed if is_limited else math.inf
        if config.chassis != self._chassis:
            self._create_stages(config)
            self.local_map.clear(now)
            self._arming_time = now  # the new range filters have no readings yet
        return ()

    def _get_top_speed(self, source: CommandSource) -> float:
        """Return the speed limit in m/s. The tuner must exceed `untuned_speed` to measure it."""
        top_speed = self.config.top_speed
        return top_speed if source is CommandSource.TUNING else min(top_speed, self._untuned_speed)

    def _handle_robot_info(self, info: RobotInfo, _now: float) -> Sequence[Output]:
        self._fault_latch.is_startup_exempt = info.simulated
        return ()

    def _handle_follower_status(self, status: FollowerStatus, _now: float) -> Sequence[Output]:
        self._stall_detector.update_source_evidence(CommandSource.LINE, status.floor_changing)
        has_fault = status.state is FollowerState.FAULT
        self._reported_faults[CommandSource.LINE] = status.message.rstrip(".") if has_fault else ""
        return ()

    def _handle_policy_status(self, status: PolicyStatus, _now: float) -> Sequence[Output]:
        self._stall_detector.update_source_evidence(CommandSource.POLICY, status.scene_changing)
        has_fault = status.reason_code in SENSOR_FAULT_REASONS
        description = f"the policy was {status.message}" if has_fault else ""
        self._reported_faults[CommandSource.POLICY] = description
        return ()

    def _handle_twist(self, velocity: Velocity, now: float) -> Sequence[Output]:
        return self._handle_command(topics.CMD_VEL, VelocityStamped(0.0, velocity), now)

    def _handle_command(
        self, topic: Topic[Any], command: VelocityStamped, now: float
    ) -> Sequence[Output]:
        self._command_mux.add_command(topic, command, now)
        return self._arbitrate(now)

    def _handle_range(self, sonar_name: str, reading: RangeReading, now: float) -> Sequence[Output]:
        """The topic determines `sonar_name`, since a publisher may use any frame id."""
        if self.local_map.update_range(sonar_name, reading, now):
            distance = self.local_map.range_filters[sonar_name].raw_distance
            self._stall_detector.update_range(sonar_name, distance, now)
        return self._arbitrate(now)

    def _resume(self, now: float) -> ServiceResult:
        if self._is_resumable:
            self._restart_behavior(now)
        self._fault_latch.reset(now)
        outputs = self._arbitrate(now)
        return ServiceResult(f"Resumed; {format_message(self.decision)}.", outputs)

    def _restart_behavior(self, now: float) -> None:
        """Release every latch, and discard the map, since the robot may have been moved by hand."""
        self._command_mux.is_suspended = False
        self._fault_latch.reset(now)
        self._stall_detector.reset()
        self.local_map.clear(now)
        self._recovery.reset()
        self._progress_checker.reset()

    def _arbitrate(self, now: float) -> Sequence[Output]:
        """Update `decision`, and return the publication of its velocity."""
        odometry = self.local_map.odometry
        if self.local_map.range_filters:
            odometry.update(now)
            self._progress_checker.count_reversals()
        self.decision = self._compute_decision(now)
        self.local_map.is_recovering = self._recovery.maneuver is not None
        odometry.command = velocity = self._breakaway_pulse.apply(self.decision.velocity)
        command = VelocityStamped(self.context.get_stamp(now), velocity)
        return (Publication(topics.CMD_SAFE, command),)

    def _compute_decision(self, now: float) -> Decision:
        command = self._command_mux.select_command(now)
        if self._is_estopped:
            return create_stop_decision(ArbiterReason.ESTOP)
        if not self._is_armed:
            return create_stop_decision(ArbiterReason.DISARMED)
        if command is None:
            return create_stop_decision(ArbiterReason.SUSPENDED)
        stop = self._check_inputs(command, now)
        if command.source is not CommandSource.TELEOP:
            self._update_fault_latch(command, stop, now)
        if self.config.stall_detection:
            self._detect_stall(command.source, now)
        if stop:
            return stop
        if isinstance(command, TeleopBuffer):
            if command.inhibit_reason:
                return create_stop_decision(command.inhibit_reason, command.source)
        elif self._fault_latch.decision:
            return self._fault_latch.decision
        requested = command.velocity
        if self.config.stall_detection:
            requested = self._stall_detector.apply_probe(command.source, requested)
        if command.source_policy.allow_recovery and self.local_map.range_filters:
            return self._compute_decision_with_recovery(command, requested, now)
        top_speed = self._get_top_speed(command.source)
        return self._collision_monitor.limit_command(command, requested, top_speed, now)

    def _check_inputs(self, command: CommandBuffer, now: float) -> Decision | None:
        """Return the stop for a sonar or a command that has timed out, if any."""
        require_all_sonars = command.source_policy.require_all_sonars
        if require_all_sonars and (sonar_name := self.local_map.find_timed_out_sonar(now)):
            if now < self._arming_time + self._tuning.sonar_startup_time:
                return create_stop_decision(ArbiterReason.WAITING_FOR_SONAR)
            return create_stop_decision(ArbiterReason.SONAR_TIMEOUT, sonar_name)
        if now >= command.expiry_time:
            return create_stop_decision(command.timeout_reason, command.source)
        return None

    def _update_fault_latch(
        self, command: CommandBuffer, stop: Decision | None, now: float
    ) -> None:
        if stop is None and command.reason is ArbiterReason.INVALID_COMMAND:
            stop = create_stop_decision(command.reason, command.source)
        fault = format_message(stop) if stop else self._reported_faults.get(command.source, "")
        self._fault_latch.update(fault, now)

    def _detect_stall(self, source: CommandSource, now: float) -> None:
        """Latch a stop if the robot has not followed the decisions up to now."""
        velocity, driver, reason, _ = self.decision
        is_recovering = driver is CommandSource.RECOVERY or (
            driver is CommandSource.POLICY and reason is ArbiterReason.BLOCKED
        )
        if not self._stall_detector.update(source, velocity, is_recovering, now):
            return
        self._stall_detector.reset()
        if source is CommandSource.TELEOP:
            self._command_mux.inhibit_teleop(ArbiterReason.STALLED, now)
        else:
            self._fault_latch.decision = create_stop_decision(ArbiterReason.STALLED, source)

    def _compute_decision_with_recovery(
        self, command: CommandBuffer, requested: Velocity, now: float
    ) -> Decision:
        recovery, top_speed = self._recovery, self._get_top_speed(command.source)
        # A policy without camera frames commands STOP, which must also pause the recovery.
        is_motion_requested = bool(requested.linear or requested.angular)
        if recovery.maneuver and is_motion_requested:
            velocity = recovery.compute_velocity(now)
            velocity = clamp_to_chassis_limits(velocity, self._chassis, top_speed)
            self._avoidance.hold_turn_sign(recovery.turn_sign, now)
            self._progress_checker.reset()
            if recovery.maneuver:
                return Decision(velocity, CommandSource.RECOVERY, ArbiterReason.RECOVERING)
        if recovery.failure:
            return create_stop_decision(ArbiterReason.RECOVERY_FAILED, recovery.failure)
        decision = self._collision_monitor.limit_command(command, requested, top_speed, now)
        is_blocked = decision.reason is ArbiterReason.BLOCKED
        if is_motion_requested and self._progress_checker.is_stuck(is_blocked, now):
            curvature = requested.angular / max(abs(requested.linear), MOTOR_STALL_SPEED)
            recovery.start(self._avoidance.choose_turn_sign(curvature, now), now)
        return decision

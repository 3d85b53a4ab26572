"""The `bridge` node: publishes the Uno's readings, forwards cmd_vel/safe, and serves arming."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from robot_bridge.bridge import Bridge
from robot_bridge.config import BridgeConfig
from robot_bridge.estop_file import get_estop_path
from robot_bridge.protocol.connection import ERROR_COUNTERS
from robot_bridge.protocol.messages import ButtonEvent, StatusPacket
from robot_bridge.publisher_conflicts import PublisherConflictDetector
from robot_bridge.transport.reader_thread import TransportReaderThread
from robot_core import topics
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorReading, DiagnosticStatus, RangeReading, VelocityStamped
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.drivetrain.tuning_file import get_tuning_path
from robot_core.file_io import get_default_state_directory
from robot_core.ros.node import DIAGNOSTICS_PERIOD, RobotNode
from robot_core.ros.runtime import run_node
from robot_core.status.bridge import BridgeStatus

UPDATE_PERIOD = 0.1  # s
FLUSH_PERIOD = 0.005  # s between attempts to send a command that waits for the rate limiter


class BridgeNode(RobotNode[BridgeConfig]):
    """Runs a Bridge. Readings are published from the reader thread, so a lock guards the bridge."""

    def __init__(self, **options: Any) -> None:
        super().__init__("bridge", BridgeConfig, **options)
        config, call = self.config, self._call_bridge
        self._lock = threading.RLock()
        self._reader = TransportReaderThread(
            config.port,
            config.baud,
            on_open=lambda: call(self._bridge.handle_port_opened),
            on_data=self._on_data,
            on_error=lambda message: call(self._bridge.handle_port_error, message),
        )
        state_directory, namespace = get_default_state_directory(), self.get_namespace()
        bridge = self._bridge = Bridge(
            config,
            self._reader.write,
            get_tuning_path(state_directory, namespace),
            get_estop_path(state_directory, namespace),
        )
        self._conflict_detector = PublisherConflictDetector(
            config.sonar.fitted, self.count_publishers, self._get_publisher_node_names
        )
        self._color_publisher = self.create_typed_publisher(topics.COLOR_RAW)
        self._range_publishers = {
            name: self.create_typed_publisher(topics.RANGE[name]) for name in config.sonar.fitted
        }
        self._button_publisher = self.create_typed_publisher(topics.BUTTON)
        self._status_publisher = self.create_typed_publisher(topics.BRIDGE_STATE)
        self._robot_info_publisher = self.create_typed_publisher(topics.ROBOT_INFO)
        self._drivetrain_publisher = self.create_typed_publisher(topics.DRIVETRAIN)
        self._published_drivetrain: DrivetrainMeasurement | None = None
        self._published_status: BridgeStatus | None = None
        self._published_robot_info: RobotInfo | None = None
        self._had_other_robot_info_publisher = False
        self._last_uno_status: StatusPacket | None = None
        self._last_counters: Counter[str] = Counter()
        self._is_closing = False

        self._command_subscription = self.subscribe(topics.CMD_SAFE, self._on_command)
        self.subscribe(topics.ESTOP, lambda stop: call(bridge.engage_estop) if stop else None)
        self.subscribe(topics.ARBITER_STATE, partial(call, bridge.handle_arbiter_status))
        self._classifier_subscription = self.subscribe(
            topics.COLOR_STATE, partial(call, bridge.handle_classifier_status)
        )
        self.subscribe(topics.LINE_STATE, partial(call, bridge.handle_follower_status))
        self.subscribe(topics.DRIVETRAIN_MEASUREMENT, partial(call, bridge.handle_measurement))
        self.create_set_bool_service(topics.ARM, partial(call, bridge.set_armed))
        self.create_trigger_service(topics.ESTOP_RELEASE, partial(call, bridge.release_estop))
        self.create_steady_timer(UPDATE_PERIOD, self._on_update_timer)
        self._flush_timer = self.create_steady_timer(FLUSH_PERIOD, self._on_flush_timer)
        self.start_diagnostics(self._collect_diagnostics)
        self._reader.start()

    def apply_config(self, config: BridgeConfig) -> None:
        self._call_bridge(self._bridge.set_color_sensors, config.color)

    def close(self) -> None:
        self._is_closing = True
        self._call_bridge(self._bridge.set_armed, False)
        self._reader.close()

    def _on_data(self, data: bytes) -> None:
        with self._lock:
            events = self._bridge.receive(data, self.get_steady_time(), self.get_stamp())
            if self._bridge.connection.uno_status is not self._last_uno_status:
                self._publish_changes()
        for event in events:
            if isinstance(event, ColorReading):
                self._color_publisher.publish(event)
            elif isinstance(event, RangeReading):
                self._range_publishers[event.name].publish(event)
            else:
                self._button_publisher.publish("hold" if event is ButtonEvent.HOLD else "press")

    def _on_command(self, command: VelocityStamped) -> None:
        with self._lock:
            if self._command_subscription.get_publisher_count() > 1:
                self._bridge.set_conflicting_publisher(topics.CMD_SAFE.name, self.get_steady_time())
            self._bridge.handle_command(command, self.get_steady_time())
            if self._bridge.has_pending_command and self._flush_timer.is_canceled():
                self._flush_timer.reset()

    def _on_flush_timer(self) -> None:
        with self._lock:
            self._bridge.update(self.get_steady_time())
            if not self._bridge.has_pending_command:
                self._flush_timer.cancel()

    def _on_update_timer(self) -> None:
        if self._reader.has_crashed:
            raise RuntimeError("The transport's reader thread has failed, so the bridge exits.")
        conflicting_topic = self._conflict_detector.find_conflicting_topic()
        with self._lock:
            if not self._command_subscription.get_publisher_count():
                self._bridge.handle_arbiter_exit(self.get_steady_time())
            if not self._classifier_subscription.get_publisher_count():
                self._bridge.handle_classifier_exit(self.get_steady_time())
            self._bridge.set_conflicting_publisher(conflicting_topic, self.get_steady_time())
            self._call_bridge(self._bridge.update)
            self._restore_robot_info()

    def _get_publisher_node_names(self, topic_name: str) -> list[str]:
        return [info.node_name for info in self.get_publishers_info_by_topic(topic_name)]

    def _restore_robot_info(self) -> None:
        """Republish robot_info when another publisher of it, such as a bag player, has exited."""
        has_other_publisher = self.count_publishers(topics.ROBOT_INFO.name) > 1
        has_exited = self._had_other_robot_info_publisher and not has_other_publisher
        if has_exited and self._published_robot_info:
            self._robot_info_publisher.publish(self._published_robot_info)
        self._had_other_robot_info_publisher = has_other_publisher

    def _call_bridge[T](self, method: Callable[..., T], *arguments: Any) -> T:
        """Call `method(*arguments, now)` under the lock, and publish any change of state."""
        with self._lock:
            result = method(*arguments, self.get_steady_time())
            self._publish_changes()
            return result

    def _publish_changes(self) -> None:
        if (uno_status := self._bridge.connection.uno_status) is not self._last_uno_status:
            self._last_uno_status = uno_status
            robot_info = self._bridge.get_robot_info()
            if robot_info and robot_info != self._published_robot_info:
                self._published_robot_info = robot_info
                self._robot_info_publisher.publish(robot_info)
        drivetrain = self._bridge.motor_mapper.in_effect
        if uno_status and drivetrain != self._published_drivetrain:
            self._published_drivetrain = drivetrain
            self._drivetrain_publisher.publish(drivetrain)
        if (status := self._bridge.get_status()) != self._published_status:
            self._published_status = status
            status = self.qualify_status(status)
            self._status_publisher.publish(status)
            if not self._is_closing:
                self.get_logger().info(status.message)

    def _collect_diagnostics(self) -> DiagnosticStatus:
        """Return the status, with the link's latency, reading rates and error counters."""
        with self._lock:
            status, connection = self._bridge.get_status().to_diagnostic(), self._bridge.connection
            counters = connection.get_counters()
        increments, self._last_counters = counters - self._last_counters, counters
        values = {"port": self.config.port, "latency_ms": f"{connection.latency * 1000:.1f}"}
        for name in ("color", "range"):
            values[f"{name}_hz"] = f"{increments[name] / DIAGNOSTICS_PERIOD:g}"
        values |= {name: str(counters[name]) for name in ERROR_COUNTERS}
        return replace(status, values={**status.values, **values})


def main() -> int:
    return run_node(BridgeNode)

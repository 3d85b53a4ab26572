"""Runs a robot's components in one process, with a stub in place of the bridge."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from robot_core import topics
from robot_core.component import Component
from robot_core.component_graph import ComponentGraph
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import (
    STOP,
    ColorReading,
    MotorDuty,
    RangeReading,
    SensorData,
    VelocityStamped,
)
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.drivetrain.motor_mapper import MotorMapper
from robot_core.status.bridge import create_bridge_status
from robot_core.topics import Topic

Listeners = Mapping[Topic[Any], Callable[[Any, float], None]]  # listener(message, now)


def get_sensor_topic(sensor_data: SensorData) -> Topic[Any]:
    if isinstance(sensor_data, ColorReading):
        return topics.COLOR_RAW
    if isinstance(sensor_data, RangeReading):
        return topics.RANGE[sensor_data.name]
    return topics.IMAGE


class ControlLoop:
    """Publishes what a bridge publishes, and converts `cmd_vel/safe` to motor duty cycles.

    It starts disarmed, at the time `now`. `listeners` receive every message from the first on.
    `tuning_path` is the tuning file; None keeps no measurement.

    Attributes:
        graph: The components.
        motor_mapper: The drivetrain values that are in effect.
        command: The latest velocity on `cmd_vel/safe`.
        has_new_command: Whether one was published since the last call of `compute_duty`.
    """

    def __init__(
        self,
        components: Sequence[Component[Any]],
        robot_info: RobotInfo,
        now: float,
        listeners: Listeners | None = None,
        tuning_path: Path | None = None,
    ) -> None:
        self.graph = ComponentGraph(components)
        self.command = STOP
        self.has_new_command = False
        self.motor_mapper = MotorMapper(robot_info.robot)
        if tuning_path:
            self.motor_mapper.open_file(tuning_path)
        self._published_drivetrain: DrivetrainMeasurement | None = None
        self._is_armed = False
        self.graph.subscribe(topics.CMD_SAFE, self._handle_command)
        self.graph.subscribe(topics.DRIVETRAIN_MEASUREMENT, self._handle_measurement)
        for topic, listener in (listeners or {}).items():
            self.graph.subscribe(topic, listener)
        self.graph.start(now)
        self.graph.publish(topics.ROBOT_INFO, robot_info, now)
        self._publish_drivetrain(now)

    def set_armed(self, armed: bool, now: float) -> None:
        self._is_armed = armed
        self.graph.publish(topics.BRIDGE_STATE, create_bridge_status(armed), now)
        if not armed:
            self.motor_mapper.cancel_measuring()
            self._publish_drivetrain(now)

    def publish_sensor_data(self, sensor_data: SensorData, now: float) -> None:
        self.graph.publish(get_sensor_topic(sensor_data), sensor_data, now)

    def compute_duty(self) -> MotorDuty:
        """Return the duty cycles for the latest command, or zero while disarmed."""
        self.has_new_command = False
        return self.motor_mapper.compute_duty(self.command if self._is_armed else STOP)

    def _handle_measurement(self, measurement: DrivetrainMeasurement, now: float) -> None:
        self.motor_mapper.handle_measurement(measurement)
        self._publish_drivetrain(now)

    def _publish_drivetrain(self, now: float) -> None:
        if (drivetrain := self.motor_mapper.in_effect) != self._published_drivetrain:
            self._published_drivetrain = drivetrain
            self.graph.publish(topics.DRIVETRAIN, drivetrain, now)

    def _handle_command(self, command: VelocityStamped, _now: float) -> None:
        self.command, self.has_new_command = command.velocity, True

"""The bridge's logic: arming, interlocks, and the conversion of velocity commands to motor duty."""

import math
from collections.abc import Callable
from pathlib import Path

from robot_bridge.arming import ArmingState, Interlock
from robot_bridge.config import BridgeConfig
from robot_bridge.estop_file import EstopFile
from robot_bridge.protocol import diagnostics
from robot_bridge.protocol.connection import ProtocolConnection, UnoEvent
from robot_bridge.protocol.messages import BusFault, ButtonEvent, SettingsPacket
from robot_bridge.status_led import CALIBRATION_PATTERNS, StatusLed
from robot_core.config.robot import INTEGRATION_STEP, ColorSensorConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Level, VelocityStamped
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.drivetrain.motor_mapper import MotorMapper
from robot_core.message_age import MessageAgeEstimator
from robot_core.status.arbiter import ArbiterStatus
from robot_core.status.bridge import PROCEDURE_REASONS, BridgeReason, BridgeStatus
from robot_core.status.classifier import CalibrationState, ClassifierStatus
from robot_core.status.follower import FollowerStatus

# The firmware's motor timeout stops the robot much earlier. This one must exceed the second for
# which Fast DDS can stall a publisher when a process joins.
ARBITER_TIMEOUT = 1.5  # s without a fresh command until the bridge disarms
ARBITER_STARTUP_TIMEOUT = 5.0  # s from opening the port until a missing arbiter is a timeout

HANDSHAKE_INTERLOCK = Interlock(BridgeReason.NOT_CONNECTED, "Waiting for the Uno.")
ARBITER_STARTUP_INTERLOCK = Interlock(BridgeReason.WAITING_FOR_ARBITER, "Waiting for the arbiter.")
ARBITER_TIMEOUT_INTERLOCK = Interlock(
    BridgeReason.ARBITER_TIMEOUT, "No commands arrive on cmd_vel/safe; start the arbiter."
)
SHIELD_FAULT_INTERLOCK = Interlock(
    BridgeReason.MOTOR_SHIELD_FAULT,
    "The motor shield does not respond; cut the motors' power and check the I2C wiring.",
)
CALIBRATION_INTERLOCK = Interlock(
    BridgeReason.CALIBRATING, "A colour calibration is in progress; finish or cancel it to arm."
)
COLLECTION_INTERLOCK = Interlock(
    BridgeReason.COLLECTING, "Colour samples are being collected; end the collection to arm."
)


class Bridge:
    """Connects velocity commands and sensor readings to the wire protocol. It is not thread-safe.

    Call `update` several times a second, and every few milliseconds while `has_pending_command`.
    In every method, `now` is a steady time in seconds. With a virtual Uno the bridge arms itself
    once, unless a user has already armed, disarmed or stopped it.

    Args:
        config: The bridge's parameters.
        write: Sends bytes to the Uno.
        tuning_path: The tuning file of a real robot. None keeps no measurement between runs.
        estop_path: The file that keeps a real robot's emergency stop between runs, or None.
    """

    def __init__(
        self,
        config: BridgeConfig,
        write: Callable[[bytes], None],
        tuning_path: Path | None = None,
        estop_path: Path | None = None,
    ) -> None:
        self._estop_file = EstopFile(estop_path)
        self._unopened_tuning_path = tuning_path
        self.motor_mapper = MotorMapper(config)
        self._config = config
        self._color_config = config.color
        self.connection = ProtocolConnection(config, write)
        self._arming = ArmingState()
        self._arming.set_interlock(HANDSHAKE_INTERLOCK)
        self._command_age_estimator = MessageAgeEstimator()
        self._last_command_time = -math.inf
        self._port_open_time = -math.inf
        self._last_connection_count = 0
        self._conflicting_publisher_topic = ""
        self._classifier_interlock: Interlock | None = None
        self._can_auto_arm = True
        self._status_led = StatusLed()

    @property
    def armed(self) -> bool:
        return self._arming.armed

    @property
    def has_pending_command(self) -> bool:
        """Whether a motor command is waiting for the link's rate limiter."""
        return self.connection.pending_drive is not None

    def handle_port_opened(self, now: float) -> None:
        self._port_open_time = now
        self.connection.start_handshake(now)
        self._synchronize_state(now)

    def handle_port_error(self, error_message: str, now: float) -> None:
        self.connection.disconnect(error_message)
        self._synchronize_state(now)

    def receive(self, data: bytes, now: float, stamp: float) -> list[UnoEvent]:
        """Return the readings and button events in `data`. `stamp` is `now` on the stamp clock."""
        previous_status = self.connection.uno_status
        events = self.connection.receive(data, now, stamp)
        if self.connection.uno_status is not previous_status:
            self._synchronize_state(now)
        for event in events:
            if event is ButtonEvent.STOP:
                self.set_armed(False, now)
            elif event is ButtonEvent.START and not self._arming.is_blocked:
                self.set_armed(True, now)
        if self._arming.estop and any(event is ButtonEvent.HOLD for event in events):
            self.release_estop(now)
            # The hold is consumed, or the classifier would start a calibration.
            return [event for event in events if event is not ButtonEvent.HOLD]
        return events

    def handle_command(self, command: VelocityStamped, now: float) -> None:
        """Send the duty for `command`, or zero duty while disarmed. Ignore a stale command."""
        if now - self._last_command_time > ARBITER_TIMEOUT:
            self._synchronize_state(now)  # detects the timeout even if this process was suspended
        if not self._command_age_estimator.is_fresh(command.stamp, now):
            return
        self._last_command_time = now
        if not self.armed:
            self._synchronize_state(now)
        duty = self.motor_mapper.compute_duty(command.velocity if self.armed else STOP)
        self.connection.send_duty(self._config.wiring.map_to_channels(duty), now)

    def handle_measurement(self, measurement: DrivetrainMeasurement, now: float) -> None:
        self.motor_mapper.handle_measurement(measurement)
        self._synchronize_state(now)

    def handle_arbiter_exit(self, now: float) -> None:
        """Disarm at once, because a restarted arbiter has lost the active command source."""
        self._last_command_time = -math.inf
        self._synchronize_state(now)

    def set_conflicting_publisher(self, topic_name: str, now: float) -> None:
        """Set the topic that has an unexpected publisher, which is an interlock. "" clears it."""
        if topic_name != self._conflicting_publisher_topic:
            self._conflicting_publisher_topic = topic_name
            self._synchronize_state(now)

    def handle_arbiter_status(self, status: ArbiterStatus, now: float) -> None:
        self._status_led.arbiter_level = status.level
        self._synchronize_state(now)

    def handle_classifier_status(self, status: ClassifierStatus, now: float) -> None:
        self._status_led.calibration_state = status.calibration
        self._status_led.classifier_level = status.level
        if status.calibration in CALIBRATION_PATTERNS:
            self._classifier_interlock = CALIBRATION_INTERLOCK
        else:
            self._classifier_interlock = COLLECTION_INTERLOCK if status.collecting else None
        self._synchronize_state(now)

    def handle_classifier_exit(self, now: float) -> None:
        """End the interlock of a calibration or a collection, which ended with the classifier."""
        if self._classifier_interlock:
            self._classifier_interlock = None
            self._status_led.calibration_state = CalibrationState.IDLE
            self._synchronize_state(now)

    def handle_follower_status(self, status: FollowerStatus, now: float) -> None:
        self._status_led.follower_state = status.state
        self._synchronize_state(now)

    def set_color_sensors(self, config: ColorSensorConfig, now: float) -> None:
        """Request the integration time and gain of `config` from the Uno."""
        self._color_config = config
        self._synchronize_state(now)

    def set_armed(self, armed: bool, now: float) -> str:
        """Arm or disarm, and return the response text. Raise UserError if arming is blocked."""
        if armed:
            self._synchronize_state(now)
            self._arming.arm()
        else:
            self._arming.disarm()
        self._can_auto_arm = False
        self._synchronize_state(now)
        return "Armed." if armed else "Disarmed."

    def engage_estop(self, now: float) -> None:
        self._arming.engage_estop()
        self._can_auto_arm = False
        self._synchronize_state(now)  # stops the motors before the slow write
        self._estop_file.save(True)

    def release_estop(self, now: float) -> str:
        """Release the emergency stop without arming, and return the resulting status message."""
        self._arming.release_estop()
        self._estop_file.save(False)
        self._synchronize_state(now)
        return self._arming.message

    def update(self, now: float) -> None:
        """Check the timeouts, and send any pending settings or motor command."""
        self._synchronize_state(now)
        self.connection.update(now)
        self._synchronize_state(now)

    def get_status(self) -> BridgeStatus:
        arming, uno_status = self._arming, self.connection.uno_status
        fault_text = ""
        if uno_status and uno_status.has_fault:
            fault_text = f" Faults: {'; '.join(diagnostics.describe_faults(uno_status))}."
        for file_error in (self.motor_mapper.file_error, self._estop_file.error_message):
            if file_error:
                fault_text += f" {file_error}"
        if arming.is_blocked and arming.reason not in PROCEDURE_REASONS:
            level = Level.ERROR
        else:
            level = Level.OK if arming.armed and not fault_text else Level.WARN
        return BridgeStatus(
            level=level,
            message=arming.message + fault_text,
            connected=uno_status is not None,
            armed=arming.armed,
            estop=arming.estop,
            reason_code=arming.reason,
            detail=(arming.detail + fault_text).strip(),
        )

    def get_robot_info(self) -> RobotInfo | None:
        """Return the robot with the colour sensor settings in effect, or None if disconnected."""
        hello, uno_status = self.connection.hello, self.connection.uno_status
        if not (hello and uno_status):
            return None
        integration = round(uno_status.integration_steps * INTEGRATION_STEP, 4)
        color_config = self._color_config.model_copy(
            update={"integration": integration, "gain": uno_status.gain}
        )
        robot_config = self._config.robot.model_copy(update={"color": color_config})
        return RobotInfo(simulated=hello.is_virtual, robot=robot_config)

    def _synchronize_state(self, now: float) -> None:
        """Update the arming state, and request the matching settings from the Uno."""
        connection, arming = self.connection, self._arming
        arming.set_interlock(self._find_interlock(now))
        if connection.connection_count != self._last_connection_count:
            self._last_connection_count = connection.connection_count
            if arming.armed:
                arming.disarm("The Uno was reset or reconnected.")
        is_virtual = connection.hello and connection.hello.is_virtual
        if connection.hello and not is_virtual and self._unopened_tuning_path:
            self.motor_mapper.open_file(self._unopened_tuning_path)
            self._unopened_tuning_path = None
        if is_virtual and self._estop_file.path:
            self._estop_file = EstopFile(None)
        elif connection.hello and self._estop_file.is_latched and not arming.estop:
            arming.engage_estop()
        if not arming.armed:
            self.motor_mapper.cancel_measuring()
        if is_virtual and self._can_auto_arm and not arming.is_blocked:
            self._can_auto_arm = False
            arming.arm()
        has_fault = bool(connection.uno_status and connection.uno_status.has_fault)
        led_pattern = self._status_led.get_pattern(arming, has_fault)
        color = self._color_config
        settings = SettingsPacket(color.steps, color.gain, arming.armed, led_pattern)
        connection.request_settings(settings, now)

    def _find_interlock(self, now: float) -> Interlock | None:
        """Return the active interlock of the highest priority, if any."""
        uno_status = self.connection.uno_status
        if uno_status is None:
            if error_message := self.connection.error_message:
                return Interlock(BridgeReason.NOT_CONNECTED, error_message)
            return HANDSHAKE_INTERLOCK
        if topic_name := self._conflicting_publisher_topic:
            message = f"A second node publishes {topic_name}; stop it (is a bag playing?)."
            return Interlock(BridgeReason.CONFLICTING_PUBLISHER, message)
        if uno_status.bus_faults & BusFault.SHIELD_UNRESPONSIVE:
            return SHIELD_FAULT_INTERLOCK
        if self._classifier_interlock:
            return self._classifier_interlock
        if now - self._last_command_time <= ARBITER_TIMEOUT:
            return None
        is_starting_up = now - self._port_open_time < ARBITER_STARTUP_TIMEOUT
        if is_starting_up and self._last_command_time == -math.inf:
            return ARBITER_STARTUP_INTERLOCK
        return ARBITER_TIMEOUT_INTERLOCK

"""A Python model of the firmware over a simulator backend. One conformance suite tests both."""

import math
from collections.abc import Callable
from dataclasses import replace

from robot_bridge.protocol import messages, timing
from robot_bridge.protocol.framing import (
    COUNTER_MODULUS,
    TIME_MODULUS,
    DecodedFrame,
    FrameDecoder,
    FrameEncoder,
)
from robot_bridge.protocol.messages import (
    ButtonEvent,
    DrivePacket,
    Packet,
    SettingsPacket,
    StatusPacket,
)
from robot_core.config.robot import INTEGRATION_STEP, RobotConfig
from robot_core.data_types import ColorReading, Frame, MotorDuty, RangeReading, SensorData
from robot_sim.backend import SimulatorBackend
from robot_sim.link_model import USB, LinkProfile

MAX_TIME_STEP = 0.1  # s; limit of the simulated time per `exchange`, in case this process stalls


class VirtualUno:
    """The Uno's side of the protocol.

    Args:
        backend: The simulated robot, whose clock `exchange` advances.
        robot_config: The hardware that the Hello packet declares.
        on_frame: Receives the camera frames, which do not pass through the Uno.
        link: Determines the rate limit.
        is_virtual: If false, the Hello packet declares real hardware, so that the bridge does not
            arm automatically and `robot_info` is not marked as simulated.

    Attributes:
        duty: The current motor output.
    """

    def __init__(
        self,
        backend: SimulatorBackend,
        robot_config: RobotConfig,
        on_frame: Callable[[Frame], None] | None = None,
        link: LinkProfile = USB,
        *,
        is_virtual: bool = True,
    ) -> None:
        self.backend = backend
        self.duty = MotorDuty()
        self._color_config = robot_config.color
        self._on_frame = on_frame
        self._hello = messages.HelloPacket(
            is_virtual=is_virtual,
            is_steered=robot_config.chassis.steered,
            motor_driver=messages.MotorDriver.H_BRIDGE,
            color_sensor_count=robot_config.color.count,
            sonar_mask=messages.encode_sonar_mask(robot_config.sonar.fitted),
            has_button=True,
            has_led=True,
            link_rate=link.rate,
        )
        self._status = StatusPacket(robot_config.color.steps, robot_config.color.gain)
        self.reset()

    def reset(self) -> None:
        """Simulate the reset button. The Uno's clock restarts at the next `exchange`."""
        self._encoder, self._decoder = FrameEncoder(), FrameDecoder(messages.HOST_PACKET_TYPES)
        self._rate_limiter = timing.RateLimiter(self._hello.link_rate)
        self._status = StatusPacket(self._status.integration_steps, self._status.gain)
        self._boot_time: float | None = None
        self._uptime = 0.0  # s; the other times are on this clock
        self._last_send_time = self._next_status_time = self._congestion_end_time = 0.0
        self._last_receive_time = 0.0
        self._output_buffer = bytearray()
        self._restart_handshake()

    def press_button(self, hold: bool = False) -> None:
        """Simulate a short press of the button, or with `hold` a long one."""
        if self._status.armed:
            event = ButtonEvent.STOP
            self._disarm()
            self._can_arm = False
        else:
            event = ButtonEvent.HOLD if hold else ButtonEvent.START
        event_count = (self._status.button_event_count + 1) % COUNTER_MODULUS
        self._status = replace(
            self._status, last_button_event=event, button_event_count=event_count
        )
        self._next_status_time = self._uptime

    def get_report(self) -> StatusPacket:
        """Return the status packet that the Uno would send now."""
        return replace(
            self._status,
            damaged_count=self._decoder.damaged_count % COUNTER_MODULUS,
            lost_count=self._decoder.lost_count % COUNTER_MODULUS,
        )

    def get_poll_timeout(self) -> float:
        """Return the seconds from the last `exchange` until the next is due if no bytes arrive."""
        timeout = min(self._brake_time, self._next_status_time) - self._uptime
        if self._is_configured:
            timeout = min(timeout, self._last_send_time + timing.HEARTBEAT_PERIOD - self._uptime)
        return max(0.0, min(timeout, self.backend.get_next_reading_time() - self.backend.time))

    def exchange(self, data: bytes, now: float) -> bytes:
        """Advance to the steady time `now`, process the host's `data`, and return the output."""
        if self._boot_time is None:
            self._boot_time = now
        time_step = min(now - self._boot_time - self._uptime, MAX_TIME_STEP)
        self._uptime = now - self._boot_time
        readings = self.backend.advance(self.backend.time + time_step)
        if self._uptime >= self._brake_time:
            self._brake()
        if self._status.armed and self._uptime - self._last_receive_time >= timing.HOST_TIMEOUT:
            self._restart_handshake()
        for frame in self._decoder.feed(data):
            self._handle_frame(frame)
        color_readings = [reading for reading in readings if isinstance(reading, ColorReading)]
        other_readings = [reading for reading in readings if not isinstance(reading, ColorReading)]
        for reading in (*color_readings[-1:], *other_readings):
            self._forward_reading(reading)
        self._send_periodic_packet()
        output, self._output_buffer = bytes(self._output_buffer), bytearray()
        return output

    def _handle_frame(self, frame: DecodedFrame) -> None:
        packet = frame.packet
        if isinstance(packet, messages.IdentifyPacket):
            self._restart_handshake()
            return
        age = (self._get_uptime_ms() - frame.time_ms) % TIME_MODULUS / 1000
        self._last_receive_time = self._uptime
        is_congested = age > timing.CONGESTION_AGE
        self._congestion_end_time = self._uptime + timing.CONGESTION_HOLD_TIME * is_congested
        if isinstance(packet, SettingsPacket) and not packet.armed:
            self._disarm()  # at any age
        if age > timing.MAX_FRAME_AGE:
            stale_count = (self._status.stale_count + 1) % COUNTER_MODULUS
            self._status = replace(self._status, stale_count=stale_count)
        elif isinstance(packet, SettingsPacket):
            self._apply_settings(packet)
        elif isinstance(packet, DrivePacket) and self._status.armed:
            self._apply_drive(packet)

    def _apply_drive(self, packet: DrivePacket) -> None:
        if max(abs(packet.first), abs(packet.second)) <= messages.MAX_DUTY:
            self._set_motors(packet.duty, self._uptime + timing.MOTOR_TIMEOUT)

    def _apply_settings(self, settings: SettingsPacket) -> None:
        steps, gain = settings.integration_steps, settings.gain
        is_valid = 1 <= steps <= messages.MAX_INTEGRATION_STEPS and gain in messages.COLOR_GAINS
        if not is_valid or (settings.armed and not self._can_arm):
            return
        if (steps, gain) != (self._status.integration_steps, self._status.gain):
            changes = {"integration": steps * INTEGRATION_STEP, "gain": gain}
            self.backend.set_color_sensors(self._color_config.model_copy(update=changes))
        self._is_configured = self._can_arm = True
        self._status = replace(self._status, **vars(settings))
        self._next_status_time = self._uptime

    def _restart_handshake(self) -> None:
        self._disarm()
        self._is_configured = self._can_arm = False
        self._next_status_time = self._uptime
        self._decoder.reset_sequence()

    def _disarm(self) -> None:
        self._status = replace(self._status, armed=False)
        self._brake()

    def _brake(self) -> None:
        self._set_motors(MotorDuty(), math.inf)

    def _set_motors(self, duty: MotorDuty, brake_time: float) -> None:
        self.duty, self._brake_time = duty, brake_time
        self.backend.set_motors(duty)

    def _forward_reading(self, reading: SensorData) -> None:
        if isinstance(reading, Frame):
            if self._on_frame:
                self._on_frame(reading)
        elif not self._is_configured:
            return
        elif isinstance(reading, RangeReading):
            self._send_packet(messages.RangePacket.from_distance(reading.name, reading.distance))
        elif (
            not self._rate_limiter.is_busy(self._uptime)
            and self._uptime >= self._congestion_end_time
        ):
            self._send_packet(messages.ColorPacket(reading.counts.astype("<u2").tobytes()))

    def _send_periodic_packet(self) -> None:
        """Send the hello, status or heartbeat packet if one is due."""
        is_status_due = self._uptime >= self._next_status_time
        if is_status_due and not self._is_configured:
            self._next_status_time = self._uptime + timing.HELLO_PERIOD
            self._send_packet(self._hello)
        elif is_status_due:
            self._next_status_time = self._uptime + timing.STATUS_PERIOD
            self._send_packet(self.get_report())
        elif self._is_configured and self._uptime >= self._last_send_time + timing.HEARTBEAT_PERIOD:
            self._send_packet(messages.HeartbeatPacket())

    def _send_packet(self, packet: Packet) -> None:
        frame = self._encoder.encode(packet, self._get_uptime_ms())
        self._rate_limiter.record_send(len(frame), self._uptime)
        self._last_send_time = self._uptime
        self._output_buffer += frame

    def _get_uptime_ms(self) -> int:
        return int(self._uptime * 1000)

"""Hosts for a virtual or emulated Uno. They run on a simulated clock, and are deterministic."""

from abc import ABC, abstractmethod

from robot_bridge.bridge import Bridge
from robot_bridge.config import BridgeConfig
from robot_bridge.protocol import messages, timing
from robot_bridge.protocol.framing import FrameDecoder, FrameEncoder
from robot_core.data_types import VelocityStamped
from robot_sim.link_model import BLE, LinkProfile
from robot_sim.virtual_uno.firmware_model import VirtualUno
from support.stub_backend import StubBackend
from support.uno.board import EmulatedUno

TIME_STEP = 0.001  # s
COMMAND_PERIOD = 0.05  # s
UPDATE_PERIOD = 0.1  # s
START_TIME = 1000.0  # s; a stamp of zero would mean "unstamped"
MAX_STATUS_PACKETS = 5  # within which requested settings must be acknowledged

# Together, these configurations cover both motor drivers and both links.
H_BRIDGE_CONFIG = BridgeConfig.from_flat_dict(
    {"sonar.front": True, "sonar.left": True, "sonar.right": True}
)
SHIELD_CONFIG = H_BRIDGE_CONFIG.with_overrides({"firmware.motors": "shield"})
BLE_CONFIG = SHIELD_CONFIG.with_overrides({"baud": timing.BLE_BAUD, "firmware.ble": True})


def create_virtual_uno(config, backend=None, *, is_virtual=True):
    """Return the firmware model for the BridgeConfig `config`, by default on a StubBackend."""
    link = BLE if config.firmware.ble else LinkProfile(config.baud)
    return VirtualUno(backend or StubBackend(config), config, link=link, is_virtual=is_virtual)


def create_emulated_uno(config, backend=None):
    """Return the compiled firmware for the BridgeConfig `config`, by default on a StubBackend."""
    return EmulatedUno(backend or StubBackend(config), config)


def set_sonar_module(uno, module):
    """Give every sonar of an emulated Uno, or of a virtual one on a StubBackend, this behaviour."""
    if isinstance(uno, EmulatedUno):
        for sonar in uno.sonars.values():
            sonar.module = module
    else:
        uno.backend.sonar_scheduler.module = module


class SimulatedHost(ABC):
    """Exchanges bytes with `uno` every TIME_STEP.

    Attributes:
        uplink: A function `(data, now) -> bytes` that filters the bytes from the Uno. Replace it to
            delay, corrupt or drop them.
        downlink: The same for the bytes to the Uno.
    """

    def __init__(self, uno):
        self.uno = uno
        self.now = START_TIME
        self.uplink = self.downlink = lambda data, _: data
        self._output_buffer = bytearray()

    def write(self, data):
        self._output_buffer += data

    def run(self, duration, until=lambda: False):
        """Run for `duration` seconds, or until `until()` is true. Return whether it became true."""
        for _ in range(round(duration / TIME_STEP)):
            self.now += TIME_STEP
            output = self.downlink(bytes(self._output_buffer), self.now)
            self._output_buffer.clear()
            self.process_step(self.uplink(self.uno.exchange(output, self.now), self.now))
            if until():
                return True
        return False

    @abstractmethod
    def process_step(self, data):
        """Process one time step, in which the bytes `data` arrived from the Uno."""


class RawHost(SimulatedHost):
    """Sends only the packets that a test gives it. `received_frames` holds every valid frame."""

    def __init__(self, uno):
        super().__init__(uno)
        self.received_frames = []
        self.encoder, self.decoder = FrameEncoder(), FrameDecoder(messages.UNO_PACKET_TYPES)

    def process_step(self, data):
        self.received_frames += self.decoder.feed(data)

    def encode_frame(self, packet, age=0.0):
        """Return a frame that echoes the Uno's latest timestamp, minus `age` seconds."""
        return self.encoder.encode(packet, self.received_frames[-1].time_ms - round(age * 1000))

    def send_packet(self, packet, age=0.0):
        self.write(self.encode_frame(packet, age))

    def get_packets(self, packet_type, start_index=0):
        """Return the packets of `packet_type` in `received_frames[start_index:]`."""
        packets = (frame.packet for frame in self.received_frames[start_index:])
        return [packet for packet in packets if isinstance(packet, packet_type)]

    def collect_packets(self, packet_type, duration):
        """Run for `duration` seconds, and return the packets of `packet_type` that arrive."""
        start_index = len(self.received_frames)
        self.run(duration)
        return self.get_packets(packet_type, start_index)

    def wait_for_packet(self, packet_type, timeout=0.6):
        """Return the next packet of `packet_type`. Fail after `timeout` seconds."""
        start_index = len(self.received_frames)
        has_arrived = self.run(timeout, lambda: self.get_packets(packet_type, start_index))
        assert has_arrived, f"no {packet_type.__name__} arrived within {timeout} s"
        return self.get_packets(packet_type, start_index)[0]

    def apply_settings(self, settings):
        """Send `settings`, and return the first status packet that acknowledges them."""
        self.send_packet(settings)
        for _ in range(MAX_STATUS_PACKETS):
            if (status := self.wait_for_packet(messages.StatusPacket)).settings == settings:
                return status
        raise AssertionError(f"the Uno did not acknowledge {settings}")

    def connect(self, integration_steps=4, armed=False):
        """Perform the handshake, and return self."""
        self.wait_for_packet(messages.HelloPacket, timeout=3)
        self.apply_settings(messages.SettingsPacket(integration_steps, 16))
        self.apply_settings(messages.SettingsPacket(integration_steps, 16, armed))
        return self


class BridgeHost(SimulatedHost):
    """Runs the real Bridge.

    Attributes:
        velocity: Unless it is None, it is sent every COMMAND_PERIOD, as the arbiter would send it.
        on_event: Receives each reading and button event. By default it appends them to `events`.
    """

    def __init__(self, uno, config, **bridge_options):
        super().__init__(uno)
        self.bridge = Bridge(config, self.write, **bridge_options)
        self.bridge.handle_port_opened(self.now)
        self.velocity = None
        self.events = []
        self.on_event = self.events.append
        self._last_command_time = self._last_update_time = 0.0

    @property
    def status_message(self):
        return self.bridge.get_status().message

    @property
    def uno_status(self):
        """The bridge's latest StatusPacket, or None while it is disconnected."""
        return self.bridge.connection.uno_status

    def send_command(self, velocity):
        self._last_command_time = self.now
        self.bridge.handle_command(VelocityStamped(self.now, velocity), self.now)

    def process_step(self, data):
        if data:
            for event in self.bridge.receive(data, self.now, self.now):
                self.on_event(event)
        if self.velocity is not None and self.now - self._last_command_time >= COMMAND_PERIOD:
            self.send_command(self.velocity)
        if self.bridge.has_pending_command or self.now - self._last_update_time >= UPDATE_PERIOD:
            self._last_update_time = self.now
            self.bridge.update(self.now)

    def start_driving(self, velocity):
        """Connect, arm, command `velocity`, and return self."""
        self.velocity = velocity
        assert self.run(4, lambda: self.uno_status), self.status_message
        self.run(2 * COMMAND_PERIOD)
        self.bridge.set_armed(True, self.now)
        assert self.run(1, lambda: self.uno_status.armed), self.status_message
        self.run(2 * COMMAND_PERIOD)
        return self

    def collect_events(self, event_type, duration):
        """Run for `duration` seconds, and return the events of `event_type` that arrive."""
        start_index = len(self.events)
        self.run(duration)
        return [event for event in self.events[start_index:] if isinstance(event, event_type)]

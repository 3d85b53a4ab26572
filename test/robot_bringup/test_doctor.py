"""`rovuno doctor`: its logic on the emulated firmware, and the command on a pseudo-terminal."""

import math
import subprocess
from itertools import product

import pytest

from robot_bridge.config import BridgeConfig, WiringConfig
from robot_bridge.self_test.check_result import Severity
from robot_bridge.self_test.motor_identification import (
    NO_CHOICE,
    NO_MOTOR_CHOICE,
    READY_CHOICE,
    YES_CHOICE,
    identify_wiring,
    measure_dead_band,
)
from robot_bridge.self_test.sensor_checks import check_sensors
from robot_bridge.self_test.uno_client import UnoClient
from robot_bringup.registry import load_parameters
from robot_core.data_types import MotorDuty
from robot_core.errors import UserError
from robot_sim.sensors.sonar_timing import SonarModule
from robot_sim.virtual_uno.pty_server import PtyServer
from support.bluez import FakeBleModule, FakeBluez
from support.processes import get_rovuno_command
from support.stub_backend import StubBackend
from support.system_packages import require_packages
from support.uno.hosts import (
    BLE_CONFIG,
    H_BRIDGE_CONFIG,
    SHIELD_CONFIG,
    START_TIME,
    create_emulated_uno,
    create_virtual_uno,
    set_sonar_module,
)

STEERED_CONFIG = H_BRIDGE_CONFIG.with_overrides({"chassis.kind": "steered"})


class SimulatedTransport:
    """A Transport to `uno`, on which each read takes 10 ms of a simulated clock."""

    name = "simulated"

    def __init__(self, uno):
        self.uno, self.now, self.is_rx_disconnected = uno, START_TIME, False
        self._output_buffer = b""

    def read(self):
        self.now += 0.01
        output, self._output_buffer = self._output_buffer, b""
        return self.uno.exchange(b"" if self.is_rx_disconnected else output, self.now)

    def write(self, data):
        self._output_buffer += data


def create_client(transport, config=H_BRIDGE_CONFIG):
    return UnoClient(transport, config, lambda: transport.now)


class MiswiredRobot(StubBackend):
    """A backend with wiring faults, and a simulated user who reports its last motion."""

    def __init__(self, config, swapped=False, signs=(1, 1), dead_band=0.205):
        super().__init__(config)
        self.transport = SimulatedTransport(create_virtual_uno(config, self))
        self.client = create_client(self.transport, config)
        self._swapped, self._signs, self._dead_band = swapped, signs, dead_band
        self._last_motion = [0, 0]

    def get_motion(self, duty):
        """Return the signed motion of the two motors for the channel outputs `duty`."""
        outputs = (duty.second, duty.first) if self._swapped else (duty.first, duty.second)
        pairs = zip(outputs, self._signs, strict=True)
        return [output * sign * (abs(output) > self._dead_band) for output, sign in pairs]

    def set_motors(self, duty):
        super().set_motors(duty)
        if duty != MotorDuty():
            self._last_motion = self.get_motion(duty)

    def answer_prompt(self, _question, choices):
        self.transport.read()
        assert self.duty == MotorDuty()
        self.transport.now += 30  # far longer than the receive timeout
        if NO_MOTOR_CHOICE in choices:  # which motor moved
            moved_names = (
                name for name, motion in zip(choices, self._last_motion, strict=False) if motion
            )
            return next(moved_names, NO_MOTOR_CHOICE)
        if READY_CHOICE in choices:
            return READY_CHOICE
        if YES_CHOICE in choices:  # whether the robot moved
            return YES_CHOICE if self._last_motion[0] else NO_CHOICE
        return choices[sum(self._last_motion) < 0]  # the direction


@pytest.mark.parametrize(("swapped", "left", "right"), [*product([False, True], [1, -1], [1, -1])])
def test_any_wiring_of_two_wheels_is_corrected(swapped, left, right):
    robot = MiswiredRobot(H_BRIDGE_CONFIG, swapped, (left, right))
    wiring = identify_wiring(robot.client, robot.answer_prompt)
    assert robot.get_motion(wiring.map_to_channels(MotorDuty(0.9, -0.5))) == [0.9, -0.5]


def test_a_car_may_be_reversed_but_not_swapped():
    robot = MiswiredRobot(STEERED_CONFIG, signs=(1, -1))
    assert identify_wiring(robot.client, robot.answer_prompt) == WiringConfig(reverse_second=True)
    robot = MiswiredRobot(STEERED_CONFIG, swapped=True)
    with pytest.raises(UserError, match="exchange their terminals"):
        identify_wiring(robot.client, robot.answer_prompt)
    with pytest.raises(UserError, match="only the first channel brakes"):
        STEERED_CONFIG.with_overrides({"wiring.swapped": True})


@pytest.mark.parametrize(
    "config", [H_BRIDGE_CONFIG, STEERED_CONFIG, BLE_CONFIG], ids=["differential", "steered", "ble"]
)
def test_the_dead_band_is_measured_to_one_percent(config):
    robot = MiswiredRobot(config)
    assert measure_dead_band(robot.client, WiringConfig(), robot.answer_prompt) == 0.2


def test_unpowered_motors_are_reported():
    robot = MiswiredRobot(H_BRIDGE_CONFIG, dead_band=1)
    with pytest.raises(UserError, match=r"Nothing moved on channel 1.*cut-off switch"):
        identify_wiring(robot.client, robot.answer_prompt)
    with pytest.raises(UserError, match="did not move at 63% duty"):
        measure_dead_band(robot.client, WiringConfig(), robot.answer_prompt)


def test_the_button_ends_a_pulse():
    robot = MiswiredRobot(H_BRIDGE_CONFIG)
    robot.set_motors = lambda duty: duty.first and robot.transport.uno.press_button()
    with pytest.raises(UserError, match="button stopped the test"):
        robot.client.pulse_motors(MotorDuty(1, 1), 5)


def test_a_disconnected_rx_pin_is_reported():
    transport = SimulatedTransport(create_virtual_uno(H_BRIDGE_CONFIG))
    transport.is_rx_disconnected = True
    with pytest.raises(UserError, match="RX pin"):
        create_client(transport).connect()


@pytest.mark.firmware
def test_each_hardware_fault_on_the_emulated_firmware_is_reported():
    uno = create_emulated_uno(SHIELD_CONFIG)
    uno.colors[0].plugged = uno.driver.plugged = False
    uno.backend.counts[1] = 4096
    uno.backend.distances["right"] = math.inf
    uno.sonars["left"].force(1)
    results = {
        result.subject: result
        for result in check_sensors(create_client(SimulatedTransport(uno), SHIELD_CONFIG))
    }
    expected = {
        "link": (Severity.OK, "0 bad frames"),
        "I2C": (Severity.FAULT, "motor shield does not respond"),
        "colour sensor 0": (Severity.FAULT, "multiplexer channel 0"),
        "colour sensor 1": (Severity.NOTE, "saturated"),
        "colour sensor 2": (Severity.OK, "R 450 G 500 B 550 C 600, 83 a second"),
        "front sonar": (Severity.OK, "2.00 m"),
        "left sonar": (Severity.FAULT, "stuck"),
        "right sonar": (Severity.NOTE, "No echo"),
    }
    assert results.keys() == expected.keys()
    for subject, (severity, message) in expected.items():
        assert results[subject].severity is severity, subject
        assert message in results[subject].message
    assert not uno.history


@pytest.mark.parametrize(
    "create_uno",
    [create_virtual_uno, pytest.param(create_emulated_uno, marks=pytest.mark.firmware)],
)
def test_a_false_echo_after_each_timeout_is_named(create_uno):
    uno = create_uno(H_BRIDGE_CONFIG)
    uno.backend.distances.update(front=math.inf, left=0.06)
    set_sonar_module(uno, SonarModule(hold_time=0.2, has_false_echo=True))
    results = {
        result.subject: result for result in check_sensors(create_client(SimulatedTransport(uno)))
    }
    assert results["front sonar"].severity is Severity.NOTE
    assert "false echo under 10 cm after each ping with no echo" in results["front sonar"].message
    assert results["left sonar"].message.startswith("0.06 m")


def test_the_command_lists_ble_modules_prompts_and_writes_a_parameter_file(tmp_path):
    require_packages("dbus-daemon")
    blog_config = load_parameters("blog").get_config("bridge", BridgeConfig)
    input_lines = ["", "what?", "r", "b", "again", "Left", "f", "", "y", "y", "n", "n", "y", "n"]
    command = get_rovuno_command("doctor", "--port", "uno", "--motors")
    with (
        FakeBluez(FakeBleModule(None, "Rov\x1b[2J")),
        PtyServer(create_virtual_uno(blog_config), tmp_path / "uno"),
    ):
        process = subprocess.run(
            command, cwd=tmp_path, input="\n".join(input_lines), capture_output=True, text=True
        )
    assert "ble:C0:FF:EE:00:00:01" in process.stdout
    assert "\x1b" not in process.stdout
    assert "R 50 G 100 B 150 C 200" in process.stdout, process.stderr
    saved = load_parameters(tmp_path / "my_robot.yaml").get_config("bridge", BridgeConfig)
    changes = {"wiring.swapped": True, "wiring.reverse_second": True}
    assert saved == blog_config.with_overrides(changes | {"tuning.fixed": saved.tuning.fixed})
    assert "chassis.dead_band" not in saved.tuning.fixed_names
    assert "it starts at duty 0.13" in process.stdout


def test_the_command_exits_with_1_for_a_fault_and_2_for_bad_input(rovuno, tmp_path, monkeypatch):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no_bus")
    stdout = rovuno("doctor", "--port", "nowhere", status=1).stdout
    assert "Bluetooth does not respond" in stdout
    assert "nowhere does not exist" in stdout
    (tmp_path / "my_robot.yaml").write_text("mine")
    assert "already exists" in rovuno("doctor", "--port", "nowhere", "--motors", status=2).stderr
    assert (tmp_path / "my_robot.yaml").read_text() == "mine"

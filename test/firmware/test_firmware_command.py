"""`rovuno firmware`, including an avrdude upload to the real bootloader in the emulator."""

import shutil

import pytest

from color_sensing import arduino_export
from color_sensing.model import load_model
from robot_bridge.config import BridgeConfig
from robot_bringup import resources
from robot_bringup.registry import load_parameters
from robot_bringup.resources import COLOR_MODEL
from robot_core.data_types import MotorDuty, Velocity
from robot_sim.virtual_uno.pty_server import PtyServer
from support.uno.hosts import H_BRIDGE_CONFIG, BridgeHost, create_emulated_uno

pytestmark = pytest.mark.firmware

BOOTLOADER_STARTUP_TIME = 0.4  # s for which the bootloader blinks the LED and ignores input


class BootloaderEndpoint:
    """Resets the chip at the first bytes, since a PTY has no DTR. Runs it only after input."""

    def __init__(self, chip):
        self._chip, self._has_reset = chip, False

    def get_poll_timeout(self):
        return 0.1

    def exchange(self, data, _):
        chip, response = self._chip, b""
        if data and not self._has_reset:
            self._has_reset = True
            chip.reset()
            chip.run(chip.time + BOOTLOADER_STARTUP_TIME)
        chip.write(data)
        if data:
            chip.run(chip.time + 0.03)
            response = chip.read()
        return response


def test_flashing_replaces_the_firmware_with_that_of_the_given_robot(rovuno, tmp_path):
    blog_config = load_parameters("blog").get_config("bridge", BridgeConfig)
    # This build has sonars, so it does not match the blog robot's parameters before flashing.
    uno = create_emulated_uno(H_BRIDGE_CONFIG)
    with PtyServer(BootloaderEndpoint(uno.chip), tmp_path / "uno"):
        result = rovuno("firmware", "flash", "--robot", "blog", "--port", tmp_path / "uno")
    assert "rovuno doctor --robot blog" in result.stdout
    BridgeHost(uno, blog_config).start_driving(Velocity(0.8))
    assert uno.duty == MotorDuty(1, 1)


def test_the_example_is_built_with_an_exported_model(rovuno, tmp_path):
    (tmp_path / "mine.h").write_text(
        arduino_export.render_header(load_model(COLOR_MODEL), H_BRIDGE_CONFIG.color)
    )
    assert "Maximum is" in rovuno("firmware", "build", "--classifier", "mine.h", "-o", "out").stdout
    assert (tmp_path / "out/classify_alone/color_model.h").is_file()
    assert (tmp_path / "out/classify_alone.hex").read_text().startswith(":")
    result = rovuno("firmware", "build", "--classifier", COLOR_MODEL, status=2)
    assert "rovuno color export" in result.stderr


def test_pin_conflict_fails_the_build_with_its_cause(rovuno, tmp_path):
    header_path = (
        shutil.copytree(resources.FIRMWARE_DIRECTORY / "rovuno", tmp_path / "mine") / "robot.h"
    )
    conflicting_text = header_path.read_text().replace("LED_PIN = 13", "LED_PIN = 5")
    header_path.write_text(
        conflicting_text, encoding="utf-8-sig", newline="\r\n"
    )  # as Notepad saves it
    result = rovuno("firmware", "build", "--sketch", "mine", "-o", "out", status=2)
    assert "two parts share a pin" in result.stderr
    assert not (tmp_path / "out").exists()

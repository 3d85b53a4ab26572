"""A command that is stopped or cannot write ends with one message and a non-zero status."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from robot_core.bags.writer import BagWriter
from robot_core.errors import UserError
from support.processes import get_rovuno_command, start_process

BLOCKING_COMMAND = """
import sys, time
from pathlib import Path
from robot_bringup.cli import main
from robot_core.file_io import atomic_write

def write_forever(**_):
    with atomic_write(Path("output")) as temporary_path:
        temporary_path.write_text("partial")
        print("started", flush=True)
        for _ in range(600):  # one long sleep could miss a signal that arrives as it starts
            time.sleep(0.1)

main.create_app = lambda: write_forever
main.main()
"""
INTERRUPTED_IMPORT_COMMAND = """
import signal, sys

def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == "{}":
        signal.raise_signal(signal.SIGINT)

sys.addaudithook(interrupt_import)
sys.argv[1:] = ["run", "teleop", "--sim"]
import robot_bringup.__main__
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_temporary_files(tmp_path, signal_number):
    command = [sys.executable, "-c", BLOCKING_COMMAND]
    with start_process(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal_number)
        assert process.wait() == 128 + signal_number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("module_name", ["typer", "numpy", "rclpy"])
def test_ctrl_c_during_an_import_exits_without_a_traceback(domain, tmp_path, module_name):
    command = [sys.executable, "-c", INTERRUPTED_IMPORT_COMMAND.format(module_name)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (128 + signal.SIGINT, "")


def test_a_full_standard_output_is_reported():
    with Path("/dev/full").open("w") as full_device:
        command = get_rovuno_command("urdf", "paper")
        result = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr.splitlines() == ["Cannot write the output: No space left on device."]


def test_a_bag_name_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(UserError, match="not UTF-8"):
        BagWriter(tmp_path / os.fsdecode(b"caf\xe9"))
    assert list(tmp_path.iterdir()) == []

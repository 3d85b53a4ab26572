"""Measures the CPU usage of a stationary robot."""

import math
import tempfile
from pathlib import Path

from bench.report import BenchmarkReport
from bench.runtime.measurement import SEED, measure_processes
from bench.runtime.timed_boards import TimedUno
from robot_bringup.registry import load_parameters
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.virtual_uno.firmware_model import VirtualUno
from support.processes import get_rovuno_command

MAX_DISCONNECTED_CPU_PERCENT = 3.0  # of one core


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading("Stationary in teleop mode")
    robot_config = load_parameters("sim_line").robot
    with tempfile.TemporaryDirectory() as directory:
        uno_port = Path(directory, "port")
        for label, port, limit in (
            ("waiting for an Uno", uno_port.with_name("unplugged"), MAX_DISCONNECTED_CPU_PERCENT),
            ("receiving colour readings", uno_port, math.inf),
        ):
            uno = TimedUno(VirtualUno(LineBackend(SEED, robot_config.color), robot_config))
            command = get_rovuno_command("run", "teleop", "--params", "sim_line", "--port", port)
            measurement = measure_processes(uno, uno_port, [command], expect_motion=False)
            report.add_metric(f"{label}: CPU", measurement.cpu_percent, "% core", at_most=limit)

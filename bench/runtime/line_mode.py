"""Measures line mode's latency, load and startup time on a simulated course behind a pty."""

import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from bench.report import BenchmarkReport
from bench.runtime import passthrough_nodes
from bench.runtime.measurement import (
    SEED,
    Measurement,
    measure_processes,
    report_latency,
    report_load,
)
from bench.runtime.timed_boards import DummyBoard, TimedUno
from robot_bringup.registry import load_parameters
from robot_bringup.run_config import create_run_config
from robot_bringup.run_options import RunOptions
from robot_core.config.base import ParameterValue
from robot_core.config.parameter_file import save_parameter_file
from robot_core.config.robot import INTEGRATION_STEP
from robot_recorder.bag_contents import PARAMETER_FILE_NAME
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.virtual_uno.firmware_model import VirtualUno
from support.processes import get_node_command, get_rovuno_command

MAX_SENSOR_OVERRIDES = {
    "color.count": 8,
    "color.spacing": 0.012,
    "color.integration": INTEGRATION_STEP,
}


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading("Line mode, from serial bytes in to motor bytes out (simulated robot)")
    single_process, baseline = measure_line_mode(), measure_baseline()
    report_latency(report, "`rovuno run`", single_process)
    report_latency(report, "four passthrough nodes in one process", baseline)
    latency_ratio = single_process.median_latency / baseline.median_latency
    report.add_metric("median latency, `rovuno run` / baseline", latency_ratio, "x", at_most=1)
    multi_process = measure_line_mode(process_per_node=True)
    report_latency(report, "a process per node", multi_process)
    report_latency(report, "four passthrough processes", measure_baseline(process_per_node=True))
    eight_sensors = measure_line_mode(MAX_SENSOR_OVERRIDES)
    report_latency(report, "`rovuno run`, eight sensors at the maximum rate", eight_sensors)

    report.add_heading("Line mode, load without the simulator")
    report.add_metric("reading rate", single_process.reading_rate, "Hz", at_least=80)
    report_load(report, "`rovuno run`", single_process, check_targets=True)
    report_load(report, "`rovuno run --record`", measure_line_mode(record=True))
    report_load(report, "a process per node", multi_process)
    report_load(report, f"eight sensors at {eight_sensors.reading_rate:.0f} Hz", eight_sensors)


def measure_line_mode(
    robot_overrides: Mapping[str, ParameterValue] | None = None,
    *,
    process_per_node: bool = False,
    record: bool = False,
    workload: Callable[[float], object] = time.sleep,
) -> Measurement:
    """Measure the sim_line preset with `robot_overrides`. See measure_processes for `workload`."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        robot_path, port = directory / "robot.yaml", directory / "port"
        parameters = load_parameters("sim_line").with_overrides(robot_overrides or {})
        save_parameter_file(parameters, robot_path)
        # Configuring a simulated run writes its model, calibration and route to a parameter file.
        simulation_options = RunOptions(sim=True, seed=SEED, params=str(robot_path))
        robot_config = create_run_config(["line"], simulation_options, directory).robot
        parameter_path = str(directory / PARAMETER_FILE_NAME)
        commands = [get_rovuno_command("run", "line", "--params", parameter_path, "--port", port)]
        if record:
            commands[0] += ["--record", str(directory / "bag")]
        if process_per_node:
            options = RunOptions(params=parameter_path, port=str(port))
            run_config = create_run_config(["line"], options, directory)
            commands = [get_node_command(run_config, name, directory) for name in run_config.nodes]
        uno = TimedUno(VirtualUno(LineBackend(SEED, robot_config.color), robot_config))
        return measure_processes(uno, port, commands, workload)


def measure_baseline(*, process_per_node: bool = False) -> Measurement:
    """Measure the passthrough nodes."""
    indices = [str(index) for index in range(passthrough_nodes.NODE_COUNT)]
    index_groups = [[index] for index in indices] if process_per_node else [indices]
    with tempfile.TemporaryDirectory() as directory:
        port = Path(directory, "port")
        command = [sys.executable, passthrough_nodes.__file__, str(port)]
        return measure_processes(DummyBoard(), port, [command + group for group in index_groups])

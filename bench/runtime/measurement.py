"""Starts a robot's processes against a board, and measures them externally."""

import math
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.report import BenchmarkReport
from bench.runtime.timed_boards import DummyBoard, TimedUno
from robot_sim.virtual_uno.pty_server import PtyServer
from support.processes import start_process
from support.waiting import wait_until

SEED = 1000  # of the simulated course or building
MEASUREMENT_DURATION = 8.0  # s; slightly less than the time to drive a course
WARMUP_DURATION = 1.0  # s after the first nonzero motor command
IDLE_WARMUP_DURATION = 4.0  # s after launch, for a robot that never moves
MAX_CPU_PERCENT = 15  # of one core
MAX_MEMORY_MB = 250
MAX_STARTUP_TIME = 3  # s


@dataclass(frozen=True)
class Measurement:
    startup_time: float  # s from launch to the first nonzero motor command
    latencies: Sequence[float]  # s
    reading_rate: float  # Hz
    cpu_percent: float  # of one core
    memory_mb: float  # resident set size, summed over the processes

    @property
    def median_latency(self) -> float:
        return statistics.median(self.latencies)

    @property
    def p99_latency(self) -> float:
        return statistics.quantiles(self.latencies, n=100)[-1]


def measure_processes(
    board: TimedUno | DummyBoard,
    port: Path,
    commands: Sequence[Sequence[str]],
    workload: Callable[[float], object] = time.sleep,
    *,
    expect_motion: bool = True,
) -> Measurement:
    """Serve `board` at `port`, start `commands`, and measure them after a warmup.

    `workload` runs during the measurement. It receives the duration in seconds, and must block
    for that long.
    """
    with ExitStack() as stack:
        stack.enter_context(PtyServer(board, port))
        launch_time = time.monotonic()
        processes = []
        for command in commands:
            process = stack.enter_context(start_process(command, stderr=subprocess.DEVNULL))
            processes.append(psutil.Process(process.pid))
        if expect_motion:
            wait_until(
                lambda: math.isfinite(board.first_motion_time),
                description="a nonzero motor command",
            )
        time.sleep(WARMUP_DURATION if expect_motion else IDLE_WARMUP_DURATION)
        warmup_latency_count, warmup_reading_count = len(board.latencies), board.reading_count
        start_time, start_cpu_time = time.monotonic(), _get_cpu_time(processes)
        workload(MEASUREMENT_DURATION)
        elapsed_time = time.monotonic() - start_time
        return Measurement(
            startup_time=board.first_motion_time - launch_time,
            latencies=board.latencies[warmup_latency_count:],
            reading_rate=(board.reading_count - warmup_reading_count) / elapsed_time,
            cpu_percent=100 * (_get_cpu_time(processes) - start_cpu_time) / elapsed_time,
            memory_mb=sum(process.memory_info().rss for process in processes) / 1e6,
        )


def report_latency(report: BenchmarkReport, label: str, measurement: Measurement) -> None:
    report.add_metric(f"{label}: median latency", measurement.median_latency * 1000, "ms")
    report.add_metric(f"{label}: 99th percentile", measurement.p99_latency * 1000, "ms")


def report_load(
    report: BenchmarkReport, label: str, measurement: Measurement, *, check_targets: bool = False
) -> None:
    """Report the CPU usage, the memory and the startup time."""
    for name, value, unit, target in (
        ("CPU", measurement.cpu_percent, "% core", MAX_CPU_PERCENT),
        ("memory", measurement.memory_mb, "MB", MAX_MEMORY_MB),
        ("launch to first move", measurement.startup_time, "s", MAX_STARTUP_TIME),
    ):
        limit = target if check_targets else math.inf
        report.add_metric(f"{label}: {name}", value, unit, at_most=limit)


def _get_cpu_time(processes: Sequence[psutil.Process]) -> float:
    """Return the total user and system time of `processes`, in seconds."""
    cpu_times = [process.cpu_times() for process in processes]
    return sum(times.user + times.system for times in cpu_times)

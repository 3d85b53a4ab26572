"""Runs `rovuno run` for half an hour with every node loaded, to detect memory or latency growth."""

import itertools
import os
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from bench.report import BenchmarkReport
from robot_bringup.registry import load_parameters
from robot_core import topics
from robot_core.config import parameter_file
from robot_core.data_types import Level
from robot_core.progress import track_progress

DURATION = 1800.0  # s
WARM_UP_TIME = 30.0  # s
DRIVING_TIME, BLOCKED_TIME = 4.0, 1.0  # s in each cycle
INTERVAL_COUNT = 6  # the first and the last interval are compared
BLOCKED_RANGE, FREE_RANGE = 0.08, 2.0  # m
MAX_GROWTH = {("memory", "MB"): 5, ("lag, median", "ms"): 5}  # by (label, unit)


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading(f"Soak of {DURATION / 60:g} minutes: both behaviours in turn, recording")
    if not find_spec("rclpy"):
        report.add_unmeasured("soak", "needs ROS 2")
        return
    from support.faults.harness import RobotSetup, start_harness

    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "robot.yaml")
        sonar_flags = {f"sonar.{name}": True for name in ("front", "left", "right")}
        parameter_file.save_parameter_file(
            load_parameters("blog").with_overrides(sonar_flags | {"tuning.automatic": False}), path
        )
        modes = ("line", "imitation")
        setup = RobotSetup("soak", str(path), modes, disk_size_mb=1500, single_process=True)
        with start_harness(setup) as harness:
            soak_test = _SoakTest(harness)
            soak_test.measure_interval(WARM_UP_TIME)
            intervals = [
                soak_test.measure_interval(DURATION / INTERVAL_COUNT)
                for _ in track_progress(range(INTERVAL_COUNT), "Soak", INTERVAL_COUNT)
            ]
            recorder_status = harness.recorder_status
    for index, metrics in enumerate(intervals, 1):
        for (label, unit), value in metrics.items():
            report.add_metric(f"part {index}: {label}", value, unit)
    for (label, unit), max_growth in MAX_GROWTH.items():
        growth = intervals[-1][label, unit] - intervals[0][label, unit]
        report.add_metric(
            f"growth of {label}, first part to last", growth, unit, at_most=max_growth
        )
    is_recording = recorder_status.recording and recorder_status.level is Level.OK
    report.add_metric("still recording, with nothing dropped", is_recording, at_least=1)


class _SoakTest:
    def __init__(self, harness: Any) -> None:
        self._harness = harness
        self._modes = itertools.cycle(("imitation", "line"))
        self._latencies: list[float] = []  # s from a colour reading to its command
        [process] = harness.processes.values()
        self._process = psutil.Process(process.pid)
        harness.node.subscribe(
            topics.CMD_LINE, lambda command: self._latencies.append(time.time() - command.stamp)
        )
        harness.set_recording(True)

    def measure_interval(self, duration: float) -> dict[tuple[str, str], float]:
        """Run cycles for `duration` seconds, and return the metrics by (label, unit)."""
        self._latencies.clear()
        self._process.cpu_percent()
        end_time, stop_delays = time.monotonic() + duration, []
        while time.monotonic() < end_time:
            stop_delays.append(self._run_cycle())
        return {
            ("memory", "MB"): self._process.memory_info().rss / 1e6,
            ("lag, median", "ms"): 1000 * float(np.median(self._latencies)),
            ("lag, 99th percentile", "ms"): 1000 * float(np.percentile(self._latencies, 99)),
            ("obstacle to motors off, median", "ms"): 1000 * float(np.median(stop_delays)),
            ("processor", "%"): self._process.cpu_percent(),
            ("load average", ""): os.getloadavg()[1],
        }

    def _run_cycle(self) -> float:
        """Switch the mode, drive, and add an obstacle. Return the stop delay in seconds."""
        from robot_core.ros import service_client

        harness, backend = self._harness, self._harness.backend
        request = service_client.create_set_parameters_request(
            "arbiter", {"mode": next(self._modes)}
        )
        harness.node.service_clients.call(harness.runtime, request)
        harness.spin_for(DRIVING_TIME)
        harness.wait_until_driving()
        backend.distances["front"] = BLOCKED_RANGE
        obstacle_time, transition_count = time.monotonic(), len(backend.transition_times)
        harness.spin_for(BLOCKED_TIME)
        harness.spin_until(
            lambda: len(backend.transition_times) > transition_count or not backend.is_moving,
            "the motors to stop",
        )
        backend.distances["front"] = FREE_RANGE
        stop_time = min(backend.transition_times[transition_count:], default=obstacle_time)
        return stop_time - obstacle_time

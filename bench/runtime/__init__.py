"""Measures latency, resource usage and startup time through each user interface."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.report import BenchmarkReport
from bench.runtime import cockpit_clients, idle_load, imitation_mode, line_mode, offline
from robot_core.ros import discovery
from support.domains import reserve_domain_id


def run_benchmark(report: BenchmarkReport, _data_directory: Path | None) -> None:
    with isolate_ros_domain():
        for module in (line_mode, cockpit_clients, imitation_mode, idle_load):
            module.run_benchmark(report)
    offline.run_benchmark(report)


@contextmanager
def isolate_ros_domain() -> Iterator[None]:
    """Confine this process and its children to loopback and an unused DDS domain."""
    discovery.apply_environment(network=False)
    with reserve_domain_id() as domain_id:
        os.environ["ROS_DOMAIN_ID"] = str(domain_id)
        yield

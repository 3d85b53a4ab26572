"""Trapped starts, stopping times, stalls, wall tuning, faults, disconnects and the soak test."""

import importlib
from pathlib import Path

from bench.report import BenchmarkReport

PARTS = ("escapes", "stopping", "stalls", "wall", "faults", "cockpit", "soak")


def run_benchmark(report: BenchmarkReport, _data_directory: Path | None) -> None:
    for part in PARTS:
        importlib.import_module(f"{__name__}.{part}").run_benchmark(report)

"""Colour benchmarks: accuracy on real recordings and at simulated new venues, and speed."""

from pathlib import Path

from bench.color import recordings, small_sets, speed, venue
from bench.report import BenchmarkReport


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    recordings.run_benchmark(report, data_directory)
    small_sets.run_benchmark(report, data_directory)
    venue.run_benchmark(report)
    speed.run_benchmark(report)

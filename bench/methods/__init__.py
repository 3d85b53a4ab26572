"""Compares the paper's corridor controllers, and the options of the imitation recipe.

Each result is cached in the directory METHODS_CACHE, so an interrupted run resumes; delete it after
changing the code. METHODS_PARTS selects among the parts below, separated by commas.
"""

import os
from pathlib import Path

from bench.methods import buildings, drivers, figures, real_frames, rooms, segmentation, tubs
from bench.policy.training import use_one_thread
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    cache = ResultCache(Path(os.environ.get("METHODS_CACHE", "build/bench/methods")))
    parts = {
        "drivers": lambda: drivers.compare_with_sonar(report, cache),
        "times": lambda: drivers.compare_cpu_times(report, cache),
        "no-sonar": lambda: drivers.compare_without_sonar(report, cache),
        "segmentation": lambda: segmentation.run_benchmark(report, cache),
        "real-frames": lambda: real_frames.run_benchmark(report, data_directory),
        "rooms": lambda: rooms.run_benchmark(report, cache, data_directory),
        "tubs": lambda: tubs.run_benchmark(report, cache, data_directory),
        "buildings": lambda: buildings.run_benchmark(report, cache),
        "pictures": lambda: figures.save_figures(report, cache.directory),
    }
    use_one_thread()
    for name in os.environ.get("METHODS_PARTS", ",".join(parts)).split(","):
        parts[name]()

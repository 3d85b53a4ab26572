"""Runs the benchmarks. Each module has `run_benchmark(report, data_directory)`."""

import argparse
import importlib
import sys
from pathlib import Path

from bench.report import BenchmarkReport

BENCHMARKS = ("firmware", "color", "line", "policy", "corridor", "safety", "methods", "runtime")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    parser.add_argument("--data", type=Path, help="directory of real recordings")
    arguments = parser.parse_args()
    missed = 0
    for name in [arguments.only] if arguments.only else BENCHMARKS:
        report = BenchmarkReport()
        importlib.import_module(f"bench.{name}").run_benchmark(report, arguments.data)
        print(f"\n{name}: {report.met_count} targets met, {report.missed_count} missed")
        missed += report.missed_count
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

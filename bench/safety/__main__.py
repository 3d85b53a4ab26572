"""Runs one part of the safety benchmark, since the whole takes over an hour."""

import argparse
import importlib
import sys

from bench.report import BenchmarkReport
from bench.safety import PARTS

parser = argparse.ArgumentParser(prog="python -m bench.safety", description=__doc__)
parser.add_argument("part", choices=PARTS)
part, report = parser.parse_args().part, BenchmarkReport()
importlib.import_module(f"bench.safety.{part}").run_benchmark(report)
print(f"\n{part}: {report.met_count} targets met, {report.missed_count} missed")
sys.exit(bool(report.missed_count))

"""Simulated stalls: the time to stop a frozen robot, and false stalls in ordinary trials."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import Any
from unittest import mock

from bench.report import BenchmarkReport
from robot_bringup.trials import load_corridor_trial, load_line_trial
from robot_core import topics
from robot_core.progress import track_progress
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus
from robot_evaluation.results import RunResult
from robot_evaluation.runner import SimulationRunner
from support.stalls import measure_stall_time

FROZEN_SEEDS = range(1000, 1050)
LINE_SEEDS = range(1000, 2000)
BUILDING_SEEDS = range(1000, 1100)
OBSERVATION_TIME = 12.0  # s
LATCHED_REASONS = (ArbiterReason.STALLED, ArbiterReason.FAULT_LATCHED)


def run_benchmark(report: BenchmarkReport) -> None:
    line_trial, car_trial = load_line_trial(), load_corridor_trial("car")
    report.add_heading(f"{len(FROZEN_SEEDS)} robots frozen while driving (simulated)")
    for label, trial, target in (
        ("line", line_trial, 10.0),
        ("car", car_trial, 5.0),
        ("differential, camera alone", load_corridor_trial("differential", sonar=False), 5.0),
    ):
        times = [freeze_robot(trial, seed) for seed in FROZEN_SEEDS]
        report.add_metric(f"{label}: time to motors off, median", median(times), "s")
        report.add_metric(f"{label}: time to motors off, longest", max(times), "s", at_most=target)
    report.add_heading("False stops in ordinary trials (simulated)")
    _report_false_stops(report, "line courses", line_trial, LINE_SEEDS)
    _report_false_stops(report, "buildings", car_trial, BUILDING_SEEDS)


def freeze_robot(trial: Any, seed: int) -> float:
    """Drive for 1-5 s, depending on `seed`, and return `measure_stall_time`."""
    runner = trial.create_runner(trial.create_backend(seed), seed)
    runner.step(1.0 + seed % 41 / 10)
    return measure_stall_time(runner, OBSERVATION_TIME)


def run_and_detect_latch(trial: Any, seed: int) -> tuple[RunResult, bool]:
    """Return the result of a run, and whether the arbiter latched a stop in it."""
    statuses: list[ArbiterStatus] = []
    create_runner = type(trial).create_runner

    def create_observed_runner(*arguments: Any) -> SimulationRunner:
        runner: SimulationRunner = create_runner(*arguments)
        runner.graph.subscribe(topics.ARBITER_STATE, lambda status, _: statuses.append(status))
        return runner

    with mock.patch.object(type(trial), "create_runner", create_observed_runner):
        result = trial(seed)
    return result, any(status.reason_code in LATCHED_REASONS for status in statuses)


def _report_false_stops(
    report: BenchmarkReport, label: str, trial: Any, seeds: Sequence[int]
) -> None:
    runs = [run_and_detect_latch(trial, seed) for seed in track_progress(seeds, label, len(seeds))]
    false_stop_count = sum(is_latched and not result.contact_count for result, is_latched in runs)
    report.add_metric(f"false stops in {len(seeds)} {label}", false_stop_count, at_most=1)
    report.add_metric(f"{label}: succeeded", 100 * fmean(run[0].succeeded for run in runs), "%")

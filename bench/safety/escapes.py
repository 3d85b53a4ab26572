"""Simulated trapped starts, with the arbiter and with the paper's sonar override."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from bench.report import BenchmarkReport
from bench.safety.baselines import OverrideTuning, SonarOverrideComponent
from robot_bringup.trials import load_chassis_preset, load_corridor_trial
from robot_core.progress import track_progress
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorTrial
from robot_evaluation.tasks.trapped_start import (
    ESCAPE_TIMEOUT,
    EscapeResult,
    TrappedStartTrial,
    create_straight_trial,
)

SEEDS = range(1000, 1200)
TUNING_SEEDS = range(24)
OVERRIDE_THRESHOLDS = (0.3, 0.5, 0.8)  # m
OVERRIDE_DURATIONS = (1.0, 1.5, 2.5, 4.0)  # s


def run_benchmark(report: BenchmarkReport) -> None:
    for chassis in CHASSIS_NAMES:
        measure_straight_controller(report, chassis)
        measure_bundled_policy(report, chassis)


def measure_straight_controller(report: BenchmarkReport, chassis: str) -> None:
    report.add_heading(f"{len(SEEDS)} trapped starts: {chassis}, driving straight on (simulated)")
    trial = create_straight_trial(load_chassis_preset(chassis))
    _compare_with_override(report, trial)

    def count_escapes(tuning: OverrideTuning) -> int:
        results = map(TrappedStartTrial(_replace_arbiter(trial, tuning)), TUNING_SEEDS)
        return sum(result.succeeded for result in results)

    grid = itertools.product(OVERRIDE_THRESHOLDS, OVERRIDE_DURATIONS)
    best_tuning = max(itertools.starmap(OverrideTuning, grid), key=count_escapes)
    label = f"override at its best ({best_tuning.threshold:g} m, {best_tuning.duration:g} s)"
    _report_results(report, label, _run_trapped_starts(_replace_arbiter(trial, best_tuning)))


def measure_bundled_policy(report: BenchmarkReport, chassis: str) -> None:
    report.add_heading(f"{len(SEEDS)} trapped starts: {chassis}, bundled policy (simulated)")
    _compare_with_override(report, load_corridor_trial(chassis))


def _compare_with_override(report: BenchmarkReport, trial: CorridorTrial) -> None:
    arbiter_reversals = _report_results(report, "arbiter", _run_trapped_starts(trial), at_least=95)
    override_results = _run_trapped_starts(_replace_arbiter(trial, OverrideTuning()))
    ratio = arbiter_reversals / _report_results(report, "override", override_results)
    report.add_metric("reversals, arbiter over override", ratio, at_most=0.2)


def _replace_arbiter(trial: CorridorTrial, tuning: OverrideTuning) -> CorridorTrial:
    return replace(trial, create_arbiter=partial(SonarOverrideComponent, tuning=tuning))


def _run_trapped_starts(trial: CorridorTrial) -> list[EscapeResult]:
    return list(map(TrappedStartTrial(trial), track_progress(SEEDS, "Trapped starts", len(SEEDS))))


def _report_results(
    report: BenchmarkReport, label: str, results: Sequence[EscapeResult], **target: float
) -> float:
    """Report `results`, with `target` for the success rate. Return the mean reversal count."""
    mean_reversals = fmean(result.reversal_count for result in results)
    success_percent = 100 * fmean(result.succeeded for result in results)
    contact_count = sum(result.had_contact for result in results)
    success_label = f"{label}: free within {ESCAPE_TIMEOUT:g} s with no contact"
    report.add_metric(success_label, success_percent, "%", **target)
    report.add_metric(f"{label}: starts with a contact", contact_count)
    report.add_metric(f"{label}: reversals per start", mean_reversals)
    return mean_reversals

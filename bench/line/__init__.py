"""The line follower on unseen simulated courses, against the blog's design and a tuned PD."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bench.intervals import compute_success_interval, report_mean
from bench.line.drivetrains import measure_drivetrains
from bench.line.search import BEST_TUNINGS, MIN_SUCCESS_RATE, create_baseline_trial
from bench.report import BenchmarkReport
from robot_bringup.trials import load_line_trial
from robot_evaluation.results import Summary, run_seeds
from robot_evaluation.tasks.line_following import LineTrial
from robot_sim.link_model import LinkProfile

SEEDS = range(1000, 2000)
BASELINE_RUN_COUNTS = {"pd": 250, "blog": 30}
RELIT_RUN_COUNT, SLOW_LINK_RUN_COUNT, TURN_ROUTE_RUN_COUNT, LAYOUT_RUN_COUNT = 500, 40, 100, 20
LAYOUTS = {  # overrides of the shared parameters, and the tape width in m
    "2 sensors": ({"color.count": 2}, 0.019),
    "5 sensors, 15 mm apart": ({"color.count": 5, "color.spacing": 0.015}, 0.019),
    "3 sensors, 25 mm apart": ({"color.spacing": 0.025}, 0.019),
    "12 mm tape, sensors 14 mm apart": ({"color.spacing": 0.014}, 0.012),
    "38 mm tape, sensors 35 mm apart": ({"color.spacing": 0.035}, 0.038),
}


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    _compare_drawn_pd(report, measure_drivetrains(report, SEEDS, _report_summary))
    report.add_heading(f"Simulated, on {len(SEEDS)} unseen courses with the nominal drivetrain")
    summary = run_seeds(load_line_trial(), SEEDS)
    _report_summary(report, "ours", summary, {"at_least": 99.5}, {"at_least": 0.515})
    _compare_baselines(report, summary)
    _measure_other_conditions(report)


def _compare_drawn_pd(report: BenchmarkReport, summary: Summary) -> None:
    report.add_heading("A PD with one setting for all drivetrains")
    trial = create_baseline_trial("pd_drawn", BEST_TUNINGS["pd_drawn"])
    pd_summary = run_seeds(trial, SEEDS[: BASELINE_RUN_COUNTS["pd"]])
    _report_summary(report, "PD", pd_summary)
    speed_ratio = summary.mean_speed_after_tuning / max(pd_summary.mean_speed, 1e-9)
    failure_ratio = (1 - summary.success_rate) / max(1 - pd_summary.success_rate, 1e-9)
    report.add_metric("our speed after tuning over the PD's", speed_ratio, "x", at_least=1)
    report.add_metric("our failures over the PD's", failure_ratio, "x", at_most=0.1)


def _compare_baselines(report: BenchmarkReport, summary: Summary) -> None:
    report.add_heading(
        f"Baselines, at their fastest with {MIN_SUCCESS_RATE:.0%} success on training seeds"
    )
    pd_summary, blog_summary = (
        run_seeds(create_baseline_trial(name, BEST_TUNINGS[name]), SEEDS[:run_count])
        for name, run_count in BASELINE_RUN_COUNTS.items()
    )
    _report_summary(report, "PD", pd_summary)
    _report_summary(report, "the blog's design", blog_summary)
    speed = summary.mean_speed
    failure_ratio = (1 - summary.success_rate) / max(1 - pd_summary.success_rate, 1e-9)
    report.add_metric("our speed over the PD's", speed / pd_summary.mean_speed, "x", at_least=1.2)
    report.add_metric("our failures over the PD's", failure_ratio, "x", at_most=0.1)
    report.add_metric(
        "our speed over the blog's", speed / blog_summary.mean_speed, "x", at_least=20
    )


def _measure_other_conditions(report: BenchmarkReport) -> None:
    report.add_heading("Ours in other conditions")
    summary = run_seeds(load_line_trial(link=LinkProfile(9600)), SEEDS[:SLOW_LINK_RUN_COUNT])
    _report_summary(report, "9600 baud", summary)
    summary = run_seeds(load_line_trial(relit=True), SEEDS[:RELIT_RUN_COUNT])
    _report_summary(report, "relit", summary, {"at_least": 98})
    summary = run_seeds(load_line_trial(turns=True), SEEDS[:TURN_ROUTE_RUN_COUNT])
    _report_summary(report, "route as turns", summary)
    for name, (overrides, tape_width) in LAYOUTS.items():
        summary = run_seeds(_create_layout_trial(overrides, tape_width), SEEDS[:LAYOUT_RUN_COUNT])
        _report_summary(report, name, summary)


def _create_layout_trial(overrides: Mapping[str, float], tape_width: float) -> LineTrial:
    trial = load_line_trial()
    parameters = trial.parameters.with_node_overrides("follower", {"tape_width": tape_width})
    return replace(trial, parameters=parameters.with_overrides(overrides))


def _report_summary(
    report: BenchmarkReport,
    name: str,
    summary: Summary,
    success_target: Mapping[str, float] | None = None,
    speed_target: Mapping[str, float] | None = None,
) -> None:
    """Report the success rate and the speed. With a `success_target`, also list the failures."""
    run_count = len(summary.results)
    low, high = compute_success_interval(summary)
    label = f"{name}: success in {run_count} ({100 * low:.1f} to {100 * high:.1f})"
    report.add_metric(label, 100 * summary.success_count / run_count, "%", **(success_target or {}))
    report_mean(report, f"{name}: speed", summary.speeds, "m/s", **(speed_target or {}))
    if success_target:
        for failure in (result for result in summary.results if not result.succeeded):
            print(f"    seed {failure.seed}: {failure.termination_reason}", flush=True)

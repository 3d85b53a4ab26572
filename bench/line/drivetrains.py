"""Self-tuning on drawn drivetrains, beside the same follower with the true values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bench.report import BenchmarkReport
from robot_bringup.trials import load_line_trial
from robot_evaluation.results import Summary, run_seeds
from robot_evaluation.tasks.line_following import get_true_drivetrain
from robot_sim.drivetrains import sample_dynamics

DRAWN_VALUES = (
    "wheel_max_speed", "battery_sag", "dead_band", "static_friction", "speed_exponent", "wheel_lag",
    "coast_deceleration", "max_acceleration", "track_factor", "track", "sensor_offset",
    "spot_diameter",
)  # fmt: skip


def measure_drivetrains(
    report: BenchmarkReport, seeds: Sequence[int], report_summary: Callable[..., None]
) -> Summary:
    """Report both followers on `seeds`, and return the summary of the self-tuned one."""
    report.add_heading(f"Simulated, on {len(seeds)} unseen courses and drivetrains")
    trial = load_line_trial(drivetrain="random")
    tuned = run_seeds(trial, seeds)
    informed = run_seeds(replace(trial, get_stored_tuning=get_true_drivetrain), seeds)
    report_summary(report, "self-tuned", tuned, {"at_least": 99})
    report_summary(report, "true values", informed)
    durations = [result.tuning_duration for result in tuned.results if result.succeeded]
    report.add_metric("tuning time, mean", float(np.mean(durations)), "s")
    report.add_metric("tuning time, longest", max(durations), "s", at_most=15)
    report.add_metric("self-tuned: speed after tuning", tuned.mean_speed_after_tuning, "m/s")
    ratio = tuned.mean_speed_after_tuning / informed.mean_speed
    report.add_metric("that speed over the true values'", ratio, "x", at_least=0.95)
    report.add_metric("the same with the tuning time", tuned.mean_speed / informed.mean_speed, "x")
    report.add_heading("By quartile of each drawn value: success, and that speed ratio")
    for name in DRAWN_VALUES:
        order = np.argsort([getattr(sample_dynamics(seed), name) for seed in seeds], kind="stable")
        cells = [_format_cell(tuned, informed, part) for part in np.array_split(order, 4)]
        print(f"  {name:<20} {'   '.join(cells)}", flush=True)
    return tuned


def _format_cell(tuned: Summary, informed: Summary, indices: Sequence[int]) -> str:
    tuned_part, informed_part = (
        Summary([summary.results[index] for index in indices]) for summary in (tuned, informed)
    )
    ratio = tuned_part.mean_speed_after_tuning / max(informed_part.mean_speed, 1e-9)
    return f"{tuned_part.success_rate:6.1%} {ratio:.2f}"

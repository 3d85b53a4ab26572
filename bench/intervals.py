"""Reports metrics with their 95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from bench.report import BenchmarkReport
from robot_evaluation.results import Summary

QUANTILES = (0.025, 0.975)


def report_mean(
    report: BenchmarkReport, label: str, values: Sequence[float], unit: str = "", **target: float
) -> None:
    """Report the mean of `values`, with Student's t interval."""
    mean = float(np.mean(values))
    if len(values) > 1:
        low, high = mean + stats.t.ppf(QUANTILES, len(values) - 1) * stats.sem(values)
        label = f"{label} ({low:.3f} to {high:.3f})"
    report.add_metric(label, mean, unit, **target)


def compute_success_interval(summary: Summary) -> tuple[float, float]:
    """Return the Wilson score interval of the success rate."""
    return stats.binomtest(summary.success_count, len(summary.results)).proportion_ci(
        method="wilson"
    )


def report_runs(report: BenchmarkReport, name: str, summary: Summary, **target: float) -> None:
    """Report the success rate (Wilson interval) and distance per contact (exact Poisson)."""
    low, high = compute_success_interval(summary)
    label = f"{name}: success ({100 * low:.0f} to {100 * high:.0f})"
    report.add_metric(label, 100 * summary.success_rate, "%", **target)
    contacts, distance = summary.contact_count, summary.total_distance
    lower_bound = distance / stats.gamma.ppf(QUANTILES[1], contacts + 1)
    upper_bound = distance / stats.gamma.ppf(QUANTILES[0], contacts) if contacts else np.inf
    label = f"{name}: per contact ({lower_bound:.0f} to {upper_bound:.0f}; {contacts} contacts)"
    report.add_metric(label, summary.distance_per_contact, "m")
    if speeds := summary.speeds:
        report_mean(report, f"{name}: speed", speeds, "m/s")

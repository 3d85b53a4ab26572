"""The fault campaign against the running processes, in real time."""

import os
from importlib.util import find_spec
from statistics import median

from bench.report import BenchmarkReport
from support.system_packages import find_missing_packages
from support.uno.builds import find_missing_emulator_packages

REPEAT_COUNT = 20
MAX_STOP_DELAY_MS = 400
MAX_RECORDING_LOSS_MS = 1000


def run_benchmark(report: BenchmarkReport) -> None:
    if not find_spec("rclpy"):
        report.add_unmeasured("fault campaign", "needs ROS 2")
        return
    from support.faults.campaign import CAMPAIGN, inject_fault
    from support.faults.harness import REQUIRED_PACKAGES, start_harness

    if missing := find_missing_packages(*REQUIRED_PACKAGES) + find_missing_emulator_packages():
        report.add_unmeasured("fault campaign", f"needs {', '.join(missing)}")
        return
    for setup, faults in CAMPAIGN.items():
        report.add_heading(f"Faults, {REPEAT_COUNT} times each: {setup.name}")
        try:
            with start_harness(setup) as harness:
                for fault in faults:
                    results = [inject_fault(harness, fault) for _ in range(REPEAT_COUNT)]
                    _report_results(report, fault.name, results)
        except AssertionError as error:
            report.add_unmeasured("the remaining faults of this setup", str(error))
        report.add_metric("load average over the last five minutes", os.getloadavg()[1])


def _report_results(report: BenchmarkReport, label: str, results: list) -> None:
    def get_milliseconds(field_name: str) -> list[int]:
        values = (getattr(result, field_name) for result in results)
        return [round(1000 * value) for value in values if value is not None]

    if delays := get_milliseconds("stop_delay"):
        report.add_metric(f"{label}: motors off, median", median(delays), "ms")
        report.add_metric(
            f"{label}: motors off, worst", max(delays), "ms", at_most=MAX_STOP_DELAY_MS
        )
    if idle_times := get_milliseconds("idle_time"):
        report.add_metric(f"{label}: drives on; longest pause", max(idle_times), "ms")
    if losses := get_milliseconds("recording_loss"):
        report.add_metric(
            f"{label}: recording lost, worst", max(losses), "ms", at_most=MAX_RECORDING_LOSS_MS
        )

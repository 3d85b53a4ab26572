"""The delay until the simulated motors stop when the controlling tab or the network fails."""

import random
import signal
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.report import BenchmarkReport
from support.browser import DESKTOP, PHONE, launch_chromium, measure_stop_delay_after_signal
from support.domains import reserve_domain_id
from support.machines import (
    Machine,
    create_robot_and_laptop,
    drop_all_packets,
    start_left_turn_client,
)
from support.monitored_run import MonitoredRun, start_monitored_run, start_simulated_run
from support.system_packages import find_missing_packages
from support.waiting import wait_until

SEED = 0
REPEAT_COUNT = 10
MAX_STOP_DELAY_MS = 400
RUN_ARGUMENTS = "teleop --params sim_differential"  # it turns in place, so no wall stops it first
TAB_SIGNALS = {"tab killed": signal.SIGKILL, "tab frozen": signal.SIGSTOP}

LabeledDelays = Iterator[tuple[str, list[float]]]  # delays in s


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading(
        f"Cockpit: time until the simulated motors are off, {REPEAT_COUNT} times each"
    )
    if missing := find_missing_packages("chromium", "ip", "unshare", "nsenter"):
        report.add_unmeasured("cockpit", f"needs {', '.join(missing)}")
        return
    rng = random.Random(SEED)
    with tempfile.TemporaryDirectory() as directory:
        for measure_delays in (_measure_tab_failures, _measure_network_failures):
            for label, delays in measure_delays(Path(directory), rng):
                median_ms, max_ms = (
                    round(1000 * statistics.median(delays)),
                    round(1000 * max(delays)),
                )
                report.add_metric(f"{label}, median", median_ms, "ms")
                report.add_metric(f"{label}, worst", max_ms, "ms", at_most=MAX_STOP_DELAY_MS)


def _measure_tab_failures(directory: Path, rng: random.Random) -> LabeledDelays:
    """Alternate between the desktop and the phone viewport."""
    with launch_chromium() as browser, start_simulated_run(directory, RUN_ARGUMENTS) as run:
        for label, signal_number in TAB_SIGNALS.items():
            delays = []
            for index in range(REPEAT_COUNT):
                with browser.new_context(**(DESKTOP, PHONE)[index % 2]) as context:
                    page = context.new_page()
                    page.goto(run.cockpit_url)
                    page.wait_for_selector("#arm[data-action=disarm]:enabled")
                    delays.append(measure_stop_delay_after_signal(page, run, signal_number, rng))
            yield label, delays


def _measure_network_failures(directory: Path, rng: random.Random) -> LabeledDelays:
    arguments = f"{RUN_ARGUMENTS} --sim --network"
    with reserve_domain_id() as domain_id, create_robot_and_laptop() as (robot, laptop):
        environment = {"ROS_DOMAIN_ID": str(domain_id)}
        with start_monitored_run(directory, arguments, robot.command_prefix, **environment) as run:
            delays = [
                _measure_network_failure(run, run.cockpit_url, robot, laptop, rng)
                for _ in range(REPEAT_COUNT)
            ]
        yield "network cut, cockpit on the robot", delays
        with (
            start_monitored_run(
                directory, f"{arguments} --without cockpit", robot.command_prefix, **environment
            ) as run,
            start_monitored_run(
                directory / "laptop",
                f"{arguments} --only cockpit",
                laptop.command_prefix,
                **environment,
            ) as laptop_run,
        ):
            delays = [
                _measure_network_failure(run, laptop_run.cockpit_url, robot, laptop, rng)
                for _ in range(REPEAT_COUNT)
            ]
        yield "network cut, cockpit on the laptop", delays


def _measure_network_failure(
    run: MonitoredRun, cockpit_url: str, robot: Machine, laptop: Machine, rng: random.Random
) -> float:
    with start_left_turn_client(laptop, cockpit_url, run.directory):
        wait_until(run.is_turning_left)
        time.sleep(rng.uniform(0.5, 0.6))
        wait_until(run.is_turning_left)
        with drop_all_packets(robot, laptop) as failure_time:
            return run.measure_stop_delay(failure_time)

"""Each controller's results in the same unseen buildings, and its CPU time per command."""

import time
from dataclasses import replace

from bench.corridor.runs import TEST_SEEDS, run_bundled_policy
from bench.intervals import report_mean, report_runs
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from imitation_driver.controllers.registry import CONTROLLERS, create_controller
from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_core.data_types import SensorData, Velocity, VelocityStamped
from robot_evaluation.tasks.corridor_driving import CorridorTrial

NO_SONAR_SEEDS = TEST_SEEDS[:40]
TIMING_SEEDS = TEST_SEEDS[:10]
TIMING_DURATION = 8.0  # s of each run
STRAIGHT = "straight"
SUCCESS_TARGETS = {"edges": {"at_least": 80.0}, "floor": {"at_least": 80.0}}  # %

SensorLog = list[tuple[SensorData, float]]  # with each arrival time


class StraightController(Controller):
    """Always commands straight ahead, as a control that measures the arbiter alone."""

    uses_camera = False
    uses_sonar = True

    def compute_velocity_command(self, sensor_data: SensorData, now: float) -> VelocityStamped:
        return VelocityStamped(sensor_data.stamp, Velocity(self.config.cruise))


def load_trial(name: str, sonar: bool = True) -> CorridorTrial:
    """Return the car's trial for STRAIGHT or a name in CONTROLLERS."""
    if name == STRAIGHT:
        return replace(load_corridor_trial(driver="sonar"), create_controller=StraightController)
    return load_corridor_trial(driver=name, sonar=sonar)


def load_controller(name: str) -> Controller:
    """Return the car's controller `name`, with its bundled model."""
    return create_controller(load_trial(name).parameters.get_config("policy", PolicyConfig))


def record_sensor_data(name: str, seed: int, duration: float) -> SensorLog:
    """Return the frames and ranges of `duration` seconds in which the controller `name` drives."""
    sensor_log: SensorLog = []
    listeners = dict.fromkeys(
        (topics.IMAGE, *topics.RANGE.values()),
        lambda sensor_data, now: sensor_log.append((sensor_data, now)),
    )
    trial = load_trial(name)
    trial.create_runner(trial.create_backend(seed), seed, listeners).step(duration)
    return sensor_log


def replay_sensor_data(controller: Controller, sensor_log: SensorLog) -> int:
    """Pass `sensor_log` to `controller`, and return the number of its commands."""
    return sum(controller.compute_velocity_command(*entry) is not None for entry in sensor_log)


def compare_with_sonar(report: BenchmarkReport, cache: ResultCache) -> None:
    report.add_heading(f"The simulated car with sonar, in {len(TEST_SEEDS)} unseen buildings")
    for name in ("edges", "floor", "sonar", STRAIGHT):
        summary = cache.run_seeds(f"drivers/{name}", load_trial(name), TEST_SEEDS)
        report_runs(report, name, summary, **SUCCESS_TARGETS.get(name, {}))
    report_runs(report, "policy", run_bundled_policy())


def compare_without_sonar(report: BenchmarkReport, cache: ResultCache) -> None:
    report.add_heading(f"The same car without sonar, in {len(NO_SONAR_SEEDS)} unseen buildings")
    for name in ("edges", "floor"):
        trial = load_trial(name, sonar=False)
        report_runs(
            report, name, cache.run_seeds(f"drivers/{name}-no-sonar", trial, NO_SONAR_SEEDS)
        )
    report_runs(report, "policy", run_bundled_policy(sonar=False, seeds=NO_SONAR_SEEDS))


def compare_cpu_times(report: BenchmarkReport, cache: ResultCache) -> None:
    report.add_heading("From a 160 x 120 frame, or a range, to a command")
    times_by_seed = cache.get_or_compute(
        "drivers/times", lambda: [_measure_cpu_times(seed) for seed in TIMING_SEEDS]
    )
    for name in CONTROLLERS:
        report_mean(report, name, [times[name] for times in times_by_seed], "CPU ms")


def _measure_cpu_times(seed: int) -> dict[str, float]:
    """Return each controller's CPU time per command, in ms, on the sensor data of one run."""
    sensor_log = record_sensor_data("floor", seed, TIMING_DURATION)
    times = {}
    for name in CONTROLLERS:
        controller = load_controller(name)
        start_time = time.process_time()
        command_count = replay_sensor_data(controller, sensor_log)
        times[name] = 1000 * (time.process_time() - start_time) / command_count
    return times

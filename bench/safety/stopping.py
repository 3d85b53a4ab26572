"""The simulated stop delay for a sudden obstacle, and the rate of false stops."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bench.report import BenchmarkReport
from bench.safety.baselines import PassThroughComponent
from robot_bringup.trials import load_chassis_preset
from robot_core import topics
from robot_core.data_types import MotorDuty, Pose, VelocityStamped
from robot_evaluation.data_generation.expert_policy import ExpertController
from robot_evaluation.tasks.corridor_driving import (
    CHASSIS_NAMES,
    DEFAULT_RUN_DURATION,
    CorridorTrial,
)
from robot_evaluation.tasks.trapped_start import create_straight_trial
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.latency_profiles import ONBOARD
from robot_sim.link_model import BLE, USB
from robot_sim.worlds.building import Box, BuildingSpec
from robot_sim.worlds.building_generator import generate_building

FIRST_SEED = 1000
OBSTACLE_RUN_COUNT, RUNS_PER_BUILDING = 1000, 20
OBSTACLE_TIME_RANGE = (0.6, 0.72)  # s after the start; the range covers every sonar phase
OBSTACLE_GAP_RANGE = (0.10, 0.20)  # m from the bumper to the obstacle
STOP_TIMEOUT = 1.0  # s after which the stop delay counts as infinite
TIME_STEP = 0.01  # s
EXPERT_RUN_COUNT = 25  # per chassis, each of DEFAULT_RUN_DURATION
MIN_FORWARD_TIME = 1.0  # s of forward commands before a stop is attributed to the arbiter
FALSE_STOP_CLEARANCE = 0.25  # m; a stop farther than this from every obstacle is false


class _StopTimeBackend(CorridorBackend):
    """Records the time at which the current stop command reached the motors."""

    stop_time = math.inf

    def set_motors(self, duty: MotorDuty) -> None:
        super().set_motors(duty)
        self.stop_time = math.inf if duty.first else min(self.stop_time, self.time)


class _StopCounter:
    """Counts the arbiter's stops during forward commands, and those far from any obstacle."""

    def __init__(self, backend: CorridorBackend) -> None:
        self.stop_count = self.false_stop_count = 0
        self.listeners = {
            topics.CMD_POLICY: self._handle_policy_command,
            topics.CMD_SAFE: self._handle_safe_command,
        }
        self._backend = backend
        self._last_non_forward_time = self._last_speed = 0.0

    def _handle_policy_command(self, command: VelocityStamped, now: float) -> None:
        if command.velocity.linear <= 0:
            self._last_non_forward_time = now

    def _handle_safe_command(self, command: VelocityStamped, now: float) -> None:
        speed = command.velocity.linear
        if now - self._last_non_forward_time > MIN_FORWARD_TIME and self._last_speed > 0 >= speed:
            self.stop_count += 1
            self.false_stop_count += self._backend.clearance > FALSE_STOP_CLEARANCE
        self._last_speed = speed


def run_benchmark(report: BenchmarkReport) -> None:
    measure_stop_delays(report)
    measure_false_stops(report)


def measure_stop_delays(report: BenchmarkReport) -> None:
    report.add_heading(f"A box appears 10-20 cm ahead, {OBSTACLE_RUN_COUNT} times (simulated)")
    seeds = range(FIRST_SEED, FIRST_SEED + OBSTACLE_RUN_COUNT // RUNS_PER_BUILDING)
    buildings = {seed: generate_building(seed) for seed in seeds}
    for link_name, link, target_percent in (("USB", USB, 99), ("BLE", BLE, -math.inf)):
        trials = [
            replace(
                create_straight_trial(load_chassis_preset(chassis)),
                latency_profile=replace(ONBOARD, link=link),
            )
            for chassis in CHASSIS_NAMES
        ]
        delays_ms = 1000 * np.array(
            [
                _measure_stop_delay(trials[variant % len(trials)], buildings[seed], seed, variant)
                for seed in seeds
                for variant in range(RUNS_PER_BUILDING)
            ]
        )
        label, percent = (
            f"{link_name}: stop at the motors within 200 ms",
            100 * np.mean(delays_ms <= 200),
        )
        report.add_metric(label, percent, "%", at_least=target_percent)
        for label, percentile in (("median", 50), ("99th percentile", 99), ("longest", 100)):
            delay_ms = np.percentile(delays_ms, percentile, method="lower")
            report.add_metric(f"{link_name}: {label}", delay_ms, "ms")


def measure_false_stops(report: BenchmarkReport) -> None:
    report.add_heading(
        f"The scripted expert drives {EXPERT_RUN_COUNT} buildings, {DEFAULT_RUN_DURATION:g} s each"
        " (simulated)"
    )
    seeds = range(FIRST_SEED, FIRST_SEED + EXPERT_RUN_COUNT)
    ten_minute_periods = EXPERT_RUN_COUNT * DEFAULT_RUN_DURATION / 600
    for chassis in CHASSIS_NAMES:
        trial = CorridorTrial(load_chassis_preset(chassis), camera=False)
        baseline_trial = replace(trial, create_arbiter=PassThroughComponent)
        baseline_distance = sum(_run_expert(baseline_trial, seed)[0] for seed in seeds)
        distances, counters = zip(*(_run_expert(trial, seed) for seed in seeds), strict=True)
        loss_percent = 100 * (1 - sum(distances) / baseline_distance)
        stop_rate = sum(counter.stop_count for counter in counters) / ten_minute_periods
        false_stop_rate = sum(counter.false_stop_count for counter in counters) / ten_minute_periods
        report.add_metric(f"{chassis}: speed lost to the arbiter", loss_percent, "%", at_most=10)
        report.add_metric(f"{chassis}: false stops in 10 minutes", false_stop_rate, at_most=0.999)
        report.add_metric(f"{chassis}: stops of any kind in 10 minutes", stop_rate)


def _measure_stop_delay(
    trial: CorridorTrial, building: BuildingSpec, seed: int, variant: int
) -> float:
    """Return the stop delay in s, or inf if the robot had stopped before the obstacle appeared."""
    robot_config = trial.parameters.robot
    backend = _StopTimeBackend(seed, robot_config, building=building, camera=False, variant=variant)
    runner = trial.create_runner(backend, seed)
    rng = np.random.default_rng([seed, variant])
    runner.step(rng.uniform(*OBSTACLE_TIME_RANGE))
    if backend.stop_time < math.inf:
        return math.inf
    pose, obstacle_time = backend.pose, backend.time
    distance = robot_config.chassis.front + rng.uniform(*OBSTACLE_GAP_RANGE) + Box.length / 2
    x, y = pose.x + distance * math.cos(pose.heading), pose.y + distance * math.sin(pose.heading)
    backend.add_box(Box(Pose(x, y, pose.heading)))
    while backend.stop_time == math.inf and backend.time < obstacle_time + STOP_TIMEOUT:
        runner.step(TIME_STEP)
    return backend.stop_time - obstacle_time


def _run_expert(trial: CorridorTrial, seed: int) -> tuple[float, _StopCounter]:
    """Let the expert drive one building. Return the distance in m, and the stop counts."""
    backend = trial.create_backend(seed)
    counter = _StopCounter(backend)
    trial = replace(trial, create_controller=partial(ExpertController, backend=backend))
    trial.create_runner(backend, seed, counter.listeners).step(DEFAULT_RUN_DURATION)
    return backend.get_ground_truth().distance, counter

"""Sampled drivetrains are tuned against a wall, and then driven at it at full throttle."""

import math
from dataclasses import replace

import numpy as np

from bench.report import BenchmarkReport
from robot_bringup.trials import load_chassis_preset
from robot_core.drivetrain.measurement import UNTUNED, TuningStage
from robot_evaluation.tasks.wall_approach import TuningResult, WallTrial
from robot_sim.dynamics import CarBody, DifferentialBody
from robot_sim.latency_profiles import LAPTOP, ONBOARD
from robot_sim.link_model import BLE

FIRST_SEED = 1000
GROUPS = (  # (name, chassis, latency profile, robot count)
    ("cars on USB", "car", ONBOARD, 200),
    ("cars on BLE", "car", replace(ONBOARD, link=BLE), 50),
    ("cars on BLE with three steering positions", "car", LAPTOP, 50),
    ("differential robots on USB", "differential", ONBOARD, 50),
)
RAISED_TOP_SPEED = 2.0  # m/s; no sampled robot is faster


def run_benchmark(report: BenchmarkReport) -> None:
    for name, chassis, latency_profile, count in GROUPS:
        trial = WallTrial(load_chassis_preset(chassis), latency_profile=latency_profile)
        seeds = range(FIRST_SEED, FIRST_SEED + count)
        results = {seed: trial.tune_robot(seed) for seed in seeds}
        report.add_heading(f"{count} sampled {name} (simulated)")
        report_tuning(report, trial, results)
        report_approaches(report, trial, results)


def report_tuning(
    report: BenchmarkReport, trial: WallTrial, results: dict[int, TuningResult]
) -> None:
    errors = [
        _compute_errors(trial, seed, result)
        for seed, result in results.items()
        if result.measurement.stage is TuningStage.TUNED
    ]
    clearances = [result.min_clearance for result in results.values()]
    report.add_metric("tuning: refused", len(results) - len(errors))
    report.add_metric("tuning: contacts", clearances.count(0), at_most=0)
    report.add_metric("tuning: smallest clearance", min(clearances), "m")
    report.add_metric("tuning: longest", max(result.duration for result in results.values()), "s")
    for label, unit in errors[0]:
        values = np.abs([error[label, unit] for error in errors])
        report.add_metric(f"error of {label}: 95th percentile", np.percentile(values, 95), unit)


def report_approaches(
    report: BenchmarkReport, trial: WallTrial, results: dict[int, TuningResult]
) -> None:
    """A robot whose fit was refused counts among the tuned ones, and drives as it is."""

    def override_arbiter(**values: float) -> WallTrial:
        return replace(trial, parameters=trial.parameters.with_node_overrides("arbiter", values))

    for label, variant, is_tuned in (
        ("tuned", trial, True),
        ("tuned, top_speed 2 m/s", override_arbiter(top_speed=RAISED_TOP_SPEED), True),
        ("untuned, capped", trial, False),
        ("untuned, no cap", override_arbiter(untuned_speed=RAISED_TOP_SPEED), False),
    ):
        approaches = [
            variant.approach_wall(seed, result.measurement if is_tuned else UNTUNED)
            for seed, result in results.items()
        ]
        clearances = [approach.min_clearance for approach in approaches]
        speeds = [approach.peak_speed for approach in approaches]
        max_contacts = 0 if is_tuned else math.inf
        report.add_metric(f"{label}: contacts", clearances.count(0), at_most=max_contacts)
        report.add_metric(f"{label}: did not start", sum(speed < 0.01 for speed in speeds))
        report.add_metric(f"{label}: smallest gap", min(clearances), "m")
        report.add_metric(f"{label}: median gap", float(np.median(clearances)), "m")
        report.add_metric(f"{label}: highest speed", max(speeds), "m/s")


def _compute_errors(
    trial: WallTrial, seed: int, result: TuningResult
) -> dict[tuple[str, str], float]:
    """Return the measured minus the true values, by label and unit."""
    body = trial.create_backend(seed).body
    chassis = result.measurement.apply_to(trial.get_parameters(seed).robot).chassis
    if isinstance(body, CarBody):
        speed, lag = body.drive_motor.max_speed, body.dynamics.car_lag
        lock = body.dynamics.max_steering_angle
        residual_bias = body.steering_bias - chassis.steering_bias / chassis.max_steering * lock
        bias_error = {("the steering bias", "degrees"): math.degrees(residual_bias)}
    else:
        assert isinstance(body, DifferentialBody)
        left, right = body.left_motor.max_speed, body.right_motor.max_speed
        speed, lag = (left + right) / 2, body.dynamics.wheel_lag
        imbalance = (right - left) / (right + left)
        bias_error = {("the wheels' imbalance", "%"): 100 * (chassis.speed_imbalance - imbalance)}
    return {
        ("the speed at full duty", "%"): 100 * (chassis.max_speed / speed - 1),
        ("the lag", "ms"): 1000 * (chassis.lag - lag),
        **bias_error,
    }

"""The floor driver in MuJoCo's unseen rooms, beside the straight-on control."""

import os
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from bench.intervals import report_runs
from bench.methods.drivers import StraightController
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache
from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_core.status.arbiter import ArbiterReason
from robot_evaluation.results import RunResult, Summary, run_until_done
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorEvaluator, CorridorTrial

SEEDS = range(1000, 1000 + int(os.environ.get("ROOM_RUNS", "50")))
TEXTURE_ARCHIVE = Path("textures/ambientcg.tar.gz")  # in the data directory
INTERVENTIONS = (ArbiterReason.SLOWDOWN, ArbiterReason.BLOCKED, ArbiterReason.RECOVERING)


def run_benchmark(report: BenchmarkReport, cache: ResultCache, data_directory: Path | None) -> None:
    report.add_heading(f"{len(SEEDS)} unseen simulated rooms, each with its own camera")
    if data_directory is None or not (data_directory / TEXTURE_ARCHIVE).is_file():
        report.add_unmeasured("rooms", f"DATA has no {TEXTURE_ARCHIVE}")
        return
    with tempfile.TemporaryDirectory() as directory:
        with tarfile.open(data_directory / TEXTURE_ARCHIVE) as archive:
            archive.extractall(directory, filter="data")
        for chassis in CHASSIS_NAMES:
            for name, trial in create_trials(chassis, Path(directory)).items():
                runs = [
                    cache.get_or_compute(f"rooms/{chassis}-{name}-{seed}", run_room, trial, seed)
                    for seed in SEEDS
                ]
                target = {"floor": {"at_least": 98.0}, "floor-no-sonar": {"at_least": 90.0}}
                summary = Summary([RunResult(**fields) for fields, _ in runs])
                report_runs(report, f"{chassis}, {name}", summary, **target.get(name, {}))
                fraction = fmean(fraction for _, fraction in runs)
                report.add_metric(f"{chassis}, {name}: the arbiter intervenes", 100 * fraction, "%")


def create_trials(chassis: str, texture_directory: Path) -> dict[str, CorridorTrial]:
    def load_trial(driver: str, sonar: bool) -> CorridorTrial:
        return load_corridor_trial(
            chassis, driver=driver, sonar=sonar, texture_directory=texture_directory
        )

    return {
        "floor": load_trial("floor", True),
        "floor-no-sonar": load_trial("floor", False),
        "straight": replace(load_trial("sonar", True), create_controller=StraightController),
    }


def run_room(trial: CorridorTrial, seed: int) -> tuple[RunResult, float]:
    """Return the result, and the fraction of the time in which the arbiter changed the command."""
    backend, statuses = trial.create_backend(seed), []
    listeners = {topics.ARBITER_STATE: lambda status, now: statuses.append((status, now))}
    evaluator = CorridorEvaluator(backend.world, backend.get_ground_truth(), seed, trial.duration)
    result = run_until_done(trial.create_runner(backend, seed, listeners), evaluator)
    end_times = [now for _, now in statuses[1:]] + [backend.time]
    intervention_time = sum(
        end - start
        for (status, start), end in zip(statuses, end_times, strict=True)
        if status.reason_code in INTERVENTIONS
    )
    return result, intervention_time / backend.time

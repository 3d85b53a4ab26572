"""`rovuno demo`: runs both behaviours on simulated robots, with ROS nodes if ROS is installed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from robot_bringup.optional_dependencies import is_ros_installed
from robot_bringup.run_options import RunOptions
from robot_bringup.trials import load_corridor_trial, load_line_trial
from robot_core.data_types import Frame
from robot_core.images import save_image
from robot_core.progress import log_progress
from robot_evaluation.results import Evaluator, RunResult
from robot_evaluation.tasks.corridor_driving import CorridorEvaluator
from robot_evaluation.tasks.line_following import LineEvaluator
from robot_recorder.async_writer import create_timestamped_path
from robot_sim.backend import GroundTruth, SimulatorBackend
from robot_sim.map_view import Trail

SEED = 0
CORRIDOR_DURATION = 20.0  # s
START_TIMEOUT = 10.0  # s for the live robot to start moving
RUN_TIMEOUT = 40.0  # s
LOG_PERIOD = 2.0  # s


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    mode: str
    load_trial: Callable[[], Any]
    create_evaluator: Callable[[Any, GroundTruth, int], Evaluator]  # (world, start, seed)


SCENARIOS = (
    Scenario(
        "line",
        "Following coloured tape through three junctions",
        "line",
        load_line_trial,
        LineEvaluator,
    ),
    Scenario(
        "corridor",
        "Driving corridors with the imitation policy",
        "imitation",
        load_corridor_trial,
        partial(CorridorEvaluator, duration=CORRIDOR_DURATION),
    ),
)


def run_demo() -> bool:
    """Run every scenario, save its map and bag under runs/, and return whether all succeeded."""
    has_ros = is_ros_installed()
    if not has_ros:
        log_progress("There is no ROS here, so the same components run as trials, without nodes.")
    # The prefix keeps the demo's bags out of the pattern runs/20*, which selects recordings.
    output_directory = create_timestamped_path(Path("runs"), "demo_")
    lines, succeeded = [], True
    for scenario in SCENARIOS:
        log_progress(f"{scenario.title} (simulated)")
        bag_path = output_directory / scenario.name
        image_path = output_directory / f"{scenario.name}.png"
        result, map_image = _run_live(scenario, bag_path) if has_ros else _run_trial(scenario)
        save_image(map_image.bgr, image_path)
        succeeded &= result.succeeded
        lines += [
            f"{scenario.name}: {'passed' if result.succeeded else 'FAILED'}; the simulated robot"
            f" {result.termination_reason}, in {result.duration:.0f} s.",
            f"  picture: {image_path}" + (f"\n  bag: {bag_path}" if has_ros else ""),
        ]
    print(*lines, "The demo passed." if succeeded else "The demo FAILED.", sep="\n")
    return succeeded


def _run_trial(scenario: Scenario) -> tuple[RunResult, Frame]:
    trial = scenario.load_trial()
    backend = trial.create_backend(SEED)
    runner, trail = trial.create_runner(backend, SEED), Trail(backend.get_ground_truth().pose)

    def step(duration: float) -> GroundTruth:
        runner.step(duration)
        ground_truth = backend.get_ground_truth()
        trail.add(ground_truth.pose)
        return ground_truth

    return _evaluate(scenario, backend, step), backend.render_map(trail.get_points())


def _run_live(scenario: Scenario, bag_path: Path) -> tuple[RunResult, Frame]:
    from robot_bringup.single_process import run_in_process

    # A unique namespace isolates the demo from any other simulation.
    options = RunOptions(sim=True, seed=SEED, record=str(bag_path), namespace=f"demo{os.getpid()}")
    with run_in_process([scenario.mode], options, quiet=True) as running:
        simulator = running.nodes["simulator"]

        def step(duration: float) -> GroundTruth:
            running.runtime.spin_or_interrupt(bool, duration)
            with simulator.server.lock:
                return simulator.backend.get_ground_truth()

        running.runtime.spin(lambda: step(0.0).distance > 0, START_TIMEOUT)
        return _evaluate(scenario, simulator.backend, step), simulator.render_map()


def _evaluate(
    scenario: Scenario, backend: SimulatorBackend, step: Callable[[float], GroundTruth]
) -> RunResult:
    """Call `step(seconds)` until the scenario's evaluator ends the run, and log the progress."""
    state = start = step(0.0)
    evaluator = scenario.create_evaluator(backend.world, start, SEED)
    next_log_time = LOG_PERIOD
    while (result := evaluator.update(state)) is None:
        elapsed, distance = state.time - start.time, state.distance - start.distance
        if elapsed > RUN_TIMEOUT:
            return RunResult(SEED, False, "timed out", distance, elapsed)
        if elapsed >= next_log_time:
            next_log_time += LOG_PERIOD
            log_progress(f"  {elapsed:4.0f} s  {distance:5.1f} m")
        state = step(evaluator.update_period)
    return result

"""Measures the CPU time of what runs without a robot: data commands, trials and inference."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2

from bench.report import BenchmarkReport
from bench.resource_usage import measure_resource_usage
from bench.runtime.measurement import SEED
from imitation_driver import Policy
from robot_bringup.resources import get_bundled_policy
from robot_bringup.trials import load_chassis_preset, load_corridor_trial, load_line_trial
from robot_evaluation.results import RunResult
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES
from support.drives import FRAME_PERIOD, create_slalom_actions, render_post_image, write_video
from support.processes import get_rovuno_command

SMALL_FRAME_COUNT = 1000
INPUT_SCALE_FACTOR = 10
FRAME_COUNTS = (SMALL_FRAME_COUNT, INPUT_SCALE_FACTOR * SMALL_FRAME_COUNT)
TRIAL_RUN_COUNT = 5
INFERENCE_CALL_COUNT = 500


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading("Commands, CPU time")
    help_times = [measure_resource_usage(get_rovuno_command("--help")).cpu_time for _ in range(5)]
    help_time = statistics.median(help_times)
    report.add_metric("`rovuno --help`, the median of five", help_time, "s", at_most=0.3)
    with tempfile.TemporaryDirectory() as directory:
        small_arguments, large_arguments = (
            _prepare_data_commands(Path(directory, str(count)), count) for count in FRAME_COUNTS
        )
        for name in small_arguments:
            _report_scaling(report, name, small_arguments[name], large_arguments[name])

    report.add_heading("Trials on one core, simulated time / CPU time")
    _report_real_time_factor(report, "line", load_line_trial())
    for chassis in CHASSIS_NAMES:
        _report_real_time_factor(report, f"corridor, {chassis}", load_corridor_trial(chassis))

    report.add_heading("From Python, CPU time")
    policy = Policy(get_bundled_policy(load_chassis_preset("car").robot.chassis))
    for frame_size in ((160, 120), (640, 480), (1920, 1080)):
        bgr, start_time = cv2.resize(render_post_image(0.3), frame_size), time.process_time()
        for _ in range(INFERENCE_CALL_COUNT):
            policy.decide(bgr)
        time_per_call = (time.process_time() - start_time) / INFERENCE_CALL_COUNT
        report.add_metric("Policy.decide, {} x {}".format(*frame_size), time_per_call * 1000, "ms")


def _prepare_data_commands(directory: Path, frame_count: int) -> dict[str, Sequence[object]]:
    """Write a video and its command log to `directory`, and return each command's arguments.

    The commands must run in order, because later ones read the output of earlier ones.
    """
    directory.mkdir()
    actions = create_slalom_actions(frame_count)
    images = (render_post_image(action.steer) for action in actions)
    video_path = write_video(directory / "camera.avi", images, 1 / FRAME_PERIOD)
    rows = (
        f"{index * FRAME_PERIOD:.2f},{action.steer:.3f},{action.throttle}"
        for index, action in enumerate(actions)
    )
    log_path = directory / "log.csv"
    log_path.write_text("\n".join(["time,steer,throttle", *rows]))
    bag_path, model_path = directory / "bag", directory / "policy.tflite"
    return {
        "data import": (video_path, "--commands", log_path, "-o", bag_path),
        "data inspect": (bag_path, "--sheet", directory / "contact-sheet.jpg"),
        "policy train": (bag_path, "-o", model_path),
        "policy test": (model_path, bag_path),
        "policy predict": (model_path, bag_path),
    }


def _report_scaling(
    report: BenchmarkReport,
    command_name: str,
    small_arguments: Sequence[object],
    large_arguments: Sequence[object],
) -> None:
    """Check that the command's CPU time and memory grow at most linearly with its input."""
    small, large = (
        measure_resource_usage(get_rovuno_command(*command_name.split(), *arguments))
        for arguments in (small_arguments, large_arguments)
    )
    for frame_count, usage in zip(FRAME_COUNTS, (small, large), strict=True):
        report.add_metric(f"`{command_name}`, {frame_count:,} frames", usage.cpu_time, "s")
        report.add_metric("  peak memory", usage.peak_memory_mb, "MB")
    ratio = max(large.cpu_time / small.cpu_time, large.peak_memory_mb / small.peak_memory_mb)
    label = "  growth of time or memory, whichever is larger"
    report.add_metric(label, ratio, "x", at_most=INPUT_SCALE_FACTOR)


def _report_real_time_factor(
    report: BenchmarkReport, label: str, trial: Callable[[int], RunResult]
) -> None:
    start_time = time.process_time()
    simulated_time = sum(trial(seed).duration for seed in range(SEED, SEED + TRIAL_RUN_COUNT))
    report.add_metric(label, simulated_time / (time.process_time() - start_time), "x", at_least=20)

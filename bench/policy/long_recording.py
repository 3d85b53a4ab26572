"""Measures the memory and loading time for an hour of 640 x 480 JPEG frames at 15 Hz."""

import tempfile
import time
from pathlib import Path

import cv2

from bench.policy.tubs import TubSplit
from bench.report import BenchmarkReport
from bench.resource_usage import measure_resource_usage
from bench.result_cache import ResultCache
from imitation_driver.datasets.dataset import DEFAULT_CAR
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.importers.base import ImportedEpisode, write_bag
from imitation_driver.training.recipes import DEFAULT_RECIPE
from robot_core.data_types import CompressedFrame, Frame, VelocityStamped
from robot_core.images import encode_jpeg
from support.processes import get_rovuno_command

FRAME_RATE = 15  # Hz
HOUR_FRAME_COUNT = 3600 * FRAME_RATE
LENGTH_RATIO = 10  # of the hour's bag to the short one
UNIQUE_FRAME_COUNT = 1000  # upscaled real frames, which the bags repeat
MIN_THROTTLE = 0.1  # selects frames in which the car moves
EPOCH_COUNT = 3  # more epochs take more time but no more memory
MAX_FRAME_TIME_RATIO = 1.25  # loading time per frame, the hour's bag / the short one


def run_benchmark(report: BenchmarkReport, tub: TubSplit, cache_directory: Path) -> None:
    report.add_heading("An hour of 640 x 480 JPEG frames at 15 Hz")
    results = ResultCache(cache_directory).get_or_compute("hour", _measure_bags, tub)
    bag_bytes, short_load_time, hour_load_time, training_time, peak_memory_mb = results
    report.add_metric("size of the bag", bag_bytes / 1e9, "GB")
    report.add_metric("loading six minutes", short_load_time, "CPU s")
    report.add_metric("loading the hour", hour_load_time, "CPU s")
    ratio = hour_load_time / short_load_time / LENGTH_RATIO
    report.add_metric("time per frame, hour / six minutes", ratio, at_most=MAX_FRAME_TIME_RATIO)
    label = f"`rovuno policy train` on the hour, {EPOCH_COUNT} epochs"
    report.add_metric(label, training_time, "CPU s")
    report.add_metric("its peak memory", peak_memory_mb / 1000, "GB", at_most=3)


def _measure_bags(tub: TubSplit) -> list[float]:
    """Return the hour's size in bytes, both loading times, and training's time and peak MB."""
    with tempfile.TemporaryDirectory() as directory:
        short_bag, hour_bag = Path(directory, "six-minutes"), Path(directory, "hour")
        _write_repeating_bag(tub, HOUR_FRAME_COUNT // LENGTH_RATIO, short_bag)
        _write_repeating_bag(tub, HOUR_FRAME_COUNT, hour_bag)
        command = get_rovuno_command("policy", "train", hour_bag, "-o", f"{hour_bag}.tflite")
        usage = measure_resource_usage([*command, "--set", f"epochs={EPOCH_COUNT}"])
        bag_bytes = sum(file.stat().st_size for file in hour_bag.iterdir())
        load_times = map(_measure_load_time, (short_bag, hour_bag))
        return [bag_bytes, *load_times, usage.cpu_time, usage.peak_memory_mb]


def _write_repeating_bag(tub: TubSplit, frame_count: int, bag_path: Path) -> None:
    samples = [
        (path, action) for path, action in tub.training_samples if action.throttle > MIN_THROTTLE
    ][:UNIQUE_FRAME_COUNT]
    images = (cv2.resize(cv2.imread(str(path)), (640, 480)) for path, _ in samples)
    jpegs = [encode_jpeg(Frame(0, image)).data for image in images]
    velocities = [DEFAULT_CAR.chassis.joystick_to_velocity(action) for _, action in samples]
    schedule = [(1 + index / FRAME_RATE, index % len(samples)) for index in range(frame_count)]
    frames = (CompressedFrame(stamp, jpegs[index]) for stamp, index in schedule)
    commands = [VelocityStamped(stamp, velocities[index]) for stamp, index in schedule]
    episode = ImportedEpisode(DEFAULT_CAR, frames, frame_count, commands)
    write_bag([episode], tub.training_bag, bag_path)


def _measure_load_time(bag_path: Path) -> float:
    """Return the CPU seconds that loading the bag as a dataset takes."""
    start_time = time.process_time()
    load_dataset([bag_path], DEFAULT_RECIPE.input)
    return time.process_time() - start_time

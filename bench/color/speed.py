"""CPU time of the commands as a whole, and of the classifier for one set of readings."""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.color.baselines import train_multinomial
from bench.color.venue import SENSOR_CONFIG, TARGET_DURATION, generate_targets, simulate_samples
from bench.report import BenchmarkReport
from bench.resource_usage import measure_resource_usage
from color_sensing.calibration.correction import compute_calibration
from color_sensing.inference.stream_classifier import StreamClassifier
from color_sensing.samples import SampleSet
from color_sensing.training.trainers import train_default_model
from robot_sim.builtin.line_backend import LineBackend
from support.processes import get_rovuno_command

SEED = 1000
SMALL_SIZE, LARGE_SIZE, HUGE_SIZE = 1000, 100_000, 1_000_000  # readings
# A minimal scikit-learn script, with no report, no plot and no checks.
BASELINE_SCRIPT = """
import pathlib, sys, numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
arrays = [np.loadtxt(path, delimiter=",") for path in pathlib.Path(sys.argv[1]).iterdir()]
labels = np.repeat(range(len(arrays)), list(map(len, arrays)))
LogisticRegression(max_iter=1000).fit(scale(np.vstack(arrays)), labels)
"""


def run_benchmark(report: BenchmarkReport) -> None:
    samples = simulate_samples(SEED)
    with tempfile.TemporaryDirectory() as work_directory:
        _measure_commands(report, samples, Path(work_directory))
    _measure_classifier(report, samples)


def _measure_commands(
    report: BenchmarkReport, samples: Sequence[SampleSet], work_directory: Path
) -> None:
    report.add_heading("Whole commands on simulated samples, CPU time")
    model, usages = work_directory / "colors.json", {}
    directories = {
        size: _write_logs(samples, size, work_directory / str(size))
        for size in (SMALL_SIZE, LARGE_SIZE, HUGE_SIZE)
    }
    measure_resource_usage(
        get_rovuno_command("color", "train", directories[SMALL_SIZE], "-o", model)
    )  # fills the caches
    for size, directory in directories.items():
        usages[size] = measure_resource_usage(
            get_rovuno_command("color", "train", directory, "-o", model)
        )
        seconds = usages[size].cpu_time
        report.add_metric(
            f"color train, {size:,} readings",
            seconds,
            "s",
            at_most=3 if size == LARGE_SIZE else np.inf,
        )
    large, huge = usages[LARGE_SIZE], usages[HUGE_SIZE]
    ratios = {
        "time": huge.cpu_time / large.cpu_time,
        "memory": huge.peak_memory_mb / large.peak_memory_mb,
    }
    for quantity, ratio in ratios.items():
        report.add_metric(
            f"{quantity} for ten times the readings", ratio, "x", at_most=HUGE_SIZE / LARGE_SIZE
        )
    report.add_metric(f"peak memory, {HUGE_SIZE:,} readings", huge.peak_memory_mb, "MB")
    baseline_time = measure_resource_usage(
        [sys.executable, "-c", BASELINE_SCRIPT, str(directories[LARGE_SIZE])]
    ).cpu_time
    report.add_metric(f"a bare scikit-learn script, {LARGE_SIZE:,} readings", baseline_time, "s")
    for size in (SMALL_SIZE, LARGE_SIZE):
        log = work_directory / "log.txt"
        log.write_text("".join(path.read_text() for path in directories[size].iterdir()))
        seconds = measure_resource_usage(
            get_rovuno_command("color", "predict", model, log)
        ).cpu_time
        report.add_metric(f"color predict, {size:,} readings", seconds, "s")


def _write_logs(samples: Sequence[SampleSet], size: int, directory: Path) -> Path:
    """Write `size` readings in total, one file per colour, and return `directory`."""
    directory.mkdir()
    for sample_set in samples:
        lines = [f"{r},{g},{b},{c}\n" for r, g, b, c in sample_set.counts.astype(int).tolist()]
        text = "".join(itertools.islice(itertools.cycle(lines), size // len(samples)))
        (directory / f"{sample_set.name}.txt").write_text(text)
    return directory


def _measure_classifier(report: BenchmarkReport, samples: Sequence[SampleSet]) -> None:
    report.add_heading("One set of three readings, CPU time")
    backend = LineBackend(SEED + 1, SENSOR_CONFIG)
    classifier = StreamClassifier(
        train_default_model(samples),
        SENSOR_CONFIG,
        compute_calibration(*backend.sample_calibration_counts(), SENSOR_CONFIG),
    )
    readings = [
        reading
        for _, target in generate_targets(SEED)
        for reading in backend.sample_target(target, 4 * TARGET_DURATION)
    ]
    classifier_time = _measure_call_time(classifier.classify, readings)
    baseline_time = _measure_call_time(
        train_multinomial(samples).predict_proba, [reading.counts for reading in readings]
    )
    report.add_metric("ours, with calibration and unmixing", classifier_time, "us")
    report.add_metric("scikit-learn's predict_proba", baseline_time, "us")
    report.add_metric("times as fast", baseline_time / classifier_time, "x", at_least=2)


def _measure_call_time(function: Callable[[Any], Any], items: Sequence[Any]) -> float:
    """Return the mean CPU time of `function(item)` in microseconds."""
    start = time.process_time()
    for item in items:
        function(item)
    return (time.process_time() - start) / len(items) * 1e6

"""Simulated transfer: a model from one robot and room is used on others after a calibration."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bench.color.baselines import BLOG_METHOD, train_predictors
from bench.report import BenchmarkReport
from color_sensing.calibration.correction import compute_calibration, compute_correction
from color_sensing.exposure import Exposure
from color_sensing.inference.stream_classifier import StreamClassifier
from color_sensing.samples import SampleSet
from color_sensing.training.trainers import train_default_model
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import UNSURE_LABEL
from robot_core.progress import track_progress
from robot_sim.backend import CalibrationTarget
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course import FLOOR_COLOR, SURFACE_COLORS, TAPE_COLORS

TEST_SEEDS = range(1000, 1100)
MODEL_COUNT = 10  # each trained on a different robot, with seeds from 0
SENSOR_CONFIG = ColorSensorConfig()
TRAINING_DURATION = 3.0  # s per colour
TARGET_DURATION = 0.25  # s per test target
SOLID, EDGE, JOINT = "solid", "edge", "joint"
STREAM_METHOD = "ours, the classifier node"


def simulate_samples(seed: int) -> list[SampleSet]:
    backend, exposure = LineBackend(seed, SENSOR_CONFIG), Exposure.from_config(SENSOR_CONFIG)
    sample_sets = []
    for color in SURFACE_COLORS:
        readings = backend.sample_target({color: 1.0}, TRAINING_DURATION)
        counts = np.vstack([reading.counts for reading in readings]).astype(float)
        sample_sets.append(SampleSet(color, counts, exposure))
    return sample_sets


def generate_targets(seed: int) -> Iterator[tuple[str, CalibrationTarget]]:
    """Yield (type, target) in random order: solids, tape-floor edges and tape-tape joints."""
    rng = np.random.default_rng(seed)
    cases = [(SOLID, (color,)) for color in SURFACE_COLORS] * 2
    cases += [(EDGE, (tape, FLOOR_COLOR)) for tape in TAPE_COLORS] * 3
    joints = list(itertools.combinations(TAPE_COLORS, 2))
    cases += [(JOINT, joints[index]) for index in rng.choice(len(joints), 2)]
    for index in rng.permutation(len(cases)):
        target_type, colors = cases[index]
        coverage = 1.0 if target_type == SOLID else rng.uniform(0.1, 0.9)
        yield target_type, dict(zip(colors, (coverage, 1 - coverage), strict=False))


def measure_error_rates(seeds: Sequence[int]) -> dict[tuple[str, str], float]:
    """Return the error in % by (method, target type). On a mixture, only a third colour counts."""
    is_error = defaultdict(list)
    training_data = [simulate_samples(seed) for seed in range(MODEL_COUNT)]
    trained = [(train_default_model(sets), train_predictors(sets)) for sets in training_data]
    for seed in track_progress(seeds, "Venues", len(seeds)):
        model, predictors = trained[seed % MODEL_COUNT]
        backend = LineBackend(seed, SENSOR_CONFIG)
        calibration = compute_calibration(*backend.sample_calibration_counts(), SENSOR_CONFIG)
        classifier = StreamClassifier(model, SENSOR_CONFIG, calibration)
        scale, offset = compute_correction(model, calibration, Exposure.from_config(SENSOR_CONFIG))
        cases = [
            (target_type, target, reading)
            for target_type, target in generate_targets(seed)
            for reading in backend.sample_target(target, TARGET_DURATION)
        ]
        raw_counts = np.array([reading.counts for *_, reading in cases], float)
        corrected_counts = (raw_counts * scale + offset).reshape(-1, raw_counts.shape[2])
        predictions = {
            STREAM_METHOD: [classifier.classify(reading).labels for *_, reading in cases]
        }
        for method, predict in predictors.items():
            predictions[f"{method}, single readings"] = predict(corrected_counts)
        predictions[f"{BLOG_METHOD}, uncalibrated"] = predictors[BLOG_METHOD](np.vstack(raw_counts))
        for method, labels in predictions.items():
            rows = np.reshape(labels, raw_counts.shape[:2]).tolist()
            for (target_type, target, _), row in zip(cases, rows, strict=True):
                accepted = set(target) if target_type == SOLID else {*target, UNSURE_LABEL}
                is_error[method, target_type] += [label not in accepted for label in row]
    return {key: 100 * float(np.mean(flags)) for key, flags in is_error.items()}


def run_benchmark(report: BenchmarkReport) -> None:
    error_rates = measure_error_rates(TEST_SEEDS)
    methods = list(dict.fromkeys(method for method, _ in error_rates))
    report.add_heading(f"Simulated, {len(TEST_SEEDS)} new robots and rooms: accuracy on solids")
    for method in methods:
        minimum = 99.5 if method == STREAM_METHOD else -np.inf
        report.add_metric(method, 100 - error_rates[method, SOLID], "%", at_least=minimum)
    report.add_heading("A third colour on a tape's edge")
    for method in methods:
        maximum = 1 if method == STREAM_METHOD else np.inf
        report.add_metric(method, error_rates[method, EDGE], "%", at_most=maximum)
    report.add_heading("A third colour on a joint between two tapes")
    for method in methods:
        report.add_metric(method, error_rates[method, JOINT], "%")

import numpy as np
import pytest

from color_sensing.calibration.correction import compute_calibration
from color_sensing.inference.stream_classifier import StreamClassifier
from color_sensing.model import parse_blog_model
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import ColorReading
from robot_core.errors import UserError
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course import TAPE_COLORS
from support.colors import BLOG_WEIGHTS, SENSOR_CONFIG, SURFACE_COUNTS, YELLOW_COUNTS


def classify_counts(classifier, *sensor_counts):
    return classifier.classify(ColorReading(0.0, np.array(sensor_counts).astype(np.uint16)))


def create_calibrated_classifier(model, seed, sensor_count=3):
    """Return (backend, classifier) for new sensors and lighting, not at the model's exposure."""
    config = ColorSensorConfig(count=sensor_count)
    backend = LineBackend(seed, config)
    calibration = compute_calibration(*backend.sample_calibration_counts(), config)
    return backend, StreamClassifier(model, config, calibration)


@pytest.mark.parametrize("sensor_count", [1, 3, 8])
def test_calibration_adapts_a_model_to_a_new_venue(color_model, sensor_count):
    is_correct = []
    for seed in range(3):
        backend, classifier = create_calibrated_classifier(color_model, seed, sensor_count)
        for color in SURFACE_COUNTS:
            for reading in backend.sample_target({color: 1.0}, 0.4):
                is_correct += [label == color for label in classifier.classify(reading).labels]
    assert np.mean(is_correct) > 0.99


@pytest.mark.parametrize("tape", TAPE_COLORS)
def test_coverage_is_linear_across_an_edge(color_model, tape):
    backend, classifier = create_calibrated_classifier(color_model, 1)
    for tape_coverage in np.linspace(1, 0, 6):
        estimates = []
        for _ in range(12):
            floor, edge = (
                backend.sample_target({tape: fraction, "white": 1 - fraction}, 0.01)[0].counts
                for fraction in (0, tape_coverage)
            )
            estimates.append(classify_counts(classifier, floor[0], edge[1], floor[2]).coverage[1])
        white_coverage = np.mean(estimates, 0)[color_model.names.index("white")]
        assert white_coverage == pytest.approx(1 - tape_coverage, abs=0.1)


def test_failed_sensor_is_nan_and_does_not_affect_the_others(color_model):
    classifier = StreamClassifier(color_model, SENSOR_CONFIG)
    red, white = SURFACE_COUNTS["red"], SURFACE_COUNTS["white"]
    for _ in range(30):
        classes = classify_counts(classifier, red, [0] * 4, white)
    assert np.isnan(classes.coverage[1]).all()
    assert classes.labels == ["red", "unsure", "white"]
    assert classify_counts(classifier, white, white, white).labels == ["white"] * 3


def test_unknown_surface_is_unsure(color_model):
    white, black = (np.array([[SURFACE_COUNTS[name]] * 3]) for name in ("white", "black"))
    calibration = compute_calibration(white, black, SENSOR_CONFIG)
    classifier = StreamClassifier(color_model, SENSOR_CONFIG, calibration)
    counts = (SURFACE_COUNTS["white"], YELLOW_COUNTS, SURFACE_COUNTS["blue"])
    assert classify_counts(classifier, *counts).labels == ["white", "unsure", "blue"]


def test_blog_weights_work_at_the_default_integration_time(tmp_path):
    model = parse_blog_model("154 ms, 1x\n" + BLOG_WEIGHTS, tmp_path)
    colors = ["white", "red", "black"]
    counts_at_154_ms = np.array([SURFACE_COUNTS[color] for color in colors]) * 0.12
    classifier = StreamClassifier(model, ColorSensorConfig(gain=4))
    assert classify_counts(classifier, *counts_at_154_ms / 4).labels == colors


def test_calibration_with_another_sensor_count_is_rejected(color_model):
    config = ColorSensorConfig(count=2)
    calibration = compute_calibration(*LineBackend(0, config).sample_calibration_counts(), config)
    with pytest.raises(UserError, match="for 2 sensors"):
        StreamClassifier(color_model, ColorSensorConfig(), calibration)

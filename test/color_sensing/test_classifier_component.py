import re

import numpy as np
import pytest

from color_sensing.calibration.correction import get_calibration_path, load_calibration
from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from color_sensing.importers.sample_loader import load_samples
from color_sensing.model import save_model
from color_sensing.training.trainers import train_default_model
from robot_core import topics
from robot_core.component import ComponentContext, ParameterRequest
from robot_core.component_graph import ComponentGraph
from robot_core.config.robot import ColorSensorConfig, RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorReading, Level
from robot_core.errors import UserError
from robot_core.file_io import get_default_state_directory
from robot_core.status.classifier import CalibrationState
from support.colors import SURFACE_COUNTS, generate_samples

READING_PERIOD = 0.05  # s
WHITE, BLACK, RED, GREEN, BLUE = (counts * 0.0096 / 0.1032 for counts in SURFACE_COUNTS.values())


class ClassifierHarness:
    """The component on a real robot whose sensors follow its gain requests."""

    def __init__(self, gain=16, applies_gain=True, context=None, **parameters):
        context = context or ComponentContext(state_directory=get_default_state_directory())
        self.component = ClassifierComponent(ClassifierConfig(**parameters), context)
        self.now, self.requests = 0.0, []
        self._applies_gain, self._rng = applies_gain, np.random.default_rng(0)
        self._classes = []
        self.graph = ComponentGraph([self.component], self._handle_parameter_request)
        self.graph.subscribe(topics.COLOR_CLASSES, lambda classes, _: self._classes.append(classes))
        self.graph.start(self.now)
        self.set_gain(gain)

    def set_gain(self, gain):
        self.sensor_config = ColorSensorConfig(gain=gain)
        info = RobotInfo(simulated=False, robot=RobotConfig(color=self.sensor_config))
        self.graph.publish(topics.ROBOT_INFO, info, self.now)

    def publish_readings(self, counts_at_16x, duration=6.0, noise=0.02):
        """Return the last ColorClasses published in response, or None."""
        self._classes.clear()
        for _ in range(round(duration / READING_PERIOD)):
            self.now += READING_PERIOD
            scale = self.sensor_config.gain / 16 * self._rng.normal(1, noise, (3, 4))
            counts = np.clip(counts_at_16x * scale, 0, self.sensor_config.full_scale)
            reading = ColorReading(self.now, counts.astype(np.uint16))
            self.graph.publish(topics.COLOR_RAW, reading, self.now)
            self.graph.run_timers(self.now)
        return self._classes[-1] if self._classes else None

    def calibrate_with_button(self, white=WHITE, black=BLACK, noise=0.02):
        for counts in (white, black):
            self.graph.publish(topics.BUTTON, "hold", self.now)
            self.publish_readings(counts, noise=noise)
            if self.get_status().calibration is CalibrationState.FAILED:
                return

    def call_service(self, name, value=None):
        return self.graph.call_service(name, self.now, value)

    def start_collection(self, label, directory):
        parameters = {"label": label, "samples": str(directory)}
        self.graph.set_parameters("classifier", parameters, self.now)
        self.call_service(topics.COLLECT, True)

    def get_status(self):
        return self.component.get_status(self.now)

    def _handle_parameter_request(self, request, _now):
        self.requests.append(request)
        if self._applies_gain:
            self.set_gain(request.values["color.gain"])


def apply_venue_lighting(counts):
    return counts * (0.5, 0.4, 0.25, 0.4) + (60, 40, 20, 120)


@pytest.fixture
def model_path(color_model, tmp_path):
    save_model(color_model, tmp_path / "colors.json")
    return str(tmp_path / "colors.json")


@pytest.fixture
def simulation_model_path(color_model, tmp_path):
    save_model(color_model.model_copy(update={"simulated": True}), tmp_path / "sim.json")
    return str(tmp_path / "sim.json")


@pytest.fixture
def calibration_path():
    return get_calibration_path(get_default_state_directory(), simulated=False, namespace="/")


def test_calibration_takes_effect_and_persists_across_a_restart(model_path):
    first = ClassifierHarness(model=model_path)
    assert "Not calibrated" in first.get_status().message
    first.calibrate_with_button(apply_venue_lighting(WHITE), apply_venue_lighting(BLACK))
    for harness in (first, ClassifierHarness(model=model_path)):
        assert harness.publish_readings(apply_venue_lighting(RED), 0.2).labels == ["red"] * 3
        assert harness.get_status().level is Level.OK


@pytest.mark.parametrize("has_state_directory", [True, False])
def test_calibration_from_counts_is_saved_only_with_a_state_directory(
    model_path, calibration_path, has_state_directory
):
    context = None if has_state_directory else ComponentContext()
    harness = ClassifierHarness(context=context, model=model_path)
    white, black = (np.tile(apply_venue_lighting(counts), (5, 3, 1)) for counts in (WHITE, BLACK))
    harness.component.calibrate_from_counts(white, black)
    assert harness.publish_readings(apply_venue_lighting(RED), 0.2).labels == ["red"] * 3
    status = harness.get_status()
    assert (status.calibrated, status.level) == (True, Level.OK)
    assert calibration_path.exists() == bool(status.calibration_file) == has_state_directory


def test_unsaved_calibration_survives_the_first_robot_info():
    component = ClassifierComponent(ClassifierConfig())
    component.calibrate_from_counts(np.tile(WHITE, (5, 3, 1)), np.tile(BLACK, (5, 3, 1)))
    ComponentGraph([component]).publish(topics.ROBOT_INFO, RobotInfo(False, RobotConfig()), 0.0)
    assert component.get_status(0.0).calibrated


@pytest.mark.parametrize(
    ("white_counts", "cause"),
    [
        (np.ones((3, 4)), "shape"),
        (np.ones((5, 2, 4)), "shape"),
        (np.ones((0, 3, 4)), "shape"),
        (np.full((5, 3, 4), np.nan), "non-finite"),
    ],
)
def test_malformed_calibration_counts_are_rejected(white_counts, cause):
    with pytest.raises(UserError, match=f"white_counts .*{cause}"):
        ClassifierHarness().component.calibrate_from_counts(white_counts, np.ones((5, 3, 4)))


def test_sensor_settings_come_from_robot_info(model_path):
    harness = ClassifierHarness(model=model_path)
    harness.set_gain(4)
    assert harness.publish_readings(WHITE, 0.2).labels == ["white"] * 3


@pytest.mark.parametrize(
    ("brightness", "initial_gain", "expected_gain"), [(1, 1, 16), (0.2, 4, 60), (12, 60, 1)]
)
def test_selected_gain_is_saved_and_requested_after_a_restart(
    calibration_path, brightness, initial_gain, expected_gain
):
    ClassifierHarness(initial_gain).calibrate_with_button(WHITE * brightness, BLACK * brightness)
    assert load_calibration(calibration_path).exposure.gain == expected_gain
    expected_request = ParameterRequest("bridge", {"color.gain": expected_gain})
    assert ClassifierHarness(initial_gain).requests == [expected_request]


@pytest.mark.parametrize(
    ("brightness", "noise", "warning"),
    [(40, 0.02, "saturation"), (0.03, 0.02, "too few counts"), (1, 0, "frozen")],
)
def test_poor_readings_give_a_warning(brightness, noise, warning):
    harness = ClassifierHarness()
    harness.calibrate_with_button(WHITE * brightness, BLACK * brightness, noise)
    assert warning in harness.get_status().warnings
    assert harness.get_status().level is Level.WARN


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"black": WHITE}, "put every sensor over white"),
        ({"white": WHITE * [[1], [0], [1]]}, "Sensor 1 gives no readings"),
        ({"noise": 0.4}, "varied too much"),
        ({"black": RED}, "Sensor 0 .*too much red"),
        ({"black": GREEN}, "Sensor 0 .*too much green"),
        ({"black": BLUE}, "Sensor 0 .*too much blue"),
        ({"black": np.array([BLACK, BLACK, RED])}, "Sensor 2 .*too much red"),
        ({"white": WHITE * (1, 0.9, 0.35, 0.8)}, "Sensor 0 .*too much blue"),  # a yellow card
    ],
)
def test_failed_calibration_keeps_the_previous_file(calibration_path, arguments, cause):
    harness = ClassifierHarness()
    harness.calibrate_with_button()
    previous_text = calibration_path.read_text()
    harness.calibrate_with_button(**arguments)
    status = harness.get_status()
    assert re.search(f"{cause}.* The previous calibration stays in use", status.message)
    assert (status.calibration, status.calibrated) == (CalibrationState.FAILED, True)
    assert calibration_path.read_text() == previous_text


def test_colored_target_is_accepted_if_the_model_names_it_as_black(tmp_path):
    save_model(train_default_model(generate_samples(), black="blue"), tmp_path / "colors.json")
    harness = ClassifierHarness(model=str(tmp_path / "colors.json"))
    harness.calibrate_with_button(black=BLACK)
    assert not harness.get_status().calibrated
    harness.calibrate_with_button(black=BLUE)
    assert harness.get_status().calibrated


@pytest.mark.parametrize("is_configured", [True, False])
@pytest.mark.parametrize(
    "content", [b"", b"\0" * 600, b"\xff\xfe\x80", b"{}", b'{"version": 1, "white": [[1, 2']
)
def test_damaged_calibration_file_does_not_block_calibrating(
    calibration_path, is_configured, content
):
    calibration_path.parent.mkdir(parents=True)
    calibration_path.write_bytes(content)
    harness = ClassifierHarness(calibration=str(calibration_path) if is_configured else "")
    assert str(calibration_path) in harness.get_status().warnings
    harness.calibrate_with_button()
    assert harness.get_status().level is Level.OK
    assert load_calibration(calibration_path).sensor_count == 3


def test_replaced_calibration_is_kept_and_named(calibration_path):
    harness = ClassifierHarness()
    harness.calibrate_with_button()
    previous_text = calibration_path.read_text()
    harness.calibrate_with_button()
    backup_path = calibration_path.with_name("calibration.backup1.json")
    assert backup_path.read_text() == previous_text
    assert str(backup_path) in harness.get_status().message


def test_model_file_is_rejected_as_the_calibration_file(model_path):
    with pytest.raises(UserError, match="not a colour calibration"):
        ClassifierHarness(calibration=model_path)


def test_cancel_restores_the_initial_gain():
    harness = ClassifierHarness(gain=1)
    harness.call_service(topics.CALIBRATE_WHITE)
    harness.publish_readings(WHITE)
    assert harness.sensor_config.gain == 16
    harness.call_service(topics.CALIBRATE_CANCEL)
    harness.publish_readings(WHITE, 0.3)
    assert harness.sensor_config.gain == 1


def test_calibration_fails_if_the_gain_request_times_out():
    harness = ClassifierHarness(gain=1, applies_gain=False)
    harness.call_service(topics.CALIBRATE_WHITE)
    harness.publish_readings(WHITE, 8)
    assert "did not set the gain" in harness.get_status().message


def test_corrupt_calibration_is_reported_and_not_used(model_path, calibration_path):
    calibration_path.parent.mkdir(parents=True)
    calibration_path.write_text('{"version": 1, "white": [[1, 2')
    status = ClassifierHarness(model=model_path).get_status()
    assert not status.calibrated
    assert "rovuno color calibrate" in status.warnings


def test_simulation_model_is_rejected_on_a_real_robot(simulation_model_path):
    harness = ClassifierHarness(model=simulation_model_path)
    assert harness.publish_readings(RED, 0.1) is None
    assert harness.get_status().level is Level.ERROR
    assert "rovuno color train" in harness.get_status().message


def test_context_can_allow_a_simulation_model_on_a_real_robot(simulation_model_path):
    context = ComponentContext(allow_simulation_models=True)
    harness = ClassifierHarness(context=context, model=simulation_model_path)
    assert harness.publish_readings(RED, 0.1).labels == ["red"] * 3


def test_debug_outputs_give_the_latest_labels_and_counts(model_path):
    harness = ClassifierHarness(model=model_path)
    getters = harness.component.debug_outputs
    assert [getter() for getter in getters.values()] == [None] * 4
    harness.publish_readings(np.array([WHITE, RED, WHITE]), 0.2, noise=0)
    assert getters[topics.COLOR_LABELS]() == "white red white"
    assert getters[topics.get_rgbc_topic(1)]() == RED.astype(int).tolist()


def test_each_collection_adds_a_file_and_shutdown_saves_an_open_one(tmp_path):
    harness = ClassifierHarness()
    harness.start_collection("Dark Red", tmp_path)
    harness.publish_readings(RED, 0.5)
    harness.call_service(topics.COLLECT, False)
    harness.start_collection("Dark Red", tmp_path)
    harness.publish_readings(RED, 0.5)
    harness.component.close(harness.now)
    summaries = [(s.name, len(s.counts), s.exposure.gain) for s in load_samples([str(tmp_path)])]
    assert summaries == [("dark_red", 10, 16)] * 6


def count_saved_rows(directory):
    return sum(len(sample_set.counts) for sample_set in load_samples([str(directory)]))


def test_collection_without_keepalives_ends_at_the_timeout(tmp_path):
    harness = ClassifierHarness()
    harness.start_collection("red", tmp_path)
    harness.publish_readings(RED, 8)
    assert not harness.get_status().collecting
    assert count_saved_rows(tmp_path) == pytest.approx(3 * 5 / READING_PERIOD, abs=3)
    assert "Saved" in harness.call_service(topics.COLLECT, False)
    with pytest.raises(UserError, match="No collection"):
        harness.call_service(topics.COLLECT, False)


def test_collection_lasts_until_the_last_keepalive(tmp_path):
    harness = ClassifierHarness()
    harness.start_collection("red", tmp_path)
    for _ in range(8):
        harness.publish_readings(RED, 1)
        harness.call_service(topics.COLLECT_KEEPALIVE)
    harness.publish_readings(RED, 2.5)
    assert not harness.get_status().collecting
    assert count_saved_rows(tmp_path) == 3 * 8 / READING_PERIOD


@pytest.mark.parametrize(
    ("collected", "other"),
    [(RED, WHITE), (BLACK, WHITE), (WHITE, BLACK), (GREEN, BLACK), (GREEN, BLUE)],
)
def test_readings_of_another_surface_are_not_saved(tmp_path, collected, other):
    harness = ClassifierHarness()
    harness.start_collection("tape", tmp_path)
    harness.publish_readings(collected, 1.1)
    harness.publish_readings(other, 3)
    assert "another surface" in harness.call_service(topics.COLLECT, False)
    saved_counts = np.vstack([sample_set.counts for sample_set in load_samples([str(tmp_path)])])
    assert len(saved_counts) >= 45
    assert np.allclose(saved_counts, collected, rtol=0.1)


def test_label_cannot_escape_the_output_directory(tmp_path):
    harness = ClassifierHarness()
    with pytest.raises(UserError, match="cannot name a colour"):
        harness.start_collection("../", tmp_path)
    harness.start_collection("../=red", tmp_path)
    harness.publish_readings(RED, 0.1)
    harness.call_service(topics.COLLECT, False)
    assert (tmp_path / "red-1.csv").exists()


def test_unwritable_output_directory_is_rejected_before_collecting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="is not a directory"):
        ClassifierHarness().start_collection("red", tmp_path / "file")

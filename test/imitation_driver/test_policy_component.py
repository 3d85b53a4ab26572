import pytest

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.policy_controller import PolicyController
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.policy_component import PolicyComponent
from robot_bringup import resources
from robot_core import topics
from robot_core.component import ComponentContext
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import CompressedFrame, DiagnosticStatus, Frame, Level, RangeReading
from robot_core.errors import InvalidMessageError
from robot_core.status.policy import PolicyReason, PolicyStatus
from support.drives import render_post_image

MODEL_PATH = resources.MODEL_DIRECTORY / "sim_car.tflite"
CONFIG = PolicyConfig.from_flat_dict({"chassis.kind": "steered", "model": str(MODEL_PATH)})
ALLOW_SIMULATION_MODELS = ComponentContext(allow_simulation_models=True)


def send_message(component, topic, message, now=1.0):
    """Return the velocities that `component` publishes in response to `message`."""
    return [output.message.velocity for output in component.subscriptions[topic](message, now)]


def send_frame(component, now=1.0):
    return send_message(
        component, topics.IMAGE, Frame(now, render_post_image(0, round(10 * now))), now
    )


def test_simulation_only_model_waits_for_a_simulated_robot():
    component = PolicyComponent(CONFIG)
    assert not send_frame(component)
    assert component.get_status(1.0).reason_code is PolicyReason.WAITING_FOR_ROBOT_INFO
    send_message(component, topics.ROBOT_INFO, RobotInfo(simulated=True, robot=CONFIG.robot))
    assert send_frame(component)
    assert component.get_status(1.0).reason_code is PolicyReason.DRIVING


def test_context_can_allow_a_simulation_only_model_on_a_real_robot():
    component = PolicyComponent(CONFIG, ALLOW_SIMULATION_MODELS)
    send_message(component, topics.ROBOT_INFO, RobotInfo(simulated=False, robot=CONFIG.robot))
    assert send_frame(component)


def test_controller_argument_replaces_the_configured_model():
    config = CONFIG.with_overrides({"model": "missing.tflite"})
    controller = PolicyController(config, load_policy_file(MODEL_PATH))
    assert send_frame(PolicyComponent(config, ALLOW_SIMULATION_MODELS, controller))


def test_damaged_frame_is_an_invalid_message():
    component = PolicyComponent(CONFIG, ALLOW_SIMULATION_MODELS)
    with pytest.raises(InvalidMessageError):
        send_message(component, topics.IMAGE_COMPRESSED, CompressedFrame(1.0, b"\xff\xd8"))


def test_compressed_parameter_selects_the_preferred_topic():
    assert PolicyComponent(CONFIG).fallback_topics == {topics.IMAGE_COMPRESSED: topics.IMAGE}
    component = PolicyComponent(CONFIG.with_overrides({"compressed": True}))
    assert component.fallback_topics == {topics.IMAGE: topics.IMAGE_COMPRESSED}


def test_sonar_is_identified_by_its_topic():
    component = PolicyComponent(CONFIG.with_overrides({"driver": "sonar", "sonar.front": True}))
    (velocity,) = send_message(component, topics.RANGE["front"], RangeReading(1.0, "hc_sr04", 3.0))
    assert velocity.linear > 0


def test_debug_outputs_describe_the_latest_frame():
    component = PolicyComponent(CONFIG, ALLOW_SIMULATION_MODELS)
    assert [get_output() for get_output in component.debug_outputs.values()] == [None, None]
    send_frame(component, 2.0)
    assert component.debug_outputs[topics.POLICY_SECTORS]().sum() == pytest.approx(1, abs=0.01)
    assert component.debug_outputs[topics.POLICY_INPUT]().stamp == 2.0


def test_live_throttle_scale_reaches_the_controller():
    component = PolicyComponent(CONFIG, ALLOW_SIMULATION_MODELS)
    assert send_frame(component)[0].linear != 0
    component.apply_config(CONFIG.with_overrides({"throttle_scale": 0.0}), 1.0)
    assert send_frame(component, 1.1)[0].linear == 0


def test_status_without_a_reason_code_is_accepted():
    diagnostic = DiagnosticStatus("policy", Level.OK, "driving", {"driver": "edges", "model": ""})
    assert PolicyStatus.from_diagnostic(diagnostic).reason_code is None

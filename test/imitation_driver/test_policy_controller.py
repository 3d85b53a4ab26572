import itertools
from dataclasses import replace

import numpy as np
import pytest

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.policy_controller import PolicyController
from imitation_driver.controllers.registry import create_controller
from imitation_driver.policy.action_decoder import decode_action
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.policy_component import PolicyComponent
from imitation_driver.training.recipes import DEFAULT_RECIPE
from robot_bringup import resources
from robot_core import topics
from robot_core.component import ComponentContext
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Frame, RangeReading
from robot_core.errors import UserError
from robot_core.images import encode_jpeg
from robot_core.sectors import Sector
from robot_core.status.policy import PolicyReason
from support.drives import CAR_CONFIG, render_post_image
from support.waiting import DEFAULT_TIMEOUT

SECTOR_STEERS = [0.8, 0, -0.8, 0, 0, 0, 0.8, 0, -0.8]
SECTOR_THROTTLES = [-0.5, -0.5, -0.5, 0.02, 0, -0.02, 0.5, 0.5, 0.5]


def create_network_output(**confidences):
    """Return a network output with these confidences, by lowercase sector name."""
    column = [confidences.get(sector.name.lower(), 0.0) for sector in Sector]
    return np.float32([column, SECTOR_STEERS, SECTOR_THROTTLES]).T


@pytest.fixture
def controller(slalom_policy_path):
    return create_controller(
        PolicyConfig(model=str(slalom_policy_path), chassis=CAR_CONFIG.chassis)
    )


def send_frames(controller, images, start_time=1.0):
    """Send `images` at 10 Hz, and return the velocity for each."""
    return [
        controller.compute_velocity_command(Frame(now, bgr), now).velocity
        for now, bgr in zip(itertools.count(start_time, 0.1), images)
    ]


def test_command_turns_towards_the_target_and_has_the_frame_stamp(controller):
    command = controller.compute_velocity_command(Frame(12.5, render_post_image(0.8)), 1.0)
    assert command.stamp == 12.5
    assert command.velocity.linear > 0
    assert command.velocity.angular > 0


def test_stale_frame_is_dropped(controller):
    send_frames(controller, [render_post_image(0, seed) for seed in range(3)])
    assert controller.compute_velocity_command(Frame(1.3, render_post_image(0, 3)), 3.0) is None


def test_frozen_camera_stops_the_robot_until_the_image_changes(controller):
    velocities = send_frames(controller, [render_post_image(0)] * 8)
    assert velocities[1] != STOP
    assert velocities[-1] == STOP
    assert controller.stop_reason.code is PolicyReason.CAMERA_FROZEN
    assert send_frames(controller, [render_post_image(0, 1)], 1.8) != [STOP]


@pytest.mark.parametrize("level", [0, 120, 250])
def test_covered_camera_stops_the_robot(controller, level):
    noise = np.random.default_rng(0).integers(level, level + 6, (120, 160, 3), np.uint8)
    assert send_frames(controller, [noise]) == [STOP]
    assert controller.stop_reason.code is PolicyReason.CAMERA_COVERED


def test_plain_wall_confirmed_by_two_ranges_is_not_a_covered_camera(controller):
    wall = np.random.default_rng(0).integers(120, 126, (120, 160, 3), np.uint8)
    controller.compute_velocity_command(RangeReading(1.0, "front", 0.1), 1.0)
    send_frames(controller, [wall])
    assert controller.stop_reason.code is PolicyReason.CAMERA_COVERED
    controller.compute_velocity_command(RangeReading(1.0, "front", 0.1), 1.0)
    send_frames(controller, [wall])
    assert controller.stop_reason is None


def test_rotated_camera_stops_the_robot(controller):
    assert send_frames(controller, [np.rot90(render_post_image(0)).copy()]) == [STOP]
    assert controller.stop_reason.code is PolicyReason.CAMERA_ROTATED


@pytest.mark.parametrize("confidences", [{"stop": 0.7, "forward": 0.3}, {"slow_forward": 1.0}])
def test_stop_ends_after_the_timeout(controller, monkeypatch, confidences):
    monkeypatch.setattr(Policy, "run_network", lambda *_: create_network_output(**confidences))
    velocities = send_frames(controller, [render_post_image(0, seed) for seed in range(50)])
    is_moving = [velocity.linear > 0.1 for velocity in velocities]
    assert not any(is_moving[:9])
    assert all(is_moving[12:19])
    assert any(is_moving[25:])


@pytest.mark.parametrize(
    ("is_simulated", "overrides", "is_held"),
    [(False, {}, True), (True, {}, False), (False, {"stop_confidence": 1.0}, False)],
)
def test_confident_stop_holds_on_a_real_robot(
    slalom_policy_path, monkeypatch, is_simulated, overrides, is_held
):
    output = create_network_output(stop=0.999, forward=0.001)
    monkeypatch.setattr(Policy, "run_network", lambda *_: output)
    config = PolicyConfig(model=str(slalom_policy_path), chassis=CAR_CONFIG.chassis, **overrides)
    component = PolicyComponent(config, ComponentContext(allow_simulation_models=True))
    component.subscriptions[topics.ROBOT_INFO](RobotInfo(is_simulated, CAR_CONFIG), 0.0)
    velocities = set()
    for index in range(50):
        frame = Frame(1 + index / 10, render_post_image(0, index))
        [publication] = component.subscriptions[topics.IMAGE](frame, frame.stamp)
        velocities.add(publication.message.velocity)
    assert (velocities == {STOP}) == is_held
    assert (component.get_status(6.0).reason_code is PolicyReason.CONFIDENT_STOP) == is_held


@pytest.mark.parametrize("file_name", ["sim_car.tflite", "sim_differential.tflite"])
def test_throttle_scale_keeps_the_path_and_stops_at_zero(monkeypatch, file_name):
    monkeypatch.setattr(Policy, "run_network", lambda *_: create_network_output(forward_left=1.0))
    model = load_policy_file(resources.MODEL_DIRECTORY / file_name)

    def compute_velocity(throttle_scale):
        config = PolicyConfig(chassis=model.metadata.chassis, throttle_scale=throttle_scale)
        return send_frames(PolicyController(config, model), [render_post_image(0)])[0]

    full, half = compute_velocity(1.0), compute_velocity(0.5)
    assert compute_velocity(0.0) == STOP
    assert (half.linear, half.angular) == pytest.approx((full.linear / 2, full.angular / 2))


def test_left_and_right_turns_are_not_averaged():
    output = create_network_output(forward_left=0.49, forward_right=0.47, forward=0.04)
    assert decode_action(output, DEFAULT_RECIPE).steer > 0.7


def test_forward_and_reverse_throttles_do_not_cancel():
    output = create_network_output(forward=0.52, back=0.48)
    assert decode_action(output, DEFAULT_RECIPE).throttle == pytest.approx(0.5)


def test_steering_rises_smoothly_with_the_turn_confidence():
    steers = [
        decode_action(
            create_network_output(forward_left=confidence, forward=1 - confidence), DEFAULT_RECIPE
        ).steer
        for confidence in np.linspace(0, 1, 101)
    ]
    assert (steers[0], steers[-1]) == pytest.approx((0, 0.8))
    assert 0 <= min(np.diff(steers)) <= max(np.diff(steers)) < 0.05


@pytest.mark.parametrize(
    ("parameters", "expected_hint"),
    [({}, "policy train"), ({"driver": "polcy"}, "did you mean 'policy'")],
)
def test_invalid_config_is_rejected_with_a_hint(parameters, expected_hint):
    with pytest.raises(UserError, match=expected_hint):
        create_controller(PolicyConfig(**parameters))


@pytest.mark.parametrize(
    ("file_name", "model_type", "other_type"),
    [
        ("sim_car.tflite", "steered", "differential"),
        ("sim_differential.tflite", "differential", "steered"),
    ],
)
def test_model_for_another_chassis_type_is_rejected(file_name, model_type, other_type):
    path = resources.MODEL_DIRECTORY / file_name
    config = PolicyConfig.from_flat_dict({"model": str(path), "chassis.kind": model_type})
    assert create_controller(config).is_simulation_only
    other_config = config.with_overrides({"chassis.kind": other_type})
    expected = f"trained for a {model_type} chassis, but chassis.kind is '{other_type}'.*--params"
    with pytest.raises(UserError, match=f"{file_name} was {expected}"):
        create_controller(other_config)
    with pytest.raises(UserError, match=expected):
        PolicyController(other_config, load_policy_file(path))


def test_a_real_model_that_stores_the_default_chassis_drives_a_car_with_a_warning(capsys):
    model = load_policy_file(resources.MODEL_DIRECTORY / "sim_differential.tflite")
    metadata = replace(model.metadata, simulated=False, chassis=ChassisConfig())
    config = PolicyConfig.from_flat_dict({"chassis.kind": "steered"})
    PolicyController(config, replace(model, metadata=metadata))
    assert "stores the default chassis" in capsys.readouterr().err


class PolicyNodeHarness:
    """The policy node, and a camera whose frames have the target on the left."""

    def __init__(self, runtime, model_path, *, simulated, compressed=False):
        from imitation_driver.policy_node import PolicyNode
        from robot_core.ros.service_client import ClientNode

        self.commands, self.statuses, self.frame_count = [], [], 0
        self._compressed = compressed
        self._client = client = runtime.add_node(ClientNode)
        client.subscribe(topics.CMD_POLICY, self.commands.append)
        client.subscribe(topics.POLICY_STATE, self.statuses.append)
        client.create_typed_publisher(topics.ROBOT_INFO).publish(RobotInfo(simulated, CAR_CONFIG))
        self._frame_publisher = client.create_typed_publisher(
            topics.IMAGE_COMPRESSED if compressed else topics.IMAGE
        )
        self.frame_timer = client.create_steady_timer(0.03, self._publish_frame)
        runtime.add_node(PolicyNode, {"model": str(model_path), "chassis.kind": "steered"})

    def has_reason(self, reason_code):
        return self.statuses and self.statuses[-1].reason_code is reason_code

    def _publish_frame(self):
        self.frame_count += self._frame_publisher.has_subscribers
        frame = Frame(self._client.get_stamp(), render_post_image(0.8, self.frame_count))
        self._frame_publisher.publish(encode_jpeg(frame) if self._compressed else frame)


@pytest.mark.parametrize("compressed", [False, True])
def test_node_drives_and_reports_a_camera_timeout(runtime, slalom_policy_path, compressed):
    harness = PolicyNodeHarness(runtime, slalom_policy_path, simulated=True, compressed=compressed)
    assert runtime.spin(
        lambda: harness.commands and harness.has_reason(PolicyReason.DRIVING), DEFAULT_TIMEOUT
    )
    assert harness.commands[0].velocity.angular > 0
    harness.frame_timer.cancel()
    assert runtime.spin(lambda: harness.has_reason(PolicyReason.SENSOR_TIMEOUT), DEFAULT_TIMEOUT)
    assert "no fresh camera frames" in harness.statuses[-1].message


def test_simulation_only_model_never_drives_a_real_robot(runtime, slalom_policy_path):
    harness = PolicyNodeHarness(runtime, slalom_policy_path, simulated=False)
    assert runtime.spin(
        lambda: harness.frame_count > 15 and harness.has_reason(PolicyReason.SIMULATION_ONLY_MODEL),
        DEFAULT_TIMEOUT,
    )
    assert "rovuno policy train" in harness.statuses[-1].message
    assert not harness.commands

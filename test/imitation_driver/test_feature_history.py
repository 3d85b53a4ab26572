"""A policy with `memory`, on a stage in which the label depends on earlier frames."""

import numpy as np
import pytest

from imitation_driver import Policy, pipelines
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.policy_controller import PolicyController
from imitation_driver.datasets.dataset import DatasetBuilder
from imitation_driver.evaluation.metrics import evaluate_policy
from imitation_driver.policy.feature_history import FEATURE_COUNT, compute_history_states
from imitation_driver.training.recipes import DEFAULT_RECIPE, PAPER_RECIPE, apply_overrides
from robot_core.data_types import Frame, JoystickCommand
from robot_core.errors import UserError
from support.drives import (
    CAR_CONFIG,
    FRAME_PERIOD,
    THROTTLE,
    create_dataset,
    create_slalom_actions,
    render_post_image,
    write_episode_bag,
)

MEMORY_CONFIG = DEFAULT_RECIPE.with_overrides(
    {"memory": True, "epochs": 3, "augment": False, "smoothing": 0}
)


def generate_cue_frames(steer, start=0.0, period=FRAME_PERIOD):
    """Yield 0.5 s of frames with the post at `steer`, then 0.5 s with the post at the centre."""
    for elapsed in np.arange(0, 0.999, period):
        yield Frame(
            start + elapsed,
            render_post_image(steer if elapsed < 0.499 else 0, round(100 * (start + elapsed))),
        )


@pytest.fixture(scope="module")
def cue_dataset():
    builder = DatasetBuilder(MEMORY_CONFIG.input, CAR_CONFIG.chassis, simulated=False)
    for index, steer in enumerate(np.random.default_rng(0).choice([-0.8, 0.8], 60)):
        for frame in generate_cue_frames(steer, 3.0 * index):
            builder.add_frame(frame, JoystickCommand(steer, THROTTLE))
    return builder.build()


@pytest.fixture(scope="module")
def model(train_policy, cue_dataset):
    return train_policy(cue_dataset, MEMORY_CONFIG).model


@pytest.mark.parametrize("steer", [-0.8, 0.8])
@pytest.mark.parametrize("period", [1 / 5, 1 / 30])
def test_the_policy_steers_by_earlier_frames_at_any_frame_rate(model, steer, period):
    controller = PolicyController(PolicyConfig(chassis=CAR_CONFIG.chassis), model)
    *_, last = (
        controller.compute_velocity_command(frame, frame.stamp)
        for frame in generate_cue_frames(steer, 500.0, period)
    )
    assert CAR_CONFIG.chassis.velocity_to_joystick(last.velocity).steer == pytest.approx(
        steer, abs=0.25
    )


@pytest.mark.parametrize("steer", [-0.8, 0.8])
def test_frames_with_no_stamp_are_treated_as_consecutive(model, steer):
    policy = Policy(model)
    *_, last = (policy.decide(frame.bgr) for frame in generate_cue_frames(steer, period=1 / 15))
    assert last.steer == pytest.approx(steer, abs=0.25)


@pytest.mark.parametrize("steer", [-0.8, 0.8])
def test_the_controller_uses_the_arrival_time_of_unstamped_frames(model, steer):
    controller = PolicyController(PolicyConfig(chassis=CAR_CONFIG.chassis), model)
    *_, last = (
        controller.compute_velocity_command(Frame(0.0, frame.bgr), frame.stamp)
        for frame in generate_cue_frames(steer, 5.0)
    )
    assert CAR_CONFIG.chassis.velocity_to_joystick(last.velocity).steer == pytest.approx(
        steer, abs=0.25
    )


@pytest.mark.parametrize("stamp", [0.0, 10.0])
def test_a_jump_in_time_resets_the_history(model, stamp):
    policy = Policy(model)
    for frame in generate_cue_frames(0.8, 5.0):
        policy.decide(frame.bgr, stamp=frame.stamp)
    initial_confidences = Policy(model).decide(render_post_image(0)).confidences
    assert (
        policy.decide(render_post_image(0), stamp=stamp).confidences == initial_confidences
    ).all()


def test_scoring_uses_the_history(model, cue_dataset):
    assert evaluate_policy(Policy(model), cue_dataset).steering_score.balanced_accuracy > 0.95


def test_a_frame_is_never_in_its_own_history():
    features = np.zeros((3, FEATURE_COUNT), np.float32)
    features[1] = 1
    history = compute_history_states(features, np.arange(3) * FRAME_PERIOD)
    assert not history[:2].any()
    assert history[2].all()


def test_the_history_is_reset_periodically_in_a_long_training_episode(model):
    from imitation_driver.training.networks import restore_network
    from imitation_driver.training.temporal_head import create_temporal_stage

    stage = create_temporal_stage(
        restore_network(model), create_dataset(MEMORY_CONFIG, create_slalom_actions(250))
    )
    _, history = stage.get_inputs(stage.create_validation_batch(np.arange(250)))
    assert np.flatnonzero(~history.any(axis=(1, 2))).tolist() == [0, 100, 200]


def test_predict_and_explain_work_with_memory(model, tmp_path):
    model.save(path := tmp_path / "m.tflite")
    bag = write_episode_bag(tmp_path / "episode", create_slalom_actions(5))
    assert len(list(pipelines.generate_prediction_csv(path, bag))) == 6
    assert "forward" in pipelines.explain_frame(path, bag, 0, None, tmp_path / "explanation.png")


def test_memory_trains_with_sonar_and_a_frame_stack(train_policy):
    config = apply_overrides(MEMORY_CONFIG, ["input.sonar=true", "input.stack=2", "epochs=1"])
    policy = Policy(
        train_policy(
            create_dataset(config, create_slalom_actions(150), ranges={"front": 1.0}), config
        ).model
    )
    assert policy.decide(render_post_image(0.8), {"front": 1.0}).steer > 0.3


def test_fine_tuning_cannot_add_memory_and_the_papers_network_has_none():
    with pytest.raises(UserError, match="`memory`; train without --from"):
        MEMORY_CONFIG.check_can_fine_tune(DEFAULT_RECIPE)
    with pytest.raises(UserError, match="no memory"):
        apply_overrides(PAPER_RECIPE, ["memory=true"])

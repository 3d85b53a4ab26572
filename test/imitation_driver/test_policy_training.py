"""Data splits, augmentation, training, export and scoring."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from imitation_driver import Policy, pipelines
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.datasets.topic_selection import ReaderOptions
from imitation_driver.evaluation.metrics import (
    compute_constant_baseline,
    compute_steering_score,
    evaluate_policy,
)
from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.training.augmentation import create_augmented_batch, create_batch
from imitation_driver.training.recipes import DEFAULT_RECIPE, PAPER_RECIPE, apply_overrides
from imitation_driver.training.split import GUARD_INTERVAL, split_dataset
from robot_core.data_types import JoystickCommand
from robot_core.errors import UserError
from robot_core.sectors import Sector
from support.drives import (
    FRAME_PERIOD,
    THROTTLE,
    create_dataset,
    create_slalom_actions,
    render_post_image,
    write_episode_bag,
)

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released/0.1"
ONE_EPOCH_CONFIG = DEFAULT_RECIPE.with_overrides({"epochs": 1, "epoch_frames": 80, "batch": 8})


@pytest.mark.parametrize("brightness", [1.0, 0.4])
@pytest.mark.parametrize(
    ("steer", "sector"),
    [(0.8, Sector.FORWARD_LEFT), (0.0, Sector.FORWARD), (-0.8, Sector.FORWARD_RIGHT)],
)
def test_a_trained_policy_imitates_the_demonstrated_steering(
    slalom_policy_path, steer, sector, brightness
):
    bgr = cv2.convertScaleAbs(
        cv2.resize(render_post_image(steer, 9999), (640, 480)), alpha=brightness
    )
    action = Policy(str(slalom_policy_path)).decide(bgr)
    assert action.sector == action.confidences.argmax() == sector
    assert (action.steer, action.throttle) == pytest.approx((steer, THROTTLE), abs=0.2)
    assert action.confidences.sum() == pytest.approx(1, abs=1e-4)


def test_no_training_frame_is_near_a_validation_frame_even_with_oversampling(slalom_dataset):
    config = DEFAULT_RECIPE.with_overrides({"balance": "duplicate"})
    split = split_dataset(slalom_dataset, config, np.random.default_rng(0))
    stamps = slalom_dataset.stamps
    assert np.abs(stamps[split.training][:, None] - stamps[split.validation]).min() > GUARD_INTERVAL
    assert len(set(np.bincount(slalom_dataset.sectors[split.training])) - {0}) == 1
    assert len(split.validation) == pytest.approx(config.held_out * len(stamps), rel=0.2)


def test_with_many_episodes_whole_episodes_are_held_out():
    dataset = create_dataset(DEFAULT_RECIPE, *[create_slalom_actions(7)] * 45)
    split = split_dataset(dataset, DEFAULT_RECIPE, np.random.default_rng(0))
    assert not set(dataset.episode_indices[split.training]) & set(
        dataset.episode_indices[split.validation]
    )
    assert len(split.training) + len(split.validation) == len(dataset)


def test_the_papers_split_validates_on_training_frames(slalom_dataset):
    split = split_dataset(slalom_dataset, PAPER_RECIPE, np.random.default_rng(0))
    assert set(split.training) & set(split.validation)


def test_mirroring_flips_the_steering_and_the_sonars_with_the_image():
    config = DEFAULT_RECIPE.with_overrides({"mirror": True, "augment": False})
    dataset = create_dataset(config, [JoystickCommand(0.8, 0.5)] * 20, ranges={"left": 2.0})
    batch = create_augmented_batch(dataset, np.arange(20), config, np.random.default_rng(0))
    is_flipped = batch.actions[:, 0] < 0
    assert 0 < is_flipped.sum() < 20
    assert (batch.images[is_flipped] == dataset.images[is_flipped, :, ::-1]).all()
    assert (batch.images[~is_flipped] == dataset.images[~is_flipped]).all()
    assert (batch.sectors[is_flipped] == Sector.FORWARD_RIGHT).all()
    assert (batch.soft_labels.argmax(axis=1) == batch.sectors).all()
    assert (batch.proximities[is_flipped] == [0, 0, 0.5, 0]).all()


def test_label_smoothing_spreads_to_neighboring_frames_of_the_same_episode_only():
    dataset = create_dataset(
        DEFAULT_RECIPE,
        [JoystickCommand(0, 0.5)] * 9 + [JoystickCommand(1, 0.5)],
        [JoystickCommand(0, 0.5)] * 10,
    )
    soft_labels = create_augmented_batch(
        dataset, np.arange(20), DEFAULT_RECIPE, np.random.default_rng(0)
    ).soft_labels
    left_labels = soft_labels[:, Sector.FORWARD_LEFT]
    assert left_labels[0] < 0.001 < left_labels[7] < left_labels[8] < left_labels[9] < 1
    assert not left_labels[10:].any()
    assert soft_labels.sum(axis=1) == pytest.approx(1)


def test_a_frame_stack_never_includes_another_episode():
    config = DEFAULT_RECIPE.with_overrides({"input.stack": 3, "input.channels": "gray"})
    dataset = create_dataset(config, create_slalom_actions(4), create_slalom_actions(4))
    assert (
        dataset.get_stacked_images(np.array([5]))[0] == np.dstack(dataset.images[[4, 4, 5]])
    ).all()


def test_inference_and_training_give_the_network_the_same_inputs_with_every_option(train_policy):
    overrides = ["input.stack=3", "input.channels=gray_edges", "input.sonar=true", "mirror=true"]
    config = apply_overrides(ONE_EPOCH_CONFIG, [*overrides, "input.equalise=false", "balance=none"])
    dataset = create_dataset(config, create_slalom_actions(150), ranges={"front": 1.0})
    policy = Policy(train_policy(dataset, config).model)
    batch = create_batch(dataset, np.arange(5))
    for index, action in enumerate(create_slalom_actions(5)):
        confidences = policy.decide(
            render_post_image(action.steer, index), {"front": 1.0}
        ).confidences
        assert (
            confidences == policy.run_network(batch.images[index], batch.proximities[index])[:, 0]
        ).all()
    assert (confidences != policy.run_network(batch.images[4], np.zeros(4))[:, 0]).any()


def test_the_papers_recipe_has_its_parameter_count_and_warns_of_leakage(train_policy, tmp_path):
    bag = write_episode_bag(tmp_path / "<b>hall", create_slalom_actions(60))
    config = PAPER_RECIPE.with_overrides({"epochs": 1, "batch": 4})
    assert "Data leakage" in pipelines.train_on_bags(
        [bag], ReaderOptions(), tmp_path / "p.tflite", config
    )
    from imitation_driver.training.networks import restore_network

    weights = restore_network(load_policy_file(tmp_path / "p.tflite")).trainable_weights
    assert sum(np.prod(array.shape) for array in weights) == 1_011_337
    report = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert "Constant steering" in report
    assert "&lt;b&gt;hall at" in report


def test_fine_tuning_is_deterministic_keeps_the_behavior_and_clears_the_simulated_flag(
    train_policy, slalom_policy_path
):
    base_model = load_policy_file(slalom_policy_path)
    real_dataset = create_dataset(DEFAULT_RECIPE, create_slalom_actions(150), simulated=False)
    config = ONE_EPOCH_CONFIG.with_overrides({"learning_rate": 1e-5})
    first, second = (train_policy(real_dataset, config, 3, base_model).model for _ in range(2))
    assert first.flatbuffer == second.flatbuffer != base_model.flatbuffer
    assert Policy(first).decide(render_post_image(-0.8)).steer < -0.6
    assert (base_model.metadata.simulated, first.metadata.simulated) == (True, False)


def test_an_export_that_differs_from_the_keras_model_is_rejected(
    slalom_policy_path, slalom_dataset
):
    from imitation_driver.training import networks, tflite_export

    other_network, batch = (
        networks.build_network(DEFAULT_RECIPE),
        create_batch(slalom_dataset, np.arange(8)),
    )
    with pytest.raises(UserError, match="differs"):
        tflite_export.check_export(other_network, load_policy_file(slalom_policy_path), batch)


def test_too_few_frames_are_rejected(train_policy):
    with pytest.raises(UserError, match="too few"):
        train_policy(create_dataset(DEFAULT_RECIPE, create_slalom_actions(25)))


def test_a_misspelled_override_suggests_the_nearest_name():
    with pytest.raises(UserError, match="did you mean 'mirror'"):
        apply_overrides(DEFAULT_RECIPE, ["miror=true"])


def test_balanced_accuracy_weights_each_steering_direction_equally():
    targets = np.array([0, 0, 0, 0, 1, -1.0])
    score = compute_steering_score(np.array([0, 0, 0, 0.5, 0.5, 0]), targets)
    assert (score.error, score.balanced_accuracy) == pytest.approx((2 / 6, (0.75 + 1 + 0) / 3))
    assert compute_constant_baseline(targets).balanced_accuracy == pytest.approx(1 / 3)


def test_saliency_is_concentrated_on_the_pixels_that_determine_the_steering(train_policy):
    import keras

    from imitation_driver.evaluation.saliency import compute_saliency

    image = keras.Input((48, 64, 3), name="image")
    patch = keras.ops.mean(image[:, 10:14, 40:44], axis=(1, 2))
    network = keras.Model([image], keras.layers.RepeatVector(len(Sector))(patch))
    saliency = compute_saliency(network, np.full((48, 64, 3), 100, np.float32))
    assert saliency[8:16, 38:46].sum() > 0.95 * saliency.sum() > 0


def test_a_format_1_policy_gives_its_released_output_and_can_be_fine_tuned(train_policy):
    path = RELEASED_DIRECTORY / "policy_v1.tflite"
    file = load_policy_file(path)
    assert json.loads(zipfile.ZipFile(path).read("rovuno_policy.json"))["version"] == 1
    config = file.metadata.training_config.with_overrides(
        {"epochs": 1, "epoch_frames": 80, "learning_rate": 1e-6}
    )
    fine_tuned = train_policy(
        create_dataset(config, create_slalom_actions(150)), config, base_model=file
    ).model
    bgr = render_post_image(-0.5)
    bgr[70:] += 60
    expected = [0, 0, 0.803, 0.003, 0, 0, 0.191, 0, 0.003]  # the output of version 0.1.0
    for model, tolerance in ((file, 0.005), (fine_tuned, 0.03)):
        assert Policy(model).decide(bgr).confidences == pytest.approx(expected, abs=tolerance)


def test_one_real_episode_makes_the_dataset_not_simulated(slalom_bag, tmp_path):
    real_bag = write_episode_bag(tmp_path / "real_dataset", create_slalom_actions(3))
    assert not load_dataset([slalom_bag, real_bag], DEFAULT_RECIPE.input).simulated


def test_scoring_applies_commitment_as_driving_does_and_resets_for_each_episode():
    file = load_policy_file(RELEASED_DIRECTORY / "policy_with_memory.tflite")
    config = file.metadata.training_config
    actions = create_slalom_actions(40)
    dataset = create_dataset(config, actions, actions)

    def create_policy(commitment):
        changed_config = config.with_overrides({"commitment": commitment})
        metadata = replace(file.metadata, training_config=changed_config)
        return Policy(replace(file, metadata=metadata))

    policy, expected = create_policy(100), []
    for index, action in enumerate(actions):
        decision = policy.decide(render_post_image(action.steer, index), stamp=index * FRAME_PERIOD)
        expected.append([decision.steer, decision.throttle])
    assert evaluate_policy(create_policy(100), dataset).predicted_actions.tolist() == expected * 2
    assert evaluate_policy(create_policy(1), dataset).predicted_actions.tolist() != expected * 2

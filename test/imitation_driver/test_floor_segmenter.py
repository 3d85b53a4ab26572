"""The bundled floor model, its public class, and the floor controller's use of it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from imitation_driver import FloorSegmenter
from imitation_driver.baselines.ground_projection import (
    STRIP_COUNT,
    CameraEstimator,
    CameraGeometry,
)
from imitation_driver.baselines.segmentation.inference import compute_iou
from imitation_driver.baselines.segmentation.model_file import BUNDLED_MODEL_PATH, load_floor_model
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.registry import create_controller
from robot_core.config.robot import RobotConfig
from robot_core.data_types import Frame
from robot_core.images import decode_image
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.rooms.room_backend import RoomBackend
from robot_sim.rooms.texture_library import load_texture_library
from support.rooms import write_furniture_library, write_textures


@pytest.mark.parametrize("shape", [(120, 160), (224, 224), (1080, 1920), (640, 360), (1, 1)])
def test_prediction_is_a_probability_for_each_pixel(shape):
    bgr = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    probabilities = FloorSegmenter().predict(bgr)
    assert (probabilities.shape, probabilities.dtype) == (shape, np.float32)
    assert 0 <= probabilities.min() <= probabilities.max() <= 1


@pytest.mark.parametrize("image", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3))])
def test_prediction_rejects_what_is_not_a_bgr_image(image):
    with pytest.raises(ValueError, match="bgr must be a uint8 array"):
        FloorSegmenter().predict(image)


def test_bundled_model_is_small_and_credits_its_sources():
    assert BUNDLED_MODEL_PATH.stat().st_size < 4_000_000
    assert "mobilenetv3" in load_floor_model(BUNDLED_MODEL_PATH).metadata.sources[0]


def test_bundled_model_finds_the_floor_and_the_horizon_of_unknown_cameras(tmp_path):
    textures, segmenter = load_texture_library(write_textures(tmp_path)), FloorSegmenter()
    ious, horizon_errors, rng = [], [], np.random.default_rng(0)
    for seed in range(2000, 2003):
        backend, estimator = RoomBackend(seed, RobotConfig(), textures), CameraEstimator()
        for _ in range(6):
            backend.set_pose(backend.world.sample_start_pose(rng))
            boundary = segmenter.detect_boundary(decode_image(backend.capture_frame()).bgr)
            camera = estimator.update_estimate(segmenter.camera_geometry, boundary)
            ious.append(compute_iou(segmenter.get_mask((160, 120)), backend.render_floor_mask()))
        horizon_errors.append(abs(camera.horizon - backend.lens.get_horizon(backend.mount.pitch)))
    assert np.mean(ious) > 0.9
    assert max(horizon_errors) < 0.04


def test_camera_estimate_ignores_frames_without_floor():
    estimator, camera = CameraEstimator(), CameraGeometry(0.3, 0.5)
    estimator.update_estimate(camera, np.full(STRIP_COUNT, 0.4))
    for _ in range(30):
        estimate = estimator.update_estimate(replace(camera, horizon=0.9), np.ones(STRIP_COUNT))
    assert estimate.horizon == pytest.approx(0.3, abs=0.01)
    assert estimate.field_of_view == pytest.approx(math.pi / 2)


def test_pretraining_renders_trains_and_exports_a_model(tmp_path, monkeypatch):
    pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install '.[train]'")
    from imitation_driver.baselines.segmentation import mobilenet, mobilenet_training
    from robot_evaluation.data_generation import floor_pretraining, room_images

    monkeypatch.setattr(room_images, "IMAGES_PER_SCENE", 4)
    strided_blocks = [
        block._replace(squeezed_count=0) for block in mobilenet.BOTTLENECKS if block.stride == 2
    ]
    monkeypatch.setattr(mobilenet, "BOTTLENECKS", strided_blocks)  # tracing all is slow
    monkeypatch.setattr(mobilenet_training, "BATCH_SIZE", 2)
    # The encoder keeps its random weights, so that the test needs no network.
    monkeypatch.setattr(floor_pretraining, "download_encoder_weights", dict)
    monkeypatch.setattr(mobilenet_training, "load_encoder_weights", lambda *_: None)
    textures, furniture = write_textures(tmp_path / "a"), write_furniture_library(tmp_path / "b")
    floor_pretraining.pretrain_floor_model(textures, furniture, 1, 2, 1).save(tmp_path / "m.tflite")
    segmenter = FloorSegmenter(tmp_path / "m.tflite")
    assert segmenter.metadata.image_count == 4
    assert np.isfinite(segmenter.predict(np.zeros((120, 160, 3), np.uint8))).all()
    assert segmenter.camera_geometry != CameraGeometry.decode([0, 0])  # its untrained output


@pytest.mark.parametrize(("estimate", "is_blocked"), [(True, False), (False, True)])
def test_controller_ignores_a_wrong_horizon_unless_the_estimate_is_off(estimate, is_blocked):
    config = PolicyConfig.from_flat_dict(
        {"driver": "floor", "view.horizon": -0.2, "view.estimate": estimate}
    )
    controller, backend = create_controller(config), CorridorBackend(0, RobotConfig())
    for now in (1.0, 1.1, 1.2):
        frame = Frame(now, decode_image(backend.capture_frame()).bgr)
        command = controller.compute_velocity_command(frame, now)
    assert (command.velocity.linear == 0) == is_blocked
    assert controller.is_simulation_only

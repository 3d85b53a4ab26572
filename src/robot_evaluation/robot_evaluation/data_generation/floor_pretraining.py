"""Remakes the bundled floor model from a pretrained encoder and rendered rooms."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imitation_driver.baselines.segmentation.inference import FloorSegmenter, standardize_image
from imitation_driver.baselines.segmentation.model_file import (
    MOBILENET_PREPROCESSING,
    FloorModel,
    FloorModelMetadata,
)
from imitation_driver.policy.model_file import pack_weights
from imitation_driver.policy.preprocessing import Image
from imitation_driver.training.tensorflow_loader import load_tensorflow
from robot_core.errors import UserError
from robot_core.progress import log_progress
from robot_evaluation.data_generation.room_images import render_dataset
from robot_sim.rooms.furniture_library import load_furniture_library
from robot_sim.rooms.mujoco_loader import load_mujoco
from robot_sim.rooms.texture_library import load_texture_library

ENCODER_REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
SEED = 0
CHECK_IMAGE_COUNT = 16
SOURCES = (
    f"Encoder: {ENCODER_REPOSITORY}, trained on ImageNet-1k by Ross Wightman (Apache-2.0)",
    "Textures: ambientCG (CC0)",
    "Furniture: the Sweet Home 3D libraries of Blend Swap's authors (CC0, CC BY 3.0), Scopia"
    " (CC BY 3.0), Kator Legaz and Reallusion (CC BY 3.0 US)",
    "Images and masks: rendered by MuJoCo and by Rovuno's simulator",
)


def pretrain_floor_model(
    texture_directory: Path, furniture_directory: Path, scene_count: int, step_count: int, jobs: int
) -> FloorModel:
    """Render `scene_count` scenes in `jobs` processes, and train for `step_count` batches."""
    textures = load_texture_library(texture_directory)
    load_mujoco()
    furniture = load_furniture_library(furniture_directory)
    encoder_weights = download_encoder_weights()
    dataset = render_dataset(textures, furniture, scene_count, jobs)
    log_progress(f"Training on the {load_tensorflow()}.")
    from imitation_driver.baselines.segmentation.mobilenet_training import train_network

    network = train_network(dataset, encoder_weights, step_count, SEED)
    return export_network(network, len(dataset.images), dataset.images[:CHECK_IMAGE_COUNT])


def download_encoder_weights() -> Mapping[str, NDArray[Any]]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        return load_file(hf_hub_download(ENCODER_REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise UserError(
            f"Cannot download {ENCODER_REPOSITORY} ({error}); check the connection to"
            " huggingface.co."
        ) from None


def export_network(network: Any, image_count: int, check_images: Image) -> FloorModel:
    """Convert `network` to a floor model, and verify the result on `check_images`."""
    import keras

    from imitation_driver.training.tflite_export import check_outputs_match, convert_to_tflite

    logits, geometry = network.outputs
    probabilities = keras.ops.sigmoid(keras.layers.Reshape(logits.shape[1:3])(logits))
    exported = keras.Model(network.inputs, [probabilities, geometry])
    metadata = FloorModelMetadata(
        preprocessing=MOBILENET_PREPROCESSING,
        simulated=True,
        image_count=image_count,
        seed=SEED,
        is_mobilenet=True,
        sources=SOURCES,
    )
    # Nothing fine-tunes this model, so its file needs no second copy of the weights.
    model = replace(convert_to_tflite(exported, metadata), packed_weights=pack_weights([]))
    expected, _ = exported([np.array(list(map(standardize_image, check_images)))])
    check_outputs_match(expected, list(map(FloorSegmenter(model).run_network, check_images)))
    return model

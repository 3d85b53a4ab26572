"""Trains with one of Rovuno's recipes, and predicts the steering for a tub's test images."""

import time
from dataclasses import dataclass
from pathlib import Path

import cv2

from bench.policy.tubs import BRIGHTNESS_LEVELS, TubSplit
from imitation_driver import Policy
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training.tensorflow_loader import load_tensorflow


@dataclass(frozen=True)
class TrainingRun:
    """The result of one training. The field names are the keys of its cache file."""

    cpu: float  # CPU time in s, from the recording to the TFLite file
    epochs: int
    steer: list[list[float]]  # predictions, indexed by brightness level and test image


def use_one_thread() -> None:
    """Limit OpenCV and TensorFlow to one thread each."""
    load_tensorflow()
    import tensorflow as tf

    cv2.setNumThreads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def train_and_predict(
    tub: TubSplit, config: TrainingConfig, seed: int, model_path: Path
) -> TrainingRun:
    """Train a policy and save it at `model_path`. The CPU time includes the export check."""
    from imitation_driver.training.train import train_policy

    start_time = time.process_time()
    result = train_policy(load_dataset([tub.training_bag], config.input), config, seed)
    result.model.save(model_path)
    cpu_time = time.process_time() - start_time
    return TrainingRun(cpu_time, len(result.history), predict_steering(tub, model_path))


def predict_steering(tub: TubSplit, model_path: Path) -> list[list[float]]:
    """Return the steering for each test image, at each of BRIGHTNESS_LEVELS."""
    predictions = []
    for brightness in BRIGHTNESS_LEVELS:
        policy = Policy(model_path)
        images = (
            cv2.convertScaleAbs(cv2.imread(str(path)), alpha=brightness)
            for path in tub.test_image_paths
        )
        predictions.append([policy.decide(image).steer for image in images])
    return predictions

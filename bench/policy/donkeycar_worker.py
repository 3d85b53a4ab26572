"""Trains and times Donkeycar's default pilot. It runs in Donkeycar's own environment.

donkeycar_worker.py train DIRECTORY SEED    reads frames.json; writes pilot.tflite and result.json
donkeycar_worker.py time DIRECTORY JPEG...  for each line on stdin, prints the CPU time per frame
"""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import donkeycar
import numpy as np
import tensorflow as tf
from donkeycar.parts.tub_v2 import Tub
from donkeycar.pipeline.training import train
from donkeycar.utils import get_model_by_type
from PIL import Image

RECORD_KEYS = ["cam/image_array", "user/angle", "user/throttle", "user/mode"]


def load_config(directory: Path) -> Any:
    """Return Donkeycar's default configuration, with the plot window disabled."""
    template_path = Path(donkeycar.__file__).parent / "templates" / "cfg_complete.py"
    config = donkeycar.load_config(str(template_path))
    config.MODELS_PATH, config.SHOW_PLOT = str(directory), False
    return config


def load_pilot(directory: Path) -> Any:
    pilot = get_model_by_type("tflite_linear", load_config(directory))
    pilot.load(str(directory / "pilot.tflite"))
    return pilot


def train_and_predict(directory: Path, seed: int) -> None:
    frames = json.loads((directory / "frames.json").read_text())
    # The image field has type "str" and holds the original JPEG's path, to avoid re-encoding.
    tub = Tub(str(directory / "tub"), RECORD_KEYS, ["str", "float", "float", "str"])
    for image_path, steer, throttle in frames["train"]:
        tub.write_record(
            dict(zip(RECORD_KEYS, [image_path, -steer, throttle, "user"], strict=True))
        )
    tub.close()
    random.seed(seed)
    tf.keras.utils.set_random_seed(seed)
    start_time = time.process_time()
    history = train(load_config(directory), str(directory / "tub"), str(directory / "pilot.h5"))
    cpu_time = time.process_time() - start_time
    result = {"cpu": cpu_time, "epochs": len(history["loss"]), "steer": []}
    pilot = load_pilot(directory)
    for brightness in frames["brightness"]:
        images = (np.asarray(Image.open(path)) * brightness for path in frames["test"])
        result["steer"].append([-float(pilot.run(np.uint8(rgb.round()))[0]) for rgb in images])
    (directory / "result.json").write_text(json.dumps(result))


def measure_inference_time(directory: Path, image_paths: list[str]) -> None:
    pilot = load_pilot(directory)
    images = [np.asarray(Image.open(path)) for path in image_paths]
    for _ in sys.stdin:
        start_time = time.process_time()
        for image in images:
            pilot.run(image)
        print("seconds", (time.process_time() - start_time) / len(images), flush=True)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    if sys.argv[1] == "train":
        train_and_predict(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        measure_inference_time(Path(sys.argv[2]), sys.argv[3:])

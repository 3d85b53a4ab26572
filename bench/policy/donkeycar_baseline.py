"""Runs Donkeycar in a separate environment, as it needs Python 3.12 and an older TensorFlow."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.policy.training import TrainingRun
from bench.policy.tubs import BRIGHTNESS_LEVELS, TubSplit
from robot_core.progress import log_progress

REQUIREMENTS = ("donkeycar[pc]==5.4.0", "ai-edge-litert")
WORKER_SCRIPT = Path(__file__).with_name("donkeycar_worker.py")
MISSING_PYTHON_HINT = f"install python3.12, or set DONKEYCAR_PYTHON to a Python with {REQUIREMENTS}"


def prepare_interpreter(cache_directory: Path) -> Path | None:
    """Return a Python that has Donkeycar, or None if there is no Python 3.12 to install it in.

    It is DONKEYCAR_PYTHON if that is set, or else a virtual environment under `cache_directory`.
    """
    if configured_python := os.environ.get("DONKEYCAR_PYTHON"):
        return Path(configured_python)
    venv_directory = cache_directory / "environment"
    python = venv_directory / "bin" / "python"
    if not python.with_name("donkey").exists():
        base_python = shutil.which("python3.12")
        if not base_python:
            return None
        environment = {**os.environ, "PYENV_VERSION": "3.12"}  # base_python may be a pyenv shim
        if subprocess.run([base_python, "-m", "venv", venv_directory], env=environment).returncode:
            return None
        log_progress("Installing Donkeycar")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
    return python


def train_and_predict(
    python: Path, tub: TubSplit, seed: int, output_directory: Path
) -> TrainingRun:
    """Train Donkeycar's default pilot, and write pilot.tflite to `output_directory`."""
    log_progress(f"Training Donkeycar on {tub.name}, seed {seed}")
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    frames = {
        "train": [
            (str(path), action.steer, action.throttle) for path, action in tub.training_samples
        ],
        "test": list(map(str, tub.test_image_paths)),
        "brightness": BRIGHTNESS_LEVELS,
    }
    (output_directory / "frames.json").write_text(json.dumps(frames))
    with (output_directory / "log.txt").open("w") as log_file:
        command = [python, WORKER_SCRIPT, "train", output_directory, str(seed)]
        subprocess.run(command, stdout=log_file, stderr=log_file, check=True)
    return TrainingRun(**json.loads((output_directory / "result.json").read_text()))


@contextmanager
def start_inference_timer(
    python: Path, model_directory: Path, image_paths: list[Path]
) -> Iterator[Callable[[], float]]:
    """Yield a function that runs the pilot on the images and returns CPU seconds per frame."""
    with subprocess.Popen(
        [python, WORKER_SCRIPT, "time", model_directory, *image_paths],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
    ) as process:  # fmt: skip

        def measure_frame_time() -> float:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return next(float(line.split()[1]) for line in process.stdout if "seconds " in line)

        yield measure_frame_time

"""How well floor models tell free from blocked on real frames, and their time per frame."""

import tarfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from bench.report import BenchmarkReport
from imitation_driver import FloorSegmenter
from imitation_driver.baselines.segmentation.model_file import BUNDLED_MODEL_PATH
from robot_core.file_io import MEGABYTE

SET_NAMES = ("penumbrage", "kimbring", "jsmith")
DRONET_PATH = Path("peers/model_original.onnx")  # in the data directory
DRONET_INPUT_SIZE = 200  # px
AUC_TARGET = 0.90
MAX_FILE_SIZE_MB = 4
TIMED_FRAME_COUNT = 2000
BOOTSTRAP_COUNT = 300


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    report.add_heading("The bundled floor model on real frames")
    segmenter = FloorSegmenter()
    size = BUNDLED_MODEL_PATH.stat().st_size / MEGABYTE
    report.add_metric("model file", size, "MB", at_most=MAX_FILE_SIZE_MB)
    report.add_metric("FloorSegmenter.predict at 160 x 120", _time_prediction(segmenter), "ms")
    if data_directory is None or not (data_directory / "floor-frames").is_dir():
        report.add_unmeasured("AUC", "DATA has no floor-frames directory")
        return
    scorers = {"bundled": lambda bgr: compute_free_depth(segmenter.predict(bgr))}
    if (data_directory / DRONET_PATH).is_file():
        scorers["PULP-DroNet v2"] = _load_dronet(data_directory / DRONET_PATH)
    else:
        report.add_unmeasured("PULP-DroNet v2", f"DATA has no {DRONET_PATH}")
    for set_name in SET_NAMES:
        images, is_free = load_frames(data_directory / "floor-frames" / f"{set_name}.tar.gz")
        for name, score_frame in scorers.items():
            scores = np.array([score_frame(bgr) for bgr in images])
            low, high = _bootstrap_auc(is_free, scores)
            label = f"AUC on {set_name}, {name} ({low:.2f} to {high:.2f})"
            target = {"at_least": AUC_TARGET} if name == "bundled" else {}
            report.add_metric(label, roc_auc_score(is_free, scores), **target)


def compute_free_depth(probabilities: Any) -> float:
    """Return the rows of connected floor, out of 43, in the middle third of the frame."""
    columns = cv2.resize(probabilities, (48, 48))[42::-1, 16:32]
    return float(np.quantile(np.cumprod(np.clip(2 * columns, 0, 1), axis=0).sum(axis=0), 0.25))


def load_frames(archive_path: Path) -> tuple[list[Any], Any]:
    """Return the images in the archive's free/ and blocked/, and whether each is in free/."""
    images, is_free = [], []
    with tarfile.open(archive_path) as archive:
        for member in archive:
            label = Path(member.name).parent.name
            if label in ("free", "blocked") and (file := archive.extractfile(member)):
                images.append(cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR))
                is_free.append(label == "free")
    return images, np.array(is_free)


def _load_dronet(path: Path) -> Callable[[Any], float]:
    """Return a function from a frame to the network's collision probability, negated."""
    network = cv2.dnn.readNetFromONNX(str(path))

    def score_frame(bgr: Any) -> float:
        gray = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        network.setInput(cv2.dnn.blobFromImage(gray, 1 / 255, (DRONET_INPUT_SIZE,) * 2))
        _steering, collision = network.forward(network.getUnconnectedOutLayersNames())
        return -collision.item()

    return score_frame


def _bootstrap_auc(is_free: Any, scores: Any) -> Any:
    samples = np.random.default_rng(0).integers(len(scores), size=(BOOTSTRAP_COUNT, len(scores)))
    return np.quantile([roc_auc_score(is_free[i], scores[i]) for i in samples], (0.025, 0.975))


def _time_prediction(segmenter: FloorSegmenter) -> float:
    """Return the median processor time in ms."""
    bgr, durations = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), []
    for _ in range(TIMED_FRAME_COUNT):
        start = time.thread_time()
        segmenter.predict(bgr)
        durations.append(time.thread_time() - start)
    return 1000 * median(durations)

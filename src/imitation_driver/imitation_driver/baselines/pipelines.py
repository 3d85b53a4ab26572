"""The `rovuno floor` commands, from input files to output files. Each returns the text to print."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from imitation_driver.baselines.free_space_controller import (
    EdgeController,
    FreeSpaceController,
    SegmentationController,
)
from imitation_driver.baselines.segmentation.dataset import SegmentationDataset
from imitation_driver.baselines.segmentation.inference import FloorSegmenter, compute_iou
from imitation_driver.baselines.segmentation.model_file import INPUT_SIZE, FloorModelMetadata
from imitation_driver.baselines.visualization import draw_caption, resize_for_display
from imitation_driver.config import PolicyConfig
from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.policy.preprocessing import Image
from imitation_driver.training.tensorflow_loader import load_tensorflow
from robot_core.data_types import Frame
from robot_core.errors import UserError
from robot_core.images import save_image
from robot_core.output_files import check_output_path
from robot_core.progress import log_progress

MIN_IMAGE_COUNT = 5
VALIDATION_FRACTION = 0.15  # of each dataset, taken from its end
MIN_STEP_COUNT, MAX_STEP_COUNT = 1000, 6000  # limits of the default, which is one step per image
DEFAULT_PREVIEW_COUNT = 8  # frames
WARMUP_DURATION = 3.0  # s of frames that the controllers process before each previewed frame


def train_and_save_model(
    datasets: Sequence[SegmentationDataset], output_path: Path, step_count: int | None, seed: int
) -> str:
    """Train a floor model, save it, and return its validation IoU on each dataset."""
    if (image_count := min(map(len, datasets))) < MIN_IMAGE_COUNT:
        raise UserError(
            f"{image_count} labelled images are too few to train on; the minimum is"
            f" {MIN_IMAGE_COUNT}, and about forty are recommended."
        )
    check_output_path(output_path, FloorModelMetadata.get_file_type())
    # TensorFlow loads slowly, so the input is validated first.
    log_progress(f"Training on the {load_tensorflow()}.")
    from imitation_driver.baselines.segmentation.training import train_floor_model

    training_sets, validation_sets = [], []
    for dataset in datasets:
        training_count = len(dataset) - round(len(dataset) * VALIDATION_FRACTION)
        training_sets.append(dataset[:training_count])
        validation_sets.append(dataset[training_count:])
    default_step_count = min(MAX_STEP_COUNT, max(MIN_STEP_COUNT, sum(map(len, training_sets))))
    model = train_floor_model(training_sets, step_count or default_step_count, seed)
    model.save(output_path)
    lines = [
        f"Trained on {len(training)} {'simulated' if training.simulated else 'labelled'} images;"
        f" floor IoU is {_compute_mean_iou(FloorSegmenter(model), validation):.3f} on the last"
        f" {len(validation)}, which were held out."
        for training, validation in zip(training_sets, validation_sets, strict=True)
    ]
    if model.metadata.simulated:
        lines.append("The model was trained only in simulation, so a real robot will refuse it.")
    return "\n".join([*lines, f"Wrote {output_path}."])


def _compute_mean_iou(segmenter: FloorSegmenter, dataset: SegmentationDataset) -> float:
    return fmean(
        compute_iou(segmenter.predict_mask(bgr, INPUT_SIZE), mask > 127)
        for bgr, mask in zip(dataset.images, dataset.masks, strict=True)
    )


def select_preview_times(reader: EpisodeReader) -> list[float]:
    """Return seconds into the bag at even quantiles of its message times, which skips pauses."""
    times = [message.time - reader.bag.start for message in reader.bag.read_messages()]
    quantiles = (np.arange(DEFAULT_PREVIEW_COUNT) + 0.5) / DEFAULT_PREVIEW_COUNT
    return np.quantile(times, quantiles, method="lower").tolist()


def save_preview(
    reader: EpisodeReader, config: PolicyConfig, times: Sequence[float], output_path: Path
) -> str:
    """Save an image with a row for the first frame at or after each of `times`, in s into the bag.

    A row holds the frame, and the debug images of the `edges` and `floor` controllers.
    """
    controllers = {"edges": EdgeController(config), "floor": SegmentationController(config)}
    pending_times, rows = sorted(times), []
    for recorded_frame in reader.read_frames():
        frame, elapsed = recorded_frame.frame, recorded_frame.recording_time - reader.bag.start
        if frame is None or elapsed < pending_times[0] - WARMUP_DURATION:
            continue
        for controller in controllers.values():
            controller.compute_velocity_command(Frame(0.0, frame.bgr), elapsed)
        if elapsed >= pending_times[0]:
            rows.append(_render_preview_row(frame.bgr, controllers, elapsed))
            if not (pending_times := [time for time in pending_times if time > elapsed]):
                break
    if not rows:
        raise UserError(
            f"{reader.bag.path} has no readable frame at {pending_times[0]:g} s or later; give an"
            " earlier time with --at."
        )
    save_image(np.vstack(rows), output_path)
    summary = f"Wrote {len(rows)} frames to {output_path}."
    if pending_times:
        summary += f" The bag has no frame at {pending_times[0]:g} s or later."
    return summary


def _render_preview_row(
    bgr: Image, controllers: Mapping[str, FreeSpaceController], elapsed: float
) -> Image:
    tiles = [draw_caption(resize_for_display(bgr), f"{elapsed:.1f} s")]
    for name, controller in controllers.items():
        debug_image, stop_reason = controller.render_debug_image(), controller.stop_reason
        tile = resize_for_display(bgr if debug_image is None else debug_image)
        tiles.append(draw_caption(tile, f"{name}  {stop_reason.text}" if stop_reason else name))
    return np.hstack(tiles)

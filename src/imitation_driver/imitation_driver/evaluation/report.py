"""Writes a policy's evaluation as one self-contained HTML file."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from imitation_driver.datasets.episode_reader import EpisodeReader
from imitation_driver.datasets.topic_selection import ReaderOptions
from imitation_driver.evaluation.metrics import EpochLosses, Evaluation
from imitation_driver.evaluation.report_file import REPORT_FILE_TYPE
from imitation_driver.policy.metadata import PolicyMetadata
from imitation_driver.policy.preprocessing import downscale_image
from robot_core.data_types import Frame
from robot_core.images import encode_jpeg
from robot_core.output_files import write_output
from robot_core.sectors import Sector

WORST_FRAME_COUNT = 12
MIN_WORST_FRAME_SPACING = 15  # frames, so that one event does not fill the gallery
THUMBNAIL_WIDTH = 256  # px
STEERING_PLOT_FRAME_COUNT = 600


@dataclass(frozen=True)
class _WorstFrame:
    image_uri: str
    episode_name: str
    time: float  # s from the start of the bag
    target_steer: float
    predicted_steer: float


def write_report(
    path: Path,
    title: str,
    metadata: PolicyMetadata,
    evaluation: Evaluation,
    warnings: Sequence[str],
    reader_options: ReaderOptions,
    history: Sequence[EpochLosses] = (),
) -> None:
    """Write the report to `path`, with learning curves if there is a `history`.

    The evaluation's dataset must come from bags. They are read again, with `reader_options`, for
    the original images of the worst frames.
    """
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    html = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title,
        metadata=metadata,
        evaluation=evaluation,
        warnings=warnings,
        learning_curves=_plot_learning_curves(history) if history else None,
        confusion_rows=_get_confusion_rows(evaluation),
        steering_plot=_plot_steering(evaluation),
        worst_frames=_find_worst_frames(evaluation, reader_options),
    )
    with write_output(path, REPORT_FILE_TYPE) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


def _plot_learning_curves(history: Sequence[EpochLosses]) -> str:
    figure = Figure((8, 3), layout="constrained")
    axes = figure.subplots()
    epochs = range(1, len(history) + 1)
    axes.plot(epochs, [losses.training_loss for losses in history], label="training")
    axes.plot(epochs, [losses.validation_loss for losses in history], label="validation")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return _encode_figure(figure)


def _plot_steering(evaluation: Evaluation) -> str:
    figure = Figure((8, 3), layout="constrained")
    axes = figure.subplots()
    plotted = slice(STEERING_PLOT_FRAME_COUNT)
    axes.plot(evaluation.target_actions[plotted, 0], label="operator", color="silver")
    axes.plot(evaluation.predicted_actions[plotted, 0], label="policy")
    axes.set(xlabel="frame", ylabel="steering (left is up)", ylim=(-1.1, 1.1))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return _encode_figure(figure)


def _get_confusion_rows(evaluation: Evaluation) -> dict[Sector, list[tuple[int, float]]]:
    """Return, for each sector that occurs, each cell's count and its fraction of the row."""
    counts = evaluation.confusion_matrix
    sectors = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    return {
        Sector(int(sector)): [(count, count / max(sum(row), 1)) for count in row]
        for sector, row in zip(sectors, counts[np.ix_(sectors, sectors)].tolist(), strict=True)
    }


def _find_worst_frames(evaluation: Evaluation, reader_options: ReaderOptions) -> list[_WorstFrame]:
    """Select the frames with the largest steering errors, by non-maximum suppression."""
    dataset, indices = evaluation.dataset, evaluation.indices
    targets, predictions = evaluation.target_actions[:, 0], evaluation.predicted_actions[:, 0]
    errors = np.abs(predictions - targets)
    positions: list[int] = []
    while len(positions) < WORST_FRAME_COUNT and errors.max() > 0:
        positions.append(int(errors.argmax()))
        errors[np.abs(indices - indices[positions[-1]]) < MIN_WORST_FRAME_SPACING] = 0
    worst_indices = indices[positions]
    names = [dataset.episode_names[episode] for episode in dataset.episode_indices[worst_indices]]
    times = dataset.stamps[worst_indices]
    frames = {
        name: EpisodeReader(Path(name), reader_options).read_frames_at(set(times))
        for name in set(names)
    }
    return [
        _WorstFrame(_encode_thumbnail(frames[name][time]), name, time, target, prediction)
        for name, time, target, prediction in zip(
            names, times, targets[positions], predictions[positions], strict=True
        )
    ]


def _encode_thumbnail(frame: Frame) -> str:
    height, width, _ = frame.bgr.shape
    size = (THUMBNAIL_WIDTH, math.ceil(height * THUMBNAIL_WIDTH / width))
    return _create_data_uri(encode_jpeg(Frame(0.0, downscale_image(frame.bgr, size))).data, "jpeg")


def _encode_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return _create_data_uri(buffer.getvalue(), "png")


def _create_data_uri(image: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(image).decode()}"

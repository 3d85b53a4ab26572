"""The colour commands that work on files, with no robot and no ROS."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from color_sensing.calibration.correction import Calibration, compute_correction, load_calibration
from color_sensing.color_names import BLACK, WHITE, normalize_color_name
from color_sensing.exposure import Exposure, create_sensor_config
from color_sensing.importers.sample_loader import load_readings, load_samples
from color_sensing.model import ColorModel, load_model, parse_blog_model, save_model
from color_sensing.samples import SampleSet
from color_sensing.stored_schemas import MAX_FILE_SIZE_MB, MODEL_FILE_TYPE
from color_sensing.training import sample_checks
from color_sensing.training.evaluation import compute_confusion_matrix, split_samples
from color_sensing.training.trainers import (
    group_counts_by_color,
    train_blog_model,
    train_default_model,
)
from robot_core.errors import UserError, suggest_name
from robot_core.file_io import read_text
from robot_core.output_files import FileType, check_output_path, has_prefix, write_output
from robot_core.progress import log_progress

RECIPES = ("default", "blog")
HEADER_FILE_TYPE = FileType(
    "a header from `color export`",
    lambda path: has_prefix(path, b"// Made by `rovuno color export`"),
)
PLOT_FILE_TYPE = FileType("a PNG image", lambda path: has_prefix(path, b"\x89PNG"))


@dataclass(frozen=True)
class InputOptions:
    """The options --integration, --gain and --columns, for files that lack this information."""

    exposure: Exposure | None = None
    column_titles: tuple[str, ...] = ()

    @classmethod
    def from_flags(cls, integration_ms: float | None, gain: int | None, columns: str = "") -> Self:
        column_titles = tuple(columns.split(",")) if columns else ()
        if integration_ms is None and gain is None:
            return cls(None, column_titles)
        if integration_ms is None or gain is None:
            raise UserError("Give --integration and --gain together.")
        return cls(Exposure.from_config(create_sensor_config(integration_ms, gain)), column_titles)


def train_model(
    paths: Sequence[str],
    output_path: Path,
    recipe: str,
    options: InputOptions,
    white: str = WHITE,
    black: str = BLACK,
) -> None:
    """Print the held-out accuracy, then write a model and a plot of the samples."""
    if recipe not in RECIPES:
        raise UserError(f"There is no recipe '{recipe}'; {suggest_name(recipe, RECIPES)}")
    check_output_path(output_path, MODEL_FILE_TYPE)
    plot_path = output_path.with_name(f"{output_path.stem}-samples.png")
    check_output_path(plot_path, PLOT_FILE_TYPE)
    sample_sets = load_samples(paths, options.exposure, options.column_titles)
    counts_by_color = group_counts_by_color(sample_sets)
    sample_checks.check_not_frozen(counts_by_color)
    for name in sample_checks.find_frozen_colors(counts_by_color):
        log_progress(f"The readings of {name} are identical, so the sensor may have been frozen.")
    if recipe == "blog":
        model = _run_blog_recipe(sample_sets)
    else:
        model = _run_default_recipe(sample_sets, white, black)
    if model.exposure is None:
        log_progress(
            "The samples' --integration and --gain are unknown, so calibrate before driving."
        )
    _write_model(model, output_path)
    from color_sensing.training.plot import plot_samples  # slow to import

    with write_output(plot_path, PLOT_FILE_TYPE) as temporary_path:
        plot_samples(counts_by_color, temporary_path)
    log_progress(f"Wrote {output_path} and {plot_path}.")


def predict_colors(
    model_path: Path,
    log_path: Path,
    options: InputOptions,
    calibration_path: Path | None = None,
    sensor_index: int | None = None,
) -> None:
    """Print one label per reading. `sensor_index` overrides the log's own sensor column."""
    model = load_model(model_path)
    calibration = load_calibration(calibration_path) if calibration_path else None
    log = load_readings(log_path, options.column_titles, read_labels=False)
    if log.counts.shape[1] < model.channel_count:
        raise UserError(
            f"{log_path} has no clear channel, and {model_path} needs one; log R,G,B,C, or train"
            " with --columns r,g,b,unused."
        )
    counts = log.counts[:, : model.channel_count].copy()
    for metadata, rows in log.group_by_metadata().items():
        scale, offset = compute_correction(
            model, calibration, metadata.exposure or options.exposure
        )
        logged_index = int(metadata.sensor_id) if metadata.sensor_id.isdecimal() else None
        index = _resolve_sensor_index(
            calibration, logged_index if sensor_index is None else sensor_index
        )
        counts[rows] = counts[rows] * scale[index] + offset[index]
    for warning in log.warnings:
        log_progress(f"{log_path}: {warning}")
    print("\n".join(model.predict_labels(np.where(log.counts.any(1, keepdims=True), counts, 0))))


def import_weights(
    weights_path: Path, output_path: Path, options: InputOptions, names: str = ""
) -> None:
    """Convert rows of weights to a model file. `names` are the rows' colours, comma-separated."""
    check_output_path(output_path, MODEL_FILE_TYPE)
    text = read_text(weights_path, MAX_FILE_SIZE_MB)
    model = parse_blog_model(text, weights_path, names.split(",") if names else ())
    exposure = options.exposure or model.exposure
    if exposure is None:
        raise UserError(
            f"{weights_path} does not state the sensor's settings; give --integration and --gain"
            " (the blog used 154 and 1)."
        )
    _write_model(model.model_copy(update={"exposure": exposure}), output_path)
    log_progress(f"Wrote {output_path}: {', '.join(model.names)}, at {exposure}.")


def export_header(
    model_path: Path,
    output_path: Path,
    options: InputOptions,
    calibration_path: Path | None = None,
    sensor_index: int | None = None,
) -> None:
    """Write the Arduino header, at the exposure of the options, the calibration or the model."""
    from color_sensing.arduino_export import render_header  # slow to import

    check_output_path(output_path, HEADER_FILE_TYPE)
    model = load_model(model_path)
    calibration = load_calibration(calibration_path) if calibration_path else None
    exposure = options.exposure or (calibration.exposure if calibration else model.exposure)
    if exposure is None:
        raise UserError(
            f"{model_path} does not state the sensor's settings; give --integration and --gain."
        )
    if model.simulated:
        log_progress(
            f"{model_path} was trained only on simulated tapes; retrain it for a real sensor."
        )
    sensor_config = create_sensor_config(exposure.integration * 1000, exposure.gain)
    sensor_index = _resolve_sensor_index(calibration, sensor_index)
    text = render_header(model, sensor_config, calibration, sensor_index)
    with write_output(output_path, HEADER_FILE_TYPE) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
    log_progress(f"Wrote {output_path}, for a sensor set to {exposure}.")


def _write_model(model: ColorModel, path: Path) -> None:
    with write_output(path, MODEL_FILE_TYPE) as temporary_path:
        save_model(model, temporary_path)


def _run_default_recipe(sample_sets: list[SampleSet], white: str, black: str) -> ColorModel:
    trainer = functools.partial(
        train_default_model,
        white=_resolve_target_name(white, WHITE, sample_sets),
        black=_resolve_target_name(black, BLACK, sample_sets),
    )
    _print_held_out_report(trainer, sample_sets)
    model = trainer(sample_sets)
    for name, (first, second) in sample_checks.find_colors_on_edges(model).items():
        print(
            f"Warning: {name} lies on the edge between {first} and {second}, so a sensor that is"
            f" partly over each reads {name}; replace one of them if those two meet."
        )
    if not (model.white and model.black):
        log_progress(
            "To calibrate well at a new venue, a model needs samples of white and of black."
        )
    return model


def _run_blog_recipe(sample_sets: list[SampleSet]) -> ColorModel:
    """Train on a shuffled 70% of the readings, as the blog does, and print the weights."""
    _print_held_out_report(train_blog_model, sample_sets)
    training_sets, test_sets = split_samples(sample_sets, shuffle=True)
    model = train_blog_model(training_sets)
    if test_sets:
        accuracy = compute_confusion_matrix(model, test_sets).accuracy
        print(f"Accuracy on the blog's shuffled split: {accuracy:.1%}")
    print(*model.format_weight_rows(), sep="\n")
    return model


def _print_held_out_report(
    trainer: Callable[[list[SampleSet]], ColorModel], sample_sets: list[SampleSet]
) -> None:
    training_sets, test_sets = split_samples(sample_sets)
    if not test_sets:
        log_progress("There are too few readings to hold any out.")
        return
    matrix = compute_confusion_matrix(trainer(training_sets), test_sets)
    print(
        f"Held-out accuracy: {matrix.accuracy:.1%} of {matrix.counts.sum()} readings"
        ' (the last 30% of each file; "unsure" counts as wrong)'
    )
    print(*matrix.format_table(), sep="\n")
    for (first, second), rate in matrix.find_confused_pairs().items():
        print(f"Too close to tell apart: {first} and {second} ({rate:.1%} swapped)")


def _resolve_target_name(value: str, flag_name: str, sample_sets: list[SampleSet]) -> str:
    """Validate the value of --white or --black. Its default, `flag_name`, needs no samples."""
    names = {sample_set.name for sample_set in sample_sets}
    try:
        name = normalize_color_name(value)
    except ValueError as error:
        raise UserError(f"--{flag_name} {error}.") from None
    if name != flag_name and name not in names:
        raise UserError(f"--{flag_name} is '{value}', with no samples; {suggest_name(name, names)}")
    return name


def _resolve_sensor_index(calibration: Calibration | None, sensor_index: int | None) -> int:
    """Return the row of `compute_correction`'s result to use."""
    count = calibration.sensor_count if calibration else 0
    if count == 0 or (count == 1 and sensor_index is None):
        return 0
    if sensor_index is None or sensor_index >= count:
        raise UserError(f"The calibration has {count} sensors; give --sensor 0 to {count - 1}.")
    return sensor_index

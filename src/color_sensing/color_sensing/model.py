"""Trained colour models, and their files. A file holds all that inference needs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from color_sensing.color_names import BLACK, MAX_COLORS, WHITE, ColorName
from color_sensing.exposure import Exposure
from color_sensing.importers.weights_parser import parse_exposure, parse_weight_rows
from color_sensing.inference import sample_classifier
from color_sensing.inference.sample_classifier import NO_COLOR, SurfaceGaussians
from color_sensing.inference.unmixing import CoverageEstimator
from color_sensing.samples import FloatArray
from color_sensing.stored_schemas import (
    JSON_FORMAT_VERSION,
    MAX_FILE_SIZE_MB,
    ColorModelV1,
    convert_validation_error,
    write_json,
)
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import UNSURE_LABEL
from robot_core.errors import UserError
from robot_core.file_io import read_text
from robot_core.stored_schema import check_format_version

# (counts (sensors, channels), indices of failed sensors, elapsed s) -> coverage (sensors, colours)
CoverageFunction = Callable[[FloatArray, list[int], float], FloatArray]

EIGENVALUE_TOLERANCE = 1e-6  # how far below zero rounding can push a variance
BATCH_ELEMENTS = 50_000  # readings x surfaces that are evaluated at once


class ColorModel(BaseModel, ABC):
    """Logistic regression weights. All counts given to a model must be at its `exposure`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    names: tuple[ColorName, ...] = Field(min_length=2, max_length=MAX_COLORS)
    weights: tuple[tuple[float, ...], ...]  # per colour: the bias, then one weight per channel
    exposure: Exposure | None = None  # of the training samples
    simulated: bool = False  # trained only on simulated samples

    @property
    def channel_count(self) -> int:
        """3 for red, green and blue; 4 with clear."""
        return len(self.weights[0]) - 1

    @property
    def has_custom_targets(self) -> bool:
        """Whether other colours stand for white and black in a calibration."""
        return False

    @property
    def white_counts(self) -> FloatArray | None:
        """The mean counts of the white calibration target, if the model has them."""
        return None

    @property
    def black_counts(self) -> FloatArray | None:
        """The mean counts of the black calibration target, if the model has them."""
        return None

    def compute_logits(self, features: FloatArray) -> FloatArray:
        """Map features (readings, channels) to logits (readings, colours)."""
        weights = np.array(self.weights)
        return features @ weights[:, 1:].T + weights[:, 0]

    def predict_labels(self, counts: FloatArray) -> list[str]:
        """Return a colour name or UNSURE_LABEL for each row of `counts`, independently."""
        counts = np.asarray(counts, float)[:, : self.channel_count]
        indices = np.where(counts.any(1), self._predict_indices(counts), NO_COLOR)
        labels = (*self.names, UNSURE_LABEL)
        return [labels[index] for index in indices.tolist()]

    def build_surface_gaussians(self) -> SurfaceGaussians | None:
        """Return the Gaussians that reject edges and unknown surfaces, if the model has any."""
        return None

    @abstractmethod
    def create_coverage_function(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray, is_calibrated: bool
    ) -> CoverageFunction:
        """Return a coverage estimator for one stream of readings.

        `count_scale` (sensors, channels) converts one sensor count to the model's counts.
        """

    @abstractmethod
    def compute_display_scale(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray
    ) -> FloatArray:
        """Return the factors from the model's red, green and blue counts to 0..255."""

    @abstractmethod
    def to_stored(self) -> ColorModelV1:
        """Return the model in its file format."""

    @abstractmethod
    def _predict_indices(self, counts: FloatArray) -> NDArray[np.intp]:
        """Return an index into `names`, or NO_COLOR, for each row of `counts`."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if len(set(self.names)) != len(self.names):
            raise ValueError("two colours have the same name")
        if np.shape(self.weights) not in ((len(self.names), 4), (len(self.names), 5)):
            raise ValueError("each colour needs a bias and three or four weights")
        return self


class BlogModel(ColorModel):
    """The blog recipe: one-vs-rest logistic regression on raw counts."""

    def create_coverage_function(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray, is_calibrated: bool
    ) -> CoverageFunction:
        return lambda counts, _failed_sensors, _elapsed: self._compute_probabilities(counts)

    def compute_display_scale(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray
    ) -> FloatArray:
        return np.full(3, 255 / sensor_config.full_scale / count_scale.mean())

    def to_stored(self) -> ColorModelV1:
        return ColorModelV1(recipe="blog", **_get_common_fields(self))

    def format_weight_rows(self) -> list[str]:
        """Return rows to paste into a sketch. With three channels, the weight of clear is zero."""
        padded_rows = [(*row, 0.0)[:5] for row in self.weights]
        return [
            f"{name}: {{{', '.join(f'{weight:.8g}' for weight in row)}}}"
            for name, row in zip(self.names, padded_rows, strict=True)
        ]

    def _predict_indices(self, counts: FloatArray) -> NDArray[np.intp]:
        logits = self.compute_logits(counts)
        return np.where(logits.max(1) > 0, logits.argmax(1), NO_COLOR)

    def _compute_probabilities(self, counts: FloatArray) -> FloatArray:
        """Return the sigmoids, scaled to a sum of at most 1. They are not linear in coverage."""
        sigmoids = (1 + np.tanh(self.compute_logits(counts) / 2)) / 2
        return sigmoids / np.maximum(sigmoids.sum(1, keepdims=True), 1)


class GaussianModel(ColorModel):
    """The default recipe: multinomial logistic weights on log counts, and a Gaussian per colour."""

    log_offset: float  # counts added before the logarithm, to limit the effect of noise near zero
    class_means: tuple[tuple[float, ...], ...]  # per colour: its mean counts
    covariances: tuple[tuple[tuple[float, ...], ...], ...]  # per colour: of its log features
    white: ColorName | None = None  # the colours of the calibration targets
    black: ColorName | None = None

    @property
    def floor_index(self) -> int:
        """The index of the floor's colour: white, or else the brightest."""
        if self.white:
            return self.names.index(self.white)
        return int(np.sum(self.class_means, 1).argmax())

    @property
    def has_custom_targets(self) -> bool:
        return self.white not in (None, WHITE) or self.black not in (None, BLACK)

    @property
    def white_counts(self) -> FloatArray | None:
        return np.array(self.class_means[self.names.index(self.white)]) if self.white else None

    @property
    def black_counts(self) -> FloatArray | None:
        return np.array(self.class_means[self.names.index(self.black)]) if self.black else None

    def build_surface_gaussians(self) -> SurfaceGaussians:
        offset_means = np.array(self.class_means) + self.log_offset
        return sample_classifier.build_surface_gaussians(
            offset_means, np.array(self.covariances), self.floor_index
        )

    def create_coverage_function(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray, is_calibrated: bool
    ) -> CoverageFunction:
        return CoverageEstimator(
            class_means=np.array(self.class_means),
            floor_index=self.floor_index,
            min_floor_counts=self.log_offset,
            sensor_count=sensor_config.count,
            count_scale=count_scale.mean(0),
            integration_time=Exposure.from_config(sensor_config).integration,
            is_calibrated=is_calibrated and self.white is not None,
        ).update

    def compute_display_scale(
        self, sensor_config: ColorSensorConfig, count_scale: FloatArray
    ) -> FloatArray:
        return 255 / np.maximum(np.max(self.class_means, 0)[:3], self.log_offset)

    def to_stored(self) -> ColorModelV1:
        return ColorModelV1(
            recipe="default",
            pedestal=self.log_offset,
            palette=self.class_means,
            spreads=self.covariances,
            white=self.white,
            black=self.black,
            **_get_common_fields(self),
        )

    def _predict_indices(self, counts: FloatArray) -> NDArray[np.intp]:
        surfaces = self.build_surface_gaussians()
        batch_count = 1 + len(counts) * len(surfaces.costs) // BATCH_ELEMENTS
        batches = np.array_split(compute_log_features(counts, self.log_offset), batch_count)
        return np.concatenate(
            [
                sample_classifier.select_colors(surfaces, batch, self.compute_logits(batch))
                for batch in batches
            ]
        )

    @model_validator(mode="after")
    def _check_gaussians(self) -> Self:
        shape = (len(self.names), self.channel_count)
        if np.shape(self.class_means) != shape or np.shape(self.covariances) != (*shape, shape[1]):
            raise ValueError("the shapes of palette and spreads do not match the weights")
        if np.linalg.eigvalsh(np.array(self.covariances)).min() < -EIGENVALUE_TOLERANCE:
            raise ValueError("a matrix in spreads is not a covariance")
        if not {self.white, self.black} <= {None, *self.names}:
            raise ValueError("white and black must be among the names")
        return self


def compute_log_features(counts: FloatArray, log_offset: float) -> FloatArray:
    """Return log(counts + log_offset). A change of lighting shifts all colours about equally."""
    return np.log(np.maximum(counts, 0) + log_offset)


def save_model(model: ColorModel, path: Path) -> None:
    write_json(model.to_stored(), path)


def load_model(path: Path) -> ColorModel:
    """Load a model file, or a text file with the blog's rows of weights."""
    if path.suffix == ".tflite":
        raise UserError(f"{path} is a camera model; give one from `rovuno color train`.")
    text = read_text(path, MAX_FILE_SIZE_MB)
    if not re.search(r'"(version|recipe)"\s*:', text):
        return parse_blog_model(text, path)
    check_format_version(path, text, JSON_FORMAT_VERSION)
    with convert_validation_error(path, "colour model", "create one with `rovuno color train`"):
        return _convert_stored_model(ColorModelV1.model_validate_json(text))


def parse_blog_model(text: str, path: Path, names: Sequence[str] = ()) -> BlogModel:
    """Parse rows of weights that were read from `path`. `names` override the names in `text`."""
    rows = parse_weight_rows(text, path, names)
    return BlogModel(names=tuple(rows), weights=tuple(rows.values()), exposure=parse_exposure(text))


def _convert_stored_model(stored: ColorModelV1) -> ColorModel:
    if stored.recipe == "blog":
        return BlogModel(**_get_common_fields(stored))
    return GaussianModel.model_validate(
        {
            "log_offset": stored.pedestal,
            "class_means": stored.palette,
            "covariances": stored.spreads,
            "white": stored.white,
            "black": stored.black,
            **_get_common_fields(stored),
        }
    )


def _get_common_fields(model: ColorModel | ColorModelV1) -> dict[str, Any]:
    """Return the fields that both recipes have."""
    return {
        "names": model.names,
        "weights": model.weights,
        "exposure": model.exposure.model_dump() if model.exposure else None,
        "simulated": model.simulated,
    }

"""Exports a model as a C++ header, with which an Uno classifies colours without a computer."""

from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from color_sensing.calibration.correction import Calibration, compute_correction
from color_sensing.exposure import Exposure
from color_sensing.inference import sample_classifier
from color_sensing.model import ColorModel
from color_sensing.samples import FloatArray
from robot_core.config.robot import ColorSensorConfig
from robot_core.errors import UserError

MAX_EXPORTED_COLORS = 9  # a larger surface table leaves no space for a sketch in 32 kB of flash


@dataclass(frozen=True)
class SurfaceRow:
    """One surface of `SurfaceGaussians`, as the header's `Surface` struct."""

    major_color: int  # index of the colour with the larger coverage
    minor_color: int
    cost: float
    whitening: FloatArray  # per row of the matrix: an offset, then the weights up to the diagonal


def render_header(
    model: ColorModel,
    sensor_config: ColorSensorConfig,
    calibration: Calibration | None = None,
    sensor_index: int = 0,
) -> str:
    """Return the header for counts taken with `sensor_config` by one sensor of `calibration`."""
    scale, offset = compute_correction(model, calibration, Exposure.from_config(sensor_config))
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"float_literals": _format_floats, "string_literal": _format_string}
    template = (files("color_sensing") / "color_model.h.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        model=model,
        sensor_config=sensor_config,
        scale=scale[sensor_index],
        offset=offset[sensor_index],
        surface_rows=_build_surface_rows(model),
        sample_classifier=sample_classifier,
    )


def _build_surface_rows(model: ColorModel) -> list[SurfaceRow]:
    if (surfaces := model.build_surface_gaussians()) is None:
        return []
    if len(model.names) > MAX_EXPORTED_COLORS:
        raise UserError(
            f"A model of {len(model.names)} colours does not fit in an Uno; train one of at most"
            f" {MAX_EXPORTED_COLORS}, or use --recipe blog."
        )
    offsets = -np.einsum("sab,sb->sa", surfaces.whitening_matrices, surfaces.means)
    matrices = np.concatenate([offsets[:, :, None], surfaces.whitening_matrices], axis=2)
    nonzero_mask = np.tri(model.channel_count, model.channel_count + 1, 1, dtype=bool)
    rows = []
    for coverage, cost, matrix in zip(surfaces.coverage, surfaces.costs, matrices, strict=True):
        colors, major_color = np.flatnonzero(coverage), int(coverage.argmax())
        minor_color = int(colors[0] + colors[-1]) - major_color
        rows.append(SurfaceRow(major_color, minor_color, cost, matrix[nonzero_mask]))
    return rows


def _format_floats(values: FloatArray) -> str:
    return ", ".join(f"{value:.8e}f" for value in np.ravel(values))


def _format_string(name: str) -> str:
    """Return a C string literal. Names have only letters, digits and _, but not only ASCII."""
    return '"' + "".join(chr(b) if b < 128 else f"\\{b:03o}" for b in name.encode()) + '"'

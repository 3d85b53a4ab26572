"""Plots the samples, to show overlapping colours and outliers."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import CSS4_COLORS
from matplotlib.figure import Figure

from color_sensing.samples import FloatArray

MAX_POINTS = 400  # per colour
MARKER_COLORS = {**CSS4_COLORS, "white": "silver", "yellow": "gold"}  # visible on white


def plot_samples(counts_by_color: Mapping[str, FloatArray], path: Path) -> None:
    """Write a PNG with each colour's chromaticity, and its brightness over time."""
    figure = Figure(figsize=(11, 4.5))
    figure.subplots_adjust(left=0.07, right=0.86, top=0.92, bottom=0.12, wspace=0.25)
    hue_axes, brightness_axes = figure.subplots(1, 2)
    for index, (name, counts) in enumerate(counts_by_color.items()):
        rgb = counts[:: 1 + len(counts) // MAX_POINTS, :3]
        total = np.maximum(rgb.sum(1), 1e-9)
        marker_color = MARKER_COLORS.get(name.replace("_", ""), f"C{index}")
        hue_axes.plot(rgb[:, 0] / total, rgb[:, 1] / total, ".", color=marker_color, markersize=3)
        brightness_axes.plot(np.linspace(0, 100, len(total)), total, color=marker_color, label=name)
    hue_axes.set(
        title="Hue", xlabel="red / (red + green + blue)", ylabel="green / (red + green + blue)"
    )
    brightness_axes.set(title="Brightness", xlabel="% of the samples", ylabel="red + green + blue")
    figure.legend(loc="center right")
    figure.savefig(path, format="png", dpi=90)

"""Rasterizes a course, and computes the colour coverage of a moving sensor's spot."""

import math

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from robot_sim.dynamics import DEFAULT_DYNAMICS
from robot_sim.worlds.course import SURFACE_COLORS, CourseSpec

PIXEL_SIZE = 0.001  # m
RASTER_MARGIN = 0.2  # m of floor around the tape
SUBPIXEL_BITS = 4
FILL_DILATION = 0.45 * PIXEL_SIZE  # m; cv2.fillPoly also fills the outline's pixels
SAMPLE_COUNT = 144  # per reading, spread evenly over the spot and the integration time


def _create_sample_pattern(spot_diameter: float) -> NDArray[np.float64]:
    """Return per sample the weights of the sweep's start and end, and x and y in the spot."""
    index = np.arange(SAMPLE_COUNT)
    radius = np.sqrt((index + 0.5) / SAMPLE_COUNT) * spot_diameter / 2
    angle = index * math.pi * (3 - math.sqrt(5))  # the golden angle: a Fibonacci spiral
    time_fraction = (index * math.sqrt(2)) % 1
    return np.array(
        [1 - time_fraction, time_fraction, radius * np.cos(angle), radius * np.sin(angle)]
    )


class CourseRaster:
    """A label image of a course.

    Attributes:
        origin: The world position of the corner of pixel (0, 0), in m.
        labels: Indices into SURFACE_COLORS. Row 0 has the lowest y.
    """

    def __init__(
        self, course: CourseSpec, spot_diameter: float = DEFAULT_DYNAMICS.spot_diameter
    ) -> None:
        points = np.concatenate([strip.points for strip in course.strips])
        self.origin = points.min(axis=0) - RASTER_MARGIN
        column_count, row_count = np.ceil(
            (points.max(axis=0) + RASTER_MARGIN - self.origin) / PIXEL_SIZE
        ).astype(int)
        self.labels = np.zeros((row_count, column_count), np.uint8)
        for strip in course.strips:
            outline = shapely.LineString(strip.points).buffer(
                course.tape_width / 2 - FILL_DILATION, cap_style="flat", join_style="mitre"
            )
            vertices = (shapely.get_coordinates(outline) - self.origin) / PIXEL_SIZE - 0.5
            fixed_point = np.rint(vertices * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(
                self.labels, [fixed_point], SURFACE_COLORS.index(strip.color), shift=SUBPIXEL_BITS
            )
        start_weights, end_weights, x, y = _create_sample_pattern(spot_diameter) / PIXEL_SIZE
        self._sweep_weights = np.array([start_weights, end_weights])
        self._spot_offsets = (np.array([x, y]) - self.origin[:, None] / PIXEL_SIZE)[:, None]
        self._label_weights = np.eye(len(SURFACE_COLORS)) / SAMPLE_COUNT
        self._ones = np.ones(SAMPLE_COUNT)

    def compute_coverage(self, sweeps: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the fraction of each spot that each colour covers, as (spots, SURFACE_COLORS).

        `sweeps` is each spot's motion during its integration, as (xy, spots, start and end) in m.
        """
        pixels = (sweeps @ self._sweep_weights + self._spot_offsets).astype(np.intp)
        flat_indices = np.ravel_multi_index((pixels[1], pixels[0]), self.labels.shape, mode="clip")
        return self._ones @ self._label_weights.take(self.labels.take(flat_indices), axis=0)

"""Coverage images of the shapes that can interrupt a line. Lengths are in tape widths."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from line_follower.estimation.sensor_model import compute_coverage

# The prior odds of each shape, by its exit angles in degrees to the left of straight ahead. Mirror
# images are added below. A junction with other angles matches the nearest of these.
_UNMIRRORED_PRIORS = {
    (): 1.0,  # the end of the line, or a long gap
    (0,): 0.3,
    (15,): 0.1,
    (31,): 0.01,
    (43,): 0.01,
    (90,): 1.5,
    (90, -90): 0.35,
    (90, 0): 0.35,
    (90, 0, -90): 1.0,
    (31, -31): 0.25,
    (43, -31): 0.25,
    (43, -43): 0.25,
    (43, 0): 0.01,
}
_JUNCTION_PRIORS = _UNMIRRORED_PRIORS | {
    tuple(-angle for angle in angles[::-1]): odds for angles, odds in _UNMIRRORED_PRIORS.items()
}
# The prior odds of a short gap, by the distance between the two ends of the centre line.
_GAP_PRIORS = {2.0: 0.3, 2.7: 0.3}
_ENTRY_ANGLE = 180  # degrees

SHAPES = (*_JUNCTION_PRIORS, *[(0,)] * len(_GAP_PRIORS))
LOG_PRIORS = np.log([*_JUNCTION_PRIORS.values(), *_GAP_PRIORS.values()]).astype(np.float32)
EXIT_ANGLES = sorted({angle for shape in SHAPES for angle in shape})
# (shapes, exit angles); 1 where the shape has that exit.
EXIT_MASK = np.array([[angle in shape for angle in EXIT_ANGLES] for shape in SHAPES], np.float32)


@dataclass(frozen=True)
class TemplateTuning:
    """The constants of JunctionTemplates, in tape widths.

    Attributes:
        blur_radius: Distance along the line by which a timing error may displace a reading.
        pixel_size: Resolution of the images.
    """

    blur_radius: float = 0.36
    pixel_size: float = 0.08


def compute_distance_to_exit(
    positions: NDArray[np.complex128], bearing: float
) -> NDArray[np.float64]:
    """Return the distances from `positions` to a ray that leaves the origin at `bearing` rad."""
    rotated = positions * complex(math.cos(bearing), -math.sin(bearing))
    return np.hypot(np.minimum(rotated.real, 0), rotated.imag)


class JunctionTemplates:
    """One image per shape, with the motion blur of a moving sensor.

    Args:
        edge_width: The distance over which coverage rises from 0 to 1 at the edge of a tape.
        radius: The distance from the junction's centre to the border of the images.
    """

    def __init__(self, edge_width: float, radius: float, tuning: TemplateTuning) -> None:
        self._pixel_size = tuning.pixel_size
        self._pixel_radius = math.ceil(radius / tuning.pixel_size)
        coordinates = np.arange(-self._pixel_radius, self._pixel_radius + 1) * tuning.pixel_size
        positions = (coordinates[:, None] + 1j * coordinates).ravel()

        def render_tape(angle: float, start_x: float = 0.0) -> NDArray[np.float64]:
            distances = compute_distance_to_exit(positions - start_x, math.radians(angle))
            return compute_coverage(distances, 1.0, edge_width)

        tapes = {angle: render_tape(angle) for angle in (_ENTRY_ANGLE, *EXIT_ANGLES)}
        images = [
            np.max([tapes[angle] for angle in (_ENTRY_ANGLE, *shape)], axis=0)
            for shape in _JUNCTION_PRIORS
        ]
        images += [np.maximum(tapes[_ENTRY_ANGLE], render_tape(0, gap)) for gap in _GAP_PRIORS]
        unblurred = np.column_stack(images).astype(np.float32).reshape(len(coordinates), -1)
        box_blur = (abs(coordinates[:, None] - coordinates) < tuning.blur_radius).astype(np.float32)
        box_blur /= box_blur.sum(1, keepdims=True)
        self._images = box_blur.dot(unblurred).reshape(len(positions), -1)  # (pixels, shapes)

    def sample_coverages(self, positions: NDArray[np.complex128]) -> NDArray[np.float32]:
        """Return the coverage at junction-frame `positions`, with an added axis for SHAPES."""
        size = 2 * self._pixel_radius + 1
        pixels = positions.view(np.float64) / self._pixel_size + (self._pixel_radius + 0.5)
        indices = np.minimum(np.maximum(pixels.astype(np.intp), 0), size - 1)
        return self._images.take(indices[..., 0::2] * size + indices[..., 1::2], axis=0)


get_cached_templates = functools.lru_cache(maxsize=4)(JunctionTemplates)

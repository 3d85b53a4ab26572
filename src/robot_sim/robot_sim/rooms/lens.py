"""A camera's mount, projection and colour shading."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import Pose

FloatArray = NDArray[np.float32]


@dataclass(frozen=True)
class Lens:
    """The ray at image radius r has the slope r * (1 + distortion * r ** 2), up to a scale.

    Attributes:
        size: The image's width and height in px.
        field_of_view: Horizontal, in rad, between the midpoints of the left and right edges.
        distortion: 0 for a pinhole camera, and positive for barrel distortion. r is 1 at a corner.
        aspect_ratio: The sensor's width divided by its height. Pixels need not be square.
    """

    size: tuple[int, int]
    field_of_view: float
    distortion: float = 0.0
    aspect_ratio: float = 4 / 3

    @cached_property
    def focal_length(self) -> float:
        """At the image's center, as a fraction of its width."""
        edge_radius_squared = 1 / (1 + self.aspect_ratio**-2)
        return (1 + self.distortion * edge_radius_squared) / (2 * math.tan(self.field_of_view / 2))

    @cached_property
    def rays(self) -> FloatArray:
        """(height, width, 3): each pixel's direction as rightward, downward and 1 forward."""
        width, height = self.size
        x, y = np.meshgrid(
            (np.arange(width, dtype=np.float32) + 0.5) / width - 0.5,
            ((np.arange(height, dtype=np.float32) + 0.5) / height - 0.5) / self.aspect_ratio,
        )
        radius_squared = (x * x + y * y) * (4 / (1 + self.aspect_ratio**-2))
        scale = (1 + self.distortion * radius_squared) / self.focal_length
        return np.dstack([x * scale, y * scale, np.ones_like(x)]).astype(np.float32)

    def get_horizon(self, pitch: float) -> float:
        """Return the horizon's row in the center column, as a fraction of the image height."""
        offsets = np.linspace(-1.5, 1.5, 121)
        radius_squared = 4 * offsets**2 / (1 + self.aspect_ratio**2)
        slopes = offsets * (1 + self.distortion * radius_squared)
        target = math.tan(pitch) * self.focal_length * self.aspect_ratio
        return 0.5 + float(np.interp(target, slopes, offsets))


@dataclass(frozen=True)
class Viewpoint:
    pose: Pose
    height: float  # m above the floor
    pitch: float  # rad, positive up
    roll: float = 0.0  # rad

    @cached_property
    def position(self) -> NDArray[np.float64]:
        return np.array([self.pose.x, self.pose.y, self.height])

    @cached_property
    def axes(self) -> NDArray[np.float64]:
        """The camera's rightward, downward and forward directions in the world, as rows."""
        cos, sin = math.cos(self.pose.heading), math.sin(self.pose.heading)
        forward = np.array([cos, sin, math.tan(self.pitch)]) * math.cos(self.pitch)
        right = np.array([sin, -cos, 0.0])
        down = np.cross(forward, right)
        cos, sin = math.cos(self.roll), math.sin(self.roll)
        return np.array([cos * right + sin * down, cos * down - sin * right, forward])


def sample_color_shading(rng: np.random.Generator, size: tuple[int, int]) -> FloatArray:
    """Return (height, width, BGR) gains: vignetting, and a colour cast that varies with radius."""
    center = rng.normal(0, 0.12, 2)
    x, y = np.meshgrid(*(np.linspace(-1, 1, n) - c for n, c in zip(size, center, strict=True)))
    edge_log_gains = rng.normal(0, 0.12, 3) - rng.uniform(0, 0.4)
    log_gains = rng.normal(0, 0.06, 3) + ((x * x + y * y) / 2)[..., None] * edge_log_gains
    return np.exp(log_gains).astype(np.float32)

"""Ray casting in the plane, against the vertical surfaces of walls and boxes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]

NO_HIT_DISTANCE = 1000.0  # m
CACHE_CELL_RADIUS = math.sqrt(0.5)  # m from the center of a 1 m grid cell to a corner


@dataclass(frozen=True, slots=True)
class RayHits:
    """The first intersection of each ray."""

    distance: FloatArray  # in multiples of the ray's direction vector
    segment_index: NDArray[np.intp]
    segment_fraction: FloatArray  # the position along that segment, 0..1


class WallSegments:
    """The directed line segments of `rings`. Each has free space on its left, its front side."""

    def __init__(self, rings: Iterable[shapely.LinearRing]) -> None:
        ring_vertices = [np.asarray(ring.coords, np.float32) for ring in rings]
        self.starts: FloatArray = np.concatenate([vertices[:-1] for vertices in ring_vertices])
        self.ends: FloatArray = np.concatenate([vertices[1:] for vertices in ring_vertices])
        vectors = self.ends - self.starts
        self.lengths: FloatArray = np.hypot(*vectors.T)
        self.tangents: FloatArray = vectors / self.lengths[:, None]
        # Homogeneous coordinates: an endpoint times a line (a, b, c) is its signed offset from it.
        ones = np.ones((len(vectors), 1), np.float32)
        self._endpoints = np.stack([np.hstack([self.starts, ones]), -np.hstack([self.ends, ones])])
        self._lines = np.cross(self._endpoints[1], self._endpoints[0])
        self._nearby_cache: dict[tuple[int, int, float], list[tuple[complex, complex]]] = {}

    def find_nearby(self, x: float, y: float, radius: float) -> list[tuple[complex, complex]]:
        """Return the endpoints of the segments that face (x, y) within `radius` metres.

        The result is cached per 1 m grid cell, so it may hold other segments too.
        """
        key = round(x), round(y), radius
        if key not in self._nearby_cache:
            offsets = np.array(key[:2]) - self.starts
            projections = np.clip((offsets * self.tangents).sum(axis=1), 0, self.lengths)
            distances = np.hypot(*(offsets - projections[:, None] * self.tangents).T)
            is_front_facing = self._lines @ [*key[:2], 1] > -CACHE_CELL_RADIUS * self.lengths
            is_selected = (distances < radius + CACHE_CELL_RADIUS) & is_front_facing
            endpoints = np.hstack([self.starts, self.ends])[is_selected].view(np.complex64)
            self._nearby_cache[key] = [(start, end) for start, end in endpoints.tolist()]
        return self._nearby_cache[key]

    def cast_rays(self, x: float, y: float, directions: FloatArray) -> RayHits:
        """Return the first hit of each ray from (x, y). `directions` is (xy, rays)."""
        ray_lines = np.array([[0, 1], [-1, 0], [y, -x]], np.float32) @ directions
        origin_offsets = self._lines @ np.array([x, y, 1], np.float32)
        front_facing = (origin_offsets > 0).nonzero()[0]
        if not front_facing.size:
            zeros = np.zeros(directions.shape[1], np.float32)
            return RayHits(zeros + NO_HIT_DISTANCE, zeros.astype(np.intp), zeros)
        start_offsets, end_offsets = self._endpoints.take(front_facing, axis=1) @ ray_lines
        projected_lengths = start_offsets + end_offsets
        # Negative for a segment behind the origin, and then zero for one that the ray misses.
        inverse_distances = projected_lengths / origin_offsets[front_facing, None]
        inverse_distances *= np.minimum(start_offsets, end_offsets) >= 0
        nearest = inverse_distances.argmax(axis=0)
        hit_indices = nearest, np.arange(len(nearest))
        return RayHits(
            1 / np.maximum(inverse_distances[hit_indices], 1 / NO_HIT_DISTANCE),
            front_facing[nearest],
            start_offsets[hit_indices] / np.maximum(projected_lengths[hit_indices], 1e-9),
        )


def compute_ray_directions(heading: float, angle_offsets: FloatArray) -> FloatArray:
    """Return unit vectors as (xy, rays), at `angle_offsets` from `heading`, in rad."""
    angles = angle_offsets + heading
    return np.array([np.cos(angles), np.sin(angles)], np.float32)

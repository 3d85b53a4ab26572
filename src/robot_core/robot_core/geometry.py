"""Planar geometry. A position is a complex number x + iy; a direction is one of unit length."""

from typing import NamedTuple


def clamp(value: float, limit: float = 1.0) -> float:
    """Return `value` limited to the range -`limit`..`limit`."""
    return max(-limit, min(limit, value))


class Transform2D(NamedTuple):
    """A local frame, given by its origin and the direction of its x axis in the world frame."""

    origin: complex = 0j
    direction: complex = 1 + 0j

    def to_local(self, world_position: complex) -> complex:
        """Return the position in this frame: real part forward, imaginary part to the left."""
        return (world_position - self.origin) / self.direction

    def to_world(self, local_position: complex) -> complex:
        """Return the world position of a position in this frame."""
        return self.origin + local_position * self.direction

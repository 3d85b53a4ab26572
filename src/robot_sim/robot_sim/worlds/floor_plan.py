"""Floor plans: corridors along the edges of an irregular grid, and one hall at a grid node."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import shapely

GRID_COLUMN_COUNT, GRID_ROW_COUNT = 4, 3
GRID_SPACING_RANGE = (4.5, 7.0)  # m
CORRIDOR_WIDTH_RANGE = (1.2, 2.5)  # m
HALL_SIDE_RANGE = (4.0, 6.0)  # m
MIN_CORRIDOR_LENGTH = 40.0  # m in total, outside the hall
EDGE_PROBABILITY = 0.65  # that an edge of the grid is a corridor

GridNode = tuple[int, int]
GridEdge = tuple[GridNode, GridNode]

_GRID_NODES = list(itertools.product(range(GRID_COLUMN_COUNT), range(GRID_ROW_COUNT)))
_GRID_EDGES = [(a, b) for a, b in itertools.combinations(_GRID_NODES, 2) if math.dist(a, b) == 1]


@dataclass(frozen=True)
class Corridor:
    """A straight section between two junctions or corners."""

    centerline: shapely.LineString
    width: float  # m
    heading: float  # rad, along `centerline`
    is_dead_end: bool  # a wall closes it at the end of `centerline`

    def get_point(self, distance: float, left_offset: float = 0.0) -> tuple[float, float]:
        """Return the point `distance` along the centerline and `left_offset` beside it, in m."""
        (x, y), cos, sin = self.centerline.coords[0], math.cos(self.heading), math.sin(self.heading)
        return x + distance * cos - left_offset * sin, y + distance * sin + left_offset * cos


@dataclass(frozen=True)
class FloorPlan:
    floor: shapely.Polygon
    corridors: tuple[Corridor, ...]
    hall: shapely.Polygon

    @property
    def length(self) -> float:
        """The total length of corridor outside the hall, in m."""
        return sum(corridor.centerline.difference(self.hall).length for corridor in self.corridors)

    @property
    def exits(self) -> list[Corridor]:
        """The part outside the hall of each corridor that leaves it, starting at the hall."""
        exits = []
        for corridor in self.corridors:
            outside, heading = corridor.centerline.difference(self.hall), corridor.heading
            if corridor.centerline.intersects(self.hall) and not outside.is_empty:
                if self.hall.contains(shapely.Point(corridor.centerline.coords[-1])):
                    outside, heading = outside.reverse(), heading + math.pi
                exits.append(replace(corridor, centerline=outside, heading=heading))
        return exits

    def sample_corridor_position(self, rng: np.random.Generator) -> tuple[Corridor, float]:
        """Return a random corridor, and a distance along its centerline in m."""
        corridor = self.corridors[rng.integers(len(self.corridors))]
        return corridor, rng.uniform(0, corridor.centerline.length)


def generate_floor_plan(rng: np.random.Generator, dead_end_count: int) -> FloorPlan:
    """Return a connected plan with a loop, two corners and two T junctions or more.

    It uses rejection sampling, and the plan has exactly `dead_end_count` dead ends.
    """
    while True:
        is_corridor = rng.random(len(_GRID_EDGES)) < EDGE_PROBABILITY
        edges = list(itertools.compress(_GRID_EDGES, is_corridor))
        neighbors: dict[GridNode, list[GridNode]] = defaultdict(list)
        for a, b in edges:
            neighbors[a].append(b)
            neighbors[b].append(a)
        if sum(len(adjacent) == 1 for adjacent in neighbors.values()) != dead_end_count:
            continue
        hall_candidates = [node for node, adjacent in neighbors.items() if len(adjacent) > 1]
        if not hall_candidates:
            continue
        hall_node = hall_candidates[rng.integers(len(hall_candidates))]
        adjacency_lists = [adjacent for node, adjacent in neighbors.items() if node != hall_node]
        corner_count = sum(
            len(adjacent) == 2 and math.dist(*adjacent) < 2 for adjacent in adjacency_lists
        )
        t_junction_count = sum(len(adjacent) == 3 for adjacent in adjacency_lists)
        if corner_count < 2 or t_junction_count < 2:
            continue
        plan = _sample_geometry(rng, edges, neighbors, hall_node)
        is_connected = isinstance(plan.floor, shapely.Polygon)
        if is_connected and plan.floor.interiors and plan.length >= MIN_CORRIDOR_LENGTH:
            return plan


def _sample_geometry(
    rng: np.random.Generator,
    edges: list[GridEdge],
    neighbors: dict[GridNode, list[GridNode]],
    hall_node: GridNode,
) -> FloorPlan:
    """Return the plan of a grid graph, with random grid spacing, corridor widths and hall size."""
    xs, ys = (
        np.cumsum(rng.uniform(*GRID_SPACING_RANGE, count))
        for count in (GRID_COLUMN_COUNT, GRID_ROW_COUNT)
    )
    positions = {node: np.array([xs[node[0]], ys[node[1]]]) for node in neighbors}
    widths = {frozenset(edge): rng.uniform(*CORRIDOR_WIDTH_RANGE) for edge in edges}

    def get_corridor_end(node: GridNode, previous_node: GridNode) -> np.ndarray:
        """Return where a corridor ends at `node`: at the far wall of the perpendicular ones."""
        direction = np.subtract(node, previous_node)
        crossing = [other for other in neighbors[node] if np.subtract(other, node) @ direction == 0]
        width = max((widths[frozenset((node, other))] for other in crossing), default=0.0)
        return positions[node] + direction * width / 2

    hall_center, hall_half_size = positions[hall_node], rng.uniform(*HALL_SIDE_RANGE, 2) / 2
    hall = shapely.box(*(hall_center - hall_half_size), *(hall_center + hall_half_size))
    polygons, corridors = [hall], []
    for edge in edges:
        start, end = sorted(edge, key=lambda node: len(neighbors[node]) == 1)  # a dead end is last
        width, heading = widths[frozenset(edge)], math.atan2(end[1] - start[1], end[0] - start[0])
        centerline = shapely.LineString([positions[start], positions[end]])
        corridors.append(Corridor(centerline, width, heading, len(neighbors[end]) == 1))
        extended = shapely.LineString([get_corridor_end(start, end), get_corridor_end(end, start)])
        polygons.append(extended.buffer(width / 2, cap_style="flat"))
    floor = shapely.union_all(polygons, grid_size=0.001).simplify(0.002)
    return FloorPlan(floor, tuple(corridors), hall)

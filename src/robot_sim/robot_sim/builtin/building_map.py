"""Renders a top view of a building with the robot and its trail."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from robot_sim.worlds.building import BuildingSpec

PIXELS_PER_METER = 32
MAP_MARGIN = 0.5  # m
WALL_BGR, FLOOR_BGR, BOX_BGR = (70, 62, 58), (240, 240, 240), (70, 130, 190)
TRAIL_BGR, ROBOT_BGR = (200, 120, 30), (40, 40, 220)


def render_building_map(
    building: BuildingSpec, trail: NDArray[np.float64], robot_outline: shapely.Polygon
) -> NDArray[np.uint8]:
    """Return a BGR image. `trail` is (points, xy) in m."""
    left, bottom, right, top = building.floor_plan.floor.buffer(MAP_MARGIN).bounds

    def to_pixels(points: NDArray[np.float64]) -> NDArray[np.int32]:
        return ((points - (left, top)) * (PIXELS_PER_METER, -PIXELS_PER_METER)).astype(np.int32)

    def fill_polygon(polygon: shapely.Polygon, bgr: tuple[int, int, int]) -> None:
        rings = [to_pixels(shapely.get_coordinates(ring)) for ring in shapely.get_rings(polygon)]
        cv2.fillPoly(image, rings, bgr, cv2.LINE_AA)

    width, height = to_pixels(np.array([right, bottom]))
    image = np.full((height, width, 3), WALL_BGR, np.uint8)
    fill_polygon(building.floor_plan.floor, FLOOR_BGR)
    for box in building.boxes:
        fill_polygon(box.outline, BOX_BGR)
    if len(trail):
        cv2.polylines(image, [to_pixels(trail)], False, TRAIL_BGR, 1, cv2.LINE_AA)
    fill_polygon(robot_outline, ROBOT_BGR)
    return image

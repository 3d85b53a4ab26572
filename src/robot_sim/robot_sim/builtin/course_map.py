"""Renders a top view of a course with the robot and its trail."""

import cmath

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import Pose
from robot_sim.worlds.course import CourseSpec

MAP_SIZE = 800  # pixels along the longer side
MAP_MARGIN = 0.2  # m
# In the robot's frame, as x + iy in m.
ROBOT_OUTLINE = np.array([0.08 + 0.075j, -0.08 + 0.075j, -0.08 - 0.075j, 0.08 - 0.075j, 0.11])
TAPE_BGR = {
    "black": (30, 30, 30),
    "red": (40, 40, 215),
    "green": (70, 160, 40),
    "blue": (205, 100, 30),
}
FLOOR_GRAY = 250
ROBOT_BGR = (0, 165, 255)


def render_course_map(
    course: CourseSpec, trail: NDArray[np.float64], pose: Pose
) -> NDArray[np.uint8]:
    """Return a BGR image. `trail` is (points, xy) in m."""
    tape_points = np.concatenate([strip.points for strip in course.strips])
    min_corner, max_corner = (
        tape_points.min(axis=0) - MAP_MARGIN,
        tape_points.max(axis=0) + MAP_MARGIN,
    )
    scale = MAP_SIZE / (max_corner - min_corner).max()
    width, height = np.rint((max_corner - min_corner) * scale).astype(int)
    image = np.full((height, width, 3), FLOOR_GRAY, np.uint8)

    def draw_polyline(
        points: NDArray[np.float64], bgr: tuple[int, int, int], thickness: float
    ) -> None:
        vertices = np.rint((points - (min_corner[0], max_corner[1])) * (scale, -scale)).astype(
            np.int32
        )
        cv2.polylines(image, [vertices], False, bgr, max(1, round(thickness)), cv2.LINE_AA)

    for strip in course.strips:
        draw_polyline(strip.points, TAPE_BGR[strip.color], course.tape_width * scale)
    if len(trail):
        draw_polyline(trail, ROBOT_BGR, 1)
    outline = np.append(ROBOT_OUTLINE, ROBOT_OUTLINE[0]) * cmath.rect(1, pose.heading)
    draw_polyline(np.column_stack([outline.real + pose.x, outline.imag + pose.y]), ROBOT_BGR, 2)
    return image

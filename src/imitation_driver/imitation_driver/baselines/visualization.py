"""Renders the debug images of the baseline controllers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from imitation_driver.baselines.ground_projection import (
    STRIP_CENTERS,
    BoundaryDetector,
    FloorBoundary,
)
from imitation_driver.policy.preprocessing import Image, downscale_image
from robot_core.config.robot import SONAR_FIELD_OF_VIEW
from robot_core.data_types import JoystickCommand

IMAGE_WIDTH = 320  # px
SONAR_IMAGE_HEIGHT = 240  # px
SONAR_IMAGE_SCALE = 80  # px per m
CAPTION_HEIGHT = 20  # px
MAGENTA, YELLOW, WHITE, GRAY = (255, 0, 255), (0, 255, 255), (255, 255, 255), (70, 70, 70)  # BGR


@dataclass(frozen=True)
class SonarBeam:
    heading: float  # rad, positive left
    distance: float  # m
    has_echo: bool


def resize_for_display(bgr: Image) -> Image:
    """Return a copy of `bgr` that is IMAGE_WIDTH wide, with the same aspect ratio."""
    return downscale_image(
        bgr, (IMAGE_WIDTH, max(1, round(IMAGE_WIDTH * bgr.shape[0] / bgr.shape[1])))
    )


def render_boundary(
    bgr: Image, detector: BoundaryDetector, boundary: FloorBoundary, joystick: JoystickCommand
) -> Image:
    """Return `bgr` with the detector's mask in magenta, `boundary` in yellow, and the command."""
    image: Any = resize_for_display(bgr)
    size = IMAGE_WIDTH, len(image)
    mask = detector.get_mask(size)
    image[mask] = 0.65 * image[mask] + 0.35 * np.array(MAGENTA)
    vertices = np.column_stack([STRIP_CENTERS, boundary]) * size
    cv2.polylines(image, [vertices.round().astype(np.int32)], False, YELLOW, 2, cv2.LINE_AA)
    _draw_joystick_arrow(image, joystick)
    return image


def render_sonar_beams(beams: Iterable[SonarBeam], joystick: JoystickCommand) -> Image:
    """Return a top view of `beams`, in yellow for an echo and otherwise gray, and the command."""
    image: Any = np.zeros((SONAR_IMAGE_HEIGHT, IMAGE_WIDTH, 3), np.uint8)
    origin = IMAGE_WIDTH // 2, SONAR_IMAGE_HEIGHT * 3 // 4
    half_angle = math.degrees(SONAR_FIELD_OF_VIEW) / 2
    for beam in beams:
        axes = (round(beam.distance * SONAR_IMAGE_SCALE),) * 2
        angle = -90 - math.degrees(beam.heading)
        color = YELLOW if beam.has_echo else GRAY
        cv2.ellipse(image, origin, axes, angle, -half_angle, half_angle, color, -1, cv2.LINE_AA)
    _draw_joystick_arrow(image, joystick)
    return image


def draw_caption(image: Any, text: str) -> Image:
    """Draw `text` on a darkened band at the top of `image`, in place, and return `image`."""
    image[:CAPTION_HEIGHT] //= 3
    origin = 4, CAPTION_HEIGHT - 6
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.42, WHITE, 1, cv2.LINE_AA)
    return image


def _draw_joystick_arrow(image: Any, joystick: JoystickCommand) -> None:
    height, width = image.shape[:2]
    x, y, max_length = width // 2, height * 7 // 8, height // 4
    tip = round(x - joystick.steer * max_length), round(y - joystick.throttle * max_length)
    cv2.arrowedLine(image, (x, y), tip, WHITE, 2, cv2.LINE_AA, tipLength=0.3)

"""A grid of thumbnails, sampled evenly from any number of frames in bounded memory."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imitation_driver.policy.preprocessing import Image, downscale_image
from robot_core.data_types import JoystickCommand
from robot_core.images import save_image

COLUMN_COUNT, ROW_COUNT = 8, 6
MAX_BUFFERED_TILES = 4 * COLUMN_COUNT * ROW_COUNT
TILE_WIDTH, TILE_HEIGHT, CAPTION_HEIGHT = 160, 120, 18  # px
WHITE, GREEN, RED = (255, 255, 255), (80, 255, 80), (60, 60, 255)  # BGR


class ContactSheet:
    """Keeps every n-th frame, and doubles n whenever its buffer is full."""

    def __init__(self) -> None:
        self._tiles: list[Image] = []
        self._frame_count = 0
        self._stride = 1

    def add_frame(self, bgr: Image, caption: str, label: JoystickCommand | str) -> None:
        """Add a frame. `label` is its action, drawn as an arrow, or the reason that it has none."""
        if self._frame_count % self._stride == 0:
            self._tiles.append(_render_tile(bgr, caption, label))
            if len(self._tiles) == MAX_BUFFERED_TILES:
                self._tiles, self._stride = self._tiles[::2], 2 * self._stride
        self._frame_count += 1

    def save(self, path: Path) -> None:
        tile_count = min(len(self._tiles), COLUMN_COUNT * ROW_COUNT)
        tiles = [self._tiles[index * len(self._tiles) // tile_count] for index in range(tile_count)]
        padding_count = -tile_count % COLUMN_COUNT if tile_count else COLUMN_COUNT
        tiles += [np.zeros((TILE_HEIGHT + CAPTION_HEIGHT, TILE_WIDTH, 3), np.uint8)] * padding_count
        rows = [
            np.hstack(tiles[start : start + COLUMN_COUNT])
            for start in range(0, len(tiles), COLUMN_COUNT)
        ]
        save_image(np.vstack(rows), path)


def _render_tile(bgr: Image, caption: str, label: JoystickCommand | str) -> Image:
    thumbnail = downscale_image(bgr, (TILE_WIDTH, TILE_HEIGHT))
    tile: Any = np.pad(thumbnail, ((0, CAPTION_HEIGHT), (0, 0), (0, 0)))
    cv2.putText(tile, caption, (2, TILE_HEIGHT + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.38, WHITE)
    if isinstance(label, str):
        cv2.putText(tile, label, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.38, RED)
        cv2.rectangle(tile, (0, 0), (TILE_WIDTH - 1, TILE_HEIGHT - 1), RED, 2)
    else:
        x, y, arrow_scale = TILE_WIDTH // 2, TILE_HEIGHT * 2 // 3, TILE_HEIGHT // 3
        tip = (round(x - label.steer * arrow_scale), round(y - label.throttle * arrow_scale))
        cv2.arrowedLine(tile, (x, y), tip, GREEN, 2, cv2.LINE_AA, tipLength=0.3)
    return tile

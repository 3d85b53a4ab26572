"""Surface textures: photographs from a directory, and generated patterns that add variety."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.errors import UserError

Image = NDArray[np.uint8]

TEXTURE_SIZE = 128  # px
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
TEST_TEXTURE_PERIOD = 5  # one file name in this many selects a test texture


@dataclass(frozen=True)
class TextureLibrary:
    """BGR photographs of TEXTURE_SIZE. No test texture is a training texture."""

    training: tuple[Image, ...]
    test: tuple[Image, ...]


def load_texture_library(directory: Path) -> TextureLibrary:
    """Read the images under `directory`, and split them by a hash of the file name."""
    training: list[Image] = []
    test: list[Image] = []
    for path in sorted(directory.rglob("*")):
        if path.suffix.lower() not in IMAGE_SUFFIXES or path.name.startswith("."):
            continue
        bgr = cv2.imread(str(path))
        if bgr is None:
            raise UserError(f"{path} is not a readable image; remove it from the textures.")
        is_test = zlib.crc32(path.name.encode()) % TEST_TEXTURE_PERIOD == 0
        (test if is_test else training).append(resize_texture(bgr))
    if not (training and test):
        raise UserError(
            f"{directory} has {len(training)} training and {len(test)} test textures, and both"
            " kinds are needed; name a directory with 30 or more .jpg or .png files."
        )
    return TextureLibrary(tuple(training), tuple(test))


def resize_texture(bgr: Any) -> Image:
    size = (TEXTURE_SIZE, TEXTURE_SIZE)
    return np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8)


def sample_color(rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a BGR colour in 0..1. As indoors, most are near white, gray or black."""
    kind = rng.random()
    if kind < 0.2:
        return rng.uniform(0.15, 1, 3) ** 1.5
    level = rng.uniform(0.7, 1) if kind < 0.55 else rng.uniform(0.03, 0.75)
    warmth = rng.uniform(-0.05, 0.25) * np.array([-1, -0.3, 0.3])
    return np.clip(level * (1 + warmth + rng.normal(0, 0.03, 3)), 0, 1)


def generate_noise(rng: np.random.Generator, row_count: int, column_count: int) -> Any:
    """Return tileable noise of TEXTURE_SIZE, from a grid of standard normal values."""
    grid = rng.standard_normal((row_count, column_count), np.float32)
    rows, columns = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE].astype(np.float32) / TEXTURE_SIZE
    return cv2.remap(
        grid, columns * column_count, rows * row_count, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )


def generate_plain_texture(rng: np.random.Generator) -> Image:
    """Return paint or vinyl: one colour with faint stains."""
    stains = 1 + rng.uniform(0, 0.03) * generate_noise(rng, 6, 6)
    return _convert_to_image(stains[..., None] * sample_color(rng))


def generate_carpet_texture(rng: np.random.Generator) -> Image:
    """Return fine speckles or fibres, which may form stripes."""
    row_count, column_count = rng.choice([16, 48, 128, 128], 2).tolist()
    noise = generate_noise(rng, row_count, column_count)
    noise += rng.uniform(0, 0.5) * generate_noise(rng, 8, 8)
    if rng.random() < 0.3:
        noise += rng.uniform(0.3, 1.5) * generate_noise(rng, 1, int(rng.integers(8, 64)))
    return _convert_to_image(np.exp(rng.uniform(0.05, 0.45) * noise)[..., None] * sample_color(rng))


def generate_tile_texture(rng: np.random.Generator, base: Image) -> Image:
    """Return four tiles or panels of `base`, with joints and unequal brightness."""
    half = TEXTURE_SIZE // 2
    gains = 1 + rng.normal(0, 0.05, (2, 2))
    if rng.random() < 0.15:
        gains *= np.where(np.eye(2), 1, rng.uniform(0.1, 0.8))
    tiles = base / 255 * np.kron(gains, np.ones((half, half)))[..., None]
    joint_color = tiles.mean(axis=(0, 1)) * rng.uniform(0.3, 1.5)
    tiles[::half] = tiles[:, ::half] = joint_color
    return _convert_to_image(tiles)


def generate_print_texture(rng: np.random.Generator) -> Image:
    """Return shapes and letters, as on packaging and signs."""
    image = generate_plain_texture(rng)
    for _ in range(rng.integers(2, 14)):
        color = (255 * sample_color(rng)).tolist()
        x, y, width, height = rng.integers(0, TEXTURE_SIZE, 4).tolist()
        match rng.integers(4):
            case 0:
                cv2.rectangle(image, (x, y), (x + width // 2, y + height // 2), color, -1)
            case 1:
                cv2.circle(image, (x, y), width // 4, color, -1)
            case 2:
                cv2.line(image, (0, y), (TEXTURE_SIZE, y), color, 1 + height // 8)
            case _:
                text = "".join(map(chr, rng.integers(65, 91, 6)))
                cv2.putText(image, text, (x // 2, y), 0, 0.3 + height / 128, color, 2)
    return image


def vary_texture(rng: np.random.Generator, bgr: Image) -> Image:
    """Return `bgr` with another orientation, contrast and, at times, mean colour."""
    levels = np.rot90(bgr, rng.integers(4)).astype(np.float32) / 255
    mean = levels.mean(axis=(0, 1)) + 0.01
    color = sample_color(rng) if rng.random() < 0.4 else mean
    return _convert_to_image(color * (1 + (levels / mean - 1) * rng.uniform(0.4, 1.5)))


def _convert_to_image(levels: Any) -> Image:
    return np.ascontiguousarray(np.clip(levels * 255, 0, 255), np.uint8)

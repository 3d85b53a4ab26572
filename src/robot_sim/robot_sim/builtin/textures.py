"""Procedural tiling textures. TEST_PATTERNS appear only in the buildings of test seeds."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from robot_sim.builtin.ray_casting import FloatArray

Image = NDArray[np.uint8]
TexelCount = int | np.integer
# Returns a square of TEXTURE_SIZE texels, grey or BGR, with values of about -1..1.
PatternGenerator = Callable[[Generator], NDArray]

TEXELS_PER_METER = 80
TEXTURE_SIZE = 192  # texels after which a texture repeats
CELL_SIZES = (8, 12, 16, 24, 32, 48)  # texels per tile or stripe; each divides TEXTURE_SIZE
CONTRAST_RANGE = (0.03, 0.35)  # amplitude of a pattern, as a fraction of the base colour
MAX_GRAIN_AMPLITUDE = 0.05  # of the fine noise that is added to every pattern

_Y, _X = np.ogrid[:TEXTURE_SIZE, :TEXTURE_SIZE]


def _generate_value_noise(
    rng: Generator, column_count: int, row_count: int | None = None
) -> FloatArray:
    """Return a grid of Gaussian noise, interpolated up to TEXTURE_SIZE. The default is square."""
    grid = rng.standard_normal((row_count or column_count, column_count), np.float32) / 2
    size = TEXTURE_SIZE, TEXTURE_SIZE
    return np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC), np.float32)


def _generate_rectangles(
    rng: Generator, x: NDArray, y: NDArray, width: TexelCount, height: TexelCount
) -> NDArray:
    """Return rectangles of random brightness with joints, at the texel coordinates `x` and `y`."""
    shades = rng.normal(0, rng.uniform(0.05, 0.5), (TEXTURE_SIZE // height, TEXTURE_SIZE // width))
    is_joint = (x % width == 0) | (y % height == 0)
    texel_shades = shades[y % TEXTURE_SIZE // height, x % TEXTURE_SIZE // width]
    return np.where(is_joint, rng.choice([-1.5, -1.0, 1.0]), texel_shades)


def generate_plaster(rng: Generator) -> NDArray:
    return _generate_value_noise(rng, int(rng.integers(3, 12))) / 2


def generate_carpet(rng: Generator) -> NDArray:
    return _generate_value_noise(rng, int(rng.integers(24, 128)))


def generate_blotches(rng: Generator) -> NDArray:
    return np.tanh(6 * _generate_value_noise(rng, int(rng.integers(6, 40))))


def generate_tiles(rng: Generator) -> NDArray:
    return _generate_rectangles(rng, _X, _Y, rng.choice(CELL_SIZES), rng.choice(CELL_SIZES))


def generate_checkerboard(rng: Generator) -> NDArray:
    cell_size = rng.choice(CELL_SIZES)
    return (_X // cell_size + _Y // cell_size) % 2 * 2 - 1


def generate_planks(rng: Generator) -> NDArray:
    planks = _generate_rectangles(rng, _X, _Y, TEXTURE_SIZE, rng.choice(CELL_SIZES[:3]))
    return np.rot90(planks + _generate_value_noise(rng, 4, 96) / 2, int(rng.integers(2)))


def generate_stripes(rng: Generator) -> NDArray:
    wave = np.sin(2 * np.pi * _X / rng.choice(CELL_SIZES)) + rng.uniform(-0.7, 0.7) + 0 * _Y
    return np.rot90(np.tanh(rng.uniform(1, 6) * wave), int(rng.integers(2)))


def generate_solid_color(rng: Generator) -> NDArray:
    return np.zeros((TEXTURE_SIZE, TEXTURE_SIZE))


def generate_speckles(rng: Generator) -> NDArray:
    cell_size = rng.choice([1, 2, 3, 4, 6])
    return rng.normal(0, 0.8, (TEXTURE_SIZE, TEXTURE_SIZE))[_Y // cell_size, _X // cell_size]


def generate_patchwork(rng: Generator) -> NDArray:
    """Return large squares or bands in two colours."""
    width, height = rng.choice([*CELL_SIZES[2:], 96, TEXTURE_SIZE], 2)
    return ((_X // width + _Y // height) % 2 * 2 - 1)[..., None] * rng.uniform(-2, 2, 3)


def generate_ripples(rng: Generator) -> NDArray:
    """Return a sum of plane waves at any angle, often saturated to hard edges."""
    wave_vectors = rng.integers(-12, 13, (rng.integers(1, 4), 2)) * 2 * np.pi / TEXTURE_SIZE
    waves = np.sum([np.sin((x * _X + y * _Y).astype(np.float32)) for x, y in wave_vectors], axis=0)
    return rng.uniform(0.7, 1.6) * np.tanh(rng.uniform(1, 8) * (waves + rng.normal()))


def generate_scratches(rng: Generator) -> NDArray:
    """Return line segments of random length, direction and brightness."""
    pattern = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    max_extent, thickness = rng.choice([4, 20, TEXTURE_SIZE]), int(rng.integers(1, 7))
    for start in rng.integers(0, TEXTURE_SIZE, (rng.integers(10, 80), 2)):
        end = start + rng.integers(-max_extent, max_extent, 2)
        cv2.line(pattern, start.tolist(), end.tolist(), rng.uniform(-2, 2), thickness)
    return pattern


def generate_bricks(rng: Generator) -> NDArray:
    height = rng.choice([6, 8, 12, 16])
    return _generate_rectangles(rng, _X + _Y // height % 2 * height, _Y, 2 * height, height)


def generate_diamonds(rng: Generator) -> NDArray:
    cell_size = rng.choice(CELL_SIZES[2:])
    return _generate_rectangles(rng, _X + _Y, _X - _Y, cell_size, cell_size)


def generate_parquet(rng: Generator) -> NDArray:
    block_size = rng.choice(CELL_SIZES[3:])
    slats = _generate_rectangles(rng, _X, _Y, block_size, block_size // 4)
    return np.where((_X // block_size + _Y // block_size) % 2, slats, slats.T)


def generate_dots(rng: Generator) -> NDArray:
    cell_size = rng.choice(CELL_SIZES)
    center_distances = np.hypot(_X % cell_size - cell_size / 2, _Y % cell_size - cell_size / 2)
    return (center_distances < cell_size * rng.uniform(0.2, 0.4)) * rng.choice([-1.5, 1.5])


def generate_marble(rng: Generator) -> NDArray:
    noise = 8 * _generate_value_noise(rng, 6) + 2 * _generate_value_noise(rng, 24)
    return 0.6 - 2 * np.exp(-np.abs(noise))


# Reordering either tuple changes the textures of every seed.
TRAINING_PATTERNS: tuple[PatternGenerator, ...] = (
    generate_plaster, generate_carpet, generate_blotches, generate_tiles, generate_checkerboard,
    generate_planks, generate_stripes, generate_solid_color, generate_speckles, generate_patchwork,
    generate_ripples, generate_scratches,
)  # fmt: skip
TEST_PATTERNS: tuple[PatternGenerator, ...] = (
    generate_bricks, generate_diamonds, generate_parquet, generate_dots, generate_marble,
)  # fmt: skip


def sample_color(rng: Generator, min_gray: float, max_gray: float) -> NDArray[np.float64]:
    """Return a BGR colour: a grey level in the given range, with a tint of up to 50%."""
    tint = 1 + rng.uniform(0, 0.5) * rng.uniform(-1, 1, 3)
    return np.minimum(rng.uniform(min_gray, max_gray) * tint, 255)


def generate_texture(rng: Generator, patterns: tuple[PatternGenerator, ...], bgr: NDArray) -> Image:
    """Return the base colour `bgr`, modulated by a random one of `patterns` and by fine noise."""
    pattern = patterns[rng.integers(len(patterns))](rng)
    grain = rng.uniform(0, MAX_GRAIN_AMPLITUDE) * _generate_value_noise(rng, TEXTURE_SIZE // 2)
    modulation = 1 + rng.uniform(*CONTRAST_RANGE) * np.atleast_3d(pattern).astype(np.float32)
    return np.asarray(
        cv2.convertScaleAbs((modulation + grain[..., None]) * bgr.astype(np.float32)), np.uint8
    )


def tile_texture(texture: Image, height: int, width: int) -> Image:
    """Repeat `texture` to fill `height` by `width` texels."""
    repeated = cv2.repeat(texture, -(-height // TEXTURE_SIZE), -(-width // TEXTURE_SIZE))
    return np.asarray(repeated[:height, :width], np.uint8)

"""Generates a building's textures with baked lighting, so that rendering only samples texels."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from robot_sim.builtin.ray_casting import FloatArray, WallSegments
from robot_sim.builtin.textures import (
    TEXELS_PER_METER,
    Image,
    PatternGenerator,
    generate_texture,
    sample_color,
    tile_texture,
)
from robot_sim.worlds.building import Box, BuildingSpec

CEILING_HEIGHT = 2.4  # m
TEXTURE_MARGIN = 0.2  # m beyond each edge, so that filtering stays inside the texture
# The grey levels of base colours under full light.
FLOOR_GRAY_RANGE, WALL_GRAY_RANGE, CEILING_GRAY_RANGE = (45, 170), (70, 200), (90, 230)
TRIM_GRAY_RANGE, BOX_GRAY_RANGE = (20, 220), (40, 200)
BRIGHTNESS_RANGE = (0.3, 1.5)  # a factor on all the light in a building
AMBIENT_LIGHT_RANGE = (0.45, 0.85)  # fraction of full light, far from any lamp
LAMP_FALLOFF_RANGE = (0.6, 1.6)  # m; the standard deviation of a lamp's Gaussian light pattern
LAMPS_PER_CORRIDOR_RANGE = (1, 3)  # the upper bound is exclusive
LAMP_RADIUS = 0.25  # m
DIRECTIONAL_SHADING_RANGE = (0.05, 0.25)  # relative change of brightness with a wall's direction
SKIRTING_HEIGHT_RANGE = (0.06, 0.14)  # m
DOOR_WIDTH, DOOR_HEIGHT, DOOR_FRAME_WIDTH = 0.9, 2.0, 0.06  # m
POSTER_SIDE_RANGE = (0.3, 0.9)  # m
POSTER_BOTTOM_RANGE = (0.3, 1.3)  # m above the floor
WALL_SLOT_WIDTH = 1.3  # m of wall that holds one door, one poster or nothing
DOOR_PROBABILITY, POSTER_PROBABILITY = 0.2, 0.3  # per slot
ACCENT_WALL_PROBABILITY = 0.2  # that a wall segment has the second texture
LIGHT_MAP_SCALE = 8  # downsampling factor of the light map and the ceiling texture
LIGHT_MAP_UNITY = 128  # the light map value that leaves a colour unchanged


def _to_texels(meters: float | np.floating) -> int:
    return round(meters * TEXELS_PER_METER)


class SceneMaterials:
    """The lit textures of one building, made of a random selection of `patterns`.

    Attributes:
        origin: The world position of the first texel of `floor` and `ceiling`, in m.
        floor, ceiling: Top-view textures. The ceiling has the light map's resolution.
        walls: A texture atlas with the wall segments side by side. Its first row is TEXTURE_MARGIN
            below the floor.
    """

    def __init__(
        self, building: BuildingSpec, patterns: tuple[PatternGenerator, ...], rng: Generator
    ) -> None:
        self._patterns = patterns
        self._rng = rng
        min_corner, max_corner = np.reshape(building.floor_plan.floor.bounds, (2, 2))
        self.origin = min_corner - TEXTURE_MARGIN
        column_count, row_count = (
            _to_texels(side + 2 * TEXTURE_MARGIN) // LIGHT_MAP_SCALE + 1
            for side in max_corner - min_corner
        )
        lamp_positions = [
            self._to_light_map(corridor.get_point(rng.uniform(0, corridor.centerline.length)))
            for corridor in building.floor_plan.corridors
            for _ in range(rng.integers(*LAMPS_PER_CORRIDOR_RANGE))
        ]
        self._light_map = _generate_light_map(rng, lamp_positions, row_count, column_count)
        light_angle = rng.uniform(0, math.tau)
        light_direction = np.array([math.cos(light_angle), math.sin(light_angle)])
        self._directional_light = rng.uniform(*DIRECTIONAL_SHADING_RANGE) * light_direction

        floor_size = row_count * LIGHT_MAP_SCALE, column_count * LIGHT_MAP_SCALE
        floor_texture = tile_texture(self._generate_texture(FLOOR_GRAY_RANGE), *floor_size)
        self.floor = _apply_light_map(floor_texture, self._light_map)
        ceiling_texture = np.full_like(self._light_map, sample_color(rng, *CEILING_GRAY_RANGE))
        self.ceiling = _apply_light_map(ceiling_texture, self._light_map)
        lamp_radius = _to_texels(LAMP_RADIUS) // LIGHT_MAP_SCALE
        for x, y in lamp_positions:
            cv2.circle(self.ceiling, (round(x), round(y)), lamp_radius, (255, 255, 255), -1)
        self.walls = self._bake_lighting(self._generate_wall_atlas(building.walls), building.walls)

    def generate_box_atlas(self, box: Box) -> Image:
        """Return a new random texture atlas for the sides of `box`, laid out like `walls`."""
        atlas = tile_texture(
            self._generate_texture(BOX_GRAY_RANGE),
            _to_texels(box.height + 2 * TEXTURE_MARGIN),
            _to_texels(box.outline.length),
        )
        return self._bake_lighting(atlas, box.segments)

    def _generate_texture(self, gray_range: tuple[int, int]) -> Image:
        return generate_texture(self._rng, self._patterns, sample_color(self._rng, *gray_range))

    def _to_light_map(self, points: NDArray | tuple[float, float]) -> NDArray:
        return (points - self.origin) * TEXELS_PER_METER / LIGHT_MAP_SCALE

    def _generate_wall_atlas(self, walls: WallSegments) -> Image:
        rng = self._rng
        main_texture, accent_texture = (self._generate_texture(WALL_GRAY_RANGE) for _ in range(2))
        skirting_bgr, door_bgr, door_frame_bgr = (
            sample_color(rng, *TRIM_GRAY_RANGE).tolist() for _ in range(3)
        )
        skirting_top = _to_texels(TEXTURE_MARGIN + rng.uniform(*SKIRTING_HEIGHT_RANGE))
        door_top = _to_texels(TEXTURE_MARGIN + DOOR_HEIGHT)
        atlas_height = _to_texels(CEILING_HEIGHT + 2 * TEXTURE_MARGIN)
        atlas = tile_texture(main_texture, atlas_height, _to_texels(walls.lengths.sum()))
        for offset, length in zip(get_atlas_offsets(walls), walls.lengths, strict=True):
            wall = atlas[:, _to_texels(offset) : _to_texels(offset + length)]
            if not wall.size:
                continue
            if rng.random() < ACCENT_WALL_PROBABILITY:
                wall[:] = tile_texture(accent_texture, *wall.shape[:2])
            cv2.rectangle(wall, (0, 0), (wall.shape[1], skirting_top), skirting_bgr, -1)
            for slot_index in range(int(length / WALL_SLOT_WIDTH)):
                left, choice = slot_index * WALL_SLOT_WIDTH + rng.uniform(0.1, 0.3), rng.random()
                if choice < DOOR_PROBABILITY:
                    corners = (_to_texels(left), 0), (_to_texels(left + DOOR_WIDTH), door_top)
                    cv2.rectangle(wall, *corners, door_bgr, -1)
                    cv2.rectangle(wall, *corners, door_frame_bgr, _to_texels(DOOR_FRAME_WIDTH))
                elif choice < DOOR_PROBABILITY + POSTER_PROBABILITY:
                    _draw_poster(rng, wall[:, _to_texels(left) :])
        return atlas

    def _bake_lighting(self, atlas: Image, segments: WallSegments) -> Image:
        """Multiply each column of `atlas` by the light at its position on `segments`."""
        column_offsets = (np.arange(atlas.shape[1]) + 0.5) / TEXELS_PER_METER
        segment_offsets = get_atlas_offsets(segments)
        indices = np.searchsorted(segment_offsets, column_offsets) - 1
        tangents, distances = segments.tangents[indices], column_offsets - segment_offsets[indices]
        positions = segments.starts[indices] + tangents * distances[:, None]
        texels = self._to_light_map(positions).astype(np.float32)[None]
        light = cv2.remap(self._light_map, texels[..., 0], texels[..., 1], cv2.INTER_LINEAR)
        shading = 1 + tangents @ self._directional_light
        return _apply_light_map(atlas, np.minimum(light * shading[:, None], 255).astype(np.uint8))


def get_atlas_offsets(segments: WallSegments) -> FloatArray:
    """Return the horizontal offset of each segment in its texture atlas, in m."""
    return np.cumsum(segments.lengths) - segments.lengths


def _generate_light_map(
    rng: Generator, lamp_positions: list[NDArray], row_count: int, column_count: int
) -> Image:
    """Return tinted ambient light plus one Gaussian per lamp. Positions are in light map texels."""
    centers = np.array(lamp_positions)
    falloffs = rng.uniform(*LAMP_FALLOFF_RANGE, (len(centers), 1))
    sigmas = falloffs * TEXELS_PER_METER / LIGHT_MAP_SCALE
    x_profiles, y_profiles = (
        np.exp(-(((np.arange(count) - centers[:, [axis]]) / sigmas) ** 2) / 2)
        for axis, count in enumerate((column_count, row_count))
    )
    ambient = rng.uniform(*AMBIENT_LIGHT_RANGE)
    light = ambient + (1 - ambient) * np.tanh(1.5 * y_profiles.T @ x_profiles)
    tint = rng.uniform(*BRIGHTNESS_RANGE) * rng.uniform(0.9, 1.1, 3)
    return np.minimum(LIGHT_MAP_UNITY * light[..., None] * tint, 255).astype(np.uint8)


def _apply_light_map(texture: Image, light_map: Image) -> Image:
    resized = cv2.resize(light_map, (texture.shape[1], texture.shape[0]))
    return np.asarray(cv2.multiply(texture, resized, scale=1 / LIGHT_MAP_UNITY), np.uint8)


def _draw_poster(rng: Generator, wall: Image) -> None:
    """Draw a grid of random colours at the left edge of `wall`."""
    width, height = (_to_texels(side) for side in rng.uniform(*POSTER_SIDE_RANGE, 2))
    bottom = _to_texels(TEXTURE_MARGIN + rng.uniform(*POSTER_BOTTOM_RANGE))
    blocks = rng.integers(0, 256, (*rng.integers(1, 5, 2), 3), np.uint8)
    wall[bottom : bottom + height, :width] = cv2.resize(
        blocks, (width, height), interpolation=cv2.INTER_NEAREST
    )

"""A ray-casting renderer for a level pinhole camera: one ray per column, then texture sampling."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.data_types import Pose
from robot_sim.builtin.materials import (
    CEILING_HEIGHT,
    LIGHT_MAP_SCALE,
    TEXTURE_MARGIN,
    SceneMaterials,
    get_atlas_offsets,
)
from robot_sim.builtin.ray_casting import FloatArray, RayHits, WallSegments
from robot_sim.builtin.textures import TEXELS_PER_METER, Image
from robot_sim.worlds.building import Box, BuildingSpec

MIPMAP_LEVEL_COUNT = 5  # distant surfaces sample a smaller level, to avoid aliasing
WALL_FOOTPRINT_FACTOR = 2.0  # enlarges a pixel's footprint on walls, which are seen obliquely


@dataclass(frozen=True)
class PinholeCamera:
    width: int  # pixels
    height: int  # pixels
    focal_length: float  # pixels
    horizon_row: int  # the first row below the horizon
    mount_height: float  # m above the floor


class Mipmap:
    """A texture and its downsampled levels, stacked vertically in one image.

    The image is BGRA, which OpenCV samples twice as fast as BGR.
    """

    def __init__(self, bgr: Image, texels_per_meter: float) -> None:
        texture = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), np.uint8)
        height, width = texture.shape[:2]
        self._image = np.zeros((2 * height + MIPMAP_LEVEL_COUNT, width, 4), np.uint8)
        levels, first_row = [], 0
        for level in range(MIPMAP_LEVEL_COUNT):
            if level:
                texture = np.asarray(cv2.resize(texture, None, fx=0.5, fy=0.5), np.uint8)
            self._image[first_row : first_row + texture.shape[0], : texture.shape[1]] = texture
            levels.append((texels_per_meter / 2**level, first_row - 0.5))
            first_row += texture.shape[0]
        self._levels = np.array(levels, np.float32).T
        self._footprint_thresholds = 2.0 ** np.arange(1, MIPMAP_LEVEL_COUNT) / texels_per_meter

    def select_levels(self, footprints: NDArray) -> FloatArray:
        """Return the texels per metre and row offset of the level for each pixel footprint in m."""
        return self._levels[:, self._footprint_thresholds.searchsorted(footprints)]

    def sample(self, columns: FloatArray, rows: FloatArray, output: Image | None = None) -> Image:
        return np.asarray(cv2.remap(self._image, columns, rows, cv2.INTER_LINEAR, output), np.uint8)


class HorizontalSurface:
    """The floor or the ceiling, `vertical_distance` metres from the camera.

    `row_slopes` holds the vertical slope of each image row's rays, so a row has a constant depth.
    """

    def __init__(
        self,
        texture: Mipmap,
        vertical_distance: float,
        row_slopes: FloatArray,
        camera: PinholeCamera,
    ) -> None:
        self._texture = texture
        self.row_depths: FloatArray = np.divide(vertical_distance, np.abs(row_slopes))
        footprints = self.row_depths**1.5 / (camera.focal_length * math.sqrt(vertical_distance))
        scales, row_offsets = texture.select_levels(footprints)
        # The product of these two is the texture coordinates of every pixel.
        self._row_terms = np.column_stack([scales * self.row_depths, scales, row_offsets])
        self._column_terms = np.zeros((2, 3, camera.width), np.float32)
        self._column_terms[1, 2] = 1

    def render(
        self, x: float, y: float, directions: FloatArray, max_depth: float, output: Image
    ) -> None:
        """Render the view from (x, y), in m from the texture's origin, into `output`.

        Rows beyond `max_depth` are skipped, because the walls occlude them.
        """
        visible_rows = (self.row_depths <= max_depth).nonzero()[0]
        if visible_rows.size:
            rows, column_terms = slice(visible_rows[0], visible_rows[-1] + 1), self._column_terms
            column_terms[:, 0], column_terms[0, 1], column_terms[1, 1] = directions, x, y
            texture_columns, texture_rows = self._row_terms[rows] @ column_terms
            self._texture.sample(texture_columns, texture_rows, output[rows])


class VerticalSurface:
    """The walls, or the sides of one box, with their texture atlas."""

    def __init__(self, segments: WallSegments, atlas: Image) -> None:
        self.segments = segments
        self._atlas_offsets = get_atlas_offsets(segments)
        self._texture = Mipmap(atlas, TEXELS_PER_METER)

    def render(
        self, hits: RayHits, row_terms: FloatArray, columns: slice, camera: PinholeCamera
    ) -> Image:
        """Render `columns` as if the surface had infinite height. A row term is (slope, 1)."""
        depths, indices = hits.distance[columns], hits.segment_index[columns]
        footprints = depths * (WALL_FOOTPRINT_FACTOR / camera.focal_length)
        scales, row_offsets = self._texture.select_levels(footprints)
        segment_distances = hits.segment_fraction[columns] * self.segments.lengths[indices]
        texture_columns = (self._atlas_offsets[indices] + segment_distances) * scales
        horizon_rows = (camera.mount_height + TEXTURE_MARGIN) * scales + row_offsets
        texture_rows = row_terms @ np.array([depths * scales, horizon_rows])
        return self._texture.sample(
            texture_columns[None].repeat(len(row_terms), axis=0), texture_rows
        )


class Layer(NamedTuple):
    surface: VerticalSurface
    hits: RayHits
    mask: Image  # 1 at the pixels that the surface covers


class Renderer:
    """Renders a building from any camera pose, with the painter's algorithm for the boxes."""

    def __init__(
        self, building: BuildingSpec, materials: SceneMaterials, camera: PinholeCamera
    ) -> None:
        self._camera = camera
        self._materials = materials
        horizon_row, focal_length = camera.horizon_row, camera.focal_length
        column_slopes = ((camera.width - 1) / 2 - np.arange(camera.width)) / focal_length
        self._column_directions = np.array([np.ones(camera.width), column_slopes], np.float32)
        slopes = ((horizon_row - 0.5 - np.arange(camera.height)) / focal_length).astype(np.float32)
        self._row_terms = np.column_stack([slopes, np.ones_like(slopes)])
        self._ceiling = HorizontalSurface(
            Mipmap(materials.ceiling, TEXELS_PER_METER / LIGHT_MAP_SCALE),
            CEILING_HEIGHT - camera.mount_height,
            slopes[:horizon_row],
            camera,
        )
        self._floor = HorizontalSurface(
            Mipmap(materials.floor, TEXELS_PER_METER),
            camera.mount_height,
            slopes[horizon_row:],
            camera,
        )
        self._walls = VerticalSurface(building.walls, materials.walls)
        # Per row, the depth up to which its rays are between the bottom and the top of a surface.
        row_depths = np.concatenate([self._ceiling.row_depths, self._floor.row_depths])
        self._max_wall_depths = row_depths[:, None]
        self._boxes: list[tuple[Box, VerticalSurface, NDArray]] = []
        for box in building.boxes:
            self.add_box(box)

    def add_box(self, box: Box) -> None:
        mount_height = self._camera.mount_height
        max_depths = self._max_wall_depths.copy()
        height_ratio = (box.height - mount_height) / (CEILING_HEIGHT - mount_height)
        max_depths[: self._camera.horizon_row] *= height_ratio
        surface = VerticalSurface(box.segments, self._materials.generate_box_atlas(box))
        self._boxes.append((box, surface, max_depths))

    def render(self, camera_pose: Pose) -> Image:
        """Return the view from `camera_pose` as BGRA."""
        camera, directions = self._camera, self._compute_ray_directions(camera_pose)
        image = np.empty((camera.height, camera.width, 4), np.uint8)
        x, y = camera_pose.x - self._materials.origin[0], camera_pose.y - self._materials.origin[1]
        layers = self._compute_layers(camera_pose, directions)
        max_depth = float(layers[0].hits.distance.max())
        self._ceiling.render(x, y, directions, max_depth, image[: camera.horizon_row])
        self._floor.render(x, y, directions, max_depth, image[camera.horizon_row :])
        for surface, hits, mask in layers:
            left, top, width, height = cv2.boundingRect(mask)
            if width:
                rows, columns = slice(top, top + height), slice(left, left + width)
                pixels = surface.render(hits, self._row_terms[rows], columns, camera)
                cv2.copyTo(pixels, mask[rows, columns], image[rows, columns])
        return image

    def render_floor_mask(self, camera_pose: Pose) -> NDArray[np.bool_]:
        """Return which pixels of `render` show the floor."""
        layers = self._compute_layers(camera_pose, self._compute_ray_directions(camera_pose))
        floor_mask = ~np.any([layer.mask for layer in layers], 0)
        floor_mask[: self._camera.horizon_row] = False
        return floor_mask

    def _compute_ray_directions(self, camera_pose: Pose) -> FloatArray:
        cos, sin = math.cos(camera_pose.heading), math.sin(camera_pose.heading)
        return np.array([[cos, -sin], [sin, cos]], np.float32) @ self._column_directions

    def _compute_layers(self, camera_pose: Pose, directions: FloatArray) -> list[Layer]:
        """Return the layer of the walls, then those of the visible boxes from far to near."""
        wall_hits = self._walls.segments.cast_rays(camera_pose.x, camera_pose.y, directions)
        wall_mask = (wall_hits.distance < self._max_wall_depths).view(np.uint8)
        layers = [Layer(self._walls, wall_hits, wall_mask)]
        cos, sin = math.cos(camera_pose.heading), math.sin(camera_pose.heading)
        frustum_slope = self._camera.width / 2 / self._camera.focal_length
        visible_boxes = []
        for box, surface, max_depths in self._boxes:
            x, y, radius = box.center.x - camera_pose.x, box.center.y - camera_pose.y, box.radius
            depth, left_offset = x * cos + y * sin, y * cos - x * sin
            if abs(left_offset) - radius < (depth + radius) * frustum_slope:
                columns = self._get_bounding_columns(depth, left_offset, radius)
                if depth - radius < wall_hits.distance[columns].max(initial=0):
                    visible_boxes.append((depth, surface, max_depths))
        for _, surface, max_depths in sorted(visible_boxes, key=lambda entry: -entry[0]):
            hits = surface.segments.cast_rays(camera_pose.x, camera_pose.y, directions)
            depths = np.where(hits.distance < wall_hits.distance, hits.distance, np.inf)
            layers.append(Layer(surface, hits, (depths < max_depths).view(np.uint8)))
        return layers

    def _get_bounding_columns(self, depth: float, left_offset: float, radius: float) -> slice:
        """Return a range of columns that contains a circle given in the camera frame, in m."""
        if depth <= radius:
            return slice(None)
        focal_length = self._camera.focal_length
        center = self._camera.width / 2 - focal_length * left_offset / depth
        half_width = focal_length * radius * (1 + abs(left_offset) / depth) / (depth - radius) + 1
        return slice(max(0, int(center - half_width)), max(0, int(center + half_width) + 1))

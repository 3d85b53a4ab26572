"""Renders a scene through a lens, and adds the soft lighting that MuJoCo's renderer lacks."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from robot_core.data_types import Pose
from robot_sim.rooms.lens import FloatArray, Lens, Viewpoint
from robot_sim.rooms.mujoco_loader import get_opengl_context, load_mujoco
from robot_sim.rooms.scene_builder import FLOOR_GROUP, LIGHT_COUNT, Scene, Surface

NEAR_CLIP, FAR_CLIP = 0.01, 60.0  # m
SHADOW_HALF_WIDTH = 4.0  # m around the shadow-casting light, which follows the camera
SHADOW_MAP_SIZE = 1024  # px
LIGHT_DISTANCE = 2.0  # m from the floor, along the light's direction
GLOSSY_PROBABILITY = 0.5
REFLECTANCE_RANGE = (0.08, 0.45)
MAX_ANISOTROPY = 8.0
MAP_RESOLUTION = 0.025  # m per pixel of the light map
MAP_MARGIN = 0.5  # m
OCCLUSION_HEIGHT = 0.12  # m over which a contact shadow fades by a factor of e


@dataclass(frozen=True)
class RenderedView:
    levels: FloatArray  # (height, width, BGR), on a scale of 0..255 but not clipped
    floor_coverage: NDArray[np.uint8]  # (height, width), 0..255; empty unless it was requested


class SceneRenderer:
    """Renders `scene` at `size` (width, height in px) before the lens resamples it."""

    def __init__(self, scene: Scene, size: tuple[int, int], rng: np.random.Generator) -> None:
        self._mujoco = mujoco = load_mujoco()
        self._scene, self._size, self._rng = scene, size, rng
        self._model = model = scene.model
        model.stat.extent = 1
        model.vis.global_.offwidth, model.vis.global_.offheight = size
        model.vis.quality.offsamples, model.vis.quality.shadowsize = 0, SHADOW_MAP_SIZE
        model.vis.quality.numslices, model.vis.quality.numstacks = 16, 8
        model.vis.quality.numquads = 1
        model.vis.map.znear, model.vis.map.zfar = NEAR_CLIP, FAR_CLIP
        model.vis.map.shadowclip = SHADOW_HALF_WIDTH
        self._data = mujoco.MjData(model)
        self._visual_scene = mujoco.MjvScene(model, model.ngeom)
        self._visual_scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = False
        self._options, self._free_camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._viewport = mujoco.MjrRect(0, 0, *size)
        get_opengl_context().make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._enable_anisotropic_filtering()
        self._map_origin = np.array(scene.floor.bounds[:2]) - MAP_MARGIN
        self._occupancy = self._draw_occupancy()
        self.sample_lighting()

    def close(self) -> None:
        self._context.free()

    def shuffle_materials(self) -> None:
        """Exchange the materials of each kind, which is much faster than building a new scene."""
        permutation = np.arange(self._model.nmat)
        for ids in self._scene.material_ids.values():
            permutation[ids] = self._rng.permutation(ids)
        self._model.geom_matid[:] = permutation[self._model.geom_matid]

    def sample_lighting(self) -> None:
        """Draw the lights, the pools of light, the contact shadows and the floor's gloss."""
        model, rng = self._model, self._rng
        model.vis.headlight.ambient[:] = rng.uniform(0.2, 0.5)
        model.vis.headlight.diffuse[:] = rng.uniform(0, 0.2)
        model.vis.headlight.specular[:] = 0
        directions = rng.normal(0, 1, (LIGHT_COUNT, 3))
        directions[:, 2] = -rng.uniform(0, 1, LIGHT_COUNT)
        directions[0, 2] = -rng.uniform(1, 4)
        model.light_dir[:] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        intensities = rng.uniform(0, 0.3, (LIGHT_COUNT, 1))
        model.light_diffuse[:] = intensities * rng.uniform(0.85, 1.15, (LIGHT_COUNT, 3))
        model.light_specular[:] = 2 * intensities
        model.mat_reflectance[:] = 0
        self._reflectance = rng.uniform(*REFLECTANCE_RANGE) * (rng.random() < GLOSSY_PROBABILITY)
        model.mat_reflectance[model.geom_matid[0]] = self._reflectance
        model.mat_emission[self._scene.material_ids[Surface.WALL]] = rng.uniform(0, 0.15)
        height, width = self._occupancy.shape
        cell_count = rng.uniform(0.5, 2.0) / MAP_RESOLUTION
        grid_shape = (2 + int(height / cell_count), 2 + int(width / cell_count))
        grid = np.exp(rng.normal(0, rng.uniform(0.05, 0.35), grid_shape)).astype(np.float32)
        pools = cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)
        kernel_size = (2 * int(rng.integers(1, 7)) + 1,) * 2
        occlusion = cv2.GaussianBlur(self._occupancy, kernel_size, 0) * rng.uniform(0.1, 0.8)
        self._light_map = cv2.merge([pools, occlusion])

    def move_body(self, name: str, pose: Pose) -> None:
        index, angle = self._model.body(name).mocapid[0], pose.heading / 2
        self._data.mocap_pos[index] = (pose.x, pose.y, 0)
        self._data.mocap_quat[index] = (math.cos(angle), 0, 0, math.sin(angle))

    def render_view(self, viewpoint: Viewpoint, lens: Lens, annotate: bool = False) -> RenderedView:
        """Render one view.

        With `annotate`, two more passes give the floor's coverage of each pixel, and blur the
        reflections and shadows on the floor by a random amount.
        """
        half_extent = lens.rays[-1, -1, :2] * 1.01
        self._update_visual_scene(viewpoint, *half_extent.tolist())
        # OpenGL's rows run upward.
        pixels = (lens.rays[..., :2] / half_extent * (1, -1) + 1) * self._size / 2 - 0.5
        lens_map: Any = pixels.astype(np.float32)
        depth_buffer = np.empty(self._size[::-1], np.float32)
        rgb = self._render_pass(depth_buffer, SHADOW=True, REFLECTION=self._reflectance > 0)
        levels = cv2.remap(rgb, lens_map, None, cv2.INTER_LINEAR).astype(np.float32)
        coverage: Any = np.empty((0, 0), np.uint8)
        if annotate:
            coverage = cv2.remap(self._render_floor_mask(), lens_map, None, cv2.INTER_LINEAR)
            matte = cv2.remap(self._render_pass(), lens_map, None, cv2.INTER_LINEAR)
            levels = self._soften_floor(levels, matte.astype(np.float32), coverage)
        inverse_depths = cv2.remap(depth_buffer, lens_map, None, cv2.INTER_NEAREST)
        depths = NEAR_CLIP * FAR_CLIP / (NEAR_CLIP + inverse_depths * (FAR_CLIP - NEAR_CLIP))
        gains = self._compute_light_gains(viewpoint, lens.rays * depths[..., None])
        return RenderedView(cv2.cvtColor(levels, cv2.COLOR_RGB2BGR) * gains[..., None], coverage)

    def _update_visual_scene(
        self, viewpoint: Viewpoint, half_width: float, half_height: float
    ) -> None:
        """Set the geoms, the lights and a frustum with those half extents at unit distance."""
        mujoco, model, data = self._mujoco, self._model, self._data
        _, down, forward = viewpoint.axes
        shadow_center = (viewpoint.position + forward * SHADOW_HALF_WIDTH / 2) * (1, 1, 0)
        mujoco.mj_kinematics(model, data)
        data.light_xdir[:] = model.light_dir
        data.light_xpos[:] = shadow_center - LIGHT_DISTANCE * model.light_dir
        category = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._free_camera, category, self._visual_scene
        )
        self._visual_scene.lights[0].dir[:] = forward  # the headlight
        for eye in self._visual_scene.camera:
            eye.pos[:], eye.forward[:], eye.up[:] = viewpoint.position, forward, -down
            eye.frustum_near, eye.frustum_far = NEAR_CLIP, FAR_CLIP
            eye.frustum_bottom, eye.frustum_top = -half_height * NEAR_CLIP, half_height * NEAR_CLIP
            eye.frustum_center, eye.frustum_width = 0, half_width * NEAR_CLIP

    def _render_pass(self, depth_buffer: Any = None, **flags: bool) -> NDArray[np.uint8]:
        mujoco = self._mujoco
        for name in ("SHADOW", "REFLECTION", "SEGMENT", "IDCOLOR"):
            flag = getattr(mujoco.mjtRndFlag, f"mjRND_{name}")
            self._visual_scene.flags[flag] = flags.get(name, False)
        rgb = np.empty((*self._size[::-1], 3), np.uint8)
        mujoco.mjr_render(self._viewport, self._visual_scene, self._context)
        mujoco.mjr_readPixels(rgb, depth_buffer, self._viewport, self._context)
        return rgb

    def _render_floor_mask(self) -> NDArray[np.uint8]:
        """Return 255 where the floor or a decal is visible. A geom's colour is its index + 1."""
        colors = self._render_pass(SEGMENT=True, IDCOLOR=True)
        values = np.where(self._model.geom_group == FLOOR_GROUP, 255, 0).astype(np.uint8)
        color_ids = colors[..., 0] + (colors[..., 1].astype(np.uint16) << 8)
        return np.pad(values, (1, 0)).take(color_ids, mode="clip")

    def _soften_floor(self, levels: Any, matte: Any, coverage: Any) -> Any:
        """Blur the difference from the `matte` render on the floor, as a rough surface does."""
        rng = self._rng
        weights = cv2.cvtColor(coverage, cv2.COLOR_GRAY2BGR).astype(np.float32) / 255
        effects = (levels - matte) * weights
        if self._reflectance:
            # Lamps are brighter than the renderer's range, and so are their reflections.
            lamp_fractions = np.clip(effects / (255 * self._reflectance) * 5 - 4, 0, 1)
            softened = effects * (1 + rng.uniform(0, 4) * lamp_fractions)
        else:
            softened = effects
        sigma = rng.uniform(0.3, 2.5)
        softened = cv2.GaussianBlur(softened, (0, 0), sigma, sigmaY=sigma * rng.uniform(1, 3))
        return levels - effects + softened * weights

    def _compute_light_gains(self, viewpoint: Viewpoint, camera_points: Any) -> Any:
        """Return the light map's gain at each of `camera_points`, (height, width, 3) in m."""
        transform = np.column_stack([viewpoint.axes.T, viewpoint.position])
        transform[:2, 3] -= self._map_origin
        transform[:2] /= MAP_RESOLUTION
        columns, rows, heights = cv2.split(cv2.transform(camera_points, transform))
        pools, occlusion = cv2.split(
            cv2.remap(
                self._light_map, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
        )
        return pools * (1 - occlusion * np.exp(-np.abs(heights) / OCCLUSION_HEIGHT))

    def _draw_occupancy(self) -> FloatArray:
        """Return a top view that is 0 on open floor, and 1 under furniture and behind walls."""
        floor = self._scene.floor
        extent = np.array(floor.bounds[2:]) + MAP_MARGIN - self._map_origin
        occupancy = np.ones((extent[::-1] / MAP_RESOLUTION).astype(int), np.float32)
        outlines = (floor.exterior, *floor.interiors, *self._scene.footprints)
        for index, outline in enumerate(outlines):
            points = (shapely.get_coordinates(outline) - self._map_origin) / MAP_RESOLUTION
            cv2.fillPoly(occupancy, [points.round().astype(np.int32)], float(index > 0))
        return occupancy

    def _enable_anisotropic_filtering(self) -> None:
        """Keep the floor's texture sharp at the grazing angles of a low camera."""
        from OpenGL import GL

        if b"llvmpipe" in GL.glGetString(GL.GL_RENDERER):  # it renders ten times slower with it
            return
        is_2d = self._model.tex_type == self._mujoco.mjtTexture.mjTEXTURE_2D
        for texture_id in self._context.texture[: self._model.ntex][is_2d]:
            GL.glBindTexture(GL.GL_TEXTURE_2D, int(texture_id))
            GL.glTexParameterf(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MAX_ANISOTROPY, MAX_ANISOTROPY)

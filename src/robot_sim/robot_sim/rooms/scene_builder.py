"""Collects the surfaces and solids of a scene, and compiles them to a MuJoCo model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from robot_core.data_types import Pose
from robot_sim.rooms import texture_library as textures
from robot_sim.rooms.furniture_library import Mesh
from robot_sim.rooms.mujoco_loader import load_mujoco
from robot_sim.rooms.texture_library import Image

Vector = Sequence[float] | NDArray[np.float64]

FLOOR_GROUP, OBSTACLE_GROUP = 0, 1  # MuJoCo geom groups
FLOOR_HALF_SIZE = 45.0  # m
DECAL_SPACING = 0.0004  # m between layers of rugs and tape
LIGHT_COUNT = 3  # directional; the first casts shadows


class Surface(Enum):
    """A kind of material. A scene has MATERIAL_COUNTS[kind] materials of each."""

    FLOOR = auto()
    WALL = auto()
    PICTURE = auto()
    OBJECT = auto()
    PAINT = auto()
    LAMP = auto()


MATERIAL_COUNTS = {
    Surface.FLOOR: 10,
    Surface.WALL: 10,
    Surface.PICTURE: 6,
    Surface.OBJECT: 24,
    Surface.PAINT: 12,
    Surface.LAMP: 1,
}


@dataclass(frozen=True)
class Scene:
    """A compiled scene. Geom 0 is the floor.

    Attributes:
        floor: The area between the walls.
        footprints: The outlines of what stands on the floor.
        material_ids: The model's materials of each kind.
    """

    model: Any
    floor: shapely.Polygon
    footprints: tuple[shapely.Geometry, ...]
    material_ids: dict[Surface, list[int]]


class SceneBuilder:
    """Builds a scene on `floor`, with materials drawn from `photographs` and `pictures`.

    Sizes are full lengths in m. Nothing collides: the backends compute motion and contacts.
    """

    def __init__(
        self,
        floor: shapely.Polygon,
        photographs: Sequence[Image],
        pictures: Sequence[Image],
        rng: np.random.Generator,
    ) -> None:
        self.floor, self.rng = floor, rng
        self.footprints: list[shapely.Geometry] = []
        self._photographs, self._pictures = photographs, pictures
        self._mujoco = mujoco = load_mujoco()
        self._spec = spec = mujoco.MjSpec()
        spec.default.geom.contype = spec.default.geom.conaffinity = 0
        spec.default.geom.group = OBSTACLE_GROUP
        for surface, count in MATERIAL_COUNTS.items():
            for index in range(count):
                self._add_material(surface, f"{surface.name}{index}")
        for index in range(LIGHT_COUNT):
            spec.worldbody.add_light(
                type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=index == 0
            )
        center = Pose(floor.centroid.x, floor.centroid.y, rng.integers(2) * math.pi / 2)
        self.add_decal(center, 2 * FLOOR_HALF_SIZE, 2 * FLOOR_HALF_SIZE, "FLOOR0", layer=0)

    def sample_material(self, *surfaces: Surface) -> str:
        """Return the name of a random material of one of `surfaces`."""
        surface = surfaces[self.rng.integers(len(surfaces))]
        first_index = 1 if surface is Surface.FLOOR else 0  # FLOOR0 is the floor's own
        return f"{surface.name}{self.rng.integers(first_index, MATERIAL_COUNTS[surface])}"

    def add_decal(self, pose: Pose, length: float, width: float, material: str, layer: int) -> None:
        """Add a flat rectangle that counts as floor. A higher `layer` covers a lower one."""
        geom = self._add_geom("PLANE", pose, layer * DECAL_SPACING, material)
        geom.size, geom.group = (length / 2, width / 2, max(length, width) / 4), FLOOR_GROUP

    def add_ceiling(self, pose: Pose, z: float, length: float, width: float, material: str) -> None:
        """Add a rectangle that faces down and casts no shadow."""
        geom = self._add_geom("PLANE", pose, z, material)
        geom.size = (length / 2, width / 2, max(length, width) / 4)
        geom.quat = (0, math.cos(pose.heading / 2), math.sin(pose.heading / 2), 0)

    def add_panel(self, pose: Pose, bottom: float, size: Vector, material: str) -> None:
        """Add an upright slab of `size` (length along the heading, thickness, height)."""
        length, thickness, height = size
        geom = self._add_geom("BOX", pose, bottom + height / 2, material)
        # A 2D texture maps without stretching only on the faces normal to the local z axis.
        geom.size = (length / 2, height / 2, thickness / 2)
        cos, sin = math.cos(pose.heading / 2), math.sin(pose.heading / 2)
        geom.quat = np.array([cos, cos, sin, sin]) / math.sqrt(2)

    def add_solid(
        self, shape: str, pose: Pose, bottom: float, size: Vector, material: str, body: str = ""
    ) -> None:
        """Add a BOX, CYLINDER or ELLIPSOID of `size`, to the world or to the movable `body`."""
        geom = self._add_geom(shape, pose, bottom + size[2] / 2, material, body)
        half_size = np.divide(size, 2)
        geom.size = (half_size[0], half_size[2], 0) if shape == "CYLINDER" else half_size

    def add_rod(self, start: Vector, end: Vector, diameter: float, material: str) -> None:
        geom = self._add_geom("CAPSULE", Pose(0, 0, 0), 0, material)
        geom.fromto, geom.size = (*start, *end), (diameter / 2, 0, 0)

    def add_mesh(self, mesh: Mesh, pose: Pose, bottom: float, scale: float, material: str) -> None:
        name = f"mesh{len(self._spec.meshes)}"
        self._spec.add_mesh(
            name=name,
            uservert=(mesh.vertices * scale).ravel().tolist(),
            userface=mesh.faces.ravel().tolist(),
            inertia=self._mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
        self._add_geom("MESH", pose, bottom, material).meshname = name

    def add_movable_body(self, name: str) -> None:
        self._spec.worldbody.add_body(name=name, mocap=True)

    def compile_scene(self) -> Scene:
        model = self._spec.compile()
        material_ids = {
            surface: [model.material(f"{surface.name}{index}").id for index in range(count)]
            for surface, count in MATERIAL_COUNTS.items()
        }
        return Scene(model, self.floor, tuple(self.footprints), material_ids)

    def _add_geom(self, shape: str, pose: Pose, z: float, material: str, body: str = "") -> Any:
        parent = self._spec.body(body) if body else self._spec.worldbody
        return parent.add_geom(
            type=getattr(self._mujoco.mjtGeom, f"mjGEOM_{shape}"),
            pos=(pose.x, pose.y, z),
            quat=(math.cos(pose.heading / 2), 0, 0, math.sin(pose.heading / 2)),
            material=material,
        )

    def _add_material(self, surface: Surface, name: str) -> None:
        mujoco, rng = self._mujoco, self.rng
        material = self._spec.add_material(name=name, specular=0, shininess=rng.uniform(0.1, 0.9))
        if surface is Surface.LAMP:
            material.emission = 1
            return
        if surface in (Surface.OBJECT, Surface.PAINT):
            material.specular = rng.random() ** 2
        if surface is Surface.PAINT:
            material.rgba = (*textures.sample_color(rng)[::-1], 1)
            return
        bgr, tile_size = self._sample_texture(surface)
        is_cube = surface is Surface.OBJECT
        texture = self._spec.add_texture(
            name=name,
            type=mujoco.mjtTexture.mjTEXTURE_CUBE if is_cube else mujoco.mjtTexture.mjTEXTURE_2D,
            width=bgr.shape[1],
            height=bgr.shape[0],
            nchannel=3,
        )
        texture.data = bgr[..., ::-1].tobytes()
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        if surface in (Surface.FLOOR, Surface.WALL):
            material.texuniform, material.texrepeat = True, (2 / tile_size, 2 / tile_size)

    def _sample_texture(self, surface: Surface) -> tuple[Image, float]:
        """Return a texture, and the length in m after which it repeats."""
        rng = self.rng
        kind, tile_size = rng.random(), math.exp(rng.uniform(math.log(0.25), math.log(1.8)))
        is_printed = surface is Surface.PICTURE or (surface is Surface.OBJECT and kind > 0.65)
        if is_printed and self._pictures and rng.random() < 0.6:
            picture = self._pictures[int(rng.integers(len(self._pictures)))]
            return textures.resize_texture(picture), tile_size
        if is_printed:
            return textures.generate_print_texture(rng), tile_size
        if surface is Surface.FLOOR and kind > 0.78:
            return textures.generate_carpet_texture(rng), tile_size / 3
        if kind < {Surface.FLOOR: 0.14, Surface.WALL: 0.6}.get(surface, 0.3):
            bgr = textures.generate_plain_texture(rng)
        else:
            photograph = self._photographs[int(rng.integers(len(self._photographs)))]
            bgr = textures.vary_texture(rng, photograph)
        if rng.random() < (0.25 if surface is Surface.FLOOR else 0.08):
            bgr = textures.generate_tile_texture(rng, bgr)
        return bgr, tile_size

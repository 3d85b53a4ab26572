"""Reads Sweet Home 3D furniture libraries (.sh3f) as simplified meshes and pictures."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_core.errors import UserError
from robot_core.progress import track_progress

CATALOG_ENTRY = "PluginFurnitureCatalog.properties"
MAX_MODEL_FILE_SIZE = 2_500_000  # bytes of OBJ text; larger models take too long to parse
SIZE_RANGE = (0.05, 2.6)  # m, of a model's longest side
MIN_HEIGHT = 0.04  # m; a flatter model, such as a rug, is no obstacle
GRID_CELL_COUNT = 36  # along each axis; the vertices within one cell are merged
MAX_PART_COUNT = 4  # the smaller materials of a model are merged into its last part
MIN_FACE_COUNT = 4
PICTURE_SIZE = 96  # px


@dataclass(frozen=True)
class Mesh:
    vertices: NDArray[np.float32]  # (vertices, xyz) in m
    faces: NDArray[np.int32]  # (triangles, 3) indices into `vertices`


@dataclass(frozen=True)
class FurnitureLibrary:
    """Models with one mesh per material, standing on the origin with z up, and their pictures."""

    models: tuple[tuple[Mesh, ...], ...] = ()
    pictures: tuple[NDArray[np.uint8], ...] = ()  # BGR: book covers, paintings, upholstery


def load_furniture_library(directory: Path) -> FurnitureLibrary:
    """Read every .sh3f file in `directory`. Raise UserError if there is none or one is damaged."""
    paths = sorted(directory.glob("*.sh3f"))
    if not paths:
        raise UserError(
            f"{directory} has no .sh3f file; install Debian's sweethome3d-furniture and name"
            " /usr/share/sweethome3d/furniture."
        )
    models: list[tuple[Mesh, ...]] = []
    pictures: list[NDArray[np.uint8]] = []
    for path in track_progress(paths, "Reading furniture", len(paths)):
        try:
            with zipfile.ZipFile(path) as archive:
                models += _read_models(archive)
                pictures += _read_pictures(archive)
        except (zipfile.BadZipFile, KeyError, ValueError, IndexError) as error:
            raise UserError(f"{path} is not a furniture library ({error}); remove it.") from None
    return FurnitureLibrary(tuple(models), tuple(pictures))


def _read_pictures(archive: zipfile.ZipFile) -> Iterator[NDArray[np.uint8]]:
    for name in archive.namelist():
        if name.lower().endswith((".jpg", ".jpeg")):
            bgr = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
            if bgr is not None:
                size = (PICTURE_SIZE, PICTURE_SIZE)
                yield np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8)


def _read_models(archive: zipfile.ZipFile) -> Iterator[tuple[Mesh, ...]]:
    catalog: dict[str, dict[str, str]] = defaultdict(dict)
    text = archive.read(CATALOG_ENTRY).decode("latin-1")
    for key, index, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", text, re.MULTILINE):
        catalog[index][key] = value
    for entry in catalog.values():
        name = entry.get("model", "").lstrip("/")
        if not name.endswith(".obj") or archive.getinfo(name).file_size > MAX_MODEL_FILE_SIZE:
            continue
        size = np.array([float(entry[key]) for key in ("width", "depth", "height")]) / 100
        if size[2] < MIN_HEIGHT or not SIZE_RANGE[0] <= size.max() <= SIZE_RANGE[1]:
            continue
        vertices, faces_by_part = _parse_obj(archive.read(name).decode("latin-1"))
        rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
        # OBJ has y up.
        vertices = (vertices @ rotation.reshape(3, 3).T)[:, [0, 2, 1]] * (1, -1, 1)
        unit_vertices = (vertices - vertices.min(axis=0)) / (np.ptp(vertices, axis=0) + 1e-9)
        parts = [_simplify_mesh(unit_vertices, faces, size) for faces in faces_by_part]
        if model := tuple(part for part in parts if len(part.faces) >= MIN_FACE_COUNT):
            yield model


def _parse_obj(text: str) -> tuple[NDArray[np.float64], list[NDArray[np.int32]]]:
    """Return the vertices, and the triangles of at most MAX_PART_COUNT groups of materials."""
    vertices: list[list[str]] = []
    faces_by_material: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    material = ""
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("v "):
            vertices.append(line.split()[1:4])
        elif line.startswith("usemtl"):
            material = line
        elif line.startswith("f "):
            numbers = [int(word.partition("/")[0]) for word in line.split()[1:]]
            first, *others = (n - 1 if n > 0 else n + len(vertices) for n in numbers)
            faces_by_material[material] += [
                (first, others[index], others[index + 1]) for index in range(len(others) - 1)
            ]
    groups = sorted(faces_by_material.values(), key=len, reverse=True)
    remainder = [face for group in groups[MAX_PART_COUNT - 1 :] for face in group]
    groups = [*groups[: MAX_PART_COUNT - 1], remainder]
    return np.array(vertices, float), [np.array(group, np.int32) for group in groups if group]


def _simplify_mesh(
    unit_vertices: NDArray[np.float64], faces: NDArray[np.int32], size: NDArray[np.float64]
) -> Mesh:
    """Merge the vertices in each grid cell of the unit cube, and scale the result to `size`."""
    corners = unit_vertices[faces.ravel()]
    cells = (corners * GRID_CELL_COUNT).astype(int) @ (GRID_CELL_COUNT + 1) ** np.arange(3)
    _, indices, counts = np.unique(cells, return_inverse=True, return_counts=True)
    centers = np.column_stack([np.bincount(indices, axis) / counts for axis in corners.T])
    merged = indices.reshape(-1, 3)
    merged = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
    merged = merged[np.unique(np.sort(merged, axis=1), axis=0, return_index=True)[1]]
    used, compact = np.unique(merged, return_inverse=True)
    vertices = (centers[used] - (0.5, 0.5, 0)) * size
    return Mesh(vertices.astype(np.float32), compact.reshape(-1, 3).astype(np.int32))

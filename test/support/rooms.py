"""Writes small texture and furniture libraries for the MuJoCo rooms."""

import zipfile

import cv2
import numpy as np

PYRAMID_OBJ = """v 0 0 0\nv 1 0 0\nv 1 0 1\nv 0 0 1\nv 0.5 1 0.5
f 1 2 3 4\nf 1/1 2/1 5/1\nf 2 3 5\nf 3 4 5\nf -2 -5 -1\n"""
CATALOG = "model#1=/pyramid.obj\nwidth#1=40\ndepth#1=30\nheight#1=50\n"  # cm


def write_textures(directory):
    directory.mkdir(exist_ok=True)
    for index, bgr in enumerate(np.random.default_rng(0).integers(40, 220, (30, 8, 8, 3))):
        cv2.imwrite(str(directory / f"{index}.png"), np.uint8(bgr))
    return directory


def write_furniture_library(directory):
    directory.mkdir(exist_ok=True)
    with zipfile.ZipFile(directory / "library.sh3f", "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", CATALOG)
        archive.writestr("pyramid.obj", PYRAMID_OBJ)
    return directory

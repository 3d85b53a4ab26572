"""Writes small Donkeycar tubs."""

import json

import cv2

from support.drives import render_post_image

STEER_VALUES = [index / 20 for index in range(12)]  # by record index; positive is left


def create_tub_record(image_directory, index, **fields):
    """Write the record's image, and return the record as JSON. `fields` override its values."""
    image_name = f"{index}_cam.jpg"
    image_directory.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(image_directory / image_name), render_post_image(0))
    action = {"user/angle": -STEER_VALUES[index], "user/throttle": 0.5, "user/mode": "user"}
    return json.dumps({"_index": index, "cam/image_array": image_name, **action, **fields})


def write_v2_tub(directory, times_ms, deleted_indices=(), modes=None):
    """Write a record for each of `times_ms`. `modes` maps record indices to Donkeycar modes."""
    lines = []
    for index, time_ms in enumerate(times_ms):
        fields = {"_timestamp_ms": time_ms, "user/mode": (modes or {}).get(index, "user")}
        lines.append(create_tub_record(directory / "images", index, **fields))
    (directory / "catalog_0.catalog").write_text("\n".join(lines) + "\n")
    catalogs = {"paths": ["catalog_0.catalog"], "deleted_indexes": list(deleted_indices)}
    (directory / "manifest.json").write_text(f"[]\n[]\n{{}}\n{{}}\n{json.dumps(catalogs)}\n")
    return directory

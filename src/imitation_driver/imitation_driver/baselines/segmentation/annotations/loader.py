"""Finds the annotated images in directories, in either annotation format."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from imitation_driver.baselines.segmentation.annotations.color_masks import (
    MaskStyle,
    get_pairing_key,
    is_mask_file,
    read_color_mask,
)
from imitation_driver.baselines.segmentation.annotations.image_files import IMAGE_SUFFIXES
from imitation_driver.baselines.segmentation.annotations.labelme import read_labelme
from imitation_driver.baselines.segmentation.dataset import (
    LabeledImage,
    SegmentationDataset,
    create_dataset,
)
from robot_core.errors import UserError
from robot_core.progress import log_progress, track_progress

FLOOR_LABEL = "floor"
LABELME_SUFFIX = ".json"


def load_annotations(
    directories: Sequence[Path], floor_labels: Collection[str] = (FLOOR_LABEL,)
) -> SegmentationDataset:
    """Load the annotated images under `directories`, sorted by path.

    `floor_labels` are the LabelMe labels that mean floor.
    """
    dataset = create_dataset(_read_labeled_images(directories, floor_labels))
    if not len(dataset):
        raise UserError(
            f"{directories[0]} holds no labels; give a directory of LabelMe .json files, or of"
            " images that each have a NAME_mask.png."
        )
    if not dataset.masks.any():
        raise UserError(
            f"No image in {directories[0]} has any floor; paint it red or white, label its"
            f" polygons '{FLOOR_LABEL}', or give their label with --label."
        )
    row_coverage = dataset.masks.mean(axis=(0, 2))
    if row_coverage[0] > row_coverage[-1]:
        raise UserError(
            f"The floor in {directories[0]} is mostly at the top of the images; paint the floor"
            " red or white, and not the walls, or rotate the images upright."
        )
    return dataset


def _read_labeled_images(
    directories: Sequence[Path], floor_labels: Collection[str]
) -> Iterator[LabeledImage]:
    unique_paths = {
        path.resolve(): path for directory in directories for path in _list_files(directory)
    }
    images_by_key: dict[str, list[Path]] = defaultdict(list)
    annotation_paths = []
    for path in sorted(unique_paths.values()):
        if path.suffix.lower() == LABELME_SUFFIX or is_mask_file(path):
            annotation_paths.append(path)
        else:
            images_by_key[get_pairing_key(path)].append(path)
    first_mask_paths: dict[tuple[Path, MaskStyle | None], Path] = {}  # by directory and style
    for path in track_progress(annotation_paths, "Reading labels", len(annotation_paths)):
        if path.suffix.lower() != LABELME_SUFFIX:
            image_path = _select_image(path, images_by_key[get_pairing_key(path)])
            masked_image = read_color_mask(image_path, path)
            first_mask_paths.setdefault((path.parent, masked_image.style), path)
            color_path, binary_path = (
                first_mask_paths.get((path.parent, style)) for style in MaskStyle
            )
            if color_path and binary_path:
                raise UserError(
                    f"White is floor in {binary_path}, but not in the red and blue {color_path};"
                    " use one style of mask per directory."
                )
            yield masked_image
        elif labeled_image := read_labelme(path, floor_labels):
            yield labeled_image
        else:
            log_progress(f"Skipped {path}, which has no LabelMe shapes.")


def _list_files(directory: Path) -> Iterator[Path]:
    """Yield the images and JSON files under `directory`, except hidden ones."""
    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory; give the one that holds the labels.")
    for path in directory.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        is_supported = path.suffix.lower() in (LABELME_SUFFIX, *IMAGE_SUFFIXES)
        if is_supported and path.is_file() and not is_hidden:
            yield path


def _select_image(mask_path: Path, candidates: Sequence[Path]) -> Path:
    """Return the candidate in the mask's directory, or else in its parent, or else in a sibling."""
    directory, parent = mask_path.parent, mask_path.parent.parent
    matches = (
        [path for path in candidates if path.parent == directory]
        or [path for path in candidates if path.parent == parent]
        or [path for path in candidates if path.parent.parent == parent]
    )
    if not matches:
        raise UserError(f"{mask_path} has no image of the same name; put one in its directory.")
    if len(matches) > 1:
        raise UserError(
            f"{mask_path} could belong to {matches[0]} or {matches[1]}; rename one of them."
        )
    return matches[0]

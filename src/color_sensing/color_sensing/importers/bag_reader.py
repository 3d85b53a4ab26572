"""Reads colour readings and their labels from a bag."""

import itertools
from pathlib import Path

import numpy as np

from color_sensing.exposure import Exposure
from color_sensing.samples import ReadingLog, ReadingMetadata
from color_sensing.surface_filter import find_initial_surface
from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.errors import UserError
from robot_core.serialization import create_status_codec
from robot_core.status.base import NodeStatus
from robot_core.status.classifier import ClassifierStatus


class _CollectionStatus(NodeStatus):
    """The one key of ClassifierStatus that labels readings.

    A status that fails to decode is dropped, which would mislabel the readings after it. So the
    other keys are not required.
    """

    NODE_NAME = ClassifierStatus.NODE_NAME

    collecting: str = ""


_COLLECTION_STATE = topics.Topic(
    topics.COLOR_STATE.name, create_status_codec(_CollectionStatus), topics.COLOR_STATE.qos
)


def read_bag(path: Path) -> ReadingLog:
    """Return one row per sensor and reading. Rows recorded during `color collect` are labelled."""
    bag = Bag(path)
    readings = [item for item in bag.read_topic(topics.COLOR_RAW) if item[0] not in bag.exclusions]
    if not readings:
        raise UserError(f"{path} holds no {topics.COLOR_RAW.name}; record a robot that has it.")
    times = [time for time, _ in readings]
    infos = list(bag.read_topic(topics.ROBOT_INFO)) if bag.read_robot_info() else []
    exposures: list[Exposure | None] = [Exposure.from_config(info.robot.color) for _, info in infos]
    exposures = exposures or [None]
    info_indices = np.maximum(np.searchsorted([time for time, _ in infos], times, "right") - 1, 0)
    statuses = list(bag.read_topic(_COLLECTION_STATE))
    labels = ["", *(status.collecting for _, status in statuses)]
    label_indices = np.searchsorted([time for time, _ in statuses], times, "right")
    simulated = bool(infos) and infos[0][1].simulated
    metadata = []
    for (label, _), group in itertools.groupby(
        zip(readings, label_indices, info_indices, strict=True),
        key=lambda item: (labels[item[1]], len(item[0][1].counts)),
    ):
        items = list(group)
        mask = find_initial_surface([reading for (_, reading), _, _ in items])
        metadata += [
            ReadingMetadata(label if is_initial else "", str(sensor), exposures[index], simulated)
            for (_, _, index), row in zip(items, mask, strict=True)
            for sensor, is_initial in enumerate(row)
        ]
    counts = np.vstack([reading.counts for _, reading in readings]).astype(float)
    return ReadingLog(counts, metadata, ("skipped its damaged part",) if bag.damaged else ())

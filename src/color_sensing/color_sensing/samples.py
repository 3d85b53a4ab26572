"""Colour readings as parsed from a file, and grouped by colour."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from color_sensing.exposure import Exposure

FloatArray = NDArray[np.float64]

CHANNELS = ("red", "green", "blue", "clear")


@dataclass(frozen=True, slots=True)
class SampleSet:
    """Readings of one colour from one file or sensor, in recording order."""

    name: str  # of the colour
    counts: FloatArray  # (readings, RGB or RGBC)
    exposure: Exposure | None = None
    simulated: bool = False


@dataclass(frozen=True, slots=True)
class ReadingMetadata:
    """What a file states about one reading. An empty string or None means that it is unknown."""

    color_name: str = ""
    sensor_id: str = ""
    exposure: Exposure | None = None
    simulated: bool = False


@dataclass(frozen=True, slots=True)
class LogExample:
    """The first reading of a text log, to show the user how it was parsed."""

    layout: str  # equal for files that were parsed in the same way
    line_number: int
    text: str
    counts: tuple[float, ...]

    def __str__(self) -> str:
        counts = ", ".join(
            f"{c[0].upper()}={n:g}" for c, n in zip(CHANNELS, self.counts, strict=False)
        )
        return f"line {self.line_number}: '{self.text}' is read as {counts}"


@dataclass(frozen=True, slots=True)
class ReadingLog:
    """Every reading of one file or bag, in order."""

    counts: FloatArray  # (readings, RGB or RGBC)
    metadata: list[ReadingMetadata]  # one per reading
    warnings: tuple[str, ...] = ()  # descriptions of the skipped input, for the user
    example: LogExample | None = None
    guessed_label_source: str = ""  # describes the text that gave the names, if it may hold others

    def group_by_metadata(self) -> dict[ReadingMetadata, list[int]]:
        """Return the row indices of the readings for each distinct metadata value."""
        groups: dict[ReadingMetadata, list[int]] = {}
        for metadata, run in itertools.groupby(enumerate(self.metadata), lambda pair: pair[1]):
            groups.setdefault(metadata, []).extend(row_index for row_index, _ in run)
        return groups

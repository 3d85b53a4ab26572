"""Buffers live readings of one colour, and writes them to a new CSV file."""

import csv
import itertools
from pathlib import Path

import numpy as np

from color_sensing.calibration import validation
from color_sensing.color_names import normalize_color_name
from color_sensing.exposure import Exposure
from color_sensing.samples import CHANNELS
from color_sensing.surface_filter import find_initial_surface
from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import ColorReading
from robot_core.errors import UserError
from robot_core.file_io import atomic_write, check_writable

CSV_FORMAT_VERSION = 1
HEADER = ("color", "sensor", *CHANNELS, "integration_ms", "gain", "simulated", "rovuno_format")
MAX_READINGS = 50_000  # ten minutes at the default rate
KEEPALIVE_TIMEOUT = 2.0  # s


class SampleCollector:
    """The caller appends to `readings`, which must all be taken with `sensor_config`.

    Attributes:
        deadline: The steady time in seconds at which the caller must end the collection.
    """

    def __init__(
        self,
        label: str,
        output_directory: Path,
        sensor_config: ColorSensorConfig,
        simulated: bool,
        deadline: float,
    ) -> None:
        try:
            self.color_name = normalize_color_name(label)
        except ValueError as error:
            raise UserError(f"The label {error}.") from None
        check_writable(output_directory / f"{self.color_name}-1.csv")
        self.readings: list[ColorReading] = []
        self.deadline = deadline
        self._confirmed_count: int | None = None  # readings at the last keepalive
        self._output_directory = output_directory
        self._sensor_config = sensor_config
        self._is_simulated = simulated

    def renew(self, now: float) -> None:
        """Handle a keepalive, which confirms that the client has supervised all readings so far."""
        self.deadline, self._confirmed_count = now + KEEPALIVE_TIMEOUT, len(self.readings)

    def discard_unconfirmed_readings(self) -> bool:
        """Drop the readings after the last keepalive. Return False if there was no keepalive."""
        self.readings = self.readings[: self._confirmed_count]
        return self._confirmed_count is not None

    def get_warnings(self) -> list[str]:
        counts = np.array([reading.counts for reading in self.readings])
        warnings = validation.find_warnings(counts, self._sensor_config, is_white=False)
        if excluded_count := (counts.any(2) & ~find_initial_surface(self.readings)).sum():
            warnings.append(
                f"Left out {excluded_count} of {counts.any(2).sum()} readings, which show another"
                f" surface than the first; keep every sensor over {self.color_name} from the start."
            )
        return warnings

    def save(self) -> Path:
        """Write the initial surface's readings to the first unused COLOUR-N.csv, and return it."""
        if not any(reading.counts.any() for reading in self.readings):
            raise UserError("No colour readings arrived; check the sensors with `rovuno doctor`.")
        exposure = Exposure.from_config(self._sensor_config)
        constant_cells = (
            f"{exposure.integration * 1000:g}",
            self._sensor_config.gain,
            int(self._is_simulated),
            CSV_FORMAT_VERSION,
        )
        rows = [
            (self.color_name, sensor, *self.readings[index].counts[sensor], *constant_cells)
            for index, sensor in np.argwhere(find_initial_surface(self.readings))
        ]
        if not rows:
            raise UserError(
                f"The surface changed at once; put every sensor over {self.color_name}, and then"
                " collect it."
            )
        paths = (self._output_directory / f"{self.color_name}-{n}.csv" for n in itertools.count(1))
        path = next(path for path in paths if not path.exists())
        with (
            atomic_write(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file).writerows([HEADER, *rows])
        return path

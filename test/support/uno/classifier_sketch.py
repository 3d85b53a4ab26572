"""Runs the classify_alone example sketch in the emulator, and compares its labels to the host's."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from color_sensing import arduino_export
from color_sensing.calibration.correction import compute_correction
from color_sensing.exposure import Exposure
from color_sensing.model import load_model
from robot_bridge.firmware import configure
from robot_bringup.resources import COLOR_MODEL, FIRMWARE_DIRECTORY
from robot_core.config.robot import ColorSensorConfig
from support.uno import builds
from support.uno.chip import Chip
from support.uno.devices import ColorSensor

INT16_MAX, UINT16_MAX = 32767, 65535
# The integration time is long enough for white's counts to exceed INT16_MAX.
SENSOR_CONFIG = ColorSensorConfig(count=1, integration=0.1536, gain=16)


@dataclass(frozen=True)
class LabelComparison:
    agreement: float  # fraction of the readings with equal labels
    large_reading_count: int  # readings with a count over INT16_MAX
    labels: set[str]  # the distinct labels that the Uno printed
    time_per_reading: float  # s, including the serial output


def generate_counts(model, reading_count, seed):
    """Return RGBC counts of solid colours and edges in varied light. A tenth are uniform noise."""
    rng = np.random.default_rng(seed)
    scale, offset = compute_correction(model, None, Exposure.from_config(SENSOR_CONFIG))
    class_means = (np.array(model.class_means) - offset[0]) / scale[0]
    first, second = class_means[rng.integers(len(class_means), size=(2, reading_count))]
    blend = np.maximum(rng.uniform(-1, 1, (reading_count, 1)), 0)
    brightness = rng.lognormal(0, 0.3, (reading_count, 1))
    illumination = brightness * rng.lognormal(0, 0.05, (reading_count, 4))
    counts = (first + blend * (second - first)) * illumination
    counts[::10] = rng.integers(UINT16_MAX + 1, size=counts[::10].shape)
    return counts.clip(0, UINT16_MAX).astype(int)


def compare_labels(reading_count, seed, model=None):
    """Compare the labels of `model`, by default the bundled one, on the bundled model's colours."""
    shipped_model = load_model(COLOR_MODEL)
    model, counts = model or shipped_model, generate_counts(shipped_model, reading_count, seed)
    with tempfile.TemporaryDirectory() as directory:
        header_path = Path(directory, "exported.h")
        header_path.write_text(arduino_export.render_header(model, SENSOR_CONFIG))
        sketch = configure.create_classifier_sketch(
            FIRMWARE_DIRECTORY / configure.EXAMPLE_NAME, header_path, Path(directory)
        )
        chip = Chip(
            builds.build_sketch(sketch),
            lambda address: [sensor] if address == ColorSensor.ADDRESS else [],
        )
    rows, output = counts.tolist(), bytearray()
    sensor = ScriptedColorSensor(chip, rows)
    while output.count(b"\n") < reading_count:
        chip.run(chip.time + 0.2)
        output += (chunk := chip.read())
        assert chunk, "the sketch printed nothing for 0.2 s"
    lines = [line.split(",") for line in output.decode().splitlines()[:reading_count]]
    assert [list(map(int, line[:4])) for line in lines] == rows
    assert (sensor.steps, sensor.gain) == (SENSOR_CONFIG.steps, SENSOR_CONFIG.gain)
    scale, offset = compute_correction(model, None, Exposure.from_config(SENSOR_CONFIG))
    expected = model.predict_labels(counts[:, : model.channel_count] * scale[0] + offset[0])
    labels = [line[4] for line in lines]
    return LabelComparison(
        agreement=np.equal(labels, expected).mean(),
        large_reading_count=int((counts > INT16_MAX).any(axis=1).sum()),
        labels=set(labels),
        time_per_reading=chip.time / reading_count,
    )


class ScriptedColorSensor(ColorSensor):
    """Returns the next of `rows` as soon as the sketch has cleared the interrupt flag."""

    def __init__(self, chip, rows):
        self._row_index = -1  # the sketch clears the flag once before it starts the sensor
        super().__init__(lambda: chip.time, lambda _: rows[self._row_index % len(rows)])

    def read(self):
        if self._cycle_end_time < math.inf:
            self._cycle_end_time = self._get_time()
        return super().read()

    def write(self, data):
        super().write(data)
        self._row_index += data[0] == self.CLEAR_INTERRUPT

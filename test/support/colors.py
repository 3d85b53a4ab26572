"""Synthetic colour readings, distributed around a real sensor's counts."""

import numpy as np

from color_sensing.exposure import Exposure
from color_sensing.samples import SampleSet
from robot_core.config.robot import ColorSensorConfig
from robot_sim.sensors.color_sensor import REFERENCE_COUNTS

SENSOR_CONFIG = ColorSensorConfig(integration=0.1032)  # the settings of REFERENCE_COUNTS
SURFACE_COUNTS = {name: np.array(counts, float) for name, counts in REFERENCE_COUNTS.items()}
YELLOW_COUNTS = np.array([9500.0, 7000, 1300, 18500])  # a colour that no model is trained on

# Of `generate_small_set`.
READINGS_PER_COLOR, READINGS_PER_PLACEMENT = 20, 4
# R, G and B of the reference tapes, and of eight invented colours between them.
COLOR_MEANS = (
    *(counts[:3] for counts in REFERENCE_COUNTS.values()),
    (9500, 7000, 1300), (8500, 2900, 1200), (3000, 1500, 2200), (8000, 3900, 3200),
    (3200, 1900, 900), (4200, 5800, 4400), (5000, 6500, 1700), (5200, 4200, 2500),
)  # fmt: skip
PLACEMENT_BRIGHTNESS_STD, PLACEMENT_CHANNEL_STD, NOISE_STD = 0.1, 0.03, 0.004  # of log counts
CLEAR_TO_RGB_RATIO = 1.03

BLOG_WEIGHTS = """\
white: {-17.197105, -0.007517, 0.033887, -0.040166, 0.010233}
black: {13.863546, -0.011893, -0.022478, -0.013213, 0.005284}
blue: {0.113073, -0.031746, -0.112839, 0.120412, 0.010445}
red: {-0.051582, 0.077581, -0.036699, 0.042285, -0.027792}
green: {-12.740958, -0.187098, 0.227913, -0.174424, 0.033591}
"""


def generate_noisy_counts(mean_counts, reading_count=60, seed=0):
    """Return (readings, channels), with 5% brightness noise and 2% noise per channel."""
    rng = np.random.default_rng([seed, int(np.sum(mean_counts))])
    brightness = rng.normal(1, 0.05, (reading_count, 1))
    channel_noise = rng.normal(1, 0.02, (reading_count, len(mean_counts)))
    return np.round(mean_counts * brightness * channel_noise)


def generate_samples(counts_by_color=SURFACE_COUNTS, seed=0):
    exposure = Exposure.from_config(SENSOR_CONFIG)
    return [
        SampleSet(name, generate_noisy_counts(counts, seed=seed), exposure)
        for name, counts in counts_by_color.items()
    ]


def generate_small_set(seed: int) -> list[SampleSet]:
    """Return synthetic samples of 13 colours, each placed under the sensor five times."""
    rng, placement_count = np.random.default_rng(seed), READINGS_PER_COLOR // READINGS_PER_PLACEMENT
    sample_sets = []
    for index, mean in enumerate(COLOR_MEANS):
        log_gains = rng.normal(0, PLACEMENT_BRIGHTNESS_STD, (placement_count, 1))
        log_gains = log_gains + rng.normal(0, PLACEMENT_CHANNEL_STD, (placement_count, 3))
        log_gains = np.repeat(log_gains, READINGS_PER_PLACEMENT, 0)
        rgb = mean * np.exp(rng.normal(log_gains, NOISE_STD))
        counts = np.column_stack([rgb, CLEAR_TO_RGB_RATIO * rgb.sum(1)]).round()
        sample_sets.append(SampleSet(f"color_{index}", counts))
    return sample_sets


def format_lines(counts, row_format="{},{},{},{}"):
    rows = np.asarray(counts, int).tolist()
    return "".join(row_format.format(*row) + "\n" for row in rows)


def write_sample_logs(directory):
    """Create `directory` with one serial monitor log per colour, and return it."""
    directory.mkdir()
    for sample_set in generate_samples():
        text = "Starting…\nFound sensor\n" + format_lines(sample_set.counts)
        (directory / f"{sample_set.name.title()}.txt").write_text(text, encoding="utf-8")
    return directory

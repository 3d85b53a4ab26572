"""A model of TCS34725 colour sensors. Its constants are true values, unknown to the software."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from robot_core.config.robot import INTEGRATION_STEP, ColorSensorConfig
from robot_sim.worlds.course import FLOOR_COLOR, SURFACE_COLORS

REFERENCE_COUNTS = {  # R, G, B and clear counts of a real sensor at REFERENCE_EXPOSURE
    "white": (10679, 8082, 4742, 24344),
    "black": (1833, 1645, 878, 4562),
    "red": (6349, 1349, 1059, 8498),
    "green": (1241, 2217, 1164, 4745),
    "blue": (1023, 1607, 1843, 4506),
}
WHITE_COUNTS = np.array(REFERENCE_COUNTS[FLOOR_COLOR], float)
REFERENCE_EXPOSURE = 0.103 * 16  # integration time in s, times gain
# A tolerance is a maximum relative error.
CLOCK_TOLERANCE = 0.05
GAIN_TOLERANCE = 0.2
CHANNEL_GAIN_TOLERANCE = 0.05
TAPE_REFLECTANCE_TOLERANCE = 0.1  # per channel; applied by `randomize_lighting`
MAX_DARK_COUNTS = 8
RELATIVE_NOISE_SIGMA = 0.02
# Brightness modulation from changes of ride height: amplitude, and frequency range in Hz.
BODY_VIBRATION = (0.10, 1.0, 4.0)  # common to all sensors
SENSOR_VIBRATION = (0.05, 4.0, 10.0)  # of each sensor
MAX_AMBIENT_LIGHT = 0.2  # fraction of WHITE_COUNTS; it is added whatever the surface
MAX_AMBIENT_RED_SHIFT = 0.3  # relative gain of red and loss of blue, or the reverse
MAX_AMBIENT_GREEN_SHIFT = 0.1
FLICKER_FREQUENCIES = (100.0, 120.0)  # Hz


@dataclass(frozen=True, slots=True)
class IntegrationWindow:
    """The interval over which a sensor integrated light, in s."""

    start_time: float
    end_time: float


@dataclass(frozen=True, slots=True)
class SineModulation:
    """The factor 1 + amplitude * sin(angular_frequency * time + phase)."""

    amplitude: float
    angular_frequency: float  # rad/s
    phase: float  # rad

    @classmethod
    def sample(
        cls, rng: Generator, amplitude: float, min_frequency: float, max_frequency: float
    ) -> Self:
        """Return a modulation with a random phase and a random frequency, in Hz."""
        angular_frequency = math.tau * rng.uniform(min_frequency, max_frequency)
        return cls(amplitude, angular_frequency, rng.uniform(0, math.tau))

    def compute_mean(self, window: IntegrationWindow) -> float:
        start = self.angular_frequency * window.start_time + self.phase
        end = self.angular_frequency * window.end_time + self.phase
        return 1 + self.amplitude * (math.cos(start) - math.cos(end)) / (end - start)


class ColorSensorModel:
    """The sensors, ambient light and tape reflectances of one run, sampled from `rng`.

    Attributes:
        cycle_period: The nominal time between two readings, in s.
    """

    def __init__(self, config: ColorSensorConfig, rng: Generator) -> None:
        def sample_factors(tolerance: float, *shape: int) -> NDArray[np.float64]:
            return 1 + rng.uniform(-tolerance, tolerance, shape)

        sensor_count = config.count
        self._rng = rng
        self._clock_factors = sample_factors(CLOCK_TOLERANCE, sensor_count)
        self._cycle_phases = rng.random(sensor_count).tolist()
        sensor_gains = sample_factors(GAIN_TOLERANCE, sensor_count, 1)
        self._gains = sensor_gains * sample_factors(CHANNEL_GAIN_TOLERANCE, sensor_count, 4)
        self._dark_counts = rng.uniform(0, MAX_DARK_COUNTS, (sensor_count, 4))
        self._body_vibration = SineModulation.sample(rng, *BODY_VIBRATION)
        self._sensor_vibrations = [
            SineModulation.sample(rng, *SENSOR_VIBRATION) for _ in range(sensor_count)
        ]
        self._surface_counts = np.array([REFERENCE_COUNTS[name] for name in SURFACE_COLORS], float)
        self._sample_ambient_light()
        self.configure(config)

    def configure(self, config: ColorSensorConfig) -> None:
        """Apply the integration time and the gain of `config`."""
        integration_time = config.steps * INTEGRATION_STEP
        self.cycle_period = integration_time + INTEGRATION_STEP
        self._timings = [
            (factor * self.cycle_period, factor * integration_time, phase)
            for factor, phase in zip(self._clock_factors.tolist(), self._cycle_phases, strict=True)
        ]
        exposures = self._clock_factors[:, None] * integration_time * config.gain
        scales = self._gains * (exposures / REFERENCE_EXPOSURE)
        self._channels = np.dstack([scales, self._dark_counts]).tolist()  # (scale, dark counts)
        self._full_scale = config.full_scale

    def randomize_lighting(self) -> None:
        """Resample the ambient light, and perturb the reflectance of each tape."""
        self._sample_ambient_light()
        tape_counts, tolerance = self._surface_counts[1:], TAPE_REFLECTANCE_TOLERANCE
        tape_counts *= 1 + self._rng.uniform(-tolerance, tolerance, tape_counts.shape)

    def get_windows(self, now: float) -> list[IntegrationWindow]:
        """Return the last integration that each free-running sensor finished by the time `now`."""
        windows = []
        for cycle_period, integration_time, phase in self._timings:
            end_time = now - (now + phase * cycle_period) % cycle_period
            windows.append(IntegrationWindow(end_time - integration_time, end_time))
        return windows

    def compute_counts(
        self, coverage: NDArray[np.float64], windows: Sequence[IntegrationWindow]
    ) -> NDArray[np.uint16]:
        """Return noisy counts (sensors, RGBC) for `coverage`, as (sensors, SURFACE_COLORS)."""
        # On twelve values, scalar arithmetic is faster than NumPy's.
        noise = iter(self._rng.standard_normal(4 * len(windows)).tolist())
        surface_counts = (coverage @ self._surface_counts).tolist()
        variance_factor, full_scale, counts = RELATIVE_NOISE_SIGMA**2, self._full_scale, []
        for window, vibration, surface_row, channels in zip(
            windows, self._sensor_vibrations, surface_counts, self._channels, strict=True
        ):
            brightness = self._body_vibration.compute_mean(window) * vibration.compute_mean(window)
            flicker = self._flicker.compute_mean(window)
            for surface, ambient, (scale, dark) in zip(
                surface_row, self._ambient_counts, channels, strict=True
            ):
                signal = (surface * brightness + ambient * flicker) * scale
                noise_sigma = math.sqrt(signal * (variance_factor * signal + 1))  # with shot noise
                count = signal + noise_sigma * next(noise) + dark
                counts.append(0 if count < 0 else full_scale if count > full_scale else int(count))
        return np.array(counts, np.uint16).reshape(-1, 4)

    def _sample_ambient_light(self) -> None:
        rng = self._rng
        max_shifts = MAX_AMBIENT_RED_SHIFT, MAX_AMBIENT_GREEN_SHIFT
        red_shift, green_shift = rng.uniform(-1, 1, 2) * max_shifts
        rgb = WHITE_COUNTS[:3] * (1 + red_shift, 1 + green_shift, 1 - red_shift)
        tinted_white = np.append(rgb * WHITE_COUNTS[:3].sum() / rgb.sum(), WHITE_COUNTS[3])
        self._ambient_counts = (tinted_white * rng.uniform(0, MAX_AMBIENT_LIGHT)).tolist()
        frequency = FLICKER_FREQUENCIES[rng.integers(len(FLICKER_FREQUENCIES))]
        self._flicker = SineModulation.sample(rng, 1.0, frequency, frequency)

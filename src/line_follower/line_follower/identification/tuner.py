"""One measurement of the drivetrain: the experiment, the fit, and the validation of its result."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from line_follower.config import FollowerConfig
from line_follower.estimation.sensor_model import LineSensorModel, SensorModelTuning
from line_follower.identification.edges import find_edge_readings
from line_follower.identification.experiment import (
    NORMAL_POLARITIES,
    ExperimentTuning,
    PivotExperiment,
)
from line_follower.identification.fit import (
    PRIORS,
    DrivetrainFit,
    DrivetrainFitter,
    FitTuning,
    Prior,
)
from line_follower.identification.pivot_model import Coasting, PivotRecording
from line_follower.sample_timing import SampleTiming
from robot_core.data_types import ColorClasses, MotorDuty, Velocity
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.drivetrain.report import TuningReportV1
from robot_core.errors import UserError
from robot_core.geometry import Transform2D
from robot_core.kinematics import compute_motor_duty, compute_steady_velocity

# With these values in effect, a velocity command can express every duty.
PROVISIONAL_MEASUREMENT = DrivetrainMeasurement(
    TuningStage.MEASURING,
    {"chassis.max_speed": 0.4, "chassis.dead_band": 0.0, "chassis.speed_exponent": 1.0},
)


@dataclass(frozen=True)
class TunerTuning:
    """The constants of DrivetrainTuner.

    Attributes:
        spot_size_resolution: In m. Each spot size needs its own junction templates.
        breakaway_margin: Duty that is added to the fitted breakaway, so that a wheel does start.
        fixed_tolerance: Relative range in the fit of a value that the user has set.
        min_edge_count: Edge readings that a fit needs.
        max_offset_error: RMS error of the fit, in tape widths, above which it is refused.
    """

    spot_size_resolution: float = 0.001
    breakaway_margin: float = 0.02
    fixed_tolerance: float = 0.01
    min_edge_count: int = 12
    max_offset_error: float = 0.35
    experiment: ExperimentTuning = field(default_factory=ExperimentTuning)
    fit: FitTuning = field(default_factory=FitTuning)


class DrivetrainTuner:
    """Call `update` with each reading, until `measurement` is set.

    Args:
        config: The follower's parameters, with the provisional values that are in effect.
        timing: The owner updates it before each call of `update`.

    Attributes:
        recording, fit, measurement: Each is None until its stage has ended.
    """

    def __init__(
        self,
        config: FollowerConfig,
        timing: SampleTiming,
        sensor_tuning: SensorModelTuning,
        tuning: TunerTuning,
    ) -> None:
        self._config, self._timing, self._tuning = config, timing, tuning
        self._sensor_model = LineSensorModel(config, sensor_tuning)
        self._edge_fraction = sensor_tuning.edge_fraction
        self._experiment = PivotExperiment(
            config.color.count,
            config.color.spacing * config.chassis.track / config.color.ahead,
            tuning.experiment,
        )
        self._delay = timing.delay  # as expected before the fit can delay any reading
        self._rows: list[tuple[float, ...]] = []
        self._fit_steps: Generator[None, None, DrivetrainFit] | None = None
        self.recording: PivotRecording | None = None
        self.fit: DrivetrainFit | None = None
        self.measurement: DrivetrainMeasurement | None = None

    @property
    def reading_count(self) -> int:
        return len(self._rows)

    def update(self, classes: ColorClasses) -> Velocity:
        """Return the next command. Raise UserError, with the cause, if the measurement fails."""
        observation = self._sensor_model.create_observation(classes, Transform2D())
        chassis, time = self._config.chassis, self._timing.time
        duty = self._experiment.update(time, observation.coverages)
        command = compute_steady_velocity(chassis, self._raise_to_dead_band(duty or MotorDuty()))
        if self._fit_steps is None:
            applied = compute_motor_duty(chassis, command)
            if not self._rows or time > self._rows[-1][0]:
                self._rows.append((time, applied.first, applied.second, *observation.coverages))
            if duty is None:
                self._start_fit()
        elif self.fit is None:
            try:
                next(self._fit_steps)
            except StopIteration as result:
                self.fit = result.value
                self._experiment.start_recentering()
        elif duty is None:
            self.measurement = self._create_measurement(self.fit)
        return command

    def create_report(self, error: str = "") -> TuningReportV1:
        """Return the readings so far, and the fit if there is one."""
        if not (recording := self.recording):
            return TuningReportV1(error=error)
        edges, fit = recording.edges, self.fit
        spot_size = fit.values.spot_size if fit else self._config.spot_size
        distances = edges.get_distances(np.array([spot_size * self._edge_fraction]))[:, 0]
        return TuningReportV1(
            error=error,
            times=recording.times.tolist(),
            left_duties=recording.duties[:, 0].tolist(),
            right_duties=recording.duties[:, 1].tolist(),
            predicted_offsets=fit.predicted_offsets.tolist() if fit else [],
            edge_times=recording.times[edges.indices].tolist(),
            measured_offsets=(edges.sensor_positions + distances).tolist(),
            offset_error=fit.offset_error if fit else None,
        )

    def _start_fit(self) -> None:
        self.recording = recording = self._create_recording()
        if (edge_count := len(recording.edges.indices)) < self._tuning.min_edge_count:
            raise UserError(
                f"Only {edge_count} readings show an edge of the tape."
                " Shorten color.integration, and run `rovuno color calibrate`."
            )
        self._fit_steps = DrivetrainFitter(recording, self._get_priors(), self._tuning.fit).fit()

    def _raise_to_dead_band(self, duty: MotorDuty) -> MotorDuty:
        """Keep a small duty from becoming zero, if the user has fixed `chassis.dead_band`."""
        min_duty = self._config.chassis.dead_band + 0.005
        first, second = (
            value and math.copysign(max(abs(value), min_duty), value)
            for value in (duty.first, duty.second)
        )
        return MotorDuty(first, second)

    def _create_recording(self) -> PivotRecording:
        rows, config = np.array(self._rows), self._config
        times, positions = rows[:, 0] - rows[0, 0], np.imag(self._sensor_model.sensor_positions)
        return PivotRecording(
            times=times,
            duties=rows[:, 1:3] * np.multiply(self._experiment.polarities, NORMAL_POLARITIES),
            edges=find_edge_readings(times, rows[:, 3:], positions, config.tape_width),
            start_duty=self._experiment.start_duty,
            edge_fraction=self._edge_fraction,
            track=config.chassis.track,
            sensor_distance=config.color.ahead,
        )

    def _get_priors(self) -> dict[str, Prior]:
        """Return the expected delay, and a narrow prior for each value that the user has fixed."""
        priors = {"delay": PRIORS.delay._replace(mean=self._delay)}
        values = self._config.to_flat_dict()
        for name in self._config.tuning.fixed_names:
            unknown, value = name.partition(".")[2], values.get(name.removeprefix("follower."))
            if unknown in PRIORS._fields and isinstance(value, float) and value:
                tolerance = self._tuning.fixed_tolerance * abs(value)
                priors[unknown] = Prior(value, tolerance, value - tolerance, value + tolerance)
        return priors

    def _create_measurement(self, fit: DrivetrainFit) -> DrivetrainMeasurement:
        config, tuning, values = self._config, self._tuning, fit.values
        if not fit.offset_error <= tuning.max_offset_error * config.tape_width:
            raise UserError(
                f"No drivetrain fits the readings: the error is {fit.offset_error * 1000:.0f} mm."
                " Check that the tape is straight, that the wheels do not slip, and the values of"
                " color.ahead, color.spacing and tape_width."
            )
        # A mirrored chassis has its left wheel on the second channel, and both wheels reversed.
        side = -1 if fit.is_mirrored else 1
        reversed_channels = [
            polarity * normal * side < 0
            for polarity, normal in zip(self._experiment.polarities, NORMAL_POLARITIES, strict=True)
        ]
        reverse_left, reverse_right = reversed_channels[::side]
        is_coasting = fit.coasting is not Coasting.NEVER
        resolution = tuning.spot_size_resolution
        numbers = {
            "chassis.max_speed": values.max_speed,
            "chassis.speed_imbalance": side * values.speed_imbalance,
            "chassis.dead_band": values.dead_band,
            "chassis.dead_band_imbalance": side * values.dead_band_imbalance,
            "chassis.breakaway_duty": values.breakaway_duty + tuning.breakaway_margin,
            "chassis.speed_exponent": values.speed_exponent,
            "chassis.lag": values.lag,
            "chassis.coast_deceleration": values.coast_deceleration if is_coasting else 0.0,
            "chassis.track_scale": values.track_scale,
            "follower.grip": values.grip,
            "follower.latency": min(0.5, max(0.0, config.latency + values.delay - self._delay)),
            "follower.spot_size": round(values.spot_size / resolution) * resolution,
        }
        wiring = {
            "bridge.wiring.swapped": fit.is_mirrored,
            "bridge.wiring.reverse_first": reverse_left,
            "bridge.wiring.reverse_second": reverse_right,
        }
        rounded = {name: round(value, 4) for name, value in numbers.items()}
        return DrivetrainMeasurement(TuningStage.TUNED, rounded | wiring)

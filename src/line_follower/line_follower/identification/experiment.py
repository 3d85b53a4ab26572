"""The motion that excites the drivetrain: pivots about one wheel, which swing the sensors.

It needs no model. Each pivot ends on what the sensors measure, and a pivot that overshoots is
retraced by the same wheel, so the robot stays where it is whatever its motors and their wiring.
"""

import math
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass

from robot_core.data_types import MotorDuty
from robot_core.errors import UserError

CHANNEL_NAMES = ("first (left)", "second (right)")
NORMAL_POLARITIES = (1, -1)  # positive duty on the left wheel moves the line to the left

type Steps[T] = Generator[MotorDuty, None, T]  # yields one duty per colour reading


@dataclass(frozen=True)
class ExperimentTuning:
    """The constants of PivotExperiment.

    Times are in s, and offsets in sensor spacings. A drive is 0 at the duty that starts a wheel,
    and 1 at full duty.

    Attributes:
        min_coverage: Coverage below which a sensor does not count toward the line's offset.
        stable_coverage: Coverage from which a detection cannot vanish through noise.
        solid_coverage: Coverage at which a return to the tape ends.
        ramp_rate: Duty per second with which the duty that starts a wheel is approached.
        ramp_lead: That duty is taken to be this much below the ramp's when motion is detected.
        min_duty: The start of the ramp, and the duty at which a wheel is left to coast.
        startup_time: In which the classifier's first estimates settle.
        motion_threshold: Change of the offset that proves motion.
        rest_time, rest_threshold: The robot rests if the offset changes by less for so long.
        long_rest_time: The same time before a reversed motor is confirmed.
        speed_window: Interval over which the rate of the offset is measured.
        lookahead_time: A pivot ends this long before it would reach the end of the row.
        max_wheel_speed: Speed in m/s at which a pivot ends early.
        test_time: Duration of the tests of how a moving wheel slows at `min_duty`,
            and at reverse duty.
        brake_time: Zero duty after a pivot at `max_wheel_speed`.
        drives: Of each wheel's pivot across the row, and of its return.
        blind_drive: The limit of the drive while the line is out of view.
        stall_time: A pivot that lasts longer raises its duty at `ramp_rate`.
        timeout: Of one pivot.
        search_pulse_time: Duration of the pulses that search for the tape.
        search_duties: The duty of each round of those pulses.
        max_centering_count: Pivots in which the robot must come to rest over the tape.
    """

    min_coverage: float = 0.2
    stable_coverage: float = 0.5
    solid_coverage: float = 0.75
    ramp_rate: float = 1.0
    ramp_lead: float = 0.15
    min_duty: float = 0.03
    startup_time: float = 0.05
    motion_threshold: float = 0.56
    rest_time: float = 0.07
    rest_threshold: float = 0.35
    long_rest_time: float = 0.5
    speed_window: float = 0.07
    lookahead_time: float = 0.05
    max_wheel_speed: float = 0.5
    test_time: float = 0.09
    brake_time: float = 0.17
    drives: tuple[tuple[float, float], ...] = ((1.0, 0.45), (0.6, 0.2))
    blind_drive: float = 0.12
    stall_time: float = 0.4
    timeout: float = 2.0
    search_pulse_time: float = 0.13
    search_duties: tuple[float, ...] = (0.35, 0.5, 0.7, 1.0)
    max_centering_count: int = 8


class PivotExperiment:
    """Call `update` with each reading. A direction is the sign of the change of the line's offset.

    Args:
        travel_per_spacing: Metres that a wheel rolls to move the sensors by their spacing.

    Attributes:
        polarities: For each motor channel, the direction that positive duty causes.
        start_duty: About the duty at which a wheel starts.
    """

    def __init__(
        self, sensor_count: int, travel_per_spacing: float, tuning: ExperimentTuning
    ) -> None:
        self._tuning, self._travel_per_spacing = tuning, travel_per_spacing
        self._blind_drive = tuning.blind_drive
        self._half_row = (sensor_count - 1) / 2
        self._outside = self._half_row + 0.6  # the offset that stands for a line beyond the row
        self.polarities = list(NORMAL_POLARITIES)
        self.start_duty = 0.0
        self._time, self._offset, self._coverage = 0.0, math.nan, 0.0
        self._history: deque[tuple[float, float]] = deque(maxlen=64)  # (time, offset)
        self._last_channel = 0
        self._steps = self._run()

    def start_recentering(self) -> None:
        """After the end, make `update` return to the tape if the robot has rolled off it since."""
        self._steps = self._recenter()

    def update(self, time: float, coverages: Sequence[float]) -> MotorDuty | None:
        """Return the next duty, or None at the end. Raise UserError if the robot does not respond.

        `coverages` are the fractions of tape under the sensors, from left to right.
        """
        weights = [value if value > self._tuning.min_coverage else 0.0 for value in coverages]
        self._time, self._coverage = time, max(weights)
        if self._coverage:
            mean_index = sum(index * value for index, value in enumerate(weights)) / sum(weights)
            self._offset = self._half_row - mean_index
        elif abs(self._offset) > self._half_row - 0.5:  # otherwise it is between two sensors
            self._offset = math.copysign(self._outside, self._offset)
        self._history.append((time, self._offset))
        return next(self._steps, None)

    def _run(self) -> Steps[None]:
        tuning = self._tuning
        yield from self._hold(MotorDuty(), tuning.startup_time)
        yield from self._find_tape()
        # Forward pivots come first, since the tape may begin under the axle.
        first, second = (1, 0) if self._offset > 0 else (0, 1)
        self.start_duty = yield from self._measure_polarity(first, tuning.min_duty)
        yield from self._center(first, tuning.rest_time)
        ramp_start = max(tuning.min_duty, self.start_duty - tuning.ramp_lead)
        # With normal and with swapped wiring, the two channels turn the robot opposite ways.
        self.polarities[second] = expected_polarity = -self.polarities[first]
        second_start_duty = yield from self._measure_polarity(second, ramp_start)
        is_early = second_start_duty < self.start_duty - tuning.ramp_lead / 3
        if self.polarities[second] != expected_polarity and is_early:
            # The first wheel may still have been rolling.
            self.polarities[second] = expected_polarity
            yield from self._center(first, tuning.long_rest_time)
            yield from self._measure_polarity(second, ramp_start)
        yield from self._pivot(second, NORMAL_POLARITIES[second], 0.0, self._half_row / 2)
        yield from self._center(second, tuning.rest_time)

        for channel, (drive, return_drive) in zip((first, second), tuning.drives, strict=True):
            direction = self._select_direction(NORMAL_POLARITIES[channel])
            if direction != NORMAL_POLARITIES[channel]:  # the faster pivot is the forward one
                drive, return_drive = return_drive, drive
            yield from self._pivot(channel, direction, drive, self._half_row)
            yield from self._brake(self._create_duty(channel, direction, tuning.min_duty))
            reverse_duty = None
            # A robot that has been too fast twice has shown enough, and might stray.
            if channel == first or self._blind_drive > 0:
                yield from self._pivot(channel, -direction, return_drive, self._half_row)
                reverse_duty = self._create_duty(channel, direction, 1.0)
            yield from self._center(channel, tuning.rest_time, reverse_duty)
        self._last_channel = second

    def _recenter(self) -> Steps[None]:
        if self._coverage < self._tuning.stable_coverage and abs(self._offset) >= self._half_row:
            yield from self._center(self._last_channel, self._tuning.brake_time)

    def _select_direction(self, preferred: int) -> int:
        """Return `preferred`, unless the line is already at that end of the row."""
        return -preferred if preferred * self._offset > self._half_row - 0.4 else preferred

    def _find_tape(self) -> Steps[None]:
        """Pivot to both sides by growing pulses, until the robot rests with the tape in view."""
        tuning = self._tuning
        for duty in tuning.search_duties:
            for sign in (1, -1, -1, 1):
                if self._coverage:
                    return
                end_time = self._time + tuning.search_pulse_time
                while self._time < end_time and not self._coverage:
                    yield MotorDuty(sign * duty, 0.0)
                yield from self._brake_to_rest(tuning.brake_time)
        raise UserError("No sensor detects tape. Put the sensors on a straight tape.")

    def _measure_polarity(self, channel: int, start_duty: float) -> Steps[float]:
        """Raise the duty of `channel` until the line moves. Return the duty that started it."""
        tuning, start_time = self._tuning, self._time
        start_offset = max(-self._half_row, min(self._half_row, self._offset))
        can_vanish = self._coverage < tuning.stable_coverage
        direction = self._select_direction(self.polarities[channel])
        while True:
            duty = start_duty + tuning.ramp_rate * (self._time - start_time)
            change = self._offset - start_offset
            if abs(change) > tuning.motion_threshold and (self._coverage or not can_vanish):
                self.polarities[channel] *= 1 if change * direction > 0 else -1
                return min(1.0, max(tuning.min_duty, duty - tuning.ramp_lead))
            if duty > 1 + tuning.ramp_rate * tuning.stall_time:
                raise UserError(
                    f"The {CHANNEL_NAMES[channel]} motor does not turn the robot at full duty."
                    " Check its power and its wires, and that the wheels touch the floor."
                )
            yield self._create_duty(channel, direction, duty)

    def _pivot(self, channel: int, direction: int, drive: float, target: float) -> Steps[None]:
        """Drive until the offset along `direction` nears `target`, or the wheel is too fast."""
        tuning, start_time = self._tuning, self._time
        while True:
            if self._coverage:
                rate = max(0.0, direction * self._get_offset_rate())
                if direction * self._offset + rate * tuning.lookahead_time >= target - 0.05:
                    return
                if rate * self._travel_per_spacing > tuning.max_wheel_speed:
                    return
            elif direction * self._offset > 0:
                return
            self._check_timeout(start_time)
            # While the line is out of view, nothing would show that the wheel is too fast.
            duty = self._get_duty(drive if self._coverage else min(drive, self._blind_drive))
            stall_duration = max(0.0, self._time - start_time - tuning.stall_time)
            yield self._create_duty(
                channel, direction, duty + tuning.ramp_rate * stall_duration / 2
            )

    def _brake(self, test_duty: MotorDuty | None = None) -> Steps[None]:
        """Stop after a pivot. First measure how the moving wheel slows at `test_duty`, if given."""
        tuning = self._tuning
        speed = abs(self._get_offset_rate()) * self._travel_per_spacing
        speed_ratio = speed / tuning.max_wheel_speed
        if speed_ratio > 1:
            self._blind_drive = max(
                -tuning.blind_drive / 2, self._blind_drive - tuning.blind_drive / 2
            )
        if test_duty:
            yield from self._hold(test_duty, tuning.test_time)
        yield from self._hold(MotorDuty(), tuning.brake_time * max(0.4, speed_ratio))

    def _center(
        self, channel: int, rest_time: float, test_duty: MotorDuty | None = None
    ) -> Steps[None]:
        """Come to rest with the tape under the row. `test_duty` is that of `_brake`."""
        tuning = self._tuning
        for attempt in range(tuning.max_centering_count):
            yield from self._brake(None if attempt else test_duty)
            if self._coverage or rest_time > tuning.rest_time:
                yield from self._brake_to_rest(rest_time)
            if self._coverage > tuning.stable_coverage or abs(self._offset) < self._half_row:
                return
            start_time, direction = self._time, -1 if self._offset > 0 else 1
            start_duty = self._get_duty(self._blind_drive) - tuning.ramp_lead * attempt / 2
            while self._coverage < tuning.solid_coverage and abs(self._offset) >= self._half_row:
                self._check_timeout(start_time)
                duty = start_duty + tuning.ramp_rate * (self._time - start_time) / 3
                yield self._create_duty(channel, direction, max(tuning.min_duty, duty))
        raise UserError("The robot does not come to rest over the tape. Check the sensors' rate.")

    def _brake_to_rest(self, rest_time: float) -> Steps[None]:
        rest_offset, rest_start_time = self._offset, self._time
        deadline = self._time + rest_time + self._tuning.stall_time  # noise must not prolong it
        while self._time < min(rest_start_time + rest_time, deadline):
            yield MotorDuty()
            if abs(self._offset - rest_offset) > self._tuning.rest_threshold:
                rest_offset, rest_start_time = self._offset, self._time

    def _hold(self, duty: MotorDuty, duration: float) -> Steps[None]:
        end_time = self._time + duration
        while self._time < end_time:
            yield duty

    def _get_offset_rate(self) -> float:
        for time, offset in reversed(self._history):
            if self._time - time >= self._tuning.speed_window:
                return (self._offset - offset) / (self._time - time)
        return 0.0

    def _get_duty(self, drive: float) -> float:
        return self.start_duty + drive * (1 - self.start_duty)

    def _create_duty(self, channel: int, direction: int, magnitude: float) -> MotorDuty:
        duty = direction * self.polarities[channel] * min(1.0, magnitude)
        return MotorDuty(0.0, duty) if channel else MotorDuty(duty, 0.0)

    def _check_timeout(self, start_time: float) -> None:
        if self._time - start_time > self._tuning.timeout:
            raise UserError(
                "A pivot did not return to the tape. Put the sensors on a straight tape, with"
                " 150 mm of free floor on each side."
            )

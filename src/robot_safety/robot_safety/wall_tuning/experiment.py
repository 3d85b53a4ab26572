"""The sequence of moves in front of a wall, and the checks of its result.

A duty ramp finds where the robot starts to move. Short moves give a first speed curve. Arcs to both
sides lengthen the range on the side that the robot already points to, which gives its heading; the
change of that heading along the runway is the steering bias. Fast runs then give the top of the
curve, the lag, the coasting and the braking. The model is fitted again after each step, and plans
the next one. A car steers only straight or at full lock, since a toy car has no other positions.
"""

import math
import statistics
from collections.abc import Generator
from dataclasses import dataclass, replace

from robot_core.config.robot import RobotConfig
from robot_core.data_types import MotorDuty, Velocity
from robot_core.errors import UserError
from robot_core.geometry import clamp
from robot_core.kinematics import compute_motor_duty, compute_wheel_speed
from robot_safety.wall_tuning.fit import PRIOR, WallFit, fit_trace
from robot_safety.wall_tuning.trace_recorder import TraceRecorder

Steps = Generator[MotorDuty]  # yields the duty for one period of the tuner's timer
PLACEMENT = (
    "place the robot 2 m from a bare wall, facing it squarely, with 2 m free on each side and 0.5 m"
    " behind."
)
COAST_DUTY = 0.005  # the lowest duty that is not a brake command


@dataclass(frozen=True, slots=True)
class ExperimentTuning:
    """Distances are in m, times in s, speeds in m/s and angles in rad.

    Attributes:
        start_range_limits: The accepted range to the wall at the start.
        max_range_spread: The largest median absolute deviation of the range at rest.
        end_range: The range at the end of the runway.
        max_runway_length: Limits the duration of the run.
        min_range: A forward move brakes so as to stop no nearer than this.
        stopping_time: The time at the planned speed that this braking allows for.
        max_overrun: A reverse move brakes this far behind the start.
        ramp_step, ramp_step_time, max_ramp_duty: The staircase of duty cycles.
        ramp_distance: The change of range that ends the ramp.
        first_duty_steps: The duty of the first moves, above the one that ended the ramp.
        first_move_length, first_move_timeout: What ends each of those moves.
        steering_time, rest_time: The time at rest before and after each move.
        probe_length, probe_angle, probe_speed: The arcs that measure the heading.
        max_probe_curvature, max_curvature: Of a probe and of a heading correction, in 1/m.
        min_rotation: The smallest probe, and the smallest correction of a car's heading.
        run_speeds: The speeds of the fast runs, if the robot reaches them.
        coast_time: The time at COAST_DUTY before a fast run brakes.
        reverse_speed: The speed of the return to the start.
        max_heading: A larger angle to the wall's normal before a long move ends the run.
        min_echo_fraction, max_rms_error, max_speed_uncertainty, max_sag: Limits of an accepted fit.
        max_fixed_speed_error: How far the fixed parameters may move the speed curve, as a fraction
            of the speed at full duty.
        max_bias_sigma: A less certain bias is not saved, in the units of ModelParameters.
    """

    start_range_limits: tuple[float, float] = (1.5, 2.6)
    max_range_spread: float = 0.03
    end_range: float = 0.7
    max_runway_length: float = 1.3
    min_range: float = 0.25
    stopping_time: float = 0.35
    max_overrun: float = 0.25
    ramp_step: float = 0.025
    ramp_step_time: float = 0.25
    max_ramp_duty: float = 0.8
    ramp_distance: float = 0.04
    first_duty_steps: tuple[float, ...] = (0.04, 0.2)
    first_move_length: float = 0.1
    first_move_timeout: float = 1.2
    steering_time: float = 0.3
    rest_time: float = 0.6
    probe_length: float = 0.22
    probe_angle: float = 0.42
    probe_speed: float = 0.35
    max_probe_curvature: float = 3.0
    max_curvature: float = 1.2
    min_rotation: float = 0.1
    run_speeds: tuple[float, ...] = (0.7, 1.3)
    coast_time: float = 0.3
    reverse_speed: float = 0.55
    max_heading: float = 0.6
    min_echo_fraction: float = 0.6
    max_rms_error: float = 0.022
    max_speed_uncertainty: float = 0.1
    max_sag: float = 0.25
    max_fixed_speed_error: float = 0.15
    max_bias_sigma: float = 0.04


class WallExperiment:
    """Iterate over `run()` once per timer period, after setting `now`. It raises UserError.

    Attributes:
        now: The steady time in seconds.
        top_speed: The arbiter's speed limit in m/s.
        recorder: The owner adds the duty cycles that reach the motors, and the ranges.
        fit: The latest fit, if there is one.
        values: The best estimate so far, by parameter name. Once `run()` ends, it is the result.
        description: The current step, for display.
    """

    def __init__(self, robot: RobotConfig, top_speed: float, tuning: ExperimentTuning) -> None:
        self._robot, self._tuning = robot, tuning
        self._start_range = self._start_duty = 0.0
        self.now = 0.0
        self.top_speed = top_speed
        self.recorder = TraceRecorder()
        self.fit: WallFit | None = None
        # With these, every duty is a velocity that the arbiter passes.
        self.values = {
            "chassis.max_speed": max(0.01, min(1.0, top_speed)),
            "chassis.dead_band": 0.0,
            "chassis.speed_exponent": 1.0,
        }
        self.description = "measuring the distance to the wall"
        self._model = robot.chassis

    def run(self) -> Steps:
        tuning = self._tuning
        yield from self._measure_start_range()
        self.description = "raising the duty until the robot moves"
        yield from self._ramp_duty()
        self.description = "measuring the speed at low duty"
        for duty_step in tuning.first_duty_steps:
            yield from self._shuttle_at_duty(min(1.0, self._start_duty + duty_step))
        self._update_fit()
        self.description = "measuring the steering bias"
        end_range = max(tuning.end_range, self._start_range - tuning.max_runway_length)
        for runway_fraction in (0.3, 1.0, None):
            yield from self._probe_heading()
            self._update_fit(search_bias=True)
            if runway_fraction:
                length = runway_fraction * (self._get_rest_range() - end_range - 0.1)
                yield from self._drive_straight(length, tuning.probe_speed)
        self.description = "measuring the top speed and the braking"
        for speed in tuning.run_speeds:
            yield from self._return_to_start()
            length = self._get_rest_range() - end_range
            yield from self._drive_straight(length, speed, coast=True)
            self._update_fit()
        yield from self._return_to_start()
        self._finish(self._update_fit())

    def _measure_start_range(self) -> Steps:
        tuning = self._tuning
        yield from self._hold(MotorDuty(), 2 * tuning.rest_time)
        ranges = self.recorder.get_ranges(self.now - 1.5 * tuning.rest_time)
        echoes = list(filter(math.isfinite, ranges))
        if len(echoes) < max(3, tuning.min_echo_fraction * len(ranges)):
            raise UserError(
                f"only {len(echoes)} of {len(ranges)} sonar readings have an echo; {PLACEMENT}"
            )
        self._start_range = distance = statistics.median(echoes)
        spread = statistics.median(abs(echo - distance) for echo in echoes)
        if spread > tuning.max_range_spread:
            raise UserError(f"the range varies by {spread:.2f} m at rest; {PLACEMENT}")
        low, high = tuning.start_range_limits
        if not low <= distance <= high:
            raise UserError(
                f"the front sonar reads {distance:.2f} m, outside {low}-{high} m; {PLACEMENT}"
            )

    def _ramp_duty(self) -> Steps:
        tuning, travel = self._tuning, 0.0
        while abs(travel) < tuning.ramp_distance:
            self._start_duty += tuning.ramp_step
            if self._start_duty > tuning.max_ramp_duty:
                raise UserError(
                    f"the range did not change up to duty {tuning.max_ramp_duty}; check the motors'"
                    " power, and their wiring with `rovuno doctor`."
                )
            end_time = self.now + tuning.ramp_step_time
            while self.now < end_time and abs(travel) < tuning.ramp_distance:
                yield self._get_straight_duty(self._start_duty)
                # While the duty is low, a longer median rejects consecutive false echoes.
                travel = self._start_range - self._get_range(echo_count=5)
        yield from self._hold(MotorDuty(), tuning.rest_time + tuning.steering_time)
        if (travel := self._start_range - self._get_rest_range()) < 0:
            raise UserError(
                f"forward duty moved the robot {-travel:.2f} m away from the wall, so a"
                " motor is reversed; run `rovuno doctor` to correct the wiring."
            )

    def _shuttle_at_duty(self, duty: float) -> Steps:
        """Drive until the range has fallen by `first_move_length`, and reverse for as long."""
        tuning, initial_range = self._tuning, self._get_rest_range()
        self.recorder.start_move(self.now)
        yield from self._hold(MotorDuty(), tuning.steering_time)
        start_time = self.now
        while (
            self.now < start_time + tuning.first_move_timeout
            and initial_range - self._get_range() < tuning.first_move_length
        ):
            yield self._get_straight_duty(duty)
        duration = self.now - start_time
        yield from self._hold(MotorDuty(), tuning.rest_time)
        yield from self._move(self._get_straight_duty(-duty), duration, speed=0.0)

    def _probe_heading(self) -> Steps:
        """Drive an arc to each side of the wall's normal, and back along it."""
        tuning, heading = self._tuning, self._get_heading()
        for side in (1, -1):
            rotation = side * max(tuning.min_rotation, tuning.probe_angle - side * heading)
            curvature = clamp(rotation / tuning.probe_length, tuning.max_probe_curvature)
            length = tuning.probe_length
            if self._model.steered:
                curvature = self._get_car_curvature(side)
                length = min(abs(rotation / curvature), 1.5 * tuning.probe_length)
            for direction in (1, -1):
                yield from self._drive_arc(direction * length, curvature, tuning.probe_speed)

    def _return_to_start(self) -> Steps:
        length = self._get_rest_range() - self._start_range
        yield from self._drive_straight(length, self._tuning.reverse_speed)

    def _drive_straight(self, length: float, speed: float, coast: bool = False) -> Steps:
        """Drive the signed `length`, steering toward the wall's normal."""
        tuning, heading = self._tuning, self._get_heading()
        if abs(heading) > tuning.max_heading:
            raise UserError(
                f"the robot has turned {math.degrees(abs(heading)):.0f} degrees from the wall;"
                f" check that both wheels turn and the steering is centred, and {PLACEMENT}"
            )
        if not self._model.steered:
            curvature = clamp(-heading / length, tuning.max_curvature) if length else 0.0
        else:
            curvature = 0.0
            # The bias turns the car along the way, so it is square to the wall in the middle.
            rotation = -heading - self._get_car_curvature(0) * length / 2
            if abs(rotation) > tuning.min_rotation:
                lock_curvature = self._get_car_curvature(1 if rotation * length > 0 else -1)
                turn_length = clamp(rotation / lock_curvature, abs(length))
                yield from self._drive_arc(turn_length, lock_curvature, tuning.probe_speed)
                length -= turn_length
        yield from self._drive_arc(length, curvature, speed, coast)

    def _drive_arc(
        self, length: float, curvature: float, speed: float, coast: bool = False
    ) -> Steps:
        """Drive the signed `length` at `speed`, or at the nearest speed that the motors allow."""
        model = self._model
        turn_ratio = 0.0 if model.steered else abs(curvature) * model.effective_track / 2
        imbalance = abs(model.speed_imbalance)
        start_speed = compute_wheel_speed(model, 0, self._start_duty) * (1 + imbalance)
        max_speed = model.max_speed * (1 - imbalance) / (1 + turn_ratio)
        speed = min(max(speed, start_speed / max(0.5, 1 - turn_ratio)), max_speed)
        speed = min(speed, self.top_speed)
        linear = math.copysign(speed, length)
        duty = compute_motor_duty(model, Velocity(linear, linear * curvature))
        if model.steered:
            duty = MotorDuty(duty.first, math.copysign(1.0, curvature) if curvature else 0.0)
        # A first-order lag delays the motion, but does not change its length.
        coast_time = self._tuning.coast_time if coast else 0.0
        yield from self._move(duty, abs(length) / speed - coast_time / 2, speed, coast_time)

    def _move(
        self, duty: MotorDuty, duration: float, speed: float, coast_time: float = 0.0
    ) -> Steps:
        """Steer, apply `duty` for `duration`, coast and rest. Brake at the runway's ends."""
        tuning, is_steered = self._tuning, self._model.steered
        rest_duty = MotorDuty(0.0, duty.second if is_steered else 0.0)
        self.recorder.start_move(self.now)
        yield from self._hold(rest_duty, tuning.steering_time)
        coast_start_time = self.now + duration
        # A probe's range grows with its angle, so only a longer move can detect an overrun.
        is_long = speed * duration > 2 * tuning.probe_length
        while self.now < coast_start_time + coast_time:
            distance = self.recorder.get_median_range(self.now - tuning.rest_time, 3)
            if distance is not None and (
                distance < tuning.min_range + speed * tuning.stopping_time
                if duty.first > 0
                else is_long and distance > self._start_range + tuning.max_overrun
            ):
                break
            if self.now < coast_start_time:
                yield duty
            else:
                yield MotorDuty(COAST_DUTY, duty.second if is_steered else COAST_DUTY)
        yield from self._hold(rest_duty, max(tuning.rest_time, 3 * self._model.lag))

    def _hold(self, duty: MotorDuty, duration: float) -> Steps:
        yield duty  # the owner may delay the next step, so the duration starts after it
        end_time = self.now + duration
        while self.now < end_time:
            yield duty

    def _get_straight_duty(self, duty: float) -> MotorDuty:
        return MotorDuty(duty, 0.0 if self._model.steered else duty)

    def _get_car_curvature(self, steering_duty: float) -> float:
        assert self.fit
        parameters, model = self.fit.parameters, self._model
        angle = (steering_duty + parameters.bias) * model.max_steering * parameters.turn_gain
        return math.tan(angle) / model.wheelbase

    def _get_heading(self) -> float:
        assert self.fit
        return replace(self.fit, trace=self.recorder.get_trace()).compute_final_heading()

    def _get_range(self, echo_count: int = 3) -> float:
        distance = self.recorder.get_median_range(self.now - self._tuning.rest_time, echo_count)
        if distance is None:
            raise UserError(
                "the front sonar lost the wall's echo; check with `rovuno doctor` that the robot"
                f" drives straight, and {PLACEMENT}"
            )
        return distance

    def _get_rest_range(self) -> float:
        return self._get_range(echo_count=5)

    def _update_fit(self, search_bias: bool = False) -> WallFit:
        if self.fit:
            # A deceleration that does not limit the motion has no gradient, so it starts low.
            guess = self.fit.parameters._replace(
                coast_deceleration=PRIOR.coast_deceleration,
                brake_deceleration=PRIOR.brake_deceleration,
            )
        else:
            guess = PRIOR._replace(dead_band=0.7 * self._start_duty)
        guesses = [guess]
        if search_bias:  # the range is even in the heading, so the cost has several minima
            guesses += [guess._replace(bias=bias, initial_heading=0.0) for bias in (-0.05, 0.05)]
        self.fit = fit_trace(self.recorder.get_trace(), self._robot.chassis, guesses)
        self._check_errors(self.fit, 2 * self._tuning.max_rms_error)
        self.values = self.fit.get_values()
        self.values.pop("chassis.steering_bias", None)  # it would offset the steering duty
        self._model = self._robot.with_overrides(self.values).chassis
        return self.fit

    def _check_errors(self, fit: WallFit, max_rms_error: float) -> None:
        echo_fraction = len(fit.errors) / len(fit.trace.ranges)
        if echo_fraction < self._tuning.min_echo_fraction:
            raise UserError(f"only {echo_fraction:.0%} of the readings have an echo; {PLACEMENT}")
        if fit.rms_error > max_rms_error:
            raise UserError(
                f"the ranges differ from the best model by {1000 * fit.rms_error:.0f} mm RMS, over"
                f" the limit of {1000 * max_rms_error:.0f} mm. The wheels slipped, or the sonar saw"
                f" something other than the wall; {PLACEMENT}"
            )

    def _finish(self, fit: WallFit) -> None:
        tuning = self._tuning
        self._check_errors(fit, tuning.max_rms_error)
        parameters = fit.parameters
        sag = parameters.early_sag + parameters.middle_sag + parameters.late_sag
        if sag > tuning.max_sag:
            raise UserError(
                f"the speed fell by {sag:.0%} during the run, over the limit of"
                f" {tuning.max_sag:.0%}; charge the battery, and check that the wheels turn freely."
            )
        if fit.sigmas.max_speed > tuning.max_speed_uncertainty * fit.parameters.max_speed:
            raise UserError(
                f"the speed at full duty is {fit.parameters.max_speed:.2f} +-"
                f" {fit.sigmas.max_speed:.2f} m/s, which is too uncertain; raise"
                f" `arbiter.top_speed` from {self.top_speed:g} m/s, and {PLACEMENT}"
            )
        self.fit = fit = self._apply_fixed_parameters(fit)
        self.values = fit.get_values()
        # An upper bound, because a value that is too low would stall the robot.
        breakaway_duty = clamp(max(0.0, self._start_duty - fit.parameters.dead_band), 0.5)
        self.values["chassis.breakaway_duty"] = round(breakaway_duty, 4)
        if fit.sigmas.bias > tuning.max_bias_sigma:
            self.values.pop("chassis.steering_bias", None)
            self.values.pop("chassis.speed_imbalance", None)

    def _apply_fixed_parameters(self, fit: WallFit) -> WallFit:
        """Return the fit in which the other values compensate for those of `tuning.fixed`."""
        chassis = self._robot.chassis
        fixed_values = {
            name: getattr(chassis, name)
            for name in ("max_speed", "dead_band", "speed_exponent", "lag")
            if f"chassis.{name}" in self._robot.tuning.fixed_names
        }
        if not fixed_values:
            return fit
        guess = fit.parameters._replace(**fixed_values)
        constant_names = [*fixed_values, "early_sag", "middle_sag", "late_sag"]
        fixed_fit = fit_trace(self.recorder.get_trace(), chassis, [guess], constant_names)
        free, fixed = (
            self._robot.with_overrides(each.get_values()).chassis for each in (fit, fixed_fit)
        )
        speed_error = max(
            abs(compute_wheel_speed(free, 0, duty) - compute_wheel_speed(fixed, 0, duty))
            for duty in (self._start_duty, (self._start_duty + 1) / 2, 1.0)
        )
        if (
            fixed_fit.rms_error > self._tuning.max_rms_error
            or speed_error > self._tuning.max_fixed_speed_error * free.max_speed
        ):
            conflicts = ", ".join(
                f"`chassis.{name}` to {value:g} (measured: {getattr(fit.parameters, name):.2f})"
                for name, value in fixed_values.items()
            )
            raise UserError(
                f"your parameters set {conflicts}, which does not fit the ranges; delete or correct"
                " those values."
            )
        return fixed_fit

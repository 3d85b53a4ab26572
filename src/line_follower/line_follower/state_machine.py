"""The state machine of one run, from line observations to velocity commands."""

import cmath
import math
from dataclasses import dataclass, field, replace

from line_follower.config import FollowerConfig
from line_follower.controller import SteeringController
from line_follower.estimation.line_estimator import LineEstimator, LineEstimatorTuning
from line_follower.estimation.line_tracker import LineTracker, LineTrackerTuning
from line_follower.estimation.sensor_model import LineObservation, LineSensorModel
from line_follower.junctions.classifier import (
    Junction,
    JunctionClassifier,
    JunctionClassifierTuning,
)
from line_follower.junctions.turn_plan import TurnPlan, TurnPlanTuning, plan_turn
from line_follower.line_search import LineSearch, LineSearchTuning
from line_follower.routing.route import Route, TurnDirection
from line_follower.routing.route_tracker import RouteTracker, RouteTrackerTuning
from line_follower.run_monitor import RunMonitor, RunMonitorTuning
from line_follower.states import (
    ClassifyingJunction,
    CrossingGap,
    Finished,
    Following,
    Lost,
    Searching,
    Starting,
    State,
    Turning,
)
from robot_core.data_types import Velocity
from robot_core.geometry import Transform2D


@dataclass(frozen=True)
class StateMachineTuning:
    """The constants of FollowerStateMachine, and of the objects that it creates.

    The turn radius is the distance from a junction's centre at which the sensors meet an exit.
    Turn progress is the distance from the centre in turn radii. The gap ratio is the distance
    without a line, as a fraction of the longest gap.

    Attributes:
        overlap_radius: Tape widths from a junction's centre within which its tapes overlap.
        exit_color_radius: Tape widths from it within which the sensors may have been on an exit.
        exit_detection_offset: Tape widths from a predicted exit at which the sensors detect it.
        max_covered_distance: Tape widths with tape under every sensor after which the robot stops,
            since it is on a solid area of tape.
        turn_radius_fraction: The turn radius as a fraction of `color.ahead`.
        min_turn_radius: Lower limit of the turn radius, in tape widths.
        exit_search_progress: Turn progress at which an exit should have been detected.
        exit_missing_progress: Turn progress at which an undetected exit starts a search.
        turn_check_progress: Turn progress at which the exit's direction is measured.
        revert_progress: Turn progress beyond which a wrong colour may revert a route step.
        slowdown_gap_ratio: Gap ratio at which the robot slows for a line beyond the sensor row.
        search_gap_ratio: Gap ratio at which it searches for that line.
        min_side_exit_probability: Side-exit probability above which a line end starts a search.
        corner_probability: Probability of a side exit at which an interruption is not a gap.
        max_bend_angle: Bearing in rad within which a single exit is a bend of the line itself.
        max_end_curvature, max_end_offset: Of the line where it ends, in 1/m and in tape widths.
            Above either, a search confirms the end.
        gap_speed_factor: Speed limit in a gap, as a multiple of `junction_speed`.
        exit_search_speed_factor: Speed limit while an exit is overdue, in the same unit.
        max_blank_samples: Readings without tape at the start, after which a search begins.
        max_search_count: Searches at one position, after which the robot stops.
        start_offset_std, start_angle_std: Uncertainty of the line at the start, in m and rad.
        exit_offset_std, exit_angle_std: Uncertainty of the line at a junction, in m and rad.
    """

    overlap_radius: float = 1.1
    exit_color_radius: float = 1.5
    exit_detection_offset: float = 0.8
    max_covered_distance: float = 4.0
    turn_radius_fraction: float = 0.95
    min_turn_radius: float = 2.0
    exit_search_progress: float = 1.7
    exit_missing_progress: float = 2.3
    turn_check_progress: float = 1.7
    revert_progress: float = 3.0
    slowdown_gap_ratio: float = 0.4
    search_gap_ratio: float = 1.9
    min_side_exit_probability: float = 0.25
    corner_probability: float = 0.85
    max_bend_angle: float = math.radians(50)
    max_end_curvature: float = 2.5
    max_end_offset: float = 0.75
    gap_speed_factor: float = 2.2
    exit_search_speed_factor: float = 0.6
    max_blank_samples: int = 3
    max_search_count: int = 4
    start_offset_std: float = 0.008
    start_angle_std: float = 0.2
    exit_offset_std: float = 0.004
    exit_angle_std: float = 0.17
    line_estimator: LineEstimatorTuning = field(default_factory=LineEstimatorTuning)
    line_tracker: LineTrackerTuning = field(default_factory=LineTrackerTuning)
    junction_classifier: JunctionClassifierTuning = field(default_factory=JunctionClassifierTuning)
    turn_plan: TurnPlanTuning = field(default_factory=TurnPlanTuning)
    line_search: LineSearchTuning = field(default_factory=LineSearchTuning)
    route_tracker: RouteTrackerTuning = field(default_factory=RouteTrackerTuning)
    run_monitor: RunMonitorTuning = field(default_factory=RunMonitorTuning)


class FollowerStateMachine:
    """Each state's handler returns the next state, and only `update` assigns it.

    The attributes are read-only for other classes.

    Attributes:
        state: The current state.
        line_tracker, route_tracker: The estimates of the line and of route progress.
        junction_count: The number of junctions passed.
        last_decision: A description of the choice at the last junction.
    """

    def __init__(
        self,
        config: FollowerConfig,
        sensor_model: LineSensorModel,
        route: Route,
        tuning: StateMachineTuning,
        junction_count: int = 0,
    ) -> None:
        self._sensor_model, self._tuning = sensor_model, tuning
        self._tape_width = sensor_model.tape_width
        self._turn_radius = max(
            tuning.turn_radius_fraction * sensor_model.sensor_distance,
            tuning.min_turn_radius * self._tape_width,
        )
        estimator = LineEstimator(
            Transform2D(), tuning.start_offset_std, tuning.start_angle_std, tuning.line_estimator
        )
        self.state: State = Starting()
        self.line_tracker = LineTracker(sensor_model, estimator, tuning.line_tracker)
        self.route_tracker = RouteTracker(route, tuning.route_tracker)
        self._monitor = RunMonitor(self._tape_width, config.color.spacing, tuning.run_monitor)
        self.junction_count, self.last_decision = junction_count, ""
        self._turn_plan: TurnPlan | None = None  # the latest; it is kept after the turn, to retry
        self._right_angle_frame: Transform2D | None = None  # of a turn that is to be measured
        self._last_floor_position: complex | None = None  # where a sensor last detected the floor
        self.apply_config(config)

    @property
    def is_stopped(self) -> bool:
        return isinstance(self.state, (Finished, Lost))

    def apply_config(self, config: FollowerConfig) -> None:
        self._config, self._max_gap_length = config, config.max_gap + config.spot_size

    def set_route(self, route: Route) -> None:
        """Continue with `route`, which starts at the robot's position."""
        route = route.with_initial_color(self.route_tracker.color)
        self.route_tracker.set_route(route)
        if self._turn_plan:
            self._turn_plan = replace(self._turn_plan, route=route)

    def update(self, observation: LineObservation) -> None:
        """Process one observation, and make the resulting state transition."""
        self.line_tracker.clear_measured_offset()
        self.state = self._get_next_state(observation)

    def take_turn_ratio(self) -> float | None:
        """Once after each right-angle turn, return its angle over the odometry's estimate of it."""
        line_frame, entry_frame = self.line_tracker.estimator.frame, self._right_angle_frame
        if entry_frame is None or isinstance(self.state, Turning):
            return None
        is_following = isinstance(self.state, Following)
        if is_following and self._get_turn_progress(line_frame) < self._tuning.turn_check_progress:
            return None
        self._right_angle_frame = None
        angle = abs(cmath.phase(line_frame.direction / entry_frame.direction))
        return math.pi / 2 / angle if is_following and angle else None

    def compute_command(
        self, controller: SteeringController, pose: Transform2D, wheel_speed: float
    ) -> Velocity:
        """Return the command at `pose`. No steady wheel speed exceeds `wheel_speed`, in m/s."""
        match self.state:
            case Searching(search=search):
                target = search.advance_sweep(pose, min(wheel_speed, self._config.search_speed))
                return controller.compensate_lag(target.linear, target.angular)
            case Starting() | Finished() | Lost():
                return controller.compute_stop_command()
        return controller.compute_tracking_command(
            self.line_tracker.estimator, pose, wheel_speed, self._get_speed_limit()
        )

    def _get_speed_limit(self) -> float:
        """Return the linear speed in m/s from which the robot can stop near the line, or inf."""
        tuning, junction_speed = self._tuning, self._config.junction_speed
        gap_speed = junction_speed * tuning.gap_speed_factor
        match self.state:
            case Turning(is_searching_for_exit=True):
                return junction_speed * tuning.exit_search_speed_factor
            case _ if self.route_tracker.is_color_suspect or self._is_exit_ambiguous():
                return junction_speed
            case ClassifyingJunction(started_on_tape=started_on_tape):
                return junction_speed if started_on_tape else gap_speed
            case CrossingGap(junction=junction):
                side = junction.find_side_exit(tuning.min_side_exit_probability)
                return junction_speed if side else gap_speed
        gap_ratio = self.line_tracker.distance_without_line / self._max_gap_length
        if gap_ratio <= tuning.slowdown_gap_ratio:
            return math.inf
        return junction_speed if gap_ratio > 1 else gap_speed

    def _is_exit_ambiguous(self) -> bool:
        plan = self._turn_plan
        return plan is not None and plan.is_ambiguous and not self.route_tracker.is_exit_confirmed

    def _get_turn_progress(self, frame: Transform2D) -> float:
        """Return the distance of `frame` from the last turn in turn radii, or inf without one."""
        plan = self._turn_plan
        return abs(frame.origin - plan.frame.origin) / self._turn_radius if plan else math.inf

    def _get_next_state(self, observation: LineObservation) -> State:
        if not self.is_stopped and (
            failure := self._monitor.update(
                observation, self.route_tracker.route, self._config.max_step_distance
            )
        ):
            return Lost(failure)
        covered_distance = self._measure_covered_distance(observation)
        max_covered_distance = self._tuning.max_covered_distance * self._tape_width
        if covered_distance > max_covered_distance and not self.is_stopped:
            message = "Stopped, since no sensor detects the floor; was the robot lifted?"
            is_on_tape = self._monitor.has_tape_brightness(observation)
            return self._finish_or_fail(message) if is_on_tape else Lost(message)
        match state := self.state:
            case Following():
                return self._handle_following(state, observation)
            case ClassifyingJunction():
                return self._handle_classifying_junction(state, observation)
            case Turning():
                return self._handle_turning(state, observation)
            case CrossingGap():
                return self._handle_crossing_gap(state, observation)
            case Searching():
                return self._handle_searching(state, observation)
            case Starting():
                return self._handle_starting(state, observation)
            case Finished() | Lost():
                return state

    def _measure_covered_distance(self, observation: LineObservation) -> float:
        """Return the distance in m over which every sensor has detected tape."""
        if self._last_floor_position is None or not self._sensor_model.is_fully_covered(
            observation
        ):
            self._last_floor_position = observation.row_center
        return abs(observation.row_center - self._last_floor_position)

    def _handle_starting(self, state: Starting, observation: LineObservation) -> State:
        if observation.detections:
            tracker = self.line_tracker
            tracker.update(observation, tracker.predict_and_measure(observation))
            return Following()
        if state.blank_sample_count >= self._tuning.max_blank_samples:
            return self._start_search(observation.pose, TurnDirection.LEFT)
        return Starting(state.blank_sample_count + 1)

    def _handle_following(self, state: Following, observation: LineObservation) -> State:
        tracker = self.line_tracker
        if not tracker.update_if_inlier(observation):
            classifying = self._start_classification(observation)
            return self._handle_classifying_junction(classifying, observation)
        if observation.detections:
            return self._track_route(state, observation)
        search_distance = self._tuning.search_gap_ratio * self._max_gap_length
        if tracker.distance_without_line > search_distance or tracker.has_diverged:
            side = TurnDirection.LEFT if tracker.estimator.offset > 0 else TurnDirection.RIGHT
            return self._start_search(tracker.get_search_frame(tracker.last_detected_frame), side)
        return state

    def _handle_classifying_junction(
        self, state: ClassifyingJunction, observation: LineObservation
    ) -> State:
        if not (junction := state.classifier.update(observation)):
            return state
        tuning, tracker, outliers = self._tuning, self.line_tracker, state.classifier.observations
        self.route_tracker.enter_junction(
            junction.frame.origin, tuning.exit_color_radius * self._tape_width
        )
        detected_directions = junction.detected_directions
        direction = self.route_tracker.route.rank_exits(junction.exits)[0]
        is_bend = (
            detected_directions == [direction]
            and abs(junction.exits[direction].bearing) < tuning.max_bend_angle
            and all(outlier.detections for outlier in outliers[:-1])
        )
        if is_bend:
            tracker.replace_estimator(state.previous_estimator, outliers)
            return Following()
        if len(detected_directions) < 2 and not junction.find_side_exit(tuning.corner_probability):
            curvature = tracker.estimator.curvature
            tracker.replace_estimator(self._create_exit_estimator(junction.frame, curvature))
            is_steady = (
                abs(state.previous_estimator.curvature) < tuning.max_end_curvature
                and abs(state.previous_estimator.offset) < tuning.max_end_offset * self._tape_width
            )
            return CrossingGap(junction, is_steady)
        plan = plan_turn(junction, self.route_tracker.route, tuning.turn_plan)
        self.route_tracker.set_route(plan.route)
        self.route_tracker.enter_exit(junction.exits[direction].evidence)
        if len(detected_directions) > 1:
            self._record_decision(junction, direction)
        is_right_angle = math.isclose(abs(plan.bearing), math.pi / 2)
        self._right_angle_frame = junction.frame if is_right_angle else None
        return self._start_turn(plan)

    def _handle_turning(self, state: Turning, observation: LineObservation) -> State:
        tuning, tracker, plan = self._tuning, self.line_tracker, self._turn_plan
        assert plan
        overlap_radius = tuning.overlap_radius * self._tape_width
        measurement = tracker.predict_and_measure(observation)
        progress = self._get_turn_progress(tracker.estimator.frame)
        if (
            observation.detections
            and plan.is_on_exit(observation.detections, overlap_radius)
            and tracker.is_within_gate(measurement)
        ):
            tracker.update(observation, measurement)
            return self._track_route(Following() if progress > 1 else Turning(), observation)
        side = plan.direction
        is_exit_absent = (
            side is not TurnDirection.STRAIGHT
            and not observation.detections
            and progress * self._turn_radius > overlap_radius
            and side * tracker.estimator.offset < tuning.exit_detection_offset * self._tape_width
        )
        if progress > tuning.exit_missing_progress:
            return self._start_search(plan.frame, side or plan.search_side)
        if is_exit_absent:
            if sharper_plan := plan.with_sharper_turn(tuning.turn_plan):
                return self._start_turn(sharper_plan, is_searching_for_exit=True)
            return self._start_search(plan.frame, side)
        if progress > tuning.exit_search_progress:
            return Turning(is_searching_for_exit=True)
        return state

    def _handle_crossing_gap(self, state: CrossingGap, observation: LineObservation) -> State:
        estimator, junction = self.line_tracker.estimator, state.junction
        estimator.predict(observation)
        if observation.detections:
            # No filter update: the end of the gap would be measured as a side edge of the line.
            return Following()
        gap_length = abs(estimator.frame.origin - junction.frame.origin) - self._tape_width / 2
        if gap_length <= self._max_gap_length:
            return state
        side = junction.find_side_exit(self._tuning.min_side_exit_probability)
        is_plain_end = not self._monitor.is_near_wide_tape(junction.frame.origin)
        is_certain_end = is_plain_end and state.was_tracking_steadily
        if side or not (is_certain_end and self.route_tracker.route.is_complete):
            searching = self._start_search(junction.frame, side or TurnDirection.LEFT)
            return replace(searching, is_at_line_end=is_plain_end)
        return Finished()

    def _handle_searching(self, state: Searching, observation: LineObservation) -> State:
        search, route_tracker = state.search, self.route_tracker
        if search.is_exhausted and state.allow_color_alias and route_tracker.accept_color_alias():
            # The search found no missed junction, so the tape's colour was misclassified.
            return self._start_search(search.frame, TurnDirection.LEFT)
        if search.is_exhausted or state.previous_search_count >= self._tuning.max_search_count:
            if not state.expected_colors:
                message = "Lost the line."
                return self._finish_or_fail(message) if state.is_at_line_end else Lost(message)
            colors = " or ".join(state.expected_colors)
            return Lost(f"Stopped, since no tape here is {colors}, as the route requires.")
        if (bearing := search.update(observation, route_tracker.route)) is None:
            return state
        plan = TurnPlan(
            search.frame,
            bearing,
            search.excluded_bearings,
            route_tracker.route,
            search_side=TurnDirection.RIGHT if bearing > 0 else TurnDirection.LEFT,
            search_count=state.previous_search_count + 1,
        )
        route_tracker.enter_exit(search.evidence)
        return self._start_turn(plan)

    def _track_route(self, state: State, observation: LineObservation) -> State:
        """Update route progress. Return `state`, or a search if the tape has a wrong colour."""
        estimator = self.line_tracker.estimator
        self.route_tracker.update(observation, estimator.frame, estimator.step_length)
        if not self.route_tracker.is_off_route or self._resolve_color_mismatch():
            return state
        return self._start_color_search()

    def _resolve_color_mismatch(self) -> bool:
        """Try to explain a wrong colour as a classification error. Return whether that worked."""
        route_tracker = self.route_tracker
        progress = self._get_turn_progress(route_tracker.mismatch_frame)
        if progress > self._tuning.revert_progress and route_tracker.revert_color_change():
            return True
        # A route starts with the colour under the robot, so the first tape cannot be wrong.
        is_first_tape = not (route_tracker.has_matched_route or self._turn_plan)
        return is_first_tape and route_tracker.accept_color_alias()

    def _start_color_search(self) -> Searching:
        """Search at the last turn if its exit was wrong, or else where the wrong colour began."""
        route_tracker, plan = self.route_tracker, self._turn_plan
        mismatch_frame = route_tracker.mismatch_frame
        expected_colors = tuple(route_tracker.route.allowed_colors)
        is_near_turn = self._get_turn_progress(mismatch_frame) < self._tuning.exit_search_progress
        if plan and is_near_turn and not route_tracker.is_exit_confirmed:
            route_tracker.set_route(plan.route)
            return self._start_search(plan.frame, plan.search_side, plan.bearing, expected_colors)
        route_tracker.set_route(route_tracker.route)
        center = mismatch_frame.to_world(-self._tape_width / 2)
        frame = self.line_tracker.get_search_frame(Transform2D(center, mismatch_frame.direction))
        return self._start_search(
            frame, TurnDirection.LEFT, 0.0, expected_colors, allow_color_alias=True
        )

    def _start_search(
        self,
        frame: Transform2D,
        first_side: TurnDirection,
        mismatch_bearing: float | None = None,
        expected_colors: tuple[str, ...] = (),
        allow_color_alias: bool = False,
    ) -> Searching:
        """Return a search at `frame`.

        `mismatch_bearing`, in rad, is that of a tape with a wrong colour. The first search at a
        position measures that tape again, and later searches exclude it.
        """
        tuning, plan = self._tuning, self._turn_plan
        is_near_turn = self._get_turn_progress(frame) < tuning.exit_missing_progress
        search_count = plan.search_count if plan and is_near_turn else 0
        excluded = (mismatch_bearing,) if search_count and mismatch_bearing is not None else ()
        search = LineSearch(
            frame, first_side, self._sensor_model.sensor_distance, excluded, tuning.line_search
        )
        return Searching(search, search_count, expected_colors, allow_color_alias)

    def _start_classification(self, outlier: LineObservation) -> ClassifyingJunction:
        """Steer by the line as estimated before `outlier`, and start to classify what follows."""
        tracker = self.line_tracker
        previous_estimator = tracker.estimator
        frame, curvature, inliers = tracker.rewind(outlier)
        estimator = self._create_exit_estimator(frame, curvature)
        estimator.predict(outlier)
        tracker.replace_estimator(estimator)
        classifier = JunctionClassifier(
            estimator.frame, inliers, outlier, self._sensor_model, self._tuning.junction_classifier
        )
        return ClassifyingJunction(classifier, previous_estimator, bool(outlier.detections))

    def _start_turn(self, plan: TurnPlan, is_searching_for_exit: bool = False) -> Turning:
        self._turn_plan = plan
        estimator = self._create_exit_estimator(plan.exit_frame)
        self.line_tracker = LineTracker(self._sensor_model, estimator, self._tuning.line_tracker)
        return Turning(is_searching_for_exit)

    def _create_exit_estimator(self, frame: Transform2D, curvature: float = 0.0) -> LineEstimator:
        tuning = self._tuning
        return LineEstimator(
            frame, tuning.exit_offset_std, tuning.exit_angle_std, tuning.line_estimator, curvature
        )

    def _record_decision(self, junction: Junction, chosen: TurnDirection) -> None:
        exits = ", ".join(
            f"{direction} {junction.exits[direction].evidence.color}".strip()
            for direction in junction.detected_directions
        )
        self.junction_count += 1
        self.last_decision = f"Junction {self.junction_count}: {chosen}, of {exits}."

    def _finish_or_fail(self, failure_message: str) -> Finished | Lost:
        """Return Finished if the route was followed to its end, and Lost otherwise."""
        if self.route_tracker.has_matched_route and self.route_tracker.route.is_complete:
            return Finished()
        return Lost(failure_message)

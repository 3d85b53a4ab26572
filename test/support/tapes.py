"""Short tape courses, and a harness that runs the line trial's components on them."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from line_follower.follower_component import FollowerComponent
from robot_bringup.trials import load_line_trial
from robot_core import topics
from robot_core.component import Publication
from robot_core.data_types import Pose
from robot_evaluation.results import run_until_done
from robot_evaluation.tasks.line_following import LineEvaluator, get_color_route
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course import CourseSpec, TapeStrip
from robot_sim.worlds.course_generator import get_route_points
from robot_sim.worlds.course_layout import LEAD_IN_LENGTH, CourseFeature, create_layout

LINE_TRIAL = load_line_trial()
START_POSE = Pose(0, 0.004, 0.05)
STRIP_OVERLAP = 0.001  # m between consecutive colours


def create_bend(radius, degrees):
    """Return an arc of `radius` metres. Positive `degrees` turn left."""
    length = radius * math.radians(abs(degrees))
    return CourseFeature(0.0, length, math.copysign(1 / radius, degrees))


def create_course(features, colors=None, gap=None, branch_colors=(), tape_width=0.019):
    """Return a course that consists of `features`.

    Args:
        colors: Maps a distance along the route, in m, to the colour that starts there.
        gap: The distances in m at which a gap starts and ends.
        branch_colors: The colours of the branches that are not on the route.
    """
    layout, colors = create_layout(features), colors or {0: "black"}
    branches = [branch for feature in layout.placed_features for branch in feature.branches]
    strips = [
        TapeStrip(color, np.column_stack([branch.real, branch.imag]))
        for color, branch in zip(branch_colors, branches, strict=True)
    ]
    color_ranges = pairwise([*colors, layout.arc_lengths[-1]])
    for color, (start, end) in zip(colors.values(), color_ranges, strict=True):
        gap_limits = gap if gap and start < gap[0] < end else ()
        limits = [max(0, start - STRIP_OVERLAP), *gap_limits, end]
        strips += [
            TapeStrip(color, get_route_points(layout, strip_start, strip_end))
            for strip_start, strip_end in zip(limits[::2], limits[1::2], strict=True)
        ]
    path = np.column_stack([layout.points.real, layout.points.imag])
    return CourseSpec(tuple(strips), path, tuple(colors.values()), (), START_POSE, tape_width)


def create_junction_course(turn, other_exits, exit_color="red"):
    """Return black tape that leads to a junction, which the route leaves at `turn` rad.

    `other_exits` maps the angle of each other exit to its colour.
    """
    features = [CourseFeature(turn, wrong_turns=tuple(other_exits))]
    colors = {0: "black", LEAD_IN_LENGTH: exit_color}
    return create_course(features, colors, branch_colors=other_exits.values())


def compute_follower_command(follower, classes, now):
    """Pass `classes` to `follower`, and return the command that it publishes."""
    (publication,) = follower.handle_color_classes(classes, now)
    return publication.message


class FollowerHarness:
    """A line trial on `course`, with access to the follower.

    Args:
        route: The follower's route. The default is the course's colour sequence.
        interceptor: Replaces `compute_follower_command`, to inject faults. None drops the command.
        robot_overrides: Shared parameters. The simulated chassis keeps its true values.
        follower_overrides: Other parameters of the follower.

    Attributes:
        visited_states: Every state that the follower has published.
        command: The follower's latest velocity on `cmd_vel/line`.
    """

    def __init__(
        self,
        course,
        route=None,
        seed=0,
        interceptor=None,
        robot_overrides=None,
        **follower_overrides,
    ):
        parameters = LINE_TRIAL.parameters.with_overrides(robot_overrides or {})
        parameters = parameters.with_node_overrides(
            "follower", {"tape_width": course.tape_width, **follower_overrides}
        )
        trial = replace(
            LINE_TRIAL,
            parameters=parameters,
            create_follower=partial(_create_follower, interceptor or compute_follower_command),
            get_route=get_color_route if route is None else lambda _: route,
        )
        self.visited_states, self.command = set(), None
        listeners = {
            topics.LINE_STATE: lambda status, _: self.visited_states.add(status.state),
            topics.CMD_LINE: self._record_command,
        }
        self.backend = LineBackend(seed, parameters.robot.color, course)
        self.runner = trial.create_runner(self.backend, seed, listeners)
        self.follower = self.runner.graph.components["follower"]
        self._reset_evaluator()

    @property
    def status(self):
        return self.follower.get_status(self.backend.time)

    @property
    def position(self):
        """The true position of the axle, as x + iy in m."""
        return complex(self.backend.pose.x, self.backend.pose.y)

    def publish(self, topic, message):
        self.runner.graph.publish(topic, message, self.backend.time)

    def set_parameters(self, node_name, **values):
        self.runner.graph.set_parameters(node_name, values, self.backend.time)

    def set_pose(self, position, heading=0.0):
        """Move the robot by hand, and start a new evaluation there."""
        self.backend.set_pose(Pose(position.real, position.imag, heading))
        self._reset_evaluator()

    def run_until(self, condition, timeout=20):
        """Step until `condition()` is true. Fail after `timeout` simulated seconds."""
        deadline = self.backend.time + timeout
        while not condition():
            assert self.backend.time < deadline, f"timed out with the status {self.status}"
            self.runner.step(self._evaluator.update_period)
            self._evaluator.update(self.backend.get_ground_truth())

    def run_to_end(self):
        """Step until the evaluator ends the run, and return its result."""
        return run_until_done(self.runner, self._evaluator)

    def _record_command(self, command, _now):
        self.command = command.velocity

    def _reset_evaluator(self):
        self._evaluator = LineEvaluator(self.backend.world, self.backend.get_ground_truth(), seed=0)


def _create_follower(interceptor, config):
    follower = FollowerComponent(config)

    def handle_color_classes(classes, now):
        command = interceptor(follower, classes, now)
        return () if command is None else (Publication(topics.CMD_LINE, command),)

    follower.subscriptions = {**follower.subscriptions, topics.COLOR_CLASSES: handle_color_classes}
    return follower

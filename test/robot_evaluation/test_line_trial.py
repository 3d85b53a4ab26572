"""`rovuno trial line`, its evaluator and its colour model."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from color_sensing.model import load_model
from line_follower.follower_component import FollowerComponent
from robot_bringup.resources import COLOR_MODEL
from robot_bringup.trials import load_line_trial
from robot_core import topics
from robot_core.component import Publication
from robot_core.data_types import Velocity, VelocityStamped
from robot_evaluation.data_generation.color_data import generate_color_model
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course_layout import CourseFeature
from support.tapes import create_course


def test_the_command_scores_whole_courses_without_ros(rovuno_without_ros):
    result = rovuno_without_ros(
        "trial", "line", "--seeds", "0:3", "--jobs", "1", "--relit", "--json"
    )
    metrics = json.loads(result.stdout)
    assert (metrics["runs"], metrics["succeeded"], metrics["contacts"]) == (3, 3, 0)
    assert 0.2 < metrics["mean_speed"] < metrics["mean_speed_after_tuning"] < 0.63
    assert 18 < metrics["metres"] < 30


def test_the_command_takes_turns_and_a_slow_link(rovuno):
    result = rovuno(
        "trial",
        "line",
        "--seeds",
        "0",
        "--turns",
        "--baud",
        "9600",
        "--json",
        "--drivetrain",
        "nominal",
    )
    metrics = json.loads(result.stdout)
    assert metrics["succeeded"] == 1
    assert metrics["mean_speed"] < 0.4


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--seeds", "9:2", "A below B"),
        ("--params", "paper", "Line mode needs"),
        ("--chassis", "car", "only"),
    ],
)
def test_invalid_input_gets_an_error_message(rovuno, option, value, message):
    assert message in rovuno("trial", "line", option, value, status=2).stderr


class OpenLoopFollower(FollowerComponent):
    """Drives straight for `duration` duration, whatever the sensors show."""

    def __init__(self, duration, config):
        super().__init__(config)

        def publish_command(classes, now):
            velocity = Velocity(0.4 if now < duration else 0.0)
            return [Publication(topics.CMD_LINE, VelocityStamped(classes.stamp, velocity))]

        self.subscriptions = {topics.COLOR_CLASSES: publish_command}


@pytest.mark.parametrize(
    ("duration", "reason"),
    [(0.4, "stopped after"), (1.3, "stopped at the end"), (9, "left the route")],
)
def test_only_a_robot_that_stops_by_the_end_succeeds(duration, reason):
    trial = replace(load_line_trial(), create_follower=partial(OpenLoopFollower, duration))
    course = create_course([CourseFeature()])
    result = trial.run(LineBackend(0, trial.parameters.robot.color, course), 0)
    assert result.termination_reason.startswith(reason)
    assert result.succeeded == ("end" in reason)
    assert not result.succeeded or duration < result.duration < duration + 0.5


def test_the_bundled_color_model_equals_a_regenerated_one(tmp_path):
    generate_color_model(tmp_path / "model.json")
    bundled = load_model(COLOR_MODEL)
    generated = load_model(tmp_path / "model.json")
    assert generated.names == bundled.names
    assert np.allclose(generated.class_means, bundled.class_means, rtol=0.01)


def test_the_trial_uses_the_model_that_the_parameter_file_names(rovuno, tmp_path):
    (tmp_path / "robot.yaml").write_text("/**/classifier: {ros__parameters: {model: mine.json}}")
    assert "mine.json" in rovuno("trial", "line", "--params", "robot.yaml", status=2).stderr
    shutil.copy(COLOR_MODEL, tmp_path / "mine.json")
    trial = load_line_trial(str(tmp_path / "robot.yaml"))
    classifier = trial.create_runner(trial.create_backend(0), 0).graph.components["classifier"]
    assert classifier.get_status(0.0).model == str(tmp_path / "mine.json")

import contextlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from robot_bringup import resources
from robot_bringup.registry import load_parameters
from robot_bringup.run_config import create_run_config
from robot_bringup.run_options import RunOptions
from robot_core.config import parameter_file
from robot_core.config.base import nest_dict
from robot_core.errors import UserError
from robot_safety.config import ArbiterConfig

VALID_TEXT = """\
/**:
  ros__parameters:
    chassis:
      max_speed: 1
    sonar.front: true
/**/arbiter:
  ros__parameters:
    top_speed: 0.5
"""


def load_text(tmp_path, text):
    (tmp_path / "robot.yaml").write_bytes(text.encode())
    return load_parameters(tmp_path / "robot.yaml")


@pytest.mark.parametrize(
    "path", sorted(resources.CONFIG_DIRECTORY.glob("*.yaml")), ids=lambda path: path.stem
)
def test_a_preset_loads_by_its_name(path):
    assert load_parameters(path.stem).robot == load_parameters(path).robot


@pytest.mark.parametrize("text", [VALID_TEXT, "\ufeff" + VALID_TEXT.replace("\n", "\r\n")])
def test_a_node_gets_the_shared_values_and_its_own(tmp_path, text):
    arbiter = load_text(tmp_path, text).get_config("arbiter", ArbiterConfig)
    assert (arbiter.chassis.max_speed, arbiter.sonar.fitted) == (1.0, ("front",))
    assert arbiter.top_speed == 0.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("top_speed", "top_sped", "section '/\\*\\*/arbiter'.*did you mean 'top_speed'"),
        ("/**/arbiter", "arbiter", "did you mean '/\\*\\*/arbiter'"),
        ("max_speed: 1", "max_speed: 100", "'chassis.max_speed' is 100, but it must be less"),
        ("max_speed: 1", "max_speed: .nan", "finite"),
        ("max_speed: 1", "max_speed: yes", "max_speed"),
        ("max_speed: 1", "max_speed: true", "max_speed"),
        ("0.5", "0,5", "'top_speed' is '0,5'"),
        ("top_speed: 0.5", "chassis.track: 0.2", "shared by all nodes"),
        ("sonar.front: true", "chassis.max_speed: 2", "chassis.max_speed.*twice"),
        ("sonar.front: true", "format_version: 2", "upgrade"),
        ("  ros__parameters:\n    top", "  ros_parameters:\n    top", "ros__parameters"),
        ("    top_speed", "\ttop_speed", "line 8"),
        ("/**/arbiter", "/**", "line 6.*duplicate"),
        (VALID_TEXT, "", "no sections"),
        (VALID_TEXT, "a: &a [x]\nb: *a", "alias"),
    ],
)
def test_an_error_names_its_location(tmp_path, old, new, message):
    with pytest.raises(UserError, match=f"robot.yaml.*{message}"):
        load_text(tmp_path, VALID_TEXT.replace(old, new))


def test_a_model_is_found_beside_the_file_that_names_it(tmp_path):
    loaded = load_text(tmp_path, "/**/classifier: {ros__parameters: {model: tapes.json}}")
    assert loaded.sections["classifier"]["model"] == str(tmp_path / "tapes.json")


def test_a_saved_file_round_trips(tmp_path):
    loaded = load_text(tmp_path, VALID_TEXT)
    parameter_file.save_parameter_file(loaded, tmp_path / "again.yaml")
    assert load_parameters(tmp_path / "again.yaml") == loaded


@settings(max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    index=st.integers(0, len(VALID_TEXT)),
    inserted=st.text(":-[]{}&*!?|>'\"#\n\t 0.a~é\0", max_size=6),
)
def test_no_typo_causes_a_traceback(tmp_path, index, inserted):
    with contextlib.suppress(UserError):
        assert (
            load_text(
                tmp_path, VALID_TEXT[:index] + inserted + VALID_TEXT[index:]
            ).robot.chassis.max_speed
            > 0
        )


def test_the_section_of_another_package_is_kept_apart(tmp_path):
    text = "joy_node: {ros__parameters: {deadzone: 0.1}}\n/nav/amcl: {ros__parameters: {a: [1]}}\n"
    loaded = load_text(tmp_path, VALID_TEXT + text)
    assert list(loaded.sections) == ["arbiter"]
    assert loaded.external_sections["joy_node"] == {"deadzone": 0.1}


@pytest.mark.parametrize("key", ["/**/arbitter", "/sim/arbitr", "Arbiter", "/*", "/**/safety"])
def test_a_misspelled_section_is_not_taken_for_another_package(tmp_path, key):
    with pytest.raises(UserError, match="matches no node"):
        load_text(tmp_path, VALID_TEXT.replace("/**/arbiter", key))


def format_dump(run_config):
    """Return the concatenated `ros2 param dump` of every node, with rclpy's own parameters."""
    return json.dumps(
        {
            f"{run_config.namespace}/{name}": {
                "ros__parameters": nest_dict({**values, "start_type_description_service": True})
            }
            for name, values in run_config.nodes.items()
        }
    )


@pytest.mark.parametrize("mode", ["line", "imitation"])
def test_a_dump_of_every_node_reproduces_the_run(tmp_path, mode):
    with tempfile.TemporaryDirectory(prefix="rovuno-") as directory:
        options = RunOptions(sim=True, seed=3, record=str(tmp_path / "bag"))
        original = create_run_config([mode], options, Path(directory))
    original.nodes["arbiter"]["top_speed"] = 0.31
    (tmp_path / "dump.yaml").write_text(format_dump(original))
    options = RunOptions(sim=True, params=str(tmp_path / "dump.yaml"))
    reproduced = create_run_config([mode], options, tmp_path)
    expected = format_dump(original).replace(str(tmp_path / "bag"), "")
    assert format_dump(reproduced) == expected.replace(directory, str(tmp_path))


def test_the_bridge_decides_the_shared_values_that_only_it_can_change(tmp_path):
    text = (
        "/bridge: {ros__parameters: {color.gain: 4}}\n/arbiter: {ros__parameters: {color.gain: 16}}"
    )
    assert load_text(tmp_path, text).robot.color.gain == 4


@pytest.mark.parametrize(
    ("second_section", "message"),
    [
        ("/a/bridge: {ros__parameters: {chassis.track: 0.3}}", "'chassis.track' is 0.3.*0.2"),
        ("/b/arbiter: {ros__parameters: {top_speed: 0.3}}", "two robots"),
        ("/a/bridge: {ros__parameters: {prot: x}}", "did you mean 'port'"),
    ],
)
def test_a_contradictory_or_misspelled_dump_is_refused(tmp_path, second_section, message):
    with pytest.raises(UserError, match=message):
        load_text(
            tmp_path, "/a/arbiter: {ros__parameters: {chassis.track: 0.2}}\n" + second_section
        )

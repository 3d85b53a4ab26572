"""What the launch files depend on, checked without ROS's `launch` package."""

import ast
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from robot_bringup.launch_config import create_process_specs
from robot_bringup.launch_process import ProcessSpec
from robot_core.errors import UserError

pytestmark = pytest.mark.usefixtures("domain")

ROOT = Path(__file__).parent.parent.parent
OWN_PACKAGES = {path.name for path in (ROOT / "src").iterdir()}
LAUNCH_PACKAGES = {"ament_index_python", "launch", "launch_ros"}
LAUNCH_TEST_PACKAGES = {
    "diagnostic_msgs", "geometry_msgs", "launch_testing", "nav_msgs", "rclpy", "sensor_msgs",
    "yaml",
}  # fmt: skip


def find_import_time_modules(path):
    """Yield the modules that the top-level statements of the file `path` import."""
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module


def find_external_packages(path):
    """Return the third-party packages that `path` imports, directly or through our modules."""
    packages, visited, pending = set(), set(), [path]
    while pending:
        for module in set(find_import_time_modules(pending.pop())) - visited:
            visited.add(module)
            names = module.split(".")
            if names[0] not in OWN_PACKAGES:
                packages.add(names[0])
                continue
            parents = (".".join(names[:count]) for count in range(1, len(names) + 1))
            pending += [Path(find_spec(name).origin) for name in parents]
    return packages - sys.stdlib_module_names


@pytest.mark.parametrize("path", sorted(ROOT.glob("launch/*.py")), ids=lambda path: path.name)
def test_a_launch_file_imports_only_packages_of_the_system_python(path):
    assert {"launch"} <= find_external_packages(path) <= LAUNCH_PACKAGES


@pytest.mark.parametrize("name", ["modes.py", "two_robots.py"])
def test_a_launch_test_imports_only_packages_of_the_system_python(name):
    packages = find_external_packages(ROOT / "test/launches" / name)
    assert packages <= LAUNCH_PACKAGES | LAUNCH_TEST_PACKAGES


def test_the_import_check_follows_our_own_modules():
    assert "pydantic" in find_external_packages(Path(find_spec("robot_bringup.trials").origin))


def run_launch_config(mode, arguments, directory):
    code = "from robot_bringup.launch_config import main; raise SystemExit(main())"
    command = [sys.executable, "-c", code, mode, json.dumps(arguments), directory]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_executable_prints_each_process_with_typed_parameters(tmp_path):
    arguments = {"sim": "true", "seed": "3", "route": "", "separate_processes": "true"}
    result = run_launch_config("line", arguments, tmp_path)
    specs = {item["executable"]: ProcessSpec(**item) for item in json.loads(result.stdout)}
    assert (specs["arbiter"].package, specs["arbiter"].namespace) == ("robot_safety", "/sim")
    assert specs["simulator"].parameters["seed"] == 3
    assert type(specs["arbiter"].parameters["top_speed"]) is float


def test_the_executable_reports_an_invalid_argument(tmp_path):
    result = run_launch_config("teleop", {"params": "papr"}, tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "'paper'" in result.stderr


@pytest.mark.parametrize("separate_processes", ["true", "false"])
def test_every_process_is_an_executable_of_its_package(tmp_path, separate_processes):
    for mode in ("line", "imitation"):
        arguments = {"sim": "true", "separate_processes": separate_processes}
        for spec in create_process_specs(mode, arguments, tmp_path):
            setup_text = (ROOT / "src" / spec.package / "setup.py").read_text()
            assert f'"{spec.executable} = {spec.package}.' in setup_text


@pytest.mark.parametrize(
    ("namespace", "expected"), [("", "/lab"), ("two", "/lab/two"), ("/two", "/two")]
)
def test_a_relative_namespace_is_below_that_of_the_parent(tmp_path, namespace, expected):
    arguments = {"ros_namespace": "/lab", "namespace": namespace}
    (spec,) = create_process_specs("teleop", arguments, tmp_path)
    assert (spec.executable, spec.namespace) == ("node_container", expected)


def test_an_unknown_driver_is_refused(tmp_path):
    with pytest.raises(UserError, match="did you mean 'edges'"):
        create_process_specs("imitation", {"sim": "true", "driver": "edgs"}, tmp_path)


def test_joy_requires_the_deadman_button_that_the_parameter_file_names(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text("teleop_twist_joy_node: {ros__parameters: {enable_button: 10}}")
    *_, teleop = create_process_specs("teleop", {"joy": "true", "params": str(path)}, tmp_path)
    assert teleop.parameters["require_enable_button"] is True
    assert teleop.parameters["enable_button"] == 10


def test_rviz_adds_the_viewers(tmp_path):
    specs = create_process_specs("teleop", {"rviz": "true"}, tmp_path)
    assert [spec.package for spec in specs[1:]] == ["rviz2", "rqt_gui"]
    with pytest.raises(UserError, match="rviz:=maybe"):
        create_process_specs("teleop", {"rviz": "maybe"}, tmp_path)

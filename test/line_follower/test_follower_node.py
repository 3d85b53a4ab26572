"""The follower with the other nodes, over DDS and in real time."""

import configparser
import json
import shlex
import sys

import pytest

from robot_bridge import status_led
from robot_bringup.resources import COLOR_MODEL, CONFIG_DIRECTORY
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.errors import UserError
from robot_core.status.classifier import CalibrationState
from robot_core.status.follower import FollowerState
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.virtual_uno.firmware_model import VirtualUno
from robot_sim.virtual_uno.pty_server import PtyServer
from support.processes import start_process
from support.tapes import create_bend, create_course
from support.waiting import DEFAULT_TIMEOUT, wait_until

PARAMETER_FILE_TEMPLATE = """\
/**/bridge:
  ros__parameters: {{port: {port}}}
/**/classifier:
  ros__parameters: {{model: colors.json}}
/**/follower:
  ros__parameters: {{route: "black,red", speed: 0.3}}
"""


def test_the_node_publishes_its_status_and_accepts_a_new_route(domain):
    from robot_bringup.run_options import RunOptions
    from robot_bringup.single_process import run_in_process
    from robot_core.ros import service_client

    with run_in_process(["line"], RunOptions(sim=True, without="cockpit,recorder")) as running:
        runtime, statuses, offsets = running.runtime, [], []
        node = runtime.add_node(service_client.ClientNode, namespace=running.run_config.namespace)
        node.subscribe(topics.LINE_STATE, statuses.append)
        node.subscribe(topics.LINE_OFFSET, offsets.append)

        def wait_for_status(**expected):
            return runtime.spin(
                lambda: statuses and expected.items() <= dict(statuses[-1]).items(), DEFAULT_TIMEOUT
            )

        def set_route(route):
            request = service_client.create_set_parameters_request("follower", {"route": route})
            node.service_clients.call(runtime, request)

        assert runtime.spin(lambda: any(abs(offset) < 0.04 for offset in offsets), DEFAULT_TIMEOUT)
        disarm_request = service_client.create_set_bool_request(topics.ARM, False)
        node.service_clients.call(runtime, disarm_request)
        initial_route = running.run_config.nodes["follower"]["route"]
        assert wait_for_status(state=FollowerState.READY, step=0, route=initial_route)
        set_route("Left, Right")
        assert wait_for_status(state=FollowerState.READY, route="left,right")
        with pytest.raises(UserError, match="did you mean 'blue'"):
            set_route("bleu")


def create_workspace(directory):
    """Create a colcon workspace in `directory`, whose `rovuno` runs this checkout."""
    executable = directory / "install/robot_bringup/lib/robot_bringup/rovuno"
    executable.parent.mkdir(parents=True)
    executable.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m robot_bringup "$@"\n')
    executable.chmod(0o755)
    for script in ("setup.bash", "install/setup.bash"):
        (directory / script).touch()


def read_service_command():
    """Return the ExecStart command of the bundled systemd unit."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(CONFIG_DIRECTORY / "rovuno-line.service")
    return shlex.split(unit["Service"]["ExecStart"].replace("$$", "$"))


@pytest.mark.realtime
def test_the_systemd_service_is_operated_with_only_the_button_and_the_led(
    domain, tmp_path, monkeypatch
):
    course = create_course([create_bend(0.4, 20)], {0: "black", 0.35: "red"})
    backend = LineBackend(1, RobotConfig().color, course)
    uno = VirtualUno(backend, RobotConfig(), is_virtual=False)
    model = json.loads(COLOR_MODEL.read_text()) | {"simulated": False}
    (tmp_path / "colors.json").write_text(json.dumps(model))
    (tmp_path / "robot.yaml").write_text(PARAMETER_FILE_TEMPLATE.format(port=tmp_path / "uno"))
    create_workspace(tmp_path)
    monkeypatch.setenv("ROS", str(tmp_path))
    monkeypatch.setenv("PARAMS", str(tmp_path / "robot.yaml"))

    def get_led_pattern():
        return uno.get_report().led_pattern

    def press_button(expected_pattern, hold=False):
        with server.lock:
            uno.press_button(hold)
        wait_until(lambda: get_led_pattern() == expected_pattern)

    with (
        start_process(read_service_command(), cwd=tmp_path) as service,
        PtyServer(uno, tmp_path / "uno") as server,
    ):
        wait_until(lambda: get_led_pattern() == status_led.READY_PATTERN)
        backend.set_calibration_target({"white": 1.0})
        press_button(status_led.CALIBRATION_PATTERNS[CalibrationState.AWAIT_BLACK], hold=True)
        backend.set_calibration_target({"black": 1.0})
        press_button(status_led.READY_PATTERN, hold=True)
        backend.set_calibration_target(None)
        assert backend.pose == course.start
        for _ in range(2):
            press_button(status_led.DRIVING_PATTERN)
            wait_until(
                lambda: backend.pose.x > 0.5 and get_led_pattern() == status_led.STOPPED_PATTERN
            )
            wait_until(lambda: abs(backend.get_ground_truth().velocity.linear) < 0.001)
            assert abs(complex(backend.pose.x, backend.pose.y) - course.path[-1] @ (1, 1j)) < 0.15
            press_button(status_led.READY_PATTERN)
            with server.lock:
                backend.set_pose(course.start)
    assert service.returncode == 0

"""Runs the robot's real nodes as processes, connected to a virtual or an emulated Uno."""

import contextlib
import dataclasses
import os
import random
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

from color_sensing import model as color_model
from color_sensing.calibration.correction import compute_calibration, save_calibration
from imitation_driver.policy.metadata import load_policy_file
from robot_bridge.config import BridgeConfig
from robot_bringup.registry import load_parameters
from robot_bringup.resources import COLOR_MODEL, get_bundled_policy
from robot_bringup.run_config import create_run_config
from robot_bringup.run_options import RunOptions
from robot_core import topics
from robot_core.config import parameter_file
from robot_core.data_types import Level
from robot_core.ros import service_client
from robot_core.ros.runtime import RosRuntime
from robot_core.status.arbiter import ArbiterReason
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.virtual_uno.firmware_model import VirtualUno
from support.domains import reserve_domain_id
from support.faults.camera_server import CameraServer
from support.faults.clocks import FakeClock
from support.faults.disk import SmallDisk
from support.faults.hardware import BleLink, MotorLoggingBackend, UsbLink
from support.processes import EXIT_TIMEOUT, get_node_command, get_rovuno_command
from support.uno.board import EmulatedUno
from support.waiting import DEFAULT_TIMEOUT, POLL_PERIOD

REQUEST_PERIOD = 0.2  # s between repeats of a request, since one sent to a killed node is lost
MIN_DRIVING_TIME = 0.25  # s of uninterrupted motion that count as driving
REQUIRED_PACKAGES = ("unshare", "mount", "dbus-daemon", "faketime")
SINGLE_PROCESS_NAME = "rovuno run"


@dataclass(frozen=True)
class RobotSetup:
    name: str
    params: str  # a preset or a parameter file
    modes: tuple[str, ...]
    without: str = ""  # as in `rovuno run --without`
    disk_size_mb: int = 220  # the recorder leaves 200 MB free
    firmware: bool = False  # emulate the real firmware, which uses a quarter of a core
    single_process: bool = False  # as `rovuno run` does; otherwise one per node, as launch does
    fake_clocks: bool = False  # one for the arbiter, as if on another machine, and one for the rest
    seed: int = 0  # of the injection times and the corrupted data


class FaultInjectionHarness:
    """A context manager that starts and stops the hardware and the processes of `setup`."""

    def __init__(self, setup, runtime, directory):
        self.runtime, self.directory = runtime, directory
        self.rng = random.Random(setup.seed)
        self.processes = {}
        self.bag_snapshot_path = directory / "bag_snapshot"
        self.bridge_status = self.recorder_status = self.arbiter_status = None
        self._setup = setup

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._prepare(lambda resource: stack.enter_context(contextlib.closing(resource)))
            stack.callback(self._stop_processes)
            for name in self._commands:
                self.start_process(name)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._exit_stack.close()

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def is_armed(self):
        return self.bridge_status is not None and self.bridge_status.armed

    @property
    def is_latched(self):
        """Whether a fault is over, and has lasted so long that the arbiter waits for `resume`."""
        status = self.arbiter_status
        return status is not None and status.reason_code is ArbiterReason.FAULT_LATCHED

    @property
    def is_ready_to_arm(self):
        status = self.bridge_status
        return status is not None and not status.armed and status.level is Level.WARN

    def start_process(self, name):
        environment = os.environ | {"XDG_STATE_HOME": str(self.directory)}
        if self.clocks:
            environment |= self.clocks[name == "arbiter"].environment
        self._responding_nodes = set()
        if name in ("bridge", SINGLE_PROCESS_NAME):
            self.bridge_status = None
        with (self.directory / "log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                self._commands[name], cwd=self.directory, env=environment, stdout=log, stderr=log
            )

    def poll_nodes(self):
        """Send a request to each node that has not responded, and return whether all have."""
        for name in self._node_names - self._responding_nodes:
            request = service_client.create_set_parameters_request(name, {})
            self.node.service_clients.send(request, partial(self._record_response, name))
        return self._responding_nodes >= self._node_names

    def spin_until(self, condition, description, request=None):
        """Spin until `condition()` is true, and send `request` periodically meanwhile."""
        deadline, next_request_time = time.monotonic() + DEFAULT_TIMEOUT, 0.0
        while not condition():
            now = time.monotonic()
            assert now < deadline and not self.runtime.interrupted, (
                f"timed out waiting for {description} (seed {self._setup.seed})\n{self.log[-3000:]}"
            )
            if request and now >= next_request_time:
                next_request_time = now + REQUEST_PERIOD
                self.node.service_clients.send(request, lambda _: None)
            self.spin_for(POLL_PERIOD)

    def spin_for(self, duration):
        self.runtime.spin(timeout=duration)

    def wait_until_driving(self):
        """Arm or resume if necessary, and wait until the robot has driven for MIN_DRIVING_TIME."""
        backend = self.backend

        def is_driving():
            elapsed = time.monotonic() - backend.transition_times[-1]
            return backend.is_moving and elapsed > MIN_DRIVING_TIME

        resume_request = service_client.create_trigger_request(topics.RESUME)
        arm_request = service_client.create_set_bool_request(topics.ARM, True)
        while not (self.is_armed and is_driving()):
            self.spin_until(lambda: self.is_armed, "the robot to be armed", arm_request)
            self.spin_until(
                lambda: is_driving() or not self.is_armed or self.is_latched,
                "the armed robot to drive",
            )
            self.spin_until(lambda: not self.is_latched, "the arbiter to resume", resume_request)

    def set_recording(self, enabled):
        self.recorder_status = None
        self.spin_until(
            lambda: self.recorder_status and self.recorder_status.recording == enabled,
            f"the recorder to report recording={enabled}",
            service_client.create_set_bool_request(topics.RECORD, enabled),
        )

    def _record_response(self, name, response):
        if response.success:
            self._responding_nodes.add(name)

    def _prepare(self, close_on_exit):
        """Create the hardware, the parameter file, the commands and the client node."""
        setup, directory = self._setup, self.directory
        parameters = load_parameters(setup.params)
        config = parameters.get_config("bridge", BridgeConfig)
        self._create_hardware(config, close_on_exit)
        sections = {
            "bridge": {**parameters.sections.get("bridge", {}), "port": str(self.link.port)},
            "recorder": {"folder": str(self.disk.path)},
            "cockpit": {"port": 0},
            "arbiter": {"stall_detection": False},  # the robot is on blocks
        }
        if "line" in setup.modes:
            sections |= _create_line_sections(config, directory)
            parameters = parameters.with_overrides({"tuning.automatic": False})  # on blocks
        if "imitation" in setup.modes:
            self.camera_server = close_on_exit(CameraServer(config))
            sections |= _create_imitation_sections(config, directory, self.camera_server.url)
        path = directory / "robot.yaml"
        parameter_file.save_parameter_file(dataclasses.replace(parameters, sections=sections), path)
        options = RunOptions(params=str(path), without=setup.without)
        run_config = create_run_config(setup.modes, options, directory)
        self._node_names = set(run_config.nodes)
        if setup.single_process:
            flags = ("--params", path, "--without", setup.without)
            self._commands = {SINGLE_PROCESS_NAME: get_rovuno_command("run", *setup.modes, *flags)}
        else:
            self._commands = {
                name: get_node_command(run_config, name, directory) for name in run_config.nodes
            }
        self.node = self.runtime.add_node(service_client.ClientNode)
        self.node.subscribe(topics.BRIDGE_STATE, partial(setattr, self, "bridge_status"))
        self.node.subscribe(topics.ARBITER_STATE, partial(setattr, self, "arbiter_status"))
        self.node.subscribe(topics.RECORDER_STATE, partial(setattr, self, "recorder_status"))

    def _create_hardware(self, config, close_on_exit):
        setup, directory = self._setup, self.directory
        self.backend = MotorLoggingBackend(config)
        if setup.firmware:
            self.uno = EmulatedUno(self.backend, config)
        else:  # the bridge would arm a virtual Uno automatically
            self.uno = VirtualUno(self.backend, config, is_virtual=False)
        if config.firmware.ble:
            self.link = close_on_exit(BleLink(self.uno))
        else:  # the link's thread needs its own generator
            self.link = close_on_exit(UsbLink(self.uno, directory, random.Random(setup.seed)))
        self.disk = close_on_exit(SmallDisk(directory / "disk", setup.disk_size_mb))
        clock_count = 2 if setup.fake_clocks else 0
        self.clocks = [FakeClock(directory / f"clock{index}") for index in range(clock_count)]

    def _stop_processes(self):
        for process in self.processes.values():
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGINT)
        with contextlib.ExitStack() as stack:
            for process in self.processes.values():
                stack.callback(process.kill)
            for process in self.processes.values():
                process.wait(EXIT_TIMEOUT)


@contextlib.contextmanager
def start_harness(setup):
    """Yield a harness whose robot is driving, in a temporary directory and a private DDS domain."""
    with (
        tempfile.TemporaryDirectory() as directory,
        reserve_domain_id() as domain_id,
        mock.patch.dict(os.environ, ROS_DOMAIN_ID=str(domain_id)),
        RosRuntime() as runtime,
        FaultInjectionHarness(setup, runtime, Path(directory)) as harness,
    ):
        harness.wait_until_driving()
        harness.spin_until(harness.poll_nodes, "every node to start")
        yield harness
        assert "Traceback" not in harness.log, harness.log


def _create_line_sections(config, directory):
    """Save a model and a calibration that are marked as real, to match what the Uno reports."""
    model_path, calibration_path = directory / "model.json", directory / "calibration.json"
    model = color_model.load_model(COLOR_MODEL).model_copy(update={"simulated": False})
    color_model.save_model(model, model_path)
    white_counts, black_counts = LineBackend(0, config.color).sample_calibration_counts()
    calibration = compute_calibration(white_counts, black_counts, config.color, simulated=False)
    save_calibration(calibration, calibration_path)
    return {
        "classifier": {"model": str(model_path), "calibration": str(calibration_path)},
        "follower": {"route": "black"},
    }


def _create_imitation_sections(config, directory, camera_url):
    """Save the bundled policy marked as real, to match what the Uno reports."""
    path = directory / "policy.tflite"
    model = load_policy_file(get_bundled_policy(config.chassis))
    metadata = dataclasses.replace(model.metadata, simulated=False)
    dataclasses.replace(model, metadata=metadata).save(path)
    return {"policy": {"model": str(path)}, "camera": {"source": camera_url}}

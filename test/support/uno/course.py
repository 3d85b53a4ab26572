"""Runs the compiled firmware on a simulated tape course, with the bridge and all of line mode."""

import math

import numpy as np

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from line_follower.config import FollowerConfig
from line_follower.follower_component import FollowerComponent
from robot_bringup.resources import COLOR_MODEL
from robot_core import topics
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Pose, RangeReading
from robot_core.status.bridge import BridgeReason
from robot_evaluation.control_loop import ControlLoop
from robot_evaluation.tasks.line_following import LineEvaluator, get_color_route
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.dynamics import DEFAULT_DYNAMICS
from robot_sim.worlds.course import CourseSpec, TapeStrip
from robot_sim.worlds.course_generator import generate_course, get_route_points
from robot_sim.worlds.course_layout import CourseFeature, create_layout
from support.bluez import FakeBleModule, FakeBluez
from support.uno.hosts import BLE_CONFIG, H_BRIDGE_CONFIG, BridgeHost, create_emulated_uno
from support.uno.transport_host import TransportHost

BLE_COURSE_CONFIG = BLE_CONFIG.with_overrides({"sonar.left": False, "sonar.right": False})
SONAR_DISTANCE = 2.0  # m, which every sonar measures


def create_short_course():
    """Return a course of 0.8 m with a 60-degree bend, on which black tape changes to red."""
    layout = create_layout([CourseFeature(length=0.3 * math.pi / 3, curvature=1 / 0.3)])
    strips = (
        TapeStrip("black", get_route_points(layout, 0, 0.5)),
        TapeStrip("red", get_route_points(layout, 0.5, layout.arc_lengths[-1])),
    )
    path = np.column_stack([layout.points.real, layout.points.imag])
    return CourseSpec(strips, path, ("black", "red"), (), Pose(0.0, 0.005, 0.1))


class CourseHarness:
    """An emulated Uno on `course`, and line mode's components. None is the course of `seed`.

    With `dynamics`, which replace the nominal ones, the robot tunes itself.
    """

    def __init__(self, config, seed, course, dynamics=None):
        tuning = {"tuning.automatic": dynamics is not None}
        self._robot_config, self._seed = config.robot.with_overrides(tuning), seed
        self._backend = LineBackend(
            seed,
            config.color,
            course or generate_course(seed),
            dynamics=dynamics or DEFAULT_DYNAMICS,
        )
        self._calibration_counts = self._backend.sample_calibration_counts()
        self.range_count = 0
        self.uno = create_emulated_uno(config, self._backend)
        self.uno.distances.update(dict.fromkeys(config.sonar.fitted, SONAR_DISTANCE))

    def attach_host(self, host):
        """Start the components, and connect them to the armed bridge of `host`."""
        backend, shared = self._backend, self._robot_config.to_flat_dict()
        route = get_color_route(backend.world)
        classifier = ClassifierComponent(
            ClassifierConfig.from_flat_dict({**shared, "model": str(COLOR_MODEL)})
        )
        components = [
            ArbiterComponent(ArbiterConfig.from_flat_dict({**shared, "mode": "line"})),
            classifier,
            FollowerComponent(FollowerConfig.from_flat_dict({**shared, "route": route})),
        ]
        self._host = host
        self._loop = ControlLoop(
            components,
            RobotInfo(simulated=True, robot=self._robot_config),
            host.now,
            {
                topics.CMD_SAFE: lambda command, _: host.send_command(command.velocity),
                topics.DRIVETRAIN_MEASUREMENT: host.bridge.handle_measurement,
            },
        )
        classifier.calibrate_from_counts(*self._calibration_counts)
        self._loop.set_armed(True, host.now)
        self._evaluator = LineEvaluator(backend.world, backend.get_ground_truth(), self._seed)
        host.velocity, host.on_event = None, self._publish_reading

    def run_timers(self):
        self._loop.graph.run_timers(self._host.now)

    def evaluate_run(self):
        """Return the RunResult once the run has ended, and None before."""
        return self._evaluator.update(self._backend.get_ground_truth())

    def _publish_reading(self, reading):
        self.range_count += isinstance(reading, RangeReading)
        self._loop.publish_sensor_data(reading, self._host.now)


def run_over_usb(seed, course=None, dynamics=None):
    """Drive the course on a simulated clock. Return the RunResult and the range reading count."""
    harness = CourseHarness(H_BRIDGE_CONFIG, seed, course, dynamics)
    host = BridgeHost(harness.uno, H_BRIDGE_CONFIG).start_driving(STOP)
    harness.attach_host(host)
    while (result := harness.evaluate_run()) is None:
        host.run(LineEvaluator.update_period, harness.run_timers)
    return result, harness.range_count


def run_over_ble(seed, course=None):
    """Do the same as `run_over_usb` through bleak and the fake BlueZ, on the emulator's clock."""
    harness = CourseHarness(BLE_COURSE_CONFIG, seed, course)
    module = FakeBleModule(harness.uno)
    host = TransportHost(BLE_COURSE_CONFIG, "ble:Rovuno", lambda: 1 + harness.uno.chip.time)

    def update_and_evaluate():
        with host.lock:
            harness.run_timers()
        with module.lock:
            return harness.evaluate_run()

    with FakeBluez(module), host:
        host.run_until(lambda: host.get_status().reason_code is BridgeReason.DISARMED)
        host.set_armed(True)
        host.run_until(lambda: host.uno_status.armed)
        with host.lock, module.lock:
            harness.attach_host(host)
        return host.run_until(update_and_evaluate, timeout=math.inf), harness.range_count

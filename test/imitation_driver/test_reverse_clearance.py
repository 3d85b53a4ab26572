"""A blocked car reverses only over floor that the arbiter let its controller drive on."""

import numpy as np
import pytest

from imitation_driver.baselines.free_space_controller import FreeSpaceController
from imitation_driver.baselines.ground_projection import STRIP_COUNT
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.reverse_clearance import MAX_REVERSE_DISTANCE, ReverseClearance
from imitation_driver.policy_component import PolicyComponent
from robot_core import topics
from robot_core.component import DEFAULT_CONTEXT
from robot_core.component_graph import ComponentGraph
from robot_core.data_types import STOP, Frame, Level, Velocity, VelocityStamped
from robot_core.message_age import MOTOR_TIMEOUT
from robot_core.status.arbiter import ArbiterStatus, CommandSource, Mode
from robot_core.status.policy import PolicyReason
from support.drives import render_post_image

FRAME_PERIOD = 0.1  # s
FREE_WALL_ROW, BLOCKING_WALL_ROW = 63, 115  # of a 160 x 120 frame; 6 m and 0.3 m ahead
POLICY_DRIVING = ArbiterStatus(
    level=Level.OK,
    message="",
    armed=True,
    estop=False,
    suspended=False,
    driver=CommandSource.POLICY,
    mode=Mode.IMITATION,
    top_speed=1.0,
)
INTERRUPTIONS = {
    "disarmed": {"armed": False},
    "estop": {"estop": True},
    "teleop": {"driver": CommandSource.TELEOP},
    "suspended": {"suspended": True},
    "line mode": {"mode": Mode.LINE},
}


class FixedBoundaryDetector:
    """Reports a wall across the whole frame at `wall_row`."""

    camera_geometry = None

    wall_row = FREE_WALL_ROW

    def detect_boundary(self, _bgr):
        return np.full(STRIP_COUNT, self.wall_row / 120, np.float32)


class CarHarness:
    """Runs a camera controller on a car without sonar, and publishes the arbiter's topics."""

    def __init__(self):
        config = PolicyConfig.from_flat_dict({"chassis.kind": "steered"})
        self._detector = FixedBoundaryDetector()
        controller = FreeSpaceController(config, self._detector, DEFAULT_CONTEXT)
        self.component = PolicyComponent(config, controller=controller)
        self.now = 1.0
        self._commands = []
        self._graph = ComponentGraph([self.component])
        self._graph.subscribe(topics.CMD_POLICY, lambda command, _: self._commands.append(command))
        self._graph.start(self.now)
        self.set_arbiter_status()

    def set_arbiter_status(self, **changes):
        status = POLICY_DRIVING.model_copy(update=changes)
        self._graph.publish(topics.ARBITER_STATE, status, self.now)

    def drive(self, wall_row, frame_count, safe_velocity=None):
        """Return the distance in m that each of the controller's commands requests.

        `cmd_vel/safe` carries `safe_velocity`, or by default the controller's command.
        """
        self._detector.wall_row, distances = wall_row, []
        for _ in range(frame_count):
            bgr = render_post_image(0, seed=len(self._commands))
            self._graph.publish(topics.IMAGE, Frame(self.now, bgr), self.now)
            velocity = self._commands[-1].velocity
            safe_command = VelocityStamped(self.now, safe_velocity or velocity)
            self._graph.publish(topics.CMD_SAFE, safe_command, self.now)
            distances.append(velocity.linear * FRAME_PERIOD)
            self.now += FRAME_PERIOD
        return distances

    def measure_reverse_distance(self):
        """Block the car, and return how far it reverses before it stops, in m."""
        distances = self.drive(BLOCKING_WALL_ROW, 20)
        assert distances[-1] == 0
        assert self.component.get_status(self.now).reason_code is PolicyReason.NO_FREE_SPACE
        return -sum(distances)


@pytest.mark.parametrize("frame_count", [4, 40])
def test_blocked_car_reverses_as_far_as_it_drove_up_to_a_limit(frame_count):
    harness = CarHarness()
    expected = min(MAX_REVERSE_DISTANCE, sum(harness.drive(FREE_WALL_ROW, frame_count)))
    assert expected > 0.1
    assert harness.measure_reverse_distance() == pytest.approx(expected, abs=0.03)


def test_commands_that_the_arbiter_stops_add_no_clearance():
    harness = CarHarness()
    assert sum(harness.drive(FREE_WALL_ROW, 20, STOP)) > MAX_REVERSE_DISTANCE
    assert harness.measure_reverse_distance() == 0


@pytest.mark.parametrize("changes", INTERRUPTIONS.values(), ids=INTERRUPTIONS)
def test_interruption_resets_the_clearance_and_adds_none(changes):
    harness = CarHarness()
    harness.drive(FREE_WALL_ROW, 20)
    harness.set_arbiter_status(**changes)
    harness.drive(FREE_WALL_ROW, 20, Velocity(0.5))
    harness.drive(FREE_WALL_ROW, 1, STOP)
    harness.set_arbiter_status()
    assert harness.measure_reverse_distance() == 0


def test_last_command_counts_only_until_the_motor_timeout():
    clearance = ReverseClearance()
    clearance.update_arbiter_status(POLICY_DRIVING, 0.0)
    clearance.update_command(Velocity(0.5), 0.0)
    assert clearance.get_distance(10.0) == pytest.approx(0.5 * MOTOR_TIMEOUT)


@pytest.mark.parametrize(("recovery_speed", "expected"), [(0.5, 0.1), (-0.5, 0.05)])
def test_recovery_only_reduces_the_clearance(recovery_speed, expected):
    clearance = ReverseClearance()
    clearance.update_arbiter_status(POLICY_DRIVING, 0.0)
    clearance.update_command(Velocity(1.0), 0.0)
    clearance.update_command(Velocity(recovery_speed), 0.1)
    recovering = POLICY_DRIVING.model_copy(update={"driver": CommandSource.RECOVERY})
    clearance.update_arbiter_status(recovering, 0.1)
    assert clearance.get_distance(0.2) == pytest.approx(expected)

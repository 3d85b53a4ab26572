"""`create_backend` selects one world for live runs and trials, behind one interface."""

import numpy as np
import pytest

from robot_core.config.robot import ColorSensorConfig
from robot_core.data_types import MotorDuty, Pose
from robot_sim.backend_factory import create_backend
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.config import SimulatorConfig
from robot_sim.dynamics import DynamicsConfig

LINE_ROBOT = SimulatorConfig(seed=3)
DIFFERENTIAL = LINE_ROBOT.with_overrides({"color.count": 0})
CAR = DIFFERENTIAL.with_overrides({"chassis.kind": "steered"})


@pytest.mark.parametrize(
    ("config", "expected_count"),
    [(CAR, 0), (CAR.with_overrides({"sonar.front": True}), 2), (DIFFERENTIAL, 2)],
    ids=["car", "car_with_sonar", "differential"],
)
def test_only_a_car_without_sonar_gets_no_dead_ends(config, expected_count):
    corridors = create_backend(config, camera=False).world.floor_plan.corridors
    assert sum(corridor.is_dead_end for corridor in corridors) == expected_count


def test_tape_width_changes_the_tape_but_not_the_route():
    default = create_backend(LINE_ROBOT).world
    wide = create_backend(LINE_ROBOT.with_overrides({"tape_width": 0.038})).world
    assert (default.tape_width, wide.tape_width) == (0.019, 0.038)
    assert np.array_equal(default.path, wide.path)


@pytest.mark.parametrize("config", [LINE_ROBOT, DIFFERENTIAL], ids=["line", "corridor"])
def test_backend_reports_its_motion_and_accepts_a_new_pose(config):
    backend = create_backend(config)
    start = backend.get_ground_truth()
    assert (start.time, start.distance, start.contact_count) == (0, 0, 0)
    assert backend.has_camera == (config is DIFFERENTIAL)

    backend.set_motors(MotorDuty(0.5, 0.5))
    assert backend.advance(backend.get_next_reading_time())
    backend.advance(0.5)
    moved = backend.get_ground_truth()
    assert moved.time == backend.time == 0.5
    assert moved.velocity.linear > 0.2
    displacement = np.hypot(moved.pose.x - start.pose.x, moved.pose.y - start.pose.y)
    assert moved.distance == pytest.approx(displacement, rel=0.01)

    backend.set_pose(start.pose)
    assert backend.get_ground_truth().pose == start.pose
    assert backend.advance(0.7)
    assert backend.render_map(np.zeros((0, 2))).bgr.shape[2] == 3


def test_color_sensors_measure_the_calibration_target_while_it_is_set():
    backend = create_backend(LINE_ROBOT)
    backend.set_pose(Pose(100.0, 100.0, 0.0))  # far from any tape
    backend.set_calibration_target({"black": 1.0})
    black_counts = backend.advance(0.1)[-1].counts
    backend.set_calibration_target(None)
    assert (backend.advance(0.2)[-1].counts > black_counts).all()


@pytest.mark.parametrize(
    "create",
    [
        lambda dynamics: LineBackend(0, ColorSensorConfig(), dynamics=dynamics),
        lambda dynamics: CorridorBackend(0, DIFFERENTIAL.robot, camera=False, dynamics=dynamics),
    ],
    ids=["line", "corridor"],
)
def test_dynamics_config_sets_the_true_speed(create):
    backend = create(
        DynamicsConfig(wheel_max_speed=0.3, battery_level_range=(1, 1), wheel_speed_tolerance=0)
    )
    backend.set_motors(MotorDuty(1, 1))
    backend.advance(1.0)
    assert backend.get_ground_truth().velocity.linear == pytest.approx(0.3, rel=1e-3)

import math

import numpy as np
import pytest

from imitation_driver.baselines.edge_detector import EdgeBoundaryDetector
from imitation_driver.baselines.ground_projection import STRIP_COUNT, GroundProjector
from imitation_driver.baselines.lane_selector import LaneSelector
from imitation_driver.baselines.local_planner import FreeSpaceEstimate, TurnController
from imitation_driver.config import CameraViewConfig, PolicyConfig
from imitation_driver.controllers.registry import create_controller
from robot_bringup import resources
from robot_core.data_types import STOP, Frame, RangeReading, Velocity
from robot_core.errors import UserError
from robot_core.status.policy import PolicyReason

CAR_CONFIG = PolicyConfig.from_flat_dict({"chassis.kind": "steered"})
SONAR_CONFIG = CAR_CONFIG.with_overrides(
    {"driver": "sonar", "sonar.front": True, "sonar.left": True, "sonar.right": True}
)
VIEW = CameraViewConfig()
FOCAL_LENGTH = 80 / math.tan(VIEW.width / 2)  # px
FRAME_PERIOD = 1 / 15  # s


def get_image_row(distance):
    """Return the row of the floor at `distance` m, in a 160 x 120 frame."""
    return 60 + FOCAL_LENGTH * VIEW.height / distance


def render_room(left_distance=6.0, right_distance=6.0, seed=0):
    """Return a checkered floor with a wall at these distances, in m, in each half of the frame."""
    rows, columns = np.mgrid[:120, :160]
    bgr = np.where((rows // 6 + columns // 20)[..., None] % 2, (70, 110, 140), (50, 80, 100))
    wall_rows = np.where(columns < 80, get_image_row(left_distance), get_image_row(right_distance))
    bgr[rows < wall_rows] = (190, 170, 120)
    return (bgr + np.random.default_rng(seed).normal(0, 3, bgr.shape)).astype(np.uint8)


def create_camera_controller(name):
    overrides = {"driver": name, "model": str(resources.FLOOR_MODEL)}
    return create_controller(CAR_CONFIG.with_overrides(overrides))


def send_frames(controller, images, start_time=1.0):
    """Return the velocity after the last of `images`."""
    for index, bgr in enumerate(images):
        now = start_time + index * FRAME_PERIOD
        command = controller.compute_velocity_command(Frame(now, bgr), now)
        assert command.stamp == now
    return command.velocity


def send_ranges(controller, cycle_count=3, start_time=1.0, **ranges):
    """Send `ranges` at 10 Hz, and return the last velocity."""
    for index in range(cycle_count):
        now = start_time + 0.1 * index
        for name, distance in ranges.items():
            command = controller.compute_velocity_command(RangeReading(now, name, distance), now)
    return command.velocity


def test_edge_detector_finds_the_wall_and_ignores_tiles():
    rows = 120 * EdgeBoundaryDetector(VIEW).detect_boundary(render_room(1.0, 3.0))
    assert rows[:19] == pytest.approx(get_image_row(1.0), abs=2)
    assert rows[21:] == pytest.approx(get_image_row(3.0), abs=2)


@pytest.mark.parametrize("edge_gains", [(1.07, 0.9, 1.0), (1.0, 0.85, 1.15)])
@pytest.mark.parametrize("first_position", [0.0, -1.0], ids=["right border", "both borders"])
def test_edge_detector_ignores_a_color_cast_towards_the_border(edge_gains, first_position):
    is_floor = np.arange(120)[:, None, None] > get_image_row(3.0)
    levels = np.where(is_floor, (109, 117, 124), (59, 69, 170))
    weights = np.linspace(-1, 1, 160).clip(first_position)[:, None] ** 4
    bgr = np.uint8(levels * np.power(edge_gains, weights))
    rows = 120 * EdgeBoundaryDetector(VIEW).detect_boundary(bgr)
    assert rows == pytest.approx(get_image_row(3.0), abs=2)


def test_edge_detector_accepts_a_new_wall_in_the_second_frame():
    detector = EdgeBoundaryDetector(VIEW)
    rows = [
        120 * detector.detect_boundary(render_room(distance, distance, seed)).mean()
        for seed, distance in enumerate([3, 3, 3, 1, 1])
    ]
    assert rows[3:] == pytest.approx([get_image_row(3), get_image_row(1)], abs=2)


@pytest.mark.parametrize("row_offset", [-6, 6])  # px, which is a pitch of 3 degrees
def test_projected_distance_converges_despite_camera_pitch(row_offset):
    is_left_half = np.arange(STRIP_COUNT) < STRIP_COUNT / 2
    rows = np.where(is_left_half, get_image_row(1.0), get_image_row(6.0)) + row_offset
    projector = GroundProjector(VIEW)
    distances = [projector.project_boundary(rows / 120, 0.75)[0].real for _ in range(150)]
    assert abs(distances[0] - 1) > 0.2
    assert distances[-1] == pytest.approx(1, abs=0.05)


def test_obstacle_that_left_the_field_of_view_is_still_avoided():
    wall = 1.2 + 1j * np.linspace(-0.8, 0.2, 20)
    without_history, with_history = (LaneSelector(CAR_CONFIG.chassis, VIEW.width) for _ in range(2))
    with_history.estimate_free_space(0.4 + 1j * np.linspace(0.2, 0.25, 3))
    with_history.apply_motion(Velocity(0.5), 0.25)
    curvature_without_history = without_history.estimate_free_space(wall).curvature
    assert with_history.estimate_free_space(wall).curvature < curvature_without_history > 0


@pytest.mark.parametrize("name", ["edges", "floor"])
@pytest.mark.parametrize("turn_sign", [1, -1])
def test_camera_controller_turns_to_the_free_side_and_renders_a_debug_image(name, turn_sign):
    controller = create_camera_controller(name)
    wall_distances = (6.0, 0.9)[::turn_sign]
    velocity = send_frames(controller, (render_room(*wall_distances, seed) for seed in range(4)))
    assert velocity.linear > 0
    assert velocity.angular * turn_sign > 0.1
    assert controller.render_debug_image().shape == (240, 320, 3)


@pytest.mark.parametrize("name", ["edges", "floor"])
def test_camera_controller_stops_on_a_camera_fault_and_drops_a_stale_frame(name):
    controller = create_camera_controller(name)
    assert send_frames(controller, [render_room()] * 2).linear > 0
    assert send_frames(controller, [render_room()] * 12, start_time=1.2) == STOP
    assert controller.stop_reason.code is PolicyReason.CAMERA_FROZEN
    assert send_frames(controller, [np.zeros_like(render_room())], start_time=2.0) == STOP
    assert controller.stop_reason.code is PolicyReason.CAMERA_COVERED
    assert controller.compute_velocity_command(Frame(2.1, render_room(seed=1)), 3.0) is None


def test_floor_controller_rejects_a_model_of_another_kind():
    config = CAR_CONFIG.with_overrides({"driver": "floor"})
    policy_path = resources.MODEL_DIRECTORY / "sim_car.tflite"
    with pytest.raises(UserError, match=r"is not a \w+ Rovuno floor model"):
        create_controller(config.with_overrides({"model": str(policy_path)}))


def test_turn_direction_is_latched_in_a_corner():
    turn_controller = TurnController()
    turn_controller.update(FreeSpaceEstimate(0, 0.7, 0.7, left_bias=-1), CAR_CONFIG, 0.0)
    turn_controller.update(FreeSpaceEstimate(1, 0.7, 0.7, left_bias=1), CAR_CONFIG, 0.0)
    assert turn_controller.velocity.angular < 0


def test_blocked_differential_robot_turns_in_place():
    turn_controller = TurnController()
    turn_controller.update(FreeSpaceEstimate(0, 0.2, 0.2, left_bias=1), PolicyConfig(), 0.0)
    assert turn_controller.velocity.linear == 0 < turn_controller.velocity.angular


def test_sonar_controller_steers_away_from_the_nearer_wall_and_renders_its_beams():
    controller = create_controller(SONAR_CONFIG)
    assert not controller.uses_camera
    assert send_ranges(controller, front=math.inf, left=0.4, right=1.0).angular < 0
    is_drawn = controller.render_debug_image()[:150].any(axis=2)
    assert is_drawn[:, :150].sum() < is_drawn[:, 170:].sum()


def test_sonar_controller_rejects_a_single_false_echo():
    controller = create_controller(SONAR_CONFIG)
    straight_velocity = send_ranges(controller, front=3.0, left=1.0, right=1.0)
    assert send_ranges(controller, 1, start_time=1.3, front=0.1) == straight_velocity
    assert send_ranges(controller, 1, start_time=1.4, front=0.1) != straight_velocity


@pytest.mark.parametrize("left_range", [{}, {"left": math.nan}], ids=["no messages", "NaN"])
def test_sonar_controller_stops_when_a_sonar_fails(left_range):
    controller = create_controller(SONAR_CONFIG)
    assert send_ranges(controller, front=3.0, left=1.0, right=1.0).linear > 0
    assert send_ranges(controller, 7, start_time=1.3, front=3.0, right=1.0, **left_range) == STOP
    assert controller.stop_reason.code is PolicyReason.SONAR_FAULT
    assert "left sonar" in controller.stop_reason.text


def test_sonar_controller_requires_a_front_sonar():
    with pytest.raises(UserError, match=r"sonar\.front"):
        create_controller(CAR_CONFIG.with_overrides({"driver": "sonar"}))

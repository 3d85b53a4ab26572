"""The corridor backend meets the specification in docs/simulator.md."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely

from robot_bringup.trials import load_chassis_preset
from robot_core.data_types import Frame, MotorDuty, Pose, RangeReading
from robot_core.images import decode_image
from robot_evaluation.tasks.corridor_driving import remove_sonars
from robot_sim.builtin import textures
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.builtin.ray_casting import compute_ray_directions
from robot_sim.latency_profiles import LAPTOP
from robot_sim.sensors.sonar import compute_echo_distance
from robot_sim.worlds.building import Box, BuildingSpec
from robot_sim.worlds.building_generator import generate_building
from robot_sim.worlds.floor_plan import Corridor, FloorPlan

CAR, DIFFERENTIAL = (load_chassis_preset(name).robot for name in ("car", "differential"))
CAR_WITHOUT_SONAR = remove_sonars(load_chassis_preset("car")).robot
ROOM_FLOOR = shapely.box(0, 0, 8, 8)
ROOM = BuildingSpec(
    FloorPlan(
        ROOM_FLOOR, (Corridor(shapely.LineString([(1, 4), (7, 4)]), 2, 0, False),), ROOM_FLOOR
    )
)


def create_room_backend(x=4.0, heading=0.0, robot_config=CAR, seed=0, **options):
    return CorridorBackend(
        seed, robot_config, building=ROOM, start=Pose(x, 4.0, heading), **options
    )


def collect_readings(backend, duration):
    """Return each reading of `duration` seconds with its delivery time."""
    readings = []
    while backend.time < duration:
        readings += [
            (reading, backend.time) for reading in backend.advance(backend.get_next_reading_time())
        ]
    return readings


@pytest.mark.parametrize("seed", [0, 1, 2, 1000, 1001, 123456])
@pytest.mark.parametrize("dead_ends", [True, False])
def test_building_has_every_feature(seed, dead_ends):
    building = generate_building(seed, dead_ends)
    plan = building.floor_plan
    endpoint_counts = Counter(
        end for corridor in plan.corridors for end in corridor.centerline.coords
    )
    assert plan.length >= 40
    assert all(1.2 <= corridor.width <= 2.5 for corridor in plan.corridors)
    assert plan.floor.interiors, "no loop"
    assert list(endpoint_counts.values()).count(1) == (2 if dead_ends else 0)
    assert list(endpoint_counts.values()).count(3) >= 2
    assert len(building.boxes) >= plan.length / 10
    assert all(plan.floor.contains(box.outline) for box in building.boxes)
    assert plan.exits
    for hall_exit in plan.exits:
        outside_point = shapely.Point(hall_exit.get_point(0.3))
        assert plan.floor.contains(outside_point)
        assert not plan.hall.contains(outside_point)


def test_seed_determines_the_camera_frame():
    first, repeated, other = (CorridorBackend(seed, CAR).capture_frame().data for seed in (5, 5, 6))
    assert first == repeated != other


@pytest.mark.parametrize(
    ("seed", "expected"), [(999, textures.TRAINING_PATTERNS), (1000, textures.TEST_PATTERNS)]
)
def test_training_and_test_seeds_use_disjoint_patterns(seed, expected, monkeypatch):
    used_patterns = set()

    def record_patterns(rng, patterns, bgr):
        used_patterns.update(patterns)
        return textures.generate_texture(rng, patterns, bgr)

    monkeypatch.setattr("robot_sim.builtin.materials.generate_texture", record_patterns)
    CorridorBackend(seed, CAR)
    assert used_patterns == set(expected)
    assert not set(textures.TRAINING_PATTERNS) & set(textures.TEST_PATTERNS)


@pytest.mark.parametrize("pattern", textures.TRAINING_PATTERNS + textures.TEST_PATTERNS)
def test_texture_mean_is_near_its_base_color(pattern):
    rng = np.random.default_rng(0)
    for _ in range(3):
        texture = textures.generate_texture(rng, (pattern,), np.full(3, 100.0))
        assert texture.shape == (textures.TEXTURE_SIZE, textures.TEXTURE_SIZE, 3)
        assert 50 < texture.mean() < 150


def test_frames_arrive_at_15_hz_with_latency_and_noise():
    frames = collect_readings(create_room_backend(robot_config=CAR_WITHOUT_SONAR), 2.0)
    assert np.diff([frame.stamp for frame, _ in frames]) == pytest.approx(1 / 15)
    assert all(now - frame.stamp == pytest.approx(0.06) for frame, now in frames)
    assert frames[0][0].bgr.shape == (120, 160, 3)
    assert np.abs(frames[0][0].bgr.astype(int) - frames[1][0].bgr).mean() > 0.5


def test_laptop_camera_has_more_latency_and_stalls():
    frames = collect_readings(
        create_room_backend(robot_config=CAR_WITHOUT_SONAR, latency_profile=LAPTOP, seed=1), 15.0
    )
    delays = [now - frame.stamp for frame, now in frames]
    assert min(delays) > 0.199
    assert max(delays) > 0.23
    assert np.diff([frame.stamp for frame, _ in frames]).max() > 0.25


def test_floor_mask_follows_the_pinhole_projection():
    backend = create_room_backend()
    floor_row_counts = []
    for x in (3.0, 7.3):
        backend.set_pose(Pose(x, 4.0, 0.0))
        floor_row_counts.append(backend.render_floor_mask()[:, 80].sum())
    focal_length = 80 / math.tan(math.radians(35))
    max_difference, min_difference = (
        0.15 * focal_length * (1 / (0.7 - camera_offset) - 1 / (5 - camera_offset))
        for camera_offset in (0.24, 0.09)
    )
    assert min_difference - 2 < floor_row_counts[0] - floor_row_counts[1] < max_difference + 2


@pytest.mark.parametrize(
    ("left_offset", "image_half"), [(0.5, slice(0, 80)), (-0.5, slice(80, 160))]
)
def test_box_appears_on_the_correct_side_of_frame_and_mask(left_offset, image_half):
    backend = create_room_backend(seed=3)
    initial_image = decode_image(backend.capture_frame()).bgr.astype(int)
    initial_mask = backend.render_floor_mask()
    backend.add_box(Box(Pose(5.1, 4 + left_offset, 0.3)))
    occluded = initial_mask & ~backend.render_floor_mask()
    change = np.abs(decode_image(backend.capture_frame()).bgr - initial_image).mean(axis=2)
    assert occluded[:, image_half].sum() == occluded.sum() > 200
    assert change[occluded].mean() > 2 * change[backend.render_floor_mask()].mean()


def test_sonars_fire_in_sequence_with_dropouts_and_false_echoes():
    readings = create_room_backend(x=6.0, camera=False).advance(120.0)
    assert all(isinstance(reading, RangeReading) for reading in readings)
    assert [reading.name for reading in readings[:4]] == ["front", "left", "front", "right"]
    assert np.diff([reading.stamp for reading in readings]) == pytest.approx(0.03)
    errors = np.array([reading.distance for reading in readings[::2]]) - (2 - CAR.chassis.front)
    assert np.mean(errors == math.inf) == pytest.approx(0.05, abs=0.015)
    assert np.mean(errors < -0.05) == pytest.approx(0.01, abs=0.006)
    assert errors[np.abs(errors) < 0.05].std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("degrees", "has_echo"), [(0, True), (50, True), (54, False), (-54, False)]
)
def test_oblique_wall_gives_no_echo(degrees, has_echo):
    distance = compute_echo_distance(ROOM.segments, Pose(7.5, 4.0, math.radians(degrees)))
    assert (distance < 1) == has_echo


def test_echo_distances_match_the_renderers_ray_casting():
    building, rng = generate_building(1), np.random.default_rng(0)
    for _ in range(200):
        pose = replace(building.sample_start_pose(rng), heading=rng.uniform(0, math.tau))
        rays = compute_ray_directions(
            pose.heading, np.radians(np.linspace(-7.5, 7.5, 7, dtype=np.float32))
        )
        hits = building.segments.cast_rays(pose.x, pose.y, rays)
        is_echoing = (
            np.abs((building.segments.tangents[hits.segment_index].T * rays).sum(axis=0))
            <= 0.5**0.5
        )
        expected = hits.distance[is_echoing].min(initial=4)
        assert min(4, compute_echo_distance(building.segments, pose)) == pytest.approx(
            expected, abs=1e-3
        )


@pytest.mark.parametrize("robot_config", [CAR, DIFFERENTIAL])
def test_wall_stops_the_robot_and_each_contact_counts_once(robot_config):
    backend = create_room_backend(x=7.0, robot_config=robot_config, camera=False)
    for duty, duration, expected_count in [(0.6, 4, 1), (-0.6, 1, 1), (0.6, 3, 2)]:
        backend.set_motors(MotorDuty(duty, 0 if robot_config.chassis.steered else duty))
        backend.advance(backend.time + duration)
        assert backend.get_ground_truth().contact_count == expected_count
        assert ROOM_FLOOR.contains(backend.outline)


def test_car_turns_only_while_moving_and_within_its_steering_limit():
    backend = create_room_backend(camera=False)
    backend.set_motors(MotorDuty(0, 1))
    backend.advance(1.0)
    assert backend.pose.heading == 0
    backend.set_motors(MotorDuty(1, 1))
    backend.advance(1.2)
    state = backend.get_ground_truth()
    assert 0.5 < state.velocity.linear < 0.64
    assert 22 <= math.degrees(math.atan(0.18 * state.pose.heading / state.distance)) <= 28


def test_laptop_car_has_three_steering_positions():
    def simulate_heading(steer):
        backend = create_room_backend(camera=False, latency_profile=LAPTOP)
        backend.set_motors(MotorDuty(0.5, steer))
        backend.advance(1.0)
        return backend.pose.heading

    straight, small, large, full = map(simulate_heading, (0.0, 0.3, 0.4, 1.0))
    assert straight == small < large == full


def test_triggered_frame_is_delivered_once_after_the_latency():
    backend = create_room_backend(robot_config=CAR_WITHOUT_SONAR, camera=False)
    backend.advance(1.0)
    captured = backend.trigger_camera()
    assert backend.get_next_reading_time() == pytest.approx(1.06)
    (delivered,) = backend.advance(2.0)
    assert delivered.stamp == 1.0
    assert np.array_equal(delivered.bgr, decode_image(captured).bgr)


def test_frames_and_ranges_stream_together():
    readings = create_room_backend().advance(0.3)
    assert {type(reading) for reading in readings} == {Frame, RangeReading}

"""The MuJoCo backend, its rooms and its libraries."""

import math
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely

from robot_bringup.trials import load_corridor_trial
from robot_core.config.robot import RobotConfig
from robot_core.data_types import Frame, Pose, RangeReading
from robot_core.errors import UserError
from robot_sim.rooms.furniture_library import load_furniture_library
from robot_sim.rooms.room_backend import RoomBackend
from robot_sim.rooms.texture_library import load_texture_library
from robot_sim.worlds.building import create_rectangle
from robot_sim.worlds.pedestrian import Pedestrian
from robot_sim.worlds.room_generator import LEG_WIDTH, Bin, generate_room
from support.rooms import write_furniture_library, write_textures

SONAR_ROBOT = RobotConfig.from_flat_dict({"sonar.front": True})


@pytest.fixture(scope="module")
def texture_directory(tmp_path_factory):
    return write_textures(tmp_path_factory.mktemp("textures"))


@pytest.fixture(scope="module")
def backend(texture_directory):
    return RoomBackend(3, SONAR_ROBOT, load_texture_library(texture_directory))


def test_room_has_each_kind_of_obstacle():
    boxes = generate_room(0).building.boxes
    assert any(isinstance(box, Bin) for box in boxes)
    assert sum(box.width == LEG_WIDTH for box in boxes) >= 4
    assert 0.05 <= min(box.height for box in boxes) < 0.15


def test_pedestrian_keeps_walking_and_touches_neither_a_standing_robot_nor_a_wall():
    building, rng = generate_room(1).building, np.random.default_rng(0)
    person = Pedestrian(building, building.sample_start_pose(rng), rng)
    start = person.pose
    ahead = Pose(
        start.x + 1.2 * math.cos(start.heading), start.y + 1.2 * math.sin(start.heading), 0
    )
    robot = create_rectangle(ahead, 0.15, 0.15, 0.16)
    trail = []
    for _ in range(750):
        person.walk(0.04, robot)
        trail.append((person.pose.x, person.pose.y))
        assert not shapely.intersects(person.box.outline, [robot, building.obstacles]).any()
    assert shapely.LineString(trail).length > 0.9 * 30 * person.speed


def test_rendered_floor_ends_where_the_2d_world_has_its_wall(backend):
    corridor = next(item for item in backend.world.floor_plan.corridors if item.is_dead_end)
    pose = Pose(*corridor.get_point(corridor.centerline.length - 0.8), corridor.heading)
    backend.set_pose(pose)
    row = np.flatnonzero(~backend.render_floor_mask()[:, 80]).max() + 1
    forward, _, down = backend.lens.rays[row, 80] @ backend.mount.axes * (1, 1, -1)
    distance = backend.mount.pose.x + backend.mount.height * forward / down
    assert distance == pytest.approx(0.8, abs=0.07)
    horizon_row = round(backend.lens.get_horizon(backend.mount.pitch) * 120)
    assert (backend.lens.rays[horizon_row, 80] @ backend.mount.axes)[2] == pytest.approx(
        0, abs=0.02
    )


def test_backend_delivers_frames_and_a_sonar_stays_busy_after_a_missing_echo(backend):
    corridor = max(backend.world.floor_plan.corridors, key=lambda item: item.centerline.length)
    backend.set_pose(Pose(*corridor.get_point(2.0), corridor.heading + 0.35))  # a slanted wall
    readings = backend.advance(backend.time + 1.0)
    frames = [item for item in readings if isinstance(item, Frame)]
    assert len(frames) >= 13
    assert frames[0].bgr.shape == (120, 160, 3)
    assert frames[0].bgr.std() > 10
    assert 4 <= sum(isinstance(item, RangeReading) for item in readings) < 16


def test_trial_drives_a_room(texture_directory):
    trial = load_corridor_trial(driver="sonar", texture_directory=texture_directory)
    assert replace(trial, duration=4.0)(1000).distance > 0.5


def test_training_and_test_textures_are_disjoint(texture_directory):
    library = load_texture_library(texture_directory)
    training, test = ({bgr.tobytes() for bgr in part} for part in (library.training, library.test))
    assert len(training | test) == len(training) + len(test) == 30


def test_texture_directory_with_too_few_or_damaged_images_is_rejected(tmp_path):
    cv2.imwrite(str(tmp_path / "only.png"), np.zeros((8, 8, 3), np.uint8))
    with pytest.raises(UserError, match="30 or more"):
        load_texture_library(tmp_path)
    (tmp_path / "damaged.jpg").write_text("text")
    with pytest.raises(UserError, match=r"damaged\.jpg is not a readable image"):
        load_texture_library(tmp_path)


def test_furniture_model_stands_on_the_floor_with_its_catalog_size(tmp_path):
    ((mesh,),) = load_furniture_library(write_furniture_library(tmp_path)).models
    assert mesh.vertices.min(axis=0) == pytest.approx([-0.2, -0.15, 0], abs=1e-3)
    assert mesh.vertices.max(axis=0) == pytest.approx([0.2, 0.15, 0.5], abs=1e-3)
    zipfile.ZipFile(tmp_path / "empty.sh3f", "w").close()
    with pytest.raises(UserError, match=r"empty\.sh3f is not a furniture library"):
        load_furniture_library(tmp_path)

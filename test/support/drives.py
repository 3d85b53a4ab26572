"""Small synthetic episodes in which the position of a bright post gives the steering label."""

import cv2
import numpy as np

from imitation_driver.datasets.dataset import DatasetBuilder
from robot_core import topics
from robot_core.bags.writer import BagWriter
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import Frame, JoystickCommand, Level, VelocityStamped
from robot_core.images import encode_jpeg
from robot_core.status.arbiter import ArbiterStatus, CommandSource, Mode

START_TIME = 1000.0  # s
FRAME_PERIOD = 0.1  # s
CAR_CONFIG = RobotConfig(chassis=ChassisConfig(kind="steered", max_speed=1.0))
THROTTLE = 0.5


def render_post_image(steer, seed=0):
    """Return a noisy 160 x 120 BGR image with a post 60 * `steer` px left of the centre."""
    bgr = np.random.default_rng(seed).integers(50, 70, (120, 160, 3), np.uint8)
    center = round(80 - 60 * steer)
    bgr[20:100, center - 10 : center + 10] += 150
    return bgr


def create_slalom_actions(count):
    """Return `count` actions with sinusoidal steering and constant throttle."""
    return [JoystickCommand(0.9 * np.sin(index / 3), THROTTLE) for index in range(count)]


def create_arbiter_status(**fields):
    """Return the status of an armed robot that the operator drives, with `fields` overridden."""
    defaults = {
        "level": Level.OK, "message": "", "armed": True, "estop": False, "suspended": False,
        "driver": CommandSource.TELEOP, "mode": Mode.TELEOP, "top_speed": 1.0,
    }  # fmt: skip
    return ArbiterStatus(**defaults | fields)


def create_dataset(config, *episodes, simulated=True, ranges=None):
    """Return a dataset for the TrainingConfig `config`. Each episode is a list of actions."""
    builder = DatasetBuilder(config.input, CAR_CONFIG.chassis, simulated)
    for actions in episodes:
        for index, action in enumerate(actions):
            frame = Frame(index * FRAME_PERIOD, render_post_image(action.steer, index))
            builder.add_frame(frame, action, ranges)
        builder.end_episode()
    return builder.build()


def write_episode_bag(path, actions, *, simulated=False, topic=topics.CMD_TELEOP, seed=0):
    """Write a frame for each action, and a command on `topic` unless the action is None."""
    with BagWriter(path) as bag:
        bag.write(topics.ROBOT_INFO, RobotInfo(simulated=simulated, robot=CAR_CONFIG), START_TIME)
        for index, action in enumerate(actions):
            time = START_TIME + index * FRAME_PERIOD
            frame = Frame(time, render_post_image(action.steer if action else 0, seed + index))
            bag.write(topics.IMAGE_COMPRESSED, encode_jpeg(frame), time)
            if action:
                velocity = CAR_CONFIG.chassis.joystick_to_velocity(action)
                bag.write(topic, VelocityStamped(time, velocity), time)
    return path


def write_video(path, frames, rate):
    """Write 160 x 120 BGR `frames` as an MJPEG video at `rate` Hz."""
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), rate, (160, 120))
    for bgr in frames:
        video.write(bgr)
    video.release()
    return path

"""Generates the simulated line robot's colour model from scripted samples, recorded as a bag."""

import tempfile
from pathlib import Path

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from color_sensing.importers.sample_loader import load_samples
from color_sensing.model import save_model
from color_sensing.training.trainers import train_default_model
from robot_core import topics
from robot_core.bags.writer import BagWriter
from robot_core.config.robot_info import RobotInfo
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.worlds.course import SURFACE_COLORS

TRAINING_SEED = 999  # of the sensors and the lighting of the samples; no trial should use it
DURATION_PER_COLOR = 3.0  # s


def record_color_samples(bag_path: Path, seed: int = TRAINING_SEED) -> None:
    """Write a bag with labelled readings of each colour, as during `rovuno color collect`."""
    config = ClassifierConfig()
    backend = LineBackend(seed, config.color)
    idle_status = ClassifierComponent(config).get_status(0.0)
    with BagWriter(bag_path) as bag:
        bag.write(topics.ROBOT_INFO, RobotInfo(simulated=True, robot=config.robot), 0.0)
        for color in SURFACE_COLORS:
            readings = backend.sample_target({color: 1.0}, DURATION_PER_COLOR)
            status = idle_status.model_copy(update={"collecting": color})
            bag.write(topics.COLOR_STATE, status, readings[0].stamp)
            for reading in readings:
                bag.write(topics.COLOR_RAW, reading, reading.stamp)


def generate_color_model(output_path: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        bag_path = Path(temporary_directory) / "colors"
        record_color_samples(bag_path)
        save_model(train_default_model(load_samples([str(bag_path)])), output_path)

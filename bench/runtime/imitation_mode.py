"""Measures imitation mode's load and startup time, with a Motion JPEG file as the camera."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from bench.report import BenchmarkReport
from bench.runtime.measurement import (
    MEASUREMENT_DURATION,
    SEED,
    Measurement,
    measure_processes,
    report_load,
)
from bench.runtime.timed_boards import TimedUno
from robot_bringup.resources import get_bundled_policy
from robot_bringup.trials import load_chassis_preset
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.images import decode_image
from robot_core.ros.runtime import RosRuntime
from robot_core.ros.service_client import ClientNode
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.virtual_uno.firmware_model import VirtualUno
from support.processes import get_rovuno_command

FRAME_RATE = 30  # Hz
VIDEO_DURATION = 2 * MEASUREMENT_DURATION  # s
UNIQUE_FRAME_COUNT = 30  # the video repeats these
VGA_SIZE, FULL_HD_SIZE = (640, 480), (1920, 1080)
NOISE_AMPLITUDE = 3  # grey levels; makes the frames as costly to decode as a webcam's


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading("Imitation mode, load without the simulator")
    for frame_size in (VGA_SIZE, FULL_HD_SIZE):
        label = "{} x {}".format(*frame_size)
        measurement, command_rate = measure_imitation_mode(frame_size)
        report.add_metric(f"{label}: command rate", command_rate, "Hz")
        report_load(report, label, measurement, check_targets=frame_size == VGA_SIZE)
    measurement, _ = measure_imitation_mode(VGA_SIZE, record=True)
    report_load(report, "640 x 480, recording", measurement)


def measure_imitation_mode(
    frame_size: tuple[int, int], *, record: bool = False
) -> tuple[Measurement, float]:
    """Return the measurement, and the rate of the policy's commands in Hz."""
    robot_config = load_chassis_preset("car").robot
    with tempfile.TemporaryDirectory() as directory_name, RosRuntime() as runtime:
        directory = Path(directory_name)
        port, video_path = directory / "port", directory / "camera.avi"
        _write_corridor_video(video_path, robot_config, frame_size)
        command = get_rovuno_command(
            *("run", "imitation", "--params", "sim_car", "--port", port, "--camera", video_path),
            *("--model", get_bundled_policy(robot_config.chassis)),
            *(("--record", directory / "bag") if record else ()),
        )
        policy_commands: list[object] = []
        runtime.add_node(ClientNode).subscribe(topics.CMD_POLICY, policy_commands.append)
        uno = TimedUno(VirtualUno(CorridorBackend(SEED, robot_config, camera=False), robot_config))
        measurement = measure_processes(
            uno, port, [command], lambda duration: runtime.spin(timeout=duration)
        )
    return measurement, len(policy_commands) / MEASUREMENT_DURATION


def _write_corridor_video(
    path: Path, robot_config: RobotConfig, frame_size: tuple[int, int]
) -> None:
    """Write a video in which the camera repeatedly pans across a simulated corridor."""
    backend = CorridorBackend(SEED, robot_config)
    rng, start_pose, images = np.random.default_rng(SEED), backend.pose, []
    for heading_offset in np.linspace(-0.3, 0.3, UNIQUE_FRAME_COUNT):
        backend.set_pose(replace(start_pose, heading=start_pose.heading + heading_offset))
        image = cv2.resize(decode_image(backend.capture_frame()).bgr, frame_size)
        images.append(cv2.add(image, rng.integers(0, 2 * NOISE_AMPLITUDE, image.shape, np.uint8)))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), FRAME_RATE, frame_size)
    for index in range(round(VIDEO_DURATION * FRAME_RATE)):
        writer.write(images[index % UNIQUE_FRAME_COUNT])
    writer.release()

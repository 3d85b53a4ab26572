"""Records short simulated episodes, labelled by the expert, as one ordinary bag."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from imitation_driver.controllers.policy_controller import PolicyController
from imitation_driver.policy.metadata import PolicyFile
from imitation_driver.policy_component import PolicyComponent
from robot_core import topics
from robot_core.bags.writer import BagWriter, check_new_bag_path
from robot_core.component import DEFAULT_CONTEXT, Component
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import (
    STOP,
    CompressedFrame,
    Frame,
    JoystickCommand,
    RangeReading,
    SensorData,
    VelocityStamped,
)
from robot_core.file_io import atomic_write
from robot_core.progress import track_progress
from robot_evaluation.data_generation.expert_policy import ExpertPolicy
from robot_evaluation.data_generation.start_poses import sample_rollout_start
from robot_evaluation.runner import SimulationRunner
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.latency_profiles import ONBOARD
from robot_sim.sensors.camera import FRAME_PERIOD
from robot_sim.worlds.building_generator import generate_building

TRAINING_BUILDING_COUNT = 900  # the other seeds below 1000 are for validation
METERS_PER_BOX = 6.0  # more boxes than in a trial
SEGMENT_COUNT = 3  # per episode; each has a new start pose
SEGMENT_DURATION = 8.0  # s, unless a contact ends it
SEGMENT_GAP = 2.0  # s between segments in the bag
SUBSAMPLED_FRAME_PERIOD = 0.2  # s
# With the link's delay and half a SUBSAMPLED_FRAME_PERIOD, this is about a trial's mean latency.
ROLLOUT_LATENCY = replace(ONBOARD, camera_delay=0.026)
# Ornstein-Uhlenbeck noise on the steering gives the expert errors to correct. Labels exclude it.
STEERING_NOISE_SIGMA = 0.25
STEERING_NOISE_TIME_CONSTANT = 1.0  # s

RolloutMessage = CompressedFrame | VelocityStamped | RangeReading


class NoisyController(Controller):
    """Adds steering noise to the commands of `learner`, or to `expert_velocity` without one.

    The noise advances by `frame_period` seconds for each frame.
    """

    def __init__(
        self,
        config: PolicyConfig,
        learner: Controller | None,
        frame_period: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(config)
        self.uses_sonar = learner is not None and learner.uses_sonar
        self.expert_velocity = STOP
        self._learner = learner
        self._rng = rng
        self._noise = 0.0
        self._noise_decay = math.exp(-frame_period / STEERING_NOISE_TIME_CONSTANT)
        self._innovation_sigma = STEERING_NOISE_SIGMA * math.sqrt(1 - self._noise_decay**2)

    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        if isinstance(sensor_data, Frame):
            innovation = self._rng.normal(0, self._innovation_sigma)
            self._noise = self._noise_decay * self._noise + innovation
        if self._learner is None:
            velocity = self.expert_velocity
        elif command := self._learner.compute_velocity_command(sensor_data, now):
            velocity = command.velocity
        else:
            return None
        chassis = self.config.chassis
        action = chassis.velocity_to_joystick(velocity)
        noisy_action = JoystickCommand(action.steer + self._noise, action.throttle)
        return VelocityStamped(sensor_data.stamp, chassis.joystick_to_velocity(noisy_action))


@dataclass(frozen=True)
class RolloutCollector:
    """Runs the policy component and the arbiter, and labels each frame with the expert's command.

    Attributes:
        robot_config: The simulated robot.
        learner_model: The policy that drives, as in DAgger. With None the expert drives.
        every_frame: Drive and record at the camera's frame rate, not at SUBSAMPLED_FRAME_PERIOD.
    """

    robot_config: RobotConfig
    learner_model: PolicyFile | None = None
    every_frame: bool = False

    def record(self, path: Path, episode_indices: Sequence[int], jobs: int = 0) -> None:
        """Write a new bag at `path`, with `jobs` processes or one per core for 0.

        An episode index determines the building, the start poses, the robot and the textures.
        """
        check_new_bag_path(path)
        parallel = Parallel(n_jobs=jobs or -1, return_as="generator")
        episodes = parallel(delayed(self._run_episode)(index) for index in episode_indices)
        robot_info = RobotInfo(simulated=True, robot=self.robot_config)
        with atomic_write(path) as temporary_path, BagWriter(temporary_path) as bag:
            bag.write(topics.ROBOT_INFO, robot_info, SEGMENT_GAP)
            for index, messages in enumerate(
                track_progress(episodes, f"Recording {path.name}", len(episode_indices))
            ):
                start_time = SEGMENT_GAP + index * SEGMENT_COUNT * (SEGMENT_DURATION + SEGMENT_GAP)
                for message in messages:
                    stamp = start_time + message.stamp
                    bag.write(_get_topic(message), replace(message, stamp=stamp), stamp)

    def _run_episode(self, episode_index: int) -> list[RolloutMessage]:
        """Return the messages of one episode, stamped from 0."""
        variant, seed = divmod(episode_index, TRAINING_BUILDING_COUNT)
        rng = np.random.default_rng([episode_index, *b"lesson"])
        building = generate_building(seed, meters_per_box=METERS_PER_BOX)
        backend = CorridorBackend(
            seed,
            self.robot_config,
            building=building,
            camera=False,
            latency_profile=ROLLOUT_LATENCY,
            variant=variant,
        )
        expert = ExpertPolicy(building, self.robot_config.chassis)
        messages = []
        for segment_index in range(SEGMENT_COUNT):
            backend.set_pose(sample_rollout_start(building, rng))
            time_offset = segment_index * (SEGMENT_DURATION + SEGMENT_GAP) - backend.time
            for message in self._run_segment(backend, expert, rng, episode_index):
                messages.append(replace(message, stamp=message.stamp + time_offset))
        return messages

    def _run_segment(
        self, backend: CorridorBackend, expert: ExpertPolicy, rng: np.random.Generator, seed: int
    ) -> list[RolloutMessage]:
        """Drive with new components from the backend's pose. Return the messages by stamp."""
        chassis = self.robot_config.chassis
        frame_period = FRAME_PERIOD if self.every_frame else SUBSAMPLED_FRAME_PERIOD
        config = PolicyConfig(chassis=chassis, sonar=self.robot_config.sonar)
        learner = None
        if self.learner_model:
            learner = PolicyController(config, self.learner_model)
        controller = NoisyController(config, learner, frame_period, rng)
        components: list[Component[Any]] = [
            # Sonars, blind speed limits and stall detection would mask the driver's errors.
            ArbiterComponent(
                ArbiterConfig(
                    chassis=chassis,
                    mode="imitation",
                    blind_reverse_speed=chassis.max_speed,
                    side_blind_speed=chassis.max_speed,
                    stall_detection=False,
                )
            ),
            PolicyComponent(config, DEFAULT_CONTEXT, controller),
        ]
        messages: list[RolloutMessage] = []
        listeners = dict.fromkeys(
            topics.RANGE.values(), lambda reading, _now: messages.append(reading)
        )
        runner = SimulationRunner(components, backend, self.robot_config, seed, listeners=listeners)
        state = start = backend.get_ground_truth()
        end_time = start.time + SEGMENT_DURATION
        while state.time < end_time and state.contact_count == start.contact_count:
            label = chassis.joystick_to_velocity(expert.compute_action(state.pose))
            controller.expert_velocity = label
            messages.extend((VelocityStamped(state.time, label), backend.trigger_camera()))
            runner.step(frame_period)
            state = backend.get_ground_truth()
        return sorted(messages, key=lambda message: message.stamp)


def _get_topic(message: RolloutMessage) -> topics.Topic[Any]:
    if isinstance(message, RangeReading):
        return topics.RANGE[message.name]
    return topics.CMD_TELEOP if isinstance(message, VelocityStamped) else topics.IMAGE_COMPRESSED

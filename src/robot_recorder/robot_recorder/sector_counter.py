"""Counts the recorded camera frames in each joystick sector, for display during recording."""

import math

from robot_core.config.chassis import ChassisConfig
from robot_core.data_types import JoystickCommand, Velocity
from robot_core.labeling import (
    TAKEOVER_WINDOW,
    IdleDetector,
    is_motion_inhibited,
    is_takeover_release,
)
from robot_core.sectors import Sector, classify_sector
from robot_core.status.arbiter import ArbiterStatus

COMMAND_TIMEOUT = 0.25  # s after a teleop command during which it labels frames


class SectorCounter:
    """Counts the frames that training will use, by the latest teleop command. Times are in s.

    Attributes:
        frame_count: All frames, labelled or not.
        sector_counts: Labelled frames, indexed by Sector.
    """

    def __init__(self, chassis: ChassisConfig) -> None:
        self._chassis = chassis
        self._idle_detector = IdleDetector(chassis)
        self._action = JoystickCommand()
        self._is_idle = self._is_inhibited = False
        self._command_time = self._policy_command_time = -math.inf
        self._labeled_frames: list[tuple[float, Sector]] = []
        self.frame_count = 0
        self.sector_counts = [0] * len(Sector)

    def update_command(self, velocity: Velocity, now: float) -> None:
        self._action = self._chassis.velocity_to_joystick(velocity)
        self._is_idle = self._idle_detector.update(self._action, now)
        self._command_time = now

    def update_policy_activity(self, now: float) -> None:
        self._policy_command_time = now

    def update_arbiter_status(self, status: ArbiterStatus) -> None:
        self._is_inhibited = is_motion_inhibited(status)

    def count_frame(self, now: float) -> None:
        self.frame_count += 1
        if now - self._command_time > COMMAND_TIMEOUT or self._is_idle or self._is_inhibited:
            return
        is_takeover = now - self._policy_command_time <= TAKEOVER_WINDOW
        if not is_takeover_release(self._action, is_takeover=is_takeover):
            sector = classify_sector(self._action)
            self._labeled_frames.append((now, sector))
            self.sector_counts[sector] += 1

    def discard_since(self, start_time: float) -> None:
        """Subtract the frames at or after `start_time` from `sector_counts`."""
        while self._labeled_frames and self._labeled_frames[-1][0] >= start_time:
            _, sector = self._labeled_frames.pop()
            self.sector_counts[sector] -= 1

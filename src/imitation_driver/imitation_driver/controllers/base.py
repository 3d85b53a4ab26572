"""The interface between the policy component and a corridor controller."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.reverse_clearance import ReverseClearance
from robot_core.data_types import SensorData, VelocityStamped
from robot_core.status.policy import PolicyReason


@dataclass(frozen=True, slots=True)
class StopReason:
    code: PolicyReason
    text: str  # for display only


class Controller(ABC):
    """Computes velocity commands from camera frames or sonar ranges.

    Attributes:
        uses_camera, uses_sonar: Which sensor data the controller receives.
        is_simulation_only: Whether its model was trained only on simulated data.
        training_command: The command line that trains its model, for error messages.
        reverse_clearance: If set, the component updates it from the arbiter's topics.
        is_robot_simulated: Whether `robot_info` reports a simulated robot. The component sets it.
        stop_reason: Why the latest command is a stop, or None while it drives.
        confidences: The latest probabilities of the nine sectors, if it computes any.
    """

    uses_camera = True
    uses_sonar = False
    is_simulation_only = False
    training_command = ""
    reverse_clearance: ReverseClearance | None = None

    def __init__(self, config: PolicyConfig) -> None:
        self.config = config
        self.is_robot_simulated = False
        self.stop_reason: StopReason | None = None
        self.confidences: NDArray[np.float32] | None = None

    @abstractmethod
    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        """Return a command with the stamp of `sensor_data`, or None if the data leads to none.

        `now` is a steady time in seconds.
        """

    def render_debug_image(self) -> NDArray[np.uint8] | None:
        """Return a gray or BGR image of the latest input, or None if there is none."""
        return None

"""The parameters of the recorder and the player."""

from robot_core.config.base import Config, define_parameter
from robot_core.config.robot import RobotConfig


class RecorderConfig(RobotConfig):
    path: str = define_parameter(
        "", "A new bag to record into from start-up. If empty, wait for the `record` service."
    )
    folder: str = define_parameter("runs", "The directory for recordings started from the cockpit.")
    discard: float = define_parameter(
        3.0, "The duration that `record/discard` excludes from training.", unit="s", ge=0.1, le=60
    )
    setup: str = define_parameter("", "The run's parameter file, copied into each bag for replay.")


class PlayerConfig(Config):
    path: str = define_parameter("", "The bag to play.")
    rate: float = define_parameter(
        1.0, "The playback speed, as a multiple of real time.", ge=0.01, le=100
    )
    inputs_only: bool = define_parameter(
        False, "Publish only the sensor and teleop topics, in the player's own namespace."
    )
    awaited: str = define_parameter(
        "", "Comma-separated topics that must have a publisher before playback starts."
    )

"""The arbiter's parameters."""

from typing import Literal

from robot_core.config.base import define_parameter
from robot_core.config.robot import RobotConfig
from robot_core.message_age import STALE_AGE


class ArbiterConfig(RobotConfig):
    mode: Literal["line", "imitation", "teleop"] = define_parameter(
        "teleop",
        "The behaviour that drives while there is no teleop command. In teleop mode there is none.",
        live=True,
    )
    top_speed: float = define_parameter(
        1.0, "Speed limit for every command source.", unit="m/s", live=True, ge=0, le=10
    )
    untuned_speed: float = define_parameter(
        0.4,
        "Speed limit of a corridor robot with a front sonar, until `rovuno tune` has measured it or"
        " you set `chassis.max_speed`. If your file sets `top_speed`, that is the default.",
        unit="m/s", ge=0, le=10,
    )  # fmt: skip
    blind_speed: float = define_parameter(
        0.3,
        "Speed limit in reverse without a rear sonar, and toward a sonar that has timed out.",
        unit="m/s", ge=0.05, le=10,
    )  # fmt: skip
    blind_reverse_speed: float = define_parameter(
        0.12,
        "Speed limit in reverse without a rear sonar, for a corridor driver and for recovery.",
        unit="m/s", ge=0.05, le=10,
    )  # fmt: skip
    side_blind_speed: float = define_parameter(
        0.45,
        "Speed limit for a corridor driver without a front, a left and a right sonar. A front sonar"
        " alone gets no echo from an oblique wall.",
        unit="m/s", ge=0.05, le=10,
    )  # fmt: skip
    stop_gap: float = define_parameter(
        0.12,
        "Distance at which the robot stops in front of an obstacle. If it is too large, the robot"
        " stops at doorways.",
        unit="m", ge=0.03, le=1,
    )  # fmt: skip
    timeout: float = define_parameter(
        STALE_AGE,
        "Time after which a command expires. If commands arrive less often than this, the robot"
        " stops between them.",
        unit="s", ge=0.05, le=1,
    )  # fmt: skip
    stall_detection: bool = define_parameter(
        True,
        "Stop when the motors are powered and no sensor shows motion. Set it to false for a robot"
        " on blocks.",
        live=True,
    )

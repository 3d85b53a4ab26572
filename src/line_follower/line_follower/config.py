"""The follower's parameters."""

from pydantic import field_validator

from line_follower.routing.route import parse_route
from robot_core.config.base import define_parameter
from robot_core.config.robot import RobotConfig


class FollowerConfig(RobotConfig):
    route: str = define_parameter(
        "",
        "A colour sequence (black,red,green), a colour preference (prefer red,black), or one"
        " direction per junction (left,straight,right). Empty follows any tape and goes straight.",
        live=True,
    )
    floor: str = define_parameter("white", "Name of the floor's class in the colour model.")
    tape_width: float = define_parameter(0.019, "Width of the tape.", unit="m", ge=0.005, le=0.1)
    spot_size: float = define_parameter(
        0.012, "Diameter of the floor area that one sensor measures.", unit="m", ge=0.002, le=0.05
    )
    max_gap: float = define_parameter(
        0.06, "Longest gap to cross. The robot overshoots the line's end by about this distance.",
        unit="m", live=True, ge=0, le=0.5,
    )  # fmt: skip
    max_step_distance: float = define_parameter(
        25.0, "Distance without the route's next colour or junction, after which the robot stops.",
        unit="m", live=True, ge=0.1, le=10_000,
    )  # fmt: skip
    speed: float = define_parameter(
        1.0,
        "Speed of the outer wheel between junctions, if the motors, the stopping distance and the"
        " sample rate allow it.",
        unit="m/s", live=True, ge=0.01, le=10,
    )  # fmt: skip
    junction_speed: float = define_parameter(
        0.25, "Speed at junctions, corners and gaps. If it is too high, the robot overshoots them.",
        unit="m/s", live=True, ge=0.01, le=10,
    )  # fmt: skip
    search_speed: float = define_parameter(
        0.35, "Lateral speed of the sensors while the robot turns to search for a lost line.",
        unit="m/s", live=True, ge=0.01, le=5,
    )  # fmt: skip
    steering_gain: float = define_parameter(
        12.0, "Proportional gain of the steering. If it is too high, the robot oscillates.",
        unit="1/s", live=True, ge=0.1, le=100,
    )  # fmt: skip
    grip: float = define_parameter(
        4.0, "Acceleration at which the wheels slip. If it is too high, turns are misestimated.",
        unit="m/s^2", live=True, ge=0.1, le=50,
    )  # fmt: skip
    latency: float = define_parameter(
        0.013, "Round-trip time on the link of a reading and the resulting command.",
        unit="s", live=True, ge=0, le=0.5,
    )  # fmt: skip

    @field_validator("route")
    @classmethod
    def _validate_route(cls, text: str) -> str:
        parse_route(text)
        return text

"""The parameters of the camera and policy nodes."""

from typing import Literal

from robot_core.config.base import Config, define_parameter
from robot_core.config.robot import RobotConfig


class CameraConfig(Config):
    source: int | str = define_parameter(
        "0", "A webcam's index or device path, a video file, or the URL of an MJPEG stream."
    )
    width: int = define_parameter(
        320,
        "Frame width requested from a webcam. Frames from any source are halved until they are"
        " less than twice this wide.",
        unit="px", ge=16, le=4096,
    )  # fmt: skip
    height: int = define_parameter(
        240, "Frame height requested from a webcam.", unit="px", ge=16, le=4096
    )
    rate: float = define_parameter(30.0, "Maximum publishing rate.", unit="Hz", ge=1, le=120)
    rotation: Literal[0, 90, 180, 270] = define_parameter(
        0, "Clockwise rotation applied to each frame.", unit="deg"
    )
    delay: float = define_parameter(
        0.0,
        "Latency from exposure to arrival, subtracted from each stamp. If it is too low, recorded"
        " frames are paired with later commands.",
        unit="s", ge=0, le=0.9,
    )  # fmt: skip
    quality: int = define_parameter(90, "JPEG quality of the compressed frames.", ge=10, le=100)


class CameraViewConfig(Config):
    """The camera geometry that converts an image row to a distance on the floor."""

    estimate: bool = define_parameter(
        True,
        "With the bundled floor model, estimate the horizon and the field of view from the frames,"
        " and ignore `view.horizon` and `view.width`.",
    )
    height: float = define_parameter(
        0.15, "Height of the lens above the floor. If it is too high, the robot turns late.",
        unit="m", ge=0.02, le=2,
    )  # fmt: skip
    width: float = define_parameter(1.22, "Horizontal field of view.", unit="rad", ge=0.3, le=2.8)
    horizon: float = define_parameter(
        0.5,
        "Image row of the horizon, from 0 at the top of the frame to 1 at the bottom. If it is too"
        " small, distances are underestimated.",
        ge=-0.5, le=0.8,
    )  # fmt: skip


class PolicyConfig(RobotConfig):
    driver: str = define_parameter("policy", "The controller: policy, edges, floor or sonar.")
    model: str = define_parameter("", "Model file of the policy or floor controller.")
    compressed: bool = define_parameter(
        False,
        "Prefer the camera's JPEG frames to its raw ones. `rovuno run` sets it when frames arrive"
        " over the network.",
    )
    throttle_scale: float = define_parameter(
        1.0,
        "Multiplies the speed, on the same path. Lower it for a first test; at 0 the robot stands.",
        live=True, ge=0, le=2,
    )  # fmt: skip
    patience: float = define_parameter(
        1.0,
        "Timeout of a stop that is less probable than `stop_confidence`, or of any stop in the"
        " simulator. After it, the policy takes its most likely moving action.",
        unit="s", live=True, ge=0, le=60,
    )  # fmt: skip
    stop_confidence: float = define_parameter(
        0.9,
        "Probability of the stop sector above which a real robot stays stopped. At 1, every stop"
        " ends after `patience`.",
        live=True, ge=0.5, le=1,
    )  # fmt: skip
    cruise: float = define_parameter(
        0.45, "Speed of the edges, floor and sonar controllers in free space.",
        unit="m/s", live=True, ge=0.05, le=2,
    )  # fmt: skip
    view: CameraViewConfig = CameraViewConfig()

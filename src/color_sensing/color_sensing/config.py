"""The classifier node's parameters."""

from robot_core.config.base import define_parameter
from robot_core.config.robot import RobotConfig


class ClassifierConfig(RobotConfig):
    model: str = define_parameter(
        "", "Model file from `rovuno color train`. If empty, the node only collects and calibrates."
    )
    calibration: str = define_parameter(
        "", "Calibration file to load at start and to save to. By default in ~/.local/state/rovuno."
    )
    samples: str = define_parameter(
        "color_samples", "Output directory for collected samples.", live=True
    )
    label: str = define_parameter(
        "", "Colour name of the samples that `color/collect` records.", live=True
    )
    collect_timeout: float = define_parameter(
        5.0,
        "Duration of a collection whose client does not call `color/collect/keepalive`.",
        unit="s",
        live=True,
        ge=0.1,
        le=600,
    )

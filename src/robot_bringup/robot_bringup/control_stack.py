"""ControlStack: the robot's control software as a plain object, for use in another simulator."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robot_bringup.registry import NODES, fix_parameters, get_mode, load_parameters
from robot_bringup.resources import COLOR_MODEL, get_bundled_model
from robot_bringup.run_config import validate_route
from robot_core import topics
from robot_core.component import ComponentContext
from robot_core.config.base import ParameterValue
from robot_core.config.parameter_file import ParameterFile
from robot_core.config.robot import SONAR_NAMES
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorReading, Frame, RangeReading
from robot_core.drivetrain.tuning_file import get_tuning_path
from robot_core.errors import UserError, suggest_name
from robot_core.file_io import expand_path
from robot_core.status.arbiter import ArbiterStatus
from robot_core.status.classifier import ClassifierStatus
from robot_core.status.follower import FollowerStatus
from robot_core.status.policy import PolicyStatus
from robot_evaluation.control_loop import ControlLoop

MAX_COLOR_COUNT_VALUE = 65535  # the largest raw value of a 16-bit colour channel


@dataclass(frozen=True)
class StackStatus:
    """The status of each component. Those that the mode does not have are None."""

    arbiter: ArbiterStatus
    classifier: ClassifierStatus | None = None
    follower: FollowerStatus | None = None
    policy: PolicyStatus | None = None


class ControlStack:
    """A mode's components and the arbiter, with no ROS, thread or clock of their own.

    It starts disarmed. Every `now` and `stamp` is in seconds on the caller's clock, and `now` must
    not decrease. Invalid arguments raise UserError.

    Args:
        mode: "line" or "imitation".
        params: A preset or a parameter file. The default is the mode's preset, as in `rovuno run`.
        overrides: Parameter values: shared ones by their name, and a node's as `node.name`.
        model: The colour model or the driver's model. The default is the one that the parameters
            name, or else the bundled one.
        state_directory: Where the calibration and the tuning are kept. None keeps nothing.
    """

    def __init__(
        self,
        mode: str,
        params: str | Path | None = None,
        overrides: Mapping[str, ParameterValue] | None = None,
        model: str | Path | None = None,
        state_directory: str | Path | None = None,
    ) -> None:
        mode_spec = get_mode(mode)
        if not mode_spec.behavior_nodes:
            raise UserError(f"ControlStack has no mode '{mode}'; use line or imitation.")
        parameters = _apply_overrides(
            load_parameters(params or mode_spec.default_preset), overrides or {}
        )
        parameters = _apply_model(parameters, mode_spec.model_node, model)
        parameters = parameters.with_node_overrides("arbiter", {"mode": mode})
        configs: dict[str, Any] = {
            name: parameters.get_config(name, NODES[name].load_config_class())
            for name in ("arbiter", *mode_spec.behavior_nodes)
        }
        if follower_config := configs.get("follower"):
            validate_route(
                follower_config.route, follower_config.floor, configs["classifier"].model
            )
        context = ComponentContext(
            state_directory=expand_path(state_directory) if state_directory else None,
            allow_simulation_models=True,
        )
        components = [NODES[name].create_component(configs[name], context) for name in configs]
        self._robot = parameters.robot
        self._time = 0.0
        self._loop = ControlLoop(
            components,
            RobotInfo(False, self._robot),
            self._time,
            tuning_path=context.state_directory and get_tuning_path(context.state_directory),
        )
        if file_error := self._loop.motor_mapper.file_error:
            raise UserError(file_error)
        self._loop.set_armed(False, self._time)

    def calibrate_colors(self, white_counts: ArrayLike, black_counts: ArrayLike) -> None:
        """Calibrate from readings of white and black, each of shape (readings, sensors, RGBC)."""
        classifier: Any = self._loop.graph.components.get("classifier")
        if classifier is None:
            raise UserError("Only line mode has colour sensors to calibrate.")
        classifier.calibrate_from_counts(
            self._convert_counts("white_counts", white_counts, ndim=3),
            self._convert_counts("black_counts", black_counts, ndim=3),
        )

    def arm(self, now: float) -> None:
        """Enable the motors and resume the behaviour, as `rovuno arm` does."""
        self._advance_to(now)
        self._loop.set_armed(True, now)
        self._loop.graph.call_service(topics.RESUME, now)

    def disarm(self, now: float) -> None:
        """Disable the motors. The next `arm` restarts the route."""
        self._advance_to(now)
        self._loop.set_armed(False, now)

    def update_colors(self, now: float, stamp: float, counts: ArrayLike) -> None:
        """Process the counts (sensors left to right, RGBC) that were read at `stamp`."""
        reading = ColorReading(stamp, self._convert_counts("counts", counts, ndim=2))
        self._advance_to(now)
        self._loop.publish_sensor_data(reading, now)

    def update_range(self, now: float, name: str, distance: float) -> None:
        """Process a reading of the sonar `name`, in m: +inf is no echo and NaN is a fault."""
        if name not in SONAR_NAMES:
            raise UserError(f"There is no sonar '{name}'; {suggest_name(name, SONAR_NAMES)}")
        if not getattr(self._robot.sonar, name):
            warnings.warn(f"sonar.{name} is false, so its readings are ignored.", stacklevel=2)
        self._advance_to(now)
        self._loop.publish_sensor_data(RangeReading(now, name, float(distance)), now)

    def update_image(self, now: float, stamp: float, bgr: ArrayLike) -> None:
        """Process a uint8 camera frame of shape (height, width, BGR) that was taken at `stamp`."""
        pixels: Any = np.ascontiguousarray(bgr)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
            raise UserError(
                f"bgr is {pixels.dtype} of shape {pixels.shape}; give uint8 (height, width, 3)."
            )
        self._advance_to(now)
        self._loop.publish_sensor_data(Frame(stamp, pixels), now)

    def compute_duty(self, now: float) -> tuple[float, float]:
        """Return two duty cycles in -1..1: left and right, or a car's drive and steering."""
        self._advance_to(now)
        duty = self._loop.compute_duty()
        return float(duty.first), float(duty.second)

    def get_status(self) -> StackStatus:
        components = self._loop.graph.components
        statuses: Any = {name: components[name].get_status(self._time) for name in components}
        return StackStatus(**statuses)

    def _advance_to(self, now: float) -> None:
        if not self._time <= now < math.inf:
            raise UserError(f"now is {now}, but it must be finite and at least {self._time}.")
        self._time = now
        if now >= self._loop.graph.next_timer_time:
            self._loop.graph.run_timers(now)

    def _convert_counts(self, name: str, counts: ArrayLike, ndim: int) -> NDArray[np.uint16]:
        array, sensor_count = np.asarray(counts), self._robot.color.count
        if array.ndim != ndim or array.shape[-2:] != (sensor_count, 4) or not array.size:
            expected = "readings, " * (ndim - 2) + f"{sensor_count}, 4"
            raise UserError(f"{name} has shape {array.shape}; expected ({expected}).")
        if array.dtype != np.uint16:  # NaN becomes 0, which marks a failed sensor
            array = np.clip(np.rint(np.nan_to_num(array)), 0, MAX_COLOR_COUNT_VALUE)
        return array.astype(np.uint16)


def _apply_overrides(
    parameters: ParameterFile, overrides: Mapping[str, ParameterValue]
) -> ParameterFile:
    shared_names = parameters.robot.to_flat_dict()
    for name, value in overrides.items():
        node_name, _, parameter_name = name.partition(".")
        if node_name not in NODES:
            parameters = parameters.with_overrides({name: value})
        elif parameter_name in shared_names:
            raise UserError(f"'{parameter_name}' is shared by all nodes; remove '{node_name}.'.")
        else:
            parameters = parameters.with_node_overrides(node_name, {parameter_name: value})
    for node_name in parameters.sections:
        parameters.get_config(node_name, NODES[node_name].load_config_class())
    return parameters if "tuning.fixed" in overrides else fix_parameters(parameters, overrides)


def _apply_model(
    parameters: ParameterFile, node_name: str, model: str | Path | None
) -> ParameterFile:
    config: Any = parameters.get_config(node_name, NODES[node_name].load_config_class())
    is_policy = node_name == "policy"
    bundled_model = (
        get_bundled_model(config.driver, config.chassis, False) if is_policy else COLOR_MODEL
    )
    path = model or config.model or bundled_model
    return parameters.with_node_overrides(node_name, {"model": path and str(expand_path(path))})

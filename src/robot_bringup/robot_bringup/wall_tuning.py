"""`rovuno tune` for a corridor robot: hosts the wall tuner in the command's own process."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from color_sensing.pipelines import PLOT_FILE_TYPE
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.errors import UserError
from robot_core.output_files import write_output
from robot_core.ros import service_client
from robot_core.ros.component_node import ComponentNode
from robot_core.ros.runtime import RosRuntime
from robot_core.status.wall_tuner import WallTunerState
from robot_safety.wall_tuning.fit import WallFit
from robot_safety.wall_tuning.tuner_component import WallTunerComponent, validate_wall_robot

TAKEOVER_TIME = 0.5  # s of stop commands before arming, so that the behaviour cannot drive
TUNING_TIMEOUT = 300.0  # s


def tune_at_wall(
    runtime: RosRuntime, client: service_client.ClientNode, robot: RobotConfig, plot_path: Path
) -> DrivetrainMeasurement:
    """Arm and tune the robot in the namespace of `client`, and return the values in effect.

    The plot is saved for a refused fit too.
    """
    validate_wall_robot(robot)
    create_node = partial(ComponentNode, WallTunerComponent, RobotConfig)
    node: Any = runtime.add_node(create_node, robot.to_flat_dict(), client.get_namespace())
    tuner: WallTunerComponent = node.component
    if not runtime.spin_or_interrupt(lambda: tuner.has_arbiter, service_client.DISCOVERY_TIMEOUT):
        raise UserError("The arbiter did not respond; is the robot still running?")
    runtime.spin_or_interrupt(bool, TAKEOVER_TIME)
    if tuner.get_status(node.get_steady_time()).state is WallTunerState.WAITING:
        client.service_clients.call(
            runtime, service_client.create_set_bool_request(topics.ARM, True)
        )
    if not runtime.spin_or_interrupt(lambda: tuner.is_finished, TUNING_TIMEOUT):
        raise UserError(f"Tuning did not finish in {TUNING_TIMEOUT:g} s; is the robot running?")
    fit = tuner.experiment and tuner.experiment.fit
    if fit:
        with write_output(plot_path, PLOT_FILE_TYPE) as temporary_path:
            save_wall_plot(fit, temporary_path)
    status = tuner.get_status(node.get_steady_time())
    if status.state is WallTunerState.FAILED:
        raise UserError(f"{status.message} See {plot_path}." if fit else status.message)
    return tuner.in_effect


def save_wall_plot(fit: WallFit, path: Path) -> None:
    """Save a PNG image of the measured and modelled range, and of the duty cycles."""
    from matplotlib.figure import Figure

    trace, figure = fit.trace, Figure(figsize=(10, 6), layout="constrained")
    range_axes, duty_axes = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    has_echo = np.isfinite(trace.ranges)
    times, ranges = trace.reading_times[has_echo], trace.ranges[has_echo]
    range_axes.plot(times, ranges, ".", markersize=3, label="measured")
    range_axes.plot(times, ranges - fit.errors, linewidth=1, label="model")
    range_axes.set(ylabel="range (m)", title=f"RMS error {1000 * fit.rms_error:.0f} mm")
    labels = ["drive", "steering"] if fit.chassis.steered else ["left", "right"]
    duty_axes.step(trace.command_times, trace.duties, where="post", linewidth=1, label=labels)
    duty_axes.set(xlabel="time (s)", ylabel="duty")
    range_axes.legend()
    duty_axes.legend()
    figure.savefig(path, format="png")

"""`rovuno tune` for a line robot: has its follower measure the drivetrain, and plots the fit."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from color_sensing.pipelines import PLOT_FILE_TYPE
from robot_core import topics
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.drivetrain.report import TuningReportV1
from robot_core.errors import UserError
from robot_core.output_files import write_output
from robot_core.ros import service_client
from robot_core.ros.runtime import RosRuntime
from robot_core.status.follower import FollowerState, FollowerStatus

TUNING_TIMEOUT = 40.0  # s


def tune_on_line(
    runtime: RosRuntime, client: service_client.ClientNode, plot_path: Path
) -> DrivetrainMeasurement:
    """Tune the robot in the namespace of `client`, disarm it, and return the values in effect.

    The plot is saved for a refused fit too.
    """
    statuses: list[FollowerStatus] = []
    reports: list[TuningReportV1] = []
    drivetrains: list[DrivetrainMeasurement] = []
    client.subscribe(topics.TUNING_REPORT, reports.append)
    client.subscribe(topics.DRIVETRAIN, drivetrains.append)
    client.subscribe(topics.LINE_STATE, statuses.append)

    def call_service(request: service_client.ServiceRequest) -> None:
        client.service_clients.call(runtime, request)

    def is_in_state(*states: FollowerState) -> bool:
        return statuses[-1].state in states

    def has_ended() -> bool:
        is_tuned = drivetrains[-1].stage is TuningStage.TUNED
        return bool(reports and (reports[-1].error or is_tuned))

    timeout = service_client.DISCOVERY_TIMEOUT
    if not runtime.spin_or_interrupt(lambda: statuses and drivetrains, timeout):
        raise UserError("No follower is running; start the robot with `rovuno run line`.")
    disarm_request = service_client.create_set_bool_request(topics.ARM, False)
    call_service(disarm_request)
    if not runtime.spin_or_interrupt(lambda: is_in_state(FollowerState.READY), timeout):
        raise UserError(f"The follower is not ready. It says: {statuses[-1].message}")
    call_service(service_client.create_trigger_request(topics.TUNE))
    try:
        call_service(service_client.create_set_bool_request(topics.ARM, True))
        call_service(service_client.create_trigger_request(topics.RESUME))
        if not runtime.spin_or_interrupt(lambda: is_in_state(FollowerState.TUNING), timeout):
            raise UserError(f"Tuning did not start. The follower says: {statuses[-1].message}")
        runtime.spin_or_interrupt(lambda: not is_in_state(FollowerState.TUNING), TUNING_TIMEOUT)
        if not runtime.spin_or_interrupt(has_ended, timeout):
            raise UserError(f"Tuning did not finish. The follower says: {statuses[-1].message}")
    finally:
        with suppress(UserError):
            call_service(disarm_request)
    report = reports[-1]
    if report.times:
        with write_output(plot_path, PLOT_FILE_TYPE) as temporary_path:
            save_line_plot(report, temporary_path)
    if report.error:
        raise UserError(f"{report.error} See {plot_path}." if report.times else report.error)
    return drivetrains[-1]


def save_line_plot(report: TuningReportV1, path: Path) -> None:
    """Save a PNG image of the measured and modelled offset of the line, and of the duty cycles."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    offset_axes, duty_axes = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    offset_axes.plot(
        report.edge_times, np.multiply(report.measured_offsets, 1000), ".", label="measured"
    )
    if report.offset_error is not None:
        offset_axes.plot(report.times, np.multiply(report.predicted_offsets, 1000), label="model")
        offset_axes.set_title(f"RMS error {1000 * report.offset_error:.1f} mm")
    offset_axes.set(ylabel="line, left of the sensors (mm)", ylim=(-100, 100))
    for duties, label in ((report.left_duties, "left"), (report.right_duties, "right")):
        duty_axes.step(report.times, duties, where="post", linewidth=1, label=label)
    duty_axes.set(xlabel="time (s)", ylabel="duty")
    offset_axes.legend()
    duty_axes.legend()
    figure.savefig(path, format="png")

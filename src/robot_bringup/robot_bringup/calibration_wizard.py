"""The interactive part of `rovuno color collect` and `calibrate`. The classifier node measures."""

import math
import os
import select
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from color_sensing.calibration.correction import load_calibration, save_calibration
from color_sensing.classifier_component import BACKUP_MESSAGE
from color_sensing.color_names import BLACK, WHITE, normalize_color_name
from color_sensing.stored_schemas import CALIBRATION_FILE_TYPE
from robot_bringup.robot_client import connect_to_robot
from robot_bringup.run_options import RunOptions
from robot_bringup.single_process import run_in_process
from robot_core import topics
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import ColorReading
from robot_core.errors import UserError
from robot_core.output_files import check_output_path, write_output
from robot_core.progress import log_progress
from robot_core.ros.runtime import RosRuntime
from robot_core.ros.service_client import (
    ClientNode,
    ServiceRequest,
    create_set_bool_request,
    create_set_parameters_request,
    create_trigger_request,
)
from robot_core.status.bridge import BridgeStatus
from robot_core.status.classifier import CalibrationState, ClassifierStatus

DEFAULT_COLORS = (WHITE, BLACK, "red", "green", "blue")
CONNECT_TIMEOUT = 20.0  # s; port detection waits for the Uno's reset
STEP_TIMEOUT = 40.0  # s; white is measured again at each gain tried
SIMULATOR_DISCOVERY_TIMEOUT = 3.0  # s
KEEPALIVE_PERIOD = 0.25  # s
SETTLING_READINGS = 5  # skipped after the simulated target changes
NO_TARGET = "none"  # the value of `simulator.card` that removes the target


def collect_samples(
    options: RunOptions, color_arguments: Sequence[str], output_directory: Path, duration: float
) -> None:
    """Record each colour for `duration` seconds. An argument may list several, comma-separated."""
    try:
        names = [normalize_color_name(name) for text in color_arguments for name in text.split(",")]
    except ValueError as error:
        raise UserError(f"{error}.") from None
    # The classifier writes the files, and with --network it may run on another machine.
    node_directory = output_directory if options.network else output_directory.absolute()
    with _open_wizard(options) as wizard:
        for name in names:
            parameters = {"label": name, "samples": str(node_directory)}
            wizard.call_service(create_set_parameters_request("classifier", parameters))
            wizard.wait_for_target(name)
            wizard.call_service(create_set_bool_request(topics.COLLECT, True))
            try:
                wizard.supervise_collection(name, duration)
            finally:
                response = wizard.call_service(create_set_bool_request(topics.COLLECT, False))
                print(response, flush=True)
    log_progress(f"Next: rovuno color train {output_directory} -o colors.json")


def calibrate_sensors(options: RunOptions, copy_path: Path | None) -> None:
    """Measure white and black. Also save the calibration to `copy_path`, if given."""
    if copy_path:
        check_output_path(copy_path, CALIBRATION_FILE_TYPE)
    with _open_wizard(options) as wizard:
        try:
            wizard.measure_target(WHITE, topics.CALIBRATE_WHITE, CalibrationState.AWAIT_BLACK)
            status = wizard.measure_target(BLACK, topics.CALIBRATE_BLACK, CalibrationState.IDLE)
        except BaseException:
            wizard.call_service(create_trigger_request(topics.CALIBRATE_CANCEL))
            raise
        if copy_path:
            with write_output(copy_path, CALIBRATION_FILE_TYPE) as temporary_path:
                save_calibration(load_calibration(Path(status.calibration_file)), temporary_path)
        if status.warnings:
            log_progress(f"Warning: {status.warnings}")
    saved_path = copy_path or Path(status.calibration_file)
    is_deleted = options.sim and not saved_path.exists()  # with the simulator's temporary directory
    # A backup in the simulator's temporary directory is deleted too.
    message = status.message.partition(BACKUP_MESSAGE)[0].strip() if options.sim else status.message
    print(message, "Give -o FILE to keep it." if is_deleted else f"Saved to {saved_path}.")


class CalibrationWizard:
    """A client of the classifier node that prompts the user and shows the live counts."""

    def __init__(self, runtime: RosRuntime, node: ClientNode) -> None:
        self._runtime, self._node = runtime, node
        self._robot_info: RobotInfo | None = None
        self._bridge_status: BridgeStatus | None = None
        self._classifier_statuses: list[ClassifierStatus] = []
        self._latest_reading: ColorReading | None = None
        self._reading_count = 0
        self._has_simulator = False
        node.subscribe(topics.COLOR_RAW, self._handle_reading)
        node.subscribe(topics.ROBOT_INFO, self._handle_robot_info)
        node.subscribe(topics.COLOR_STATE, self._classifier_statuses.append)
        node.subscribe(topics.BRIDGE_STATE, self._handle_bridge_status)

    def connect(self) -> None:
        """Wait for the classifier and for readings, and detect a simulator node."""

        def is_ready() -> bool:
            return bool(self._latest_reading and self._robot_info and self._classifier_statuses)

        if not self.wait_until(is_ready, CONNECT_TIMEOUT):
            cause = self._bridge_status.message if self._bridge_status else "nothing"
            raise UserError(f"No colour readings reach the classifier. The bridge says: {cause}")
        if self._robot_info and self._robot_info.simulated:
            request = _create_target_request(NO_TARGET)
            self._has_simulator = self._runtime.spin(
                lambda: self._node.service_clients.is_service_ready(request),
                SIMULATOR_DISCOVERY_TIMEOUT,
            )

    def close(self) -> None:
        if self._has_simulator:
            self.call_service(_create_target_request(NO_TARGET))

    def call_service(self, request: ServiceRequest) -> str:
        """Return the response text. It works after Ctrl-C too, so that cleanup calls complete."""
        interrupted, self._runtime.interrupted = self._runtime.interrupted, False
        try:
            return self._node.service_clients.call(self._runtime, request)
        finally:
            self._runtime.interrupted |= interrupted

    def wait_for_target(self, color_name: str) -> None:
        """Wait until the user or the simulator has put the sensors over `color_name`."""
        if self._has_simulator:
            log_progress(f"Holding the simulated sensors over {color_name}.")
            self.call_service(_create_target_request(color_name))
            settled_count = self._reading_count + SETTLING_READINGS
            self.wait_until(lambda: self._reading_count >= settled_count, STEP_TIMEOUT)
        else:
            log_progress(
                f"Put every sensor over {color_name} (lay a tape along the row), then press Enter."
            )
            self.wait_until(_poll_enter_key, math.inf)

    def supervise_collection(self, color_name: str, duration: float) -> None:
        """Send keepalives for `duration` seconds, so that the collection ends with this process."""
        request = create_trigger_request(topics.COLLECT_KEEPALIVE)
        self.call_service(request)
        log_progress(
            f"Slide the robot a little for {duration:g} s, keeping every sensor over {color_name}."
        )
        timer = self._node.create_steady_timer(
            KEEPALIVE_PERIOD, lambda: self._node.service_clients.send(request, lambda _: None)
        )
        try:
            self.wait_until(lambda: False, duration)
        finally:
            self._node.destroy_timer(timer)

    def measure_target(
        self, color_name: str, service: str, expected_state: CalibrationState
    ) -> ClassifierStatus:
        """Run the white or black step. Raise UserError unless it ends in `expected_state`."""
        self.wait_for_target(color_name)
        statuses, measuring_state = self._classifier_statuses, CalibrationState(color_name)
        start_index = len(statuses)
        self.call_service(create_trigger_request(service))

        def is_finished() -> bool:
            states = [status.calibration for status in statuses[start_index:]]
            return measuring_state in states and states[-1] is not measuring_state

        if not self.wait_until(is_finished, STEP_TIMEOUT) or (
            statuses[-1].calibration is not expected_state
        ):
            raise UserError(f"Calibration failed. {statuses[-1].message}")
        return statuses[-1]

    def wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Show the live counts until `condition` holds. Return False after `timeout` seconds."""
        with Live(
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            get_renderable=self._render_counts,
        ):
            return self._runtime.spin_or_interrupt(condition, timeout)

    def _render_counts(self) -> Text:
        if not (self._latest_reading and self._robot_info):
            return Text("Waiting for readings")
        full_scale = self._robot_info.robot.color.full_scale
        rows = [
            f"sensor {index}  R {r:5}  G {g:5}  B {b:5}  C {c:5}  {c / full_scale:4.0%} of full"
            for index, (r, g, b, c) in enumerate(self._latest_reading.counts.tolist())
        ]
        return Text("\n".join(rows))

    def _handle_reading(self, reading: ColorReading) -> None:
        self._latest_reading = reading
        self._reading_count += 1

    def _handle_robot_info(self, info: RobotInfo) -> None:
        self._robot_info = info

    def _handle_bridge_status(self, status: BridgeStatus) -> None:
        self._bridge_status = status


@contextmanager
def _open_wizard(options: RunOptions) -> Iterator[CalibrationWizard]:
    with _connect_or_start_robot(options) as (runtime, node):
        wizard = CalibrationWizard(runtime, node)
        wizard.connect()
        try:
            yield wizard
        finally:
            wizard.close()


@contextmanager
def _connect_or_start_robot(options: RunOptions) -> Iterator[tuple[RosRuntime, ClientNode]]:
    """Connect to the running robot, or with --sim or --port start nodes that cannot drive."""
    if not (options.sim or options.port):
        with connect_to_robot(options.namespace, options.network) as connection:
            yield connection
        return
    node_names = "arbiter,bridge,classifier" + ",simulator" * options.sim
    preset = options.params or ("sim_line" if options.sim else "blog")
    run_options = replace(options, only=node_names, params=preset)
    with run_in_process(["teleop"], run_options, quiet=options.sim) as running:
        node = running.runtime.add_node(ClientNode, namespace=running.run_config.namespace)
        yield running.runtime, node


def _create_target_request(color_name: str) -> ServiceRequest:
    """Return the request that puts a uniform target under the simulated sensors."""
    return create_set_parameters_request("simulator", {"card": color_name})


def _poll_enter_key() -> bool:
    """Consume stdin up to a newline without blocking, and return whether there was one."""
    while select.select([sys.stdin], [], [], 0)[0]:
        byte = os.read(sys.stdin.fileno(), 1)
        if not byte:
            raise UserError("The input ended before Enter was pressed; run this in a terminal.")
        if byte == b"\n":
            return True
    return False

"""`rovuno tune`: selects the tuner of a running robot, and formats its result."""

from pathlib import Path

from color_sensing.pipelines import PLOT_FILE_TYPE
from line_follower.config import FollowerConfig
from robot_bringup.line_tuning import tune_on_line
from robot_bringup.robot_client import connect_to_robot
from robot_bringup.wall_tuning import tune_at_wall
from robot_core import topics
from robot_core.config.robot import RobotConfig
from robot_core.config.robot_info import RobotInfo
from robot_core.drivetrain.measurement import DrivetrainMeasurement
from robot_core.errors import UserError
from robot_core.output_files import check_output_path
from robot_core.ros.service_client import DISCOVERY_TIMEOUT
from robot_core.status.bridge import BridgeStatus


def tune_robot(namespace: str, network: bool, plot_path: Path) -> str:
    """Measure the drivetrain, and return the result as text. Raise UserError if it is refused."""
    check_output_path(plot_path, PLOT_FILE_TYPE)
    with connect_to_robot(namespace, network) as (runtime, node):
        infos: list[RobotInfo] = []
        statuses: list[BridgeStatus] = []
        node.subscribe(topics.ROBOT_INFO, infos.append)
        node.subscribe(topics.BRIDGE_STATE, statuses.append)
        if not runtime.spin_or_interrupt(lambda: infos, DISCOVERY_TIMEOUT):
            cause = statuses[-1].message if statuses else "nothing."
            raise UserError(f"The robot has not described itself. The bridge says: {cause}")
        info = infos[-1]
        if info.robot.color.count and not info.robot.chassis.steered:
            measurement = tune_on_line(runtime, node, plot_path)
        else:
            measurement = tune_at_wall(runtime, node, info.robot, plot_path)
    storage = (
        "A simulated robot keeps these values until it exits."
        if info.simulated
        else "The bridge keeps these values in tuning.json, in the robot's state directory."
    )
    lines = [*format_values(measurement, info.robot), f"Plot: {plot_path}", storage]
    return "\n".join([*lines, "The robot stands still; `rovuno arm` resumes its behaviour."])


def format_values(measurement: DrivetrainMeasurement, robot: RobotConfig) -> list[str]:
    """Return one line for each value in effect, and one for those that the user has set."""
    units = {
        declaration.name: declaration.unit for declaration in FollowerConfig.get_declarations()
    }
    lines = [
        f"{name:<28} {value:7.3f} {units.get(name.removeprefix('follower.'), '')}".rstrip()
        for name, value in measurement.values.items()
        if not isinstance(value, bool)
    ]
    lines += [
        f"{name:<28}    true (the wiring is corrected)"
        for name, value in measurement.values.items()
        if value is True
    ]
    if fixed_names := sorted(robot.tuning.fixed_names):
        lines.append(f"Kept as your parameters set them: {', '.join(fixed_names)}")
    return lines

"""Runs the compiled firmware in an open corridor, with the bridge and the arbiter."""

from dataclasses import dataclass

import shapely

from robot_core import topics
from robot_core.config.robot_info import RobotInfo
from robot_core.data_types import STOP, Pose, Velocity, VelocityStamped
from robot_evaluation.control_loop import ControlLoop
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.worlds.building import BuildingSpec
from robot_sim.worlds.floor_plan import Corridor, FloorPlan
from support.uno.board import EmulatedUno
from support.uno.hosts import COMMAND_PERIOD, BridgeHost, set_sonar_module
from support.uno.radio import RadioChannel

LENGTH, WIDTH = 60.0, 2.4  # m
START_POSE = Pose(6.0, 0.0, 0.0)  # both ends are out of the sonars' range
SPEED = 0.5  # m/s, which a scripted driver requests
WARM_UP_TIME = 1.0  # s until the arbiter has enough readings from every sonar


@dataclass(frozen=True)
class CorridorResult:
    powered_fraction: float  # of the time after WARM_UP_TIME
    distance: float  # m
    contact_count: int


def drive_open_corridor(config, sonar_module, duration, seed=0, hex_path=None, boxes=()):
    """Drive straight ahead for `duration` seconds of emulated time, and return a CorridorResult.

    The BridgeConfig `config` selects USB or the model of a BLE link.
    """
    floor = shapely.box(0, -WIDTH / 2, LENGTH, WIDTH / 2)
    corridor = Corridor(shapely.LineString([(0, 0), (LENGTH, 0)]), WIDTH, 0.0, False)
    building = BuildingSpec(FloorPlan(floor, (corridor,), floor), boxes)
    backend = CorridorBackend(seed, config.robot, building=building, start=START_POSE, camera=False)
    uno = EmulatedUno(backend, config, hex_path)
    set_sonar_module(uno, sonar_module)
    host = BridgeHost(uno, config)
    if config.firmware.ble:
        host.uplink, host.downlink = RadioChannel(), RadioChannel()
    host.start_driving(STOP)
    arbiter_values = {**config.robot.to_flat_dict(), "mode": "imitation"}
    loop = ControlLoop(
        [ArbiterComponent(ArbiterConfig.from_flat_dict(arbiter_values | {"untuned_speed": SPEED}))],
        RobotInfo(simulated=False, robot=config.robot),
        host.now,
        {topics.CMD_SAFE: lambda command, _: host.send_command(command.velocity)},
    )
    loop.set_armed(True, host.now)
    host.velocity = None
    host.on_event = lambda reading: loop.publish_sensor_data(reading, host.now)
    is_powered = []

    def run_timers_and_sample():
        loop.graph.run_timers(host.now)
        is_powered.append(uno.duty.first > 0)

    for _ in range(round(duration / COMMAND_PERIOD)):
        loop.graph.publish(topics.CMD_POLICY, VelocityStamped(host.now, Velocity(SPEED)), host.now)
        host.run(COMMAND_PERIOD, run_timers_and_sample)
    samples = is_powered[round(len(is_powered) * WARM_UP_TIME / duration) :]
    truth = backend.get_ground_truth()
    return CorridorResult(sum(samples) / len(samples), truth.distance, truth.contact_count)

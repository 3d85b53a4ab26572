"""Selects the world and the backend of a run, for the simulator node and the trials alike."""

from robot_sim.backend import SimulatorBackend
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.builtin.line_backend import LineBackend
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import get_dynamics
from robot_sim.dynamics import DynamicsConfig
from robot_sim.latency_profiles import ONBOARD, LatencyProfile
from robot_sim.sensors.sonar_timing import SonarModule
from robot_sim.worlds.building_generator import generate_building
from robot_sim.worlds.course_generator import generate_course


def create_backend(
    config: SimulatorConfig,
    *,
    camera: bool = True,
    latency_profile: LatencyProfile = ONBOARD,
    dynamics: DynamicsConfig | None = None,
) -> SimulatorBackend:
    """Return the backend for `config.seed`: a course if there are colour sensors, else a building.

    `camera` and `latency_profile` apply only in a building; see CorridorBackend. `dynamics`
    replaces `config.drivetrain`.
    """
    dynamics = dynamics or get_dynamics(config.drivetrain, config.seed)
    if config.color.count:
        course = generate_course(config.seed, config.tape_width)
        return LineBackend(config.seed, config.color, course, dynamics=dynamics)
    # A car needs sonar to reverse out of a dead end.
    can_leave_dead_ends = not config.chassis.steered or bool(config.sonar.fitted)
    return CorridorBackend(
        config.seed,
        config.robot,
        building=generate_building(config.seed, dead_ends=can_leave_dead_ends),
        camera=camera,
        latency_profile=latency_profile,
        dynamics=dynamics,
        sonar_module=SonarModule(config.sonar_hold_time, config.sonar_false_echo),
    )

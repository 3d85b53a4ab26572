"""The corridor trial in MuJoCo's furnished rooms."""

from dataclasses import dataclass, field

from robot_evaluation.tasks.corridor_driving import CorridorTrial
from robot_sim.config import SimulatorConfig
from robot_sim.drivetrains import get_dynamics
from robot_sim.rooms.room_backend import RoomBackend
from robot_sim.rooms.texture_library import TextureLibrary


@dataclass(frozen=True)
class RoomTrial(CorridorTrial):
    """Call it with a seed to run one room."""

    textures: TextureLibrary = field(kw_only=True)

    def create_backend(self, seed: int) -> RoomBackend:
        config = self.parameters.with_overrides({"color.count": 0}).get_config(
            "simulator", SimulatorConfig
        )
        return RoomBackend(
            seed,
            config.robot,
            self.textures,
            dead_ends=not config.chassis.steered or bool(config.sonar.fitted),
            camera=self.camera,
            latency_profile=self.latency_profile,
            dynamics=get_dynamics(config.drivetrain, seed),
        )

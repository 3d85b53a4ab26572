"""The recipe's options in closed loop: one policy per option, from the same demonstrations.

The arbiter gets no sonar, because its obstacle avoidance would mask the policies' differences.
"""

from pathlib import Path

from bench.intervals import report_runs
from bench.methods.options import OPTIONS, get_cache_key, load_cached_dataset
from bench.report import BenchmarkReport
from bench.result_cache import ResultCache
from imitation_driver.training.recipes import DEFAULT_RECIPE
from imitation_driver.training.train import train_policy
from robot_bringup.trials import load_chassis_preset
from robot_core.config.robot import SonarConfig
from robot_evaluation.data_generation.rollouts import RolloutCollector
from robot_evaluation.tasks.corridor_driving import CorridorTrial, remove_sonars
from robot_safety.arbiter import ArbiterComponent
from robot_safety.config import ArbiterConfig
from robot_sim.builtin.corridor_backend import CorridorBackend
from robot_sim.worlds.building_generator import generate_building

TEST_SEEDS = range(1000, 1020)
EPISODE_INDICES = range(60)
TRAINING_SCHEDULE = {"epochs": 3, "epoch_frames": 12_000, "held_out": 0.05}
CAR_PARAMETERS = load_chassis_preset("car")


class SonarInputTrial(CorridorTrial):
    """A car with sonars, in the buildings without dead ends that a car without sonars gets."""

    def create_backend(self, seed: int) -> CorridorBackend:
        building = generate_building(seed, dead_ends=False)
        return CorridorBackend(seed, self.parameters.robot, building=building)


def run_benchmark(report: BenchmarkReport, cache: ResultCache) -> None:
    report.add_heading(f"Each option on the simulated car, in {len(TEST_SEEDS)} unseen buildings")
    bag_path = cache.directory / "buildings" / "demonstrations"
    if not bag_path.exists():
        collector = RolloutCollector(CAR_PARAMETERS.robot, every_frame=True)
        collector.record(bag_path, EPISODE_INDICES, jobs=1)
    for name, overrides in OPTIONS.items():
        config = DEFAULT_RECIPE.with_overrides(TRAINING_SCHEDULE | overrides)
        key = f"buildings/{get_cache_key(name, config)}"
        model_path = cache.directory / key / "policy.tflite"
        if not model_path.exists():
            train_policy(load_cached_dataset(bag_path, config.input), config).model.save(model_path)
        trial = _create_trial(model_path, config.input.sonar)
        report_runs(report, name, cache.run_seeds(key, trial, TEST_SEEDS))


def _create_trial(model_path: Path, has_sonar_input: bool) -> CorridorTrial:
    parameters = CAR_PARAMETERS.with_node_overrides("policy", {"model": str(model_path)})
    if has_sonar_input:
        return SonarInputTrial(parameters, create_arbiter=_create_arbiter_without_sonar)
    return CorridorTrial(remove_sonars(parameters))


def _create_arbiter_without_sonar(config: ArbiterConfig) -> ArbiterComponent:
    return ArbiterComponent(config.model_copy(update={"sonar": SonarConfig()}))

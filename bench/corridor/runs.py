"""Runs a policy in the test buildings, and caches the results under the model's checksum."""

import os
import zlib
from pathlib import Path

from bench.result_cache import ResultCache
from robot_bringup.resources import get_bundled_policy
from robot_bringup.trials import load_chassis_preset, load_corridor_trial
from robot_evaluation.results import Summary
from robot_sim.latency_profiles import LAPTOP, ONBOARD

CACHE_DIRECTORY = Path(os.environ.get("CORRIDOR_CACHE", "build/bench/corridor"))
TEST_SEEDS = range(1000, 1000 + int(os.environ.get("CORRIDOR_RUNS", "100")))


def run_policy(
    model_path: Path, chassis: str, sonar: bool, laptop: bool = False, seeds: range = TEST_SEEDS
) -> Summary:
    """Run one trial per seed. `laptop` selects the LAPTOP latency profile in place of ONBOARD."""
    trial = load_corridor_trial(
        chassis, model=model_path, sonar=sonar, latency_profile=LAPTOP if laptop else ONBOARD
    )
    sensors, profile = "sonar" if sonar else "camera", "laptop" if laptop else "onboard"
    key = f"{chassis}-{sensors}-{profile}-{zlib.crc32(model_path.read_bytes()):08x}"
    return ResultCache(CACHE_DIRECTORY / "runs").run_seeds(key, trial, seeds)


def run_bundled_policy(
    chassis: str = "car", sonar: bool = True, laptop: bool = False, seeds: range = TEST_SEEDS
) -> Summary:
    model_path = get_bundled_policy(load_chassis_preset(chassis).robot.chassis)
    return run_policy(model_path, chassis, sonar, laptop, seeds)

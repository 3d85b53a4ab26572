"""Caches each training run, which takes up to minutes, so that the benchmark can resume."""

import zlib
from importlib.resources import files
from pathlib import Path

from bench.policy import donkeycar_baseline, training
from bench.policy.training import TrainingRun
from bench.policy.tubs import TubSplit
from bench.result_cache import ResultCache
from imitation_driver.policy.training_config import TrainingConfig

MEASURED_SUBPACKAGES = ("datasets", "policy", "training")  # of imitation_driver
MODEL_FILE_NAME = "policy.tflite"


def get_versioned_directory(cache_directory: Path) -> Path:
    """Return a subdirectory named by the checksum of MEASURED_SUBPACKAGES.

    Any change to that code invalidates the results that are cached in it.
    """
    package = Path(str(files("imitation_driver")))
    paths = sorted(path for name in MEASURED_SUBPACKAGES for path in (package / name).glob("*.py"))
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in paths))
    return cache_directory / f"code-{checksum:08x}"


def get_recipe_directory(
    tub: TubSplit, config: TrainingConfig, seed: int, cache_directory: Path
) -> Path:
    checksum = zlib.crc32(config.model_dump_json().encode())
    return cache_directory / f"{tub.name}-recipe-{checksum:08x}-{seed}"


def run_recipe(
    tub: TubSplit, config: TrainingConfig, seed: int, cache_directory: Path
) -> TrainingRun:
    """Train with `config`, unless the result is cached."""
    cache = ResultCache(get_recipe_directory(tub, config, seed, cache_directory))
    arguments = tub, config, seed, cache.directory / MODEL_FILE_NAME
    return TrainingRun(**cache.get_or_compute("result", training.train_and_predict, *arguments))


def get_donkeycar_directory(tub: TubSplit, seed: int, cache_directory: Path) -> Path:
    return cache_directory / f"{tub.name}-donkeycar-{seed}"


def run_donkeycar(python: Path, tub: TubSplit, seed: int, cache_directory: Path) -> TrainingRun:
    """Train Donkeycar with the interpreter `python`, unless the result is cached."""
    cache = ResultCache(get_donkeycar_directory(tub, seed, cache_directory))
    arguments = python, tub, seed, cache.directory
    fields = cache.get_or_compute("result", donkeycar_baseline.train_and_predict, *arguments)
    return TrainingRun(**fields)

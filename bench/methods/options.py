"""The options of the imitation recipe. Each overrides one parameter of the default."""

import zlib
from functools import lru_cache
from pathlib import Path

from imitation_driver.datasets.dataset import Dataset
from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.policy.preprocessing import PreprocessingConfig
from imitation_driver.policy.training_config import TrainingConfig

DEFAULT_OPTION = "default"
SONAR_OPTION = "sonar as a second input"
OPTIONS: dict[str, dict[str, object]] = {
    DEFAULT_OPTION: {},
    "no balancing": {"balance": "none"},
    "duplication": {"balance": "duplicate"},
    "no equalisation": {"input.equalise": False},
    "mirroring": {"mirror": True},
    "a stack of 10 frames": {"input.stack": 10},
    "memory": {"memory": True},
    "Canny alone": {"input.channels": "edges"},
    "gray plus Canny": {"input.channels": "gray_edges"},
    SONAR_OPTION: {"input.sonar": True},
}


@lru_cache(maxsize=2)
def load_cached_dataset(bag_path: Path, preprocessing: PreprocessingConfig) -> Dataset:
    return load_dataset([bag_path], preprocessing)


def get_cache_key(name: str, config: TrainingConfig) -> str:
    """Return `name` with a checksum of `config`."""
    return f"{name}-{zlib.crc32(config.model_dump_json().encode()):08x}"

"""Caches results as JSON files, so that an interrupted benchmark can resume."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from robot_core.file_io import atomic_write
from robot_core.progress import track_progress
from robot_evaluation.results import RunResult, Summary


@dataclass(frozen=True)
class ResultCache:
    directory: Path

    def get_or_compute(self, name: str, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Return `compute(*arguments)` after a JSON round trip, cached under `name`."""
        path = self.directory / f"{name}.json"
        if not path.exists():
            text = json.dumps(compute(*arguments), default=asdict)
            with atomic_write(path) as temporary_path:
                temporary_path.write_text(text)
        return json.loads(path.read_text())

    def run_seeds(self, name: str, trial: Callable[[int], RunResult], seeds: range) -> Summary:
        results = (self.get_or_compute(f"{name}/{seed}", trial, seed) for seed in seeds)
        return Summary(
            [RunResult(**fields) for fields in track_progress(results, name, len(seeds))]
        )

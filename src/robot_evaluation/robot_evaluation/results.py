"""Runs a trial on many seeds, and summarizes the results."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Protocol

from joblib import Parallel, delayed

from robot_core.errors import UserError
from robot_core.progress import track_progress
from robot_evaluation.runner import SimulationRunner
from robot_sim.backend import GroundTruth

MAX_RUN_COUNT = 100_000


@dataclass(frozen=True)
class RunResult:
    seed: int
    succeeded: bool
    termination_reason: str  # a phrase for display, such as "left the route after 2.1 m"
    distance: float  # m
    duration: float  # s
    contact_count: int = 0
    tuning_duration: float = 0.0  # s of `duration` in which the robot measured its drivetrain

    def to_json_object(self) -> dict[str, Any]:
        """Return the result under the keys that `rovuno trial --json` documents."""
        return {
            "seed": self.seed,
            "succeeded": self.succeeded,
            "verdict": self.termination_reason,
            "metres": self.distance,
            "seconds": self.duration,
            "contacts": self.contact_count,
        }


class Evaluator(Protocol):
    """Scores one run from the simulator's ground truth."""

    update_period: float  # s between calls of `update`

    def update(self, ground_truth: GroundTruth) -> RunResult | None:
        """Return the result if the run has ended, or else None."""


def run_until_done(runner: SimulationRunner, evaluator: Evaluator) -> RunResult:
    while (result := evaluator.update(runner.backend.get_ground_truth())) is None:
        runner.step(evaluator.update_period)
    return result


@dataclass(frozen=True)
class Summary:
    results: Sequence[RunResult]

    @property
    def success_count(self) -> int:
        return sum(result.succeeded for result in self.results)

    @property
    def success_rate(self) -> float:
        return self.success_count / len(self.results)

    @property
    def failures(self) -> list[RunResult]:
        return [result for result in self.results if not result.succeeded]

    @property
    def speeds(self) -> list[float]:
        """The mean speed of each successful run, in m/s."""
        return [result.distance / result.duration for result in self.results if result.succeeded]

    @property
    def speeds_after_tuning(self) -> list[float]:
        """The same without the time spent on tuning, which only a robot's first run needs."""
        return [
            result.distance / (result.duration - result.tuning_duration)
            for result in self.results
            if result.succeeded
        ]

    @property
    def mean_speed_after_tuning(self) -> float:
        return fmean(self.speeds_after_tuning or [0.0])

    @property
    def mean_speed(self) -> float:
        return fmean(self.speeds or [0.0])

    @property
    def total_distance(self) -> float:
        return sum(result.distance for result in self.results)

    @property
    def contact_count(self) -> int:
        return sum(result.contact_count for result in self.results)

    @property
    def distance_per_contact(self) -> float:
        """The total distance in m over the number of contacts, which counts as at least 1."""
        return self.total_distance / max(1, self.contact_count)

    def format_json(self) -> str:
        return json.dumps(
            {
                "runs": len(self.results),
                "succeeded": self.success_count,
                "mean_speed": self.mean_speed,
                "mean_speed_after_tuning": self.mean_speed_after_tuning,
                "contacts": self.contact_count,
                "metres": self.total_distance,
                "metres_per_contact": self.distance_per_contact,
                "failures": [result.to_json_object() for result in self.failures],
            }
        )

    def format_text(self) -> str:
        lines = [f"seed {result.seed}: {result.termination_reason}" for result in self.failures]
        if self.mean_speed_after_tuning != self.mean_speed:
            lines.append(
                f"Without the time for self-tuning: {self.mean_speed_after_tuning:.3f} m/s."
            )
        lines.append(
            f"{self.success_count} of {len(self.results)} simulated runs succeeded, at"
            f" {self.mean_speed:.3f} m/s; {self.contact_count} contacts in"
            f" {self.total_distance:.0f} m."
        )
        return "\n".join(lines)


def parse_seeds(text: str, option: str = "--seeds") -> range:
    """Parse `A:B` as a half-open range, or `A` as one seed. `option` is named in errors."""
    if match := re.fullmatch(r"\s*(\d{1,9})\s*(?::\s*(\d{1,9})\s*)?", text):
        seeds = range(int(match[1]), int(match[2] or int(match[1]) + 1))
        if 0 < len(seeds) <= MAX_RUN_COUNT:
            return seeds
    raise UserError(
        f"{option} is '{text}'; write A:B for 1 to {MAX_RUN_COUNT} seeds, with A below B, as in"
        " 0:20."
    )


def run_seeds(
    run_trial: Callable[[int], RunResult], seeds: Sequence[int], jobs: int = 0
) -> Summary:
    """Call `run_trial` for each seed in `jobs` processes; 0 uses one process per core."""
    pool = Parallel(n_jobs=(jobs or -1) if len(seeds) > 1 else 1, return_as="generator")
    results = pool(delayed(run_trial)(seed) for seed in seeds)
    return Summary(list(track_progress(results, "Simulated runs", len(seeds))))

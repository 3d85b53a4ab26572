"""Optimises a baseline's tuning: python -m bench.line.search pd|pd_drawn|blog"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from bench.line.baselines import BLOG_SENSOR_OVERRIDES, BaselineTuning, BlogFollower, PdFollower
from robot_bringup.trials import load_line_trial
from robot_evaluation.results import Summary, run_seeds
from robot_evaluation.tasks.line_following import LineTrial

MIN_SUCCESS_RATE = 0.9
GENERATION_COUNT, POPULATION_SIZE, ELITE_SIZE, RUNS_PER_CANDIDATE = 10, 24, 6, 16
TRAINING_SEED_COUNT = 1000
INITIAL_STD, MIN_STD = 0.35, 0.04  # of the logarithm of each value
INITIAL_TUNINGS = {
    "pd": BaselineTuning(0.6, 3.0, 0.1, 6.0, 0.03, 0.07, 2.0, 0.2, 0.05, 0.15, 0.03),
    "pd_drawn": BaselineTuning(0.45, 3.0, 0.12, 4.4, 0.027, 0.07, 2.0, 0.4, 0.05, 0.37, 0.03),
    "blog": BaselineTuning(0.05, 0.3, 0.6, 0.6, 0.02, 0.07, 1.9, 1.0, 0.05),
}
BEST_TUNINGS = {  # docs/benchmarks/line.md describes how they were obtained
    "pd": BaselineTuning(
        0.68, 2.94, 0.121, 4.38, 0.027, 0.0544, 1.88, 0.384, 0.0657, 0.372, 0.0299
    ),
    "pd_drawn": INITIAL_TUNINGS["pd_drawn"],
    "blog": BaselineTuning(0.046, 0.3, 0.45, 0.5, 0.02, 0.07, 1.9, 1.0, 0.06),
}


def create_baseline_trial(name: str, tuning: BaselineTuning) -> LineTrial:
    """Return a line trial of the baseline `name`, which is a key of BEST_TUNINGS."""
    trial = load_line_trial(drivetrain="random" if name == "pd_drawn" else "nominal")
    if name != "blog":
        return replace(trial, create_follower=partial(PdFollower, tuning=tuning))
    return replace(
        trial,
        parameters=trial.parameters.with_overrides(BLOG_SENSOR_OVERRIDES),
        create_follower=partial(BlogFollower, tuning=tuning),
    )


def optimize_tuning(
    initial: BaselineTuning, evaluate: Callable[[BaselineTuning, Sequence[int]], Summary]
) -> BaselineTuning:
    """Run the cross-entropy method on the nonzero values, with new seeds in each generation."""
    rng = np.random.default_rng(0)
    names = [name for name, value in asdict(initial).items() if value]
    mean, std = np.log([getattr(initial, name) for name in names]), np.full(len(names), INITIAL_STD)

    def create_tuning(log_values: np.ndarray) -> BaselineTuning:
        rounded_values = [float(f"{value:.3g}") for value in np.exp(log_values)]
        return replace(initial, **dict(zip(names, rounded_values, strict=True)))

    for _ in range(GENERATION_COUNT):
        seeds = rng.choice(TRAINING_SEED_COUNT, RUNS_PER_CANDIDATE, replace=False).tolist()
        candidates = mean + std * rng.standard_normal((POPULATION_SIZE, len(names)))
        summaries = [evaluate(create_tuning(candidate), seeds) for candidate in candidates]
        scores = [
            summary.mean_speed * min(1, summary.success_rate / MIN_SUCCESS_RATE) ** 3
            for summary in summaries
        ]
        elite = candidates[np.argsort(scores)[-ELITE_SIZE:]]
        std = np.maximum(np.sqrt((std**2 + ((elite - mean) ** 2).mean(0)) / 2), MIN_STD)
        mean = elite.mean(0)
        print(f"{max(scores):.4f} m/s: {create_tuning(mean)}", file=sys.stderr)
    return create_tuning(mean)


def main() -> None:
    name = sys.argv[1]

    def evaluate(tuning: BaselineTuning, seeds: Sequence[int]) -> Summary:
        return run_seeds(create_baseline_trial(name, tuning), seeds)

    print(optimize_tuning(INITIAL_TUNINGS[name], evaluate))


if __name__ == "__main__":
    main()

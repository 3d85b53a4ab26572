"""Runs the follower without each of its special cases: python -m bench.line.ablation [A:B]"""

import math
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from line_follower.follower_component import DEFAULT_TUNING, FollowerComponent
from robot_bringup.trials import load_line_trial
from robot_evaluation.results import parse_seeds, run_seeds
from robot_evaluation.tasks.line_following import get_true_drivetrain

# The field of FollowerTuning, and the value, that turn off each special case.
ABLATIONS = {
    "nothing": ("command_tolerance", DEFAULT_TUNING.command_tolerance),
    "refit on a sensor's other side": (
        "state_machine.line_tracker.refit_excess_coverage",
        math.inf,
    ),
    "search when the estimate diverges": ("state_machine.line_tracker.max_unobserved_rotation", 4),
    "a single exit as a bend": ("state_machine.max_bend_angle", 0),
    "sharper turn for a missing exit": ("state_machine.turn_plan.bearing_increment", math.pi),
    "revert a colour change": ("state_machine.revert_progress", math.inf),
    "slow down beside the line": ("state_machine.slowdown_gap_ratio", math.inf),
    "drive outside a curve": ("controller.max_curve_offset", 0),
    "curvature bias": ("odometry.max_curvature_bias", 0),
    "speed scale from turns": ("odometry.turn_std", 1e3),
    "slow down after a mismatch": ("odometry.slowdown_factor", 1),
}


def replace_nested(tuning: Any, dotted_name: str, value: float) -> Any:
    name, _, rest = dotted_name.partition(".")
    new_value = replace_nested(getattr(tuning, name), rest, value) if rest else value
    return replace(tuning, **{name: new_value})


def main() -> None:
    seeds = parse_seeds(sys.argv[1] if len(sys.argv) > 1 else "0:1000")
    trial = replace(load_line_trial(drivetrain="random"), get_stored_tuning=get_true_drivetrain)
    for name, (dotted_name, value) in ABLATIONS.items():
        tuning = replace_nested(DEFAULT_TUNING, dotted_name, value)
        create_follower = partial(FollowerComponent, tuning=tuning)
        summary = run_seeds(replace(trial, create_follower=create_follower), seeds)
        failure_count = len(summary.failures)
        print(f"without {name:<36} {failure_count:4} failures {summary.mean_speed:.3f} m/s")


if __name__ == "__main__":
    main()

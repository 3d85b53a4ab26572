"""Compares `odom` with the true pose over 10 m of corridor: python -m bench.odometry [COUNT]."""

import cmath
import sys

import numpy as np

from robot_bringup.state_publisher.pose_estimator import PoseEstimator
from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES, CorridorTrial
from robot_evaluation.tasks.wall_approach import WallTrial

FIRST_SEED = 1000
DISTANCE = 10.0  # m
TIMEOUT = 90.0  # s
UPDATE_PERIOD = 0.05  # s
CHI_SQUARE_95 = 5.99  # of two degrees of freedom


def measure_errors(trial: CorridorTrial, seed: int) -> tuple[float, float, float] | None:
    """Return the relative errors of path length and position, and the Mahalanobis distance squared.

    Return None if the robot does not drive DISTANCE without a contact.
    """
    backend = trial.create_backend(seed)
    estimator = PoseEstimator(WallTrial(trial.parameters).get_parameters(seed).robot)
    estimator.set_enabled(True, 0.0)
    listeners = {
        topics.CMD_SAFE: lambda command, now: estimator.set_command(command.velocity, now),
        topics.DRIVETRAIN: estimator.set_drivetrain,
    }
    runner = trial.create_runner(backend, seed, listeners)
    start, path_length = backend.get_ground_truth().pose, 0.0
    while (truth := backend.get_ground_truth()).distance < DISTANCE:
        if truth.contact_count or backend.time > TIMEOUT:
            return None
        previous_distance = estimator.signed_distance
        runner.step(UPDATE_PERIOD)
        estimator.update(backend.time)
        path_length += abs(estimator.signed_distance - previous_distance)
    offset = complex(truth.pose.x - start.x, truth.pose.y - start.y) * cmath.rect(1, -start.heading)
    estimate = estimator.get_estimate(0.0)
    error = np.array([estimate.pose.x - offset.real, estimate.pose.y - offset.imag])
    return (
        abs(path_length / truth.distance - 1),
        float(np.linalg.norm(error)) / truth.distance,
        float(error @ np.linalg.solve(estimate.pose_covariance[:2, :2], error)),
    )


def main() -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + int(sys.argv[1] if sys.argv[1:] else 20))
    for chassis in CHASSIS_NAMES:
        trial = load_corridor_trial(chassis, driver="sonar", drivetrain="random")
        rows = [errors for seed in seeds if (errors := measure_errors(trial, seed))]
        length, position, mahalanobis = np.array(rows).T
        print(
            f"{chassis}: {len(rows)} of {len(seeds)} drove {DISTANCE:g} m;"
            f" path length error median {np.median(length):.1%}, {sum(length <= 0.1)} within 10%;"
            f" position error median {np.median(position):.1%}, {sum(position <= 0.1)} within 10%;"
            f" {sum(mahalanobis <= CHI_SQUARE_95)} in the 95% ellipse,"
            f" median squared Mahalanobis distance {np.median(mahalanobis):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Metrics that compare a policy's actions with the operator's on recorded frames."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imitation_driver.datasets.dataset import Dataset, Indices
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import PolicyMetadata
from robot_core.progress import track_progress
from robot_core.sectors import SECTOR_BOUNDARY, Sector

FloatArray = NDArray[np.floating]

MIN_ACCURACY_MARGIN = 0.1  # of balanced accuracy over constant steering; less gives a warning


@dataclass(frozen=True)
class EpochLosses:
    training_loss: float
    validation_loss: float


@dataclass(frozen=True)
class SteeringScore:
    error: float  # mean absolute error, where full steering is 1
    balanced_accuracy: float  # mean recall of those of left, straight and right that occur


def compute_steering_score(predictions: FloatArray, targets: FloatArray) -> SteeringScore:
    """Score `predictions` against `targets`. Both hold steering values in -1..1."""
    predicted_classes, target_classes = _classify_steering(predictions), _classify_steering(targets)
    recalls = [
        np.mean(predicted_classes[target_classes == steering_class] == steering_class)
        for steering_class in np.unique(target_classes)
    ]
    return SteeringScore(float(np.abs(predictions - targets).mean()), float(np.mean(recalls)))


def compute_constant_baseline(targets: FloatArray) -> SteeringScore:
    """Score the best constant steering, which is the median of `targets`."""
    return compute_steering_score(np.full_like(targets, np.median(targets)), targets)


def _classify_steering(steer: FloatArray) -> NDArray[np.int_]:
    """Return 1 for left, 0 for straight and -1 for right."""
    return (steer > SECTOR_BOUNDARY).astype(int) - (steer < -SECTOR_BOUNDARY)


@dataclass(frozen=True)
class Evaluation:
    """A policy's predictions for the frames of `dataset` at `indices`."""

    dataset: Dataset
    indices: Indices
    predicted_actions: FloatArray  # (indices, steer and throttle)
    predicted_sectors: Indices

    @property
    def target_actions(self) -> FloatArray:
        return self.dataset.actions[self.indices]

    @property
    def steering_score(self) -> SteeringScore:
        return compute_steering_score(self.predicted_actions[:, 0], self.target_actions[:, 0])

    @property
    def constant_baseline(self) -> SteeringScore:
        return compute_constant_baseline(self.target_actions[:, 0])

    @property
    def throttle_error(self) -> float:
        return float(np.abs(self.predicted_actions[:, 1] - self.target_actions[:, 1]).mean())

    @property
    def sector_accuracy(self) -> float:
        return float(np.mean(self.predicted_sectors == self.dataset.sectors[self.indices]))

    @property
    def confusion_matrix(self) -> NDArray[np.int_]:
        """Frame counts. A row is the operator's sector, and a column is the policy's."""
        cell_indices = self.dataset.sectors[self.indices] * len(Sector) + self.predicted_sectors
        return np.bincount(cell_indices, minlength=len(Sector) ** 2).reshape(len(Sector), -1)

    def format_summary(self) -> str:
        score, baseline = self.steering_score, self.constant_baseline
        lines = [
            f"{f'{len(self.indices)} frames':<20}{'policy':>8}{'constant steering':>20}",
            f"{'steering error':<20}{score.error:8.3f}{baseline.error:20.3f}",
            f"{'balanced accuracy':<20}{score.balanced_accuracy:8.1%}"
            f"{baseline.balanced_accuracy:20.1%}",
            f"{'sector accuracy':<20}{self.sector_accuracy:8.1%}",
            f"{'throttle error':<20}{self.throttle_error:8.3f}",
        ]
        return "\n".join(lines)


def evaluate_policy(policy: Policy, dataset: Dataset, indices: Indices | None = None) -> Evaluation:
    """Run `policy` on the frames at `indices` (by default, all), in order.

    As in driving, the feature history and the previous action carry over from frame to frame.
    The policy is reset at the start of each episode.
    """
    indices = np.arange(len(dataset)) if indices is None else indices
    actions, sectors = np.zeros((len(indices), 2)), np.zeros(len(indices), np.intp)
    is_episode_start = np.diff(dataset.episode_indices[indices], prepend=-1) != 0
    for position, index in enumerate(track_progress(indices.tolist(), "Scoring", len(indices))):
        if is_episode_start[position]:
            policy.reset()
        [image] = dataset.get_stacked_images(np.array([index]))
        action = policy.compute_action(
            image, dataset.proximities[index], stamp=float(dataset.stamps[index])
        )
        actions[position], sectors[position] = (action.steer, action.throttle), action.sector
    return Evaluation(dataset, indices, actions, sectors)


def get_warnings(
    metadata: PolicyMetadata, evaluation: Evaluation, *, leakage_cause: str = ""
) -> list[str]:
    """Return what a user must know before trusting the scores.

    `leakage_cause` says why the scored frames were also trained on. It is empty if they were not.
    """
    warnings = [f"Data leakage inflates these scores: {leakage_cause}."] if leakage_cause else []
    score, baseline = evaluation.steering_score, evaluation.constant_baseline
    if baseline.balanced_accuracy == 1:
        warnings.append(
            "All scored frames have the same steering direction, so they cannot show that the"
            " policy turns."
        )
    elif score.balanced_accuracy < baseline.balanced_accuracy + MIN_ACCURACY_MARGIN:
        warnings.append(
            "The policy is hardly better than constant steering; do not let it drive."
            " `rovuno data inspect` says what to record."
        )
    if metadata.simulated:
        warnings.append("The policy was trained only in simulation, so a real robot refuses it.")
    return warnings

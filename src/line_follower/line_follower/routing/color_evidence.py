"""Accumulates evidence for a tape's colour over several detections."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ColorEvidenceTuning:
    """The constants of ColorEvidence.

    Attributes:
        log_odds_per_detection: Log odds that one fully covered spot adds to its colour.
        max_log_odds: Limit of the sum, since detections of one tape have correlated errors.
    """

    log_odds_per_detection: float = 3.0
    max_log_odds: float = 7.0


class ColorEvidence:
    """Weighted votes per colour. `weight` is their sum, in detections with full coverage."""

    def __init__(self, tuning: ColorEvidenceTuning) -> None:
        self._tuning = tuning
        self._votes: dict[str, float] = {}
        self.weight = 0.0

    @property
    def color(self) -> str:
        """The most probable colour, or an empty string without evidence."""
        return max(self._votes, key=self._votes.__getitem__) if self.weight else ""

    def add_detection(self, color_coverages: Mapping[str, float], weight: float = 1.0) -> None:
        """Add votes of `weight` times the squared coverage, since partial coverage is noisy."""
        coverage = sum(color_coverages.values())
        for color, color_coverage in color_coverages.items():
            self._votes[color] = self._votes.get(color, 0.0) + color_coverage * coverage * weight
        self.weight += coverage * coverage * weight

    def compute_expected_score(self, scores: Mapping[str, float]) -> float:
        """Return the mean of `scores` under the softmax of the votes. Other colours score 0.

        Without evidence, return half of the highest score.
        """
        if not self._votes:
            return max(scores.values(), default=0.0) / 2
        tuning = self._tuning
        scale = min(tuning.log_odds_per_detection, tuning.max_log_odds / max(self.weight, 1.0))
        odds = {color: math.exp(scale * votes) for color, votes in self._votes.items()}
        return sum(odds.get(color, 0.0) * scores[color] for color in scores) / sum(odds.values())

    def get_vote_fraction(self, color: str) -> float:
        return self._votes.get(color, 0.0) / self.weight if self.weight else 0.0

"""Prints each metric beside its target, and counts the missed targets."""

import math


class BenchmarkReport:
    def __init__(self) -> None:
        self.met_count = 0
        self.missed_count = 0

    def add_heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def add_metric(
        self,
        label: str,
        value: float,
        unit: str = "",
        *,
        at_least: float = -math.inf,
        at_most: float = math.inf,
    ) -> None:
        """Print a measured value, and check it against `at_least` and `at_most` if given."""
        target = ""
        if math.isfinite(at_least) or math.isfinite(at_most):
            met = at_least <= value <= at_most
            self.met_count += met
            self.missed_count += not met
            bound = f">= {at_least:.4g}" if math.isfinite(at_least) else f"<= {at_most:.4g}"
            target = f"target {bound:<10} {'met' if met else 'MISSED'}"
        print(f"  {label:<66} {value:>10.5g} {unit:<8} {target}".rstrip(), flush=True)

    def add_unmeasured(self, label: str, reason: str) -> None:
        """Print a target that could not be measured. It counts as missed."""
        self.missed_count += 1
        print(f"  {label:<66} NOT MEASURED: {reason}", flush=True)

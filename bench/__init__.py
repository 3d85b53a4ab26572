"""Benchmarks, and the baselines that they compare against."""

import sys
from pathlib import Path

# The benchmarks share the tests' `support` package.
sys.path.append(str(Path(__file__).parent.parent / "test"))

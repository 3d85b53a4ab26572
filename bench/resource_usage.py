"""Measures the CPU time and peak memory of a command."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

# On Linux a child inherits its parent's peak memory, so a small process starts the command.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


@dataclass(frozen=True)
class ResourceUsage:
    cpu_time: float  # s
    peak_memory_mb: float


def measure_resource_usage(command: Sequence[object]) -> ResourceUsage:
    launcher = [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *map(str, command)]
    result = subprocess.run(launcher, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return ResourceUsage(*map(float, result.stdout.split()))
